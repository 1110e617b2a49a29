//! Which loops LLVM may unroll completely, in whole or in what vectorising leaves over.

use crate::{Variables, liveness};
use docc_sdfg::{
    Atom, BinaryOp, ContainerId, Effects, Expr, Loop, MathFn, Node, Operand, Operation, Sdfg,
    Tasklet, Type, visit,
};

/// The longest loops that clang may unroll completely: innermost ones, after vectorising them.
const MAX_UNROLLED_LEAF: i128 = 2048;
const MAX_UNROLLED_NEST: i128 = 32;
/// In instructions: above every x86 processor's threshold, for full unrolling and for partial.
const MAX_UNROLLED_SIZE: i128 = 512;
/// A loop whose length depends on data is unrolled too, if that is evidently at most this.
const MAX_UNROLLED_BY_LIMIT: i128 = 8;
/// How many minima and maxima are looked through for such a limit.
const MAX_CLAMPS: usize = 4;

/// In iterations.
pub(super) fn limit(sdfg: &Sdfg, counted: &Loop) -> i128 {
    if visit::has_loop(&counted.body) {
        return MAX_UNROLLED_NEST;
    }
    match longest_recurrence(sdfg, counted) {
        // It cannot be vectorised. The counter and its test take at least one more.
        Some(size) => (MAX_UNROLLED_SIZE / (size + 1)).max(MAX_UNROLLED_NEST),
        None => MAX_UNROLLED_LEAF,
    }
}

/// A constant that `extent` never exceeds, as in `j < 20 && j < n`. LLVM unrolls up to it.
pub(super) fn cap(extent: &Expr) -> Option<i128> {
    fn within(extent: &Expr, depth: usize) -> Option<i128> {
        let arms = extent.terms().iter().find_map(|(monomial, scale)| match &monomial[..] {
            [atom @ Atom::Min(a, b)] if *scale > 0 => Some((atom, *scale, [a, b])),
            [atom @ Atom::Max(a, b)] if *scale < 0 => Some((atom, *scale, [a, b])),
            _ => None,
        });
        let Some((atom, scale, arms)) = arms.filter(|_| depth > 0) else {
            return extent.as_constant();
        };
        let with = |arm: &Expr| extent.clone() + (arm - &Expr::atom(atom.clone())) * scale;
        arms.into_iter().filter_map(|arm| within(&with(arm), depth - 1)).min()
    }
    within(extent, MAX_CLAMPS)
}

/// Then the iterations after the last full step are unrolled, if their number is a constant. A round
/// length is no proof that there are none, since peeling or a gap between elements leaves some too.
pub(super) fn may_be_vectorised(sdfg: &Sdfg, counted: &Loop) -> bool {
    // Calls in inner loops and branches may turn out never to run.
    let mut always_run = blocks(&counted.body).flatten();
    !always_run.any(|operation| operation.effects() == Effects::Errno && is_lasting(operation))
        && longest_recurrence(sdfg, counted).is_none()
}

/// Whether it computes something only for the code after it, and afresh in each iteration. LLVM
/// moves that behind the loop, where the counter has its last value.
pub(super) fn may_be_sunk(sdfg: &Sdfg, counted: &Loop) -> bool {
    let (assigned, read) = (visit::assigned(&counted.body), visit::read(&counted.body));
    let mut accumulated = &liveness::entering(counted) & &assigned;
    let only_later = &visit::read(&sdfg.body) - &read;
    visit::operations(&counted.body).into_iter().any(|operation| {
        let depends = operation.reads(&|id| accumulated.contains(&id));
        accumulated.extend(operation.assigned().filter(|_| depends));
        !depends && operation.assigned().is_some_and(|id| only_later.contains(&id))
    })
}

/// Whether it stays a call of the library. LLVM may rewrite a power, or show that a root is real.
fn is_lasting(call: &Operation) -> bool {
    let rewritten = ["pow", "sqrt", "exp2", "fmod", "ldexp"];
    call.callee().is_some_and(|name| !rewritten.iter().any(|stem| name.starts_with(stem)))
}

fn blocks(body: &[Node]) -> impl Iterator<Item = &Vec<Operation>> {
    body.iter().filter_map(|node| if let Node::Block(all) = node { Some(all) } else { None })
}

/// The most operations that depend on one floating-point value of the iteration before.
fn longest_recurrence(sdfg: &Sdfg, counted: &Loop) -> Option<i128> {
    let carried = &liveness::entering(counted) & &visit::assigned(&counted.body);
    let floats = carried.into_iter().filter(|&id| matches!(sdfg.ty(id), Type::Float(_)));
    floats.filter_map(|id| recurrence_size(&counted.body, id)).max()
}

/// If each iteration computes `variable` from its last value, how many operations depend on that.
fn recurrence_size(body: &[Node], variable: ContainerId) -> Option<i128> {
    let (mut dependent, mut size, mut comes_round) = (Variables::from([variable]), 0, false);
    for operation in blocks(body).flatten() {
        let Some(id) = operation.assigned() else { continue };
        let depends = operation.reads(&|id| dependent.contains(&id));
        if depends {
            dependent.insert(id)
        } else {
            dependent.remove(&id)
        };
        size += i128::from(depends && is_arithmetic(operation));
        comes_round = if id == variable { depends } else { comes_round };
    }
    (comes_round && size > 0).then_some(size)
}

fn is_arithmetic(operation: &Operation) -> bool {
    matches!(operation.as_tasklet(), Some(Tasklet::Math(MathFn::FMulAdd)) | None)
        || matches!(operation.as_tasklet(), Some(Tasklet::Binary(op)) if op.is_float())
}

/// The counters of the loops that are unrolled wherever they end.
pub(super) fn always_short(sdfg: &Sdfg) -> Variables {
    let mut small = Variables::new();
    for operation in visit::operations(&sdfg.body) {
        let is_small = match (operation.as_tasklet(), operation.inputs.last()) {
            (Some(Tasklet::Cast(_) | Tasklet::Copy), Some(Operand::Scalar(id))) => {
                small.contains(id)
            }
            (
                Some(
                    Tasklet::Binary(BinaryOp::And | BinaryOp::URem | BinaryOp::SRem)
                    | Tasklet::Math(MathFn::SMin | MathFn::UMin),
                ),
                Some(Operand::Constant(limit)),
            ) => limit.signed().is_some_and(|n| (0..=MAX_UNROLLED_BY_LIMIT).contains(&n)),
            _ => false,
        };
        small.extend(operation.assigned().filter(|_| is_small));
    }
    let is_short = |counted: &&Loop| {
        counted.start.as_constant().is_some() && counted.end.symbols().is_subset(&small)
    };
    visit::loops(&sdfg.body).into_iter().filter(is_short).map(|counted| counted.counter).collect()
}
