//! Exits that depend on data: the guard makes their tests ahead of the loop.

use super::unwritten::require_unwritten;
use super::{has_exits, is_exit};
use crate::access::accesses;
use crate::bounds::{Scope, hull};
use crate::inspection::{self, slice};
use crate::{Refusal, Variables, remove_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Assumption, BinaryOp, Builder, CastOp, Condition, Constant, ContainerId, Effects, Expr, Flags,
    Label, Loop, Node, Operand, Operation, Reason, Sdfg, Tasklet, Type,
};

/// Names the variable in which an inspection gathers its tests. None from a source has a dot.
const FIRED: &str = "exit.fired";

/// The inspection keeps counted loops, so that its cost can be told. `stop_at_the_first` must follow.
pub fn settle_by_inspection(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    if !has_exits(sdfg) {
        return Ok(());
    }
    let fired = sdfg.add_variable(FIRED, Type::BOOL);
    let mut gathering = sdfg.body.clone();
    visit::operations_mut(&mut gathering, &mut |operation| {
        if is_exit(operation) {
            let inputs = vec![fired.into(), operation.inputs[0].clone()];
            *operation = Operation::tasklet(fired, Tasklet::Binary(BinaryOp::Or), inputs);
        }
    });
    let results = Variables::from([fired]);
    let tests = slice(sdfg, &gathering, &results);
    // With traps enabled, the order of those would show.
    if visit::operations(&tests).iter().any(|one| one.effects() == Effects::FloatFlags) {
        return Err(Refusal::UnforeseenExit { what: "what a call returns".into() });
    }
    require_unwritten(sdfg, &tests)?;

    let start = Operation::copy(fired, Operand::Constant(Constant::int(1, 0)));
    let can_go_on = is_harmless(sdfg, &tests);
    let body = join_blocks([start.into()].into_iter().chain(tests));
    let found = match can_go_on {
        true => inspection::add(sdfg, body, &results)[&fired],
        false => {
            let (found, when) = (sdfg.add_twin(fired), Condition::TRUE);
            let operation = Operation::copy(found, fired);
            let added =
                [Assumption::Inspection { body }, Assumption::Invariant { when, operation }];
            sdfg.assumptions.extend(added);
            found
        }
    };
    sdfg.assume(Reason::NoExit, Condition::Flag(found).negate());
    visit::nodes_mut(&mut sdfg.body, &mut |node| {
        if let Node::Block(operations) = node {
            operations.retain(|operation| !is_exit(operation));
        }
    });
    remove_dead_code(sdfg);
    match visit::has_loop(&sdfg.body) {
        true => Ok(()),
        false => Err(Refusal::EarlyExit),
    }
}

/// Whether the tests can go on past one that fires: they end, and load only from whole variables.
/// The guard then checks that they stay inside those.
fn is_harmless(sdfg: &mut Sdfg, tests: &[Node]) -> bool {
    let (parameters, mut margins) = (sdfg.parameters(), Vec::<Expr>::new());
    let computed: Variables =
        visit::operations(tests).into_iter().filter_map(Operation::assigned).collect();
    let may_go_wrong = |node: &Node| {
        match node {
            Node::Block(operations) => operations.iter().any(|one| {
                // A test that has overflowed would leave the result undefined.
                let is_total = match one.as_tasklet() {
                    Some(Tasklet::Binary(op)) => {
                        op.is_float() || matches!(op, BinaryOp::And | BinaryOp::Or | BinaryOp::Xor)
                    }
                    Some(Tasklet::Cast(cast)) => !matches!(cast, CastOp::FpToSi | CastOp::FpToUi),
                    other => other.is_some(),
                };
                !is_total || one.flags.intersects(Flags::NO_NANS | Flags::NO_INFINITIES)
            }),
            Node::Loop(counted) => counted.bounds_mention(&|id| computed.contains(&id)),
            other => matches!(other, Node::While { .. }),
        }
    };
    if visit::any_node(tests, &may_go_wrong) {
        return false;
    }
    for access in accesses(tests, &Scope::default()) {
        let (memlet, scope) = (&access.memlet, access.scope.as_ref());
        let readable = i128::from(sdfg.containers[memlet.base].object.readable_bytes);
        let range = [(scope, memlet.subset.start(), &memlet.subset.bytes)];
        let range = hull(range.into_iter(), &mut margins).filter(|_| scope.conditions.is_empty());
        let Some((begin, end)) = range.filter(|_| readable > 0) else { return false };
        margins.extend([begin, -end + readable]);
    }
    let inside = Condition::all(margins.into_iter().map(Condition::non_negative));
    let is_checkable =
        inside != Condition::FALSE && !inside.mentions(&|id| !parameters.contains(&id));
    is_checkable.then(|| sdfg.assume(Reason::InsideDimension, inside)).is_some()
}

/// Has an inspection that runs in order end at the first test that fires, as the original does.
pub fn stop_at_the_first(sdfg: &mut Sdfg) {
    for index in 0..sdfg.assumptions.len() {
        let body = sdfg.assumptions[index].inspection().to_vec();
        let fired =
            visit::assigned(&body).into_iter().find(|&id| sdfg.containers[id].name == FIRED);
        let is_in_order = visit::loops(&body).iter().all(|counted| counted.schedule().is_none());
        if let Some(fired) = fired.filter(|_| is_in_order) {
            let label = sdfg.add_label();
            let body = Builder::nodes(sdfg, |builder| stopping(builder, body, (fired, label)));
            let body = vec![Node::Sequence { label, body }];
            sdfg.assumptions[index] = Assumption::Inspection { body };
        }
    }
}

fn stopping(builder: &mut Builder, body: Vec<Node>, stop: (ContainerId, Label)) {
    let (fired, label) = stop;
    for mut node in visit::split_blocks(&body) {
        let tests = visit::read(std::slice::from_ref(&node)).contains(&fired);
        match node {
            Node::Block(_) if tests => {
                builder
                    .extend([node, Node::when(Condition::Flag(fired), vec![Node::Break(label)])]);
            }
            // No jump can leave a counted loop.
            Node::Loop(Loop { counter, start, end, body, .. }) if tests => {
                let end = builder.define("", end);
                builder.assign(counter, start);
                builder.forever(|inner, done| {
                    let is_past = Condition::less(&counter.into(), &end).negate();
                    inner.push(Node::when(is_past, vec![Node::Break(done)]));
                    stopping(inner, body, stop);
                    inner.assign(counter, Expr::symbol(counter) + 1);
                });
            }
            _ => {
                for inner in node.bodies_mut().filter(|_| tests) {
                    let taken = std::mem::take(inner);
                    *inner = Builder::nodes(builder.sdfg(), |inner| stopping(inner, taken, stop));
                }
                builder.push(node);
            }
        }
    }
}
