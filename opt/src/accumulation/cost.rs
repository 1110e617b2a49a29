//! Whether recording events pays. Costs are in cycles of scalar code, since what matters is a
//! division or a call against a store, and how soon one addition can follow another.

use super::{Event, Leading, recorded};
use crate::{Variables, liveness, scalars};
use docc_sdfg::{
    BinaryOp, CastOp, Expr, Loop, MathFn, Node, Operand, Operation, OperationKind, Tasklet, visit,
};
use std::collections::BTreeSet;
use std::slice::from_ref;

const LOAD: f64 = 0.5;
const STORE: f64 = 1.0;
const ARITHMETIC: f64 = 0.4;
const DIVISION: f64 = 4.5;
const LIBRARY_CALL: f64 = 25.0;
/// From one floating-point addition to the next.
const LATENCY: f64 = 4.0;
/// For each cache line that an event stores to, which another worker may have had last.
const MIGRATION: f64 = 1.5;
/// More where a running position says which: that memory is new, and may have to be faulted in.
const APPEND: f64 = 4.0;
/// For telling one event from the others.
const DISPATCH: f64 = 1.5;
/// Each operation of a recurrence waits for the one before.
const DEPENDENT: f64 = 2.5;
const ASSUMED_ITERATIONS: f64 = 32.0;

/// How often a branch is taken: seldom, as a cut-off's is, or always.
const SELDOM: f64 = 0.2;
const ALWAYS: f64 = 1.0;
/// The share of the original's time that may stay in order where branches are seldom taken.
const MAX_ORDERED: f64 = 0.5;
/// The share that the whole may take, however they go.
const MAX_TIME: f64 = 0.85;

fn cycles(operation: &Operation) -> f64 {
    let memory =
        operation.loaded().count() as f64 * LOAD + operation.written().map_or(0.0, |_| STORE);
    let by_literal = matches!(operation.inputs.last(), Some(Operand::Constant(_)));
    let own = match &operation.kind {
        OperationKind::Tasklet(tasklet) => match tasklet {
            Tasklet::Copy | Tasklet::Freeze | Tasklet::Offset { .. } => 0.0,
            Tasklet::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc | CastOp::PtrToInt) => 0.0,
            Tasklet::Binary(op) if op.is_integer_division() && by_literal => 3.0 * ARITHMETIC,
            Tasklet::Binary(op) if op.is_integer_division() => DIVISION,
            Tasklet::Binary(BinaryOp::FDiv) | Tasklet::Math(MathFn::Sqrt) => DIVISION,
            _ => ARITHMETIC,
        },
        OperationKind::Call(_) => match operation.callee().map_or("", String::as_str) {
            name if name.starts_with("sqrt") => DIVISION + ARITHMETIC,
            name if is_instruction(name) => ARITHMETIC,
            _ => LIBRARY_CALL,
        },
        OperationKind::Library(_) if recorded(operation).is_some() => {
            ARITHMETIC + operation.inputs.len() as f64 * STORE
        }
        _ => 0.0,
    };
    memory + own
}

fn is_instruction(callee: &str) -> bool {
    let families = ["sin", "cos", "tan", "asin", "acos", "atan", "exp", "log", "pow"];
    let intrinsic = callee.strip_prefix("llvm.");
    intrinsic.is_some_and(|name| !families.iter().any(|family| name.starts_with(family)))
}

fn total(body: &[Node], taken: f64, cost: &dyn Fn(&Operation) -> f64) -> f64 {
    let of_node = |node: &Node| {
        let mut inner = node.bodies().map(|inner| total(inner, taken, cost));
        match node {
            Node::Block(operations) => operations.iter().map(cost).sum(),
            Node::IfElse { .. } => {
                let [a, b] = [(); 2].map(|()| inner.next().unwrap_or(0.0));
                a.max(b) * taken + a.min(b) * (1.0 - taken)
            }
            Node::Loop(counted) => {
                let extent = counted.extent().as_constant();
                inner.sum::<f64>() * extent.map_or(ASSUMED_ITERATIONS, |n| n.max(0) as f64)
            }
            Node::While { .. } => inner.sum::<f64>() * ASSUMED_ITERATIONS,
            _ => inner.sum(),
        }
    };
    body.iter().map(of_node).sum()
}

fn adds_to(operation: &Operation, sums: &Variables) -> bool {
    let adds = match operation.as_tasklet() {
        Some(Tasklet::Binary(op)) => op.is_float(),
        other => matches!(other, Some(Tasklet::Math(MathFn::FMulAdd | MathFn::Fma))),
    };
    adds && operation.reads(&|id| sums.contains(&id))
}

/// The variables that one run of the code passes to the next.
fn lasting(code: &[Node]) -> Variables {
    &liveness::exposed(code) & &visit::assigned(code)
}

/// The longest chain of additions to one of those.
fn latency(code: &[Node], taken: f64) -> f64 {
    let of_variable = |id| {
        let sum = Variables::from([id]);
        total(code, taken, &|one| if adds_to(one, &sum) { LATENCY } else { 0.0 })
    };
    lasting(code).into_iter().map(of_variable).fold(0.0, f64::max)
}

/// As `total` by `cycles`, but a loop goes no faster than its sums, and skips what LLVM hoists.
fn time(body: &[Node], taken: f64) -> f64 {
    let mut stalls = Vec::new();
    for leaf in visit::loops(body).into_iter().filter(|one| !visit::has_loop(&one.body)) {
        let sums = scalars::carried(leaf);
        let first = visit::operations(&leaf.body).into_iter().find(|one| adds_to(one, &sums));
        stalls.extend(first.zip(Some((LATENCY - total(&leaf.body, taken, &cycles)).max(0.0))));
    }
    let mut free = BTreeSet::new();
    visit::nodes(body, &mut |node| {
        if matches!(node, Node::Loop(_) | Node::While { .. }) {
            free.extend(invariants(from_ref(node)));
        }
    });
    total(body, taken, &|one| {
        if one.assigned().is_some_and(|id| free.contains(&id)) {
            return 0.0;
        }
        let stall = stalls.iter().find(|(first, _)| std::ptr::eq(*first, one));
        cycles(one) + stall.map_or(0.0, |found| found.1)
    })
}

/// The variables that a loop sets to the same value in each iteration.
fn invariants(repeated: &[Node]) -> Variables {
    let (operations, once) = (visit::operations(repeated), visit::assigned_once(repeated));
    let mut varying = visit::assigned(repeated);
    let stored: Variables = operations.iter().filter_map(|one| Some(one.written()?.base)).collect();
    let mut found = Variables::new();
    for one in operations.iter().filter(|one| one.is_pure()) {
        if !one.reads(&|id| varying.contains(&id) || stored.contains(&id))
            && let Some(id) = one.assigned().filter(|id| once.contains(id))
        {
            varying.remove(&id);
            found.insert(id);
        }
    }
    found
}

fn fetching(code: &[Node]) -> f64 {
    let stores = visit::operations(code).into_iter().filter_map(Operation::written);
    let lines = stores.map(|to| (to.base, to.subset.start() - to.subset.start().constant_term()));
    let lasting = lasting(code);
    let appends = |(base, line): &(_, Expr)| {
        lasting.contains(base) || line.mentions(&|id| lasting.contains(&id))
    };
    let cost = |line| MIGRATION + if appends(line) { APPEND } else { 0.0 };
    lines.collect::<BTreeSet<_>>().iter().map(cost).sum()
}

/// A quick test, which no body fails that pays.
pub fn may_pay(body: &[Node]) -> bool {
    total(body, ALWAYS, &cycles) >= LATENCY
}

/// Whether running these costs about as much as recording their results would.
pub fn is_trifling(operations: &[&Operation]) -> bool {
    operations.iter().map(|one| cycles(one)).sum::<f64>() <= 2.0 * (STORE + LOAD)
}

/// Whether what reads these variables is too much of the body to stay in order.
pub fn is_mostly(variables: &Variables, body: &[Node]) -> bool {
    let own =
        |one: &Operation| if one.reads(&|id| variables.contains(&id)) { cycles(one) } else { 0.0 };
    total(body, ALWAYS, &own) > total(body, ALWAYS, &cycles) * MAX_ORDERED
}

pub fn workers_needed(
    original: &Loop,
    producer: &[Node],
    events: &[Event],
    leading: Option<&Leading>,
) -> Option<i128> {
    let once =
        |body: &[Node]| [Loop::new(original.counter, 0.into(), 1.into(), body.to_vec()).into()];
    let dispatch = if events.len() > 1 { DISPATCH } else { 0.0 };
    let needed = |taken: f64, max_ordered: f64| {
        let over_events = |cost: &dyn Fn(&Event) -> f64| {
            let each: Vec<f64> = events.iter().map(cost).collect();
            total(producer, taken, &|one| recorded(one).map_or(0.0, |event| each[event]))
        };
        let applied = over_events(&|event| {
            let read = event.fields.len() as f64 * LOAD + dispatch;
            let moved = fetching(&event.code);
            (time(&event.code, taken) + read + moved).max(latency(&event.code, taken))
        });
        let led = leading.map_or(0.0, |one| total(&one.step, taken, &cycles) * DEPENDENT);
        let before = time(&once(&original.body), taken);
        let all = time(&once(producer), taken) + applied + led;
        (applied.max(led) < before * max_ordered)
            .then(|| (all / (before * MAX_TIME)).ceil() as i128)
    };
    Some(needed(SELDOM, MAX_ORDERED)?.max(needed(ALWAYS, MAX_TIME)?).max(2))
}
