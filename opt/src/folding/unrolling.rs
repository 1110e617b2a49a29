//! Which loops LLVM may unroll completely.

use crate::{Variables, liveness};
use docc_sdfg::{
    BinaryOp, ContainerId, Loop, MathFn, Node, Operand, Operation, Sdfg, Tasklet, Type, visit,
};

/// The longest loops that clang may unroll completely: innermost ones, after vectorising them.
const MAX_UNROLLED_LEAF: i128 = 2048;
const MAX_UNROLLED_NEST: i128 = 32;
/// In instructions: above every x86 processor's threshold, for full unrolling and for partial.
const MAX_UNROLLED_SIZE: i128 = 512;
/// A loop whose length depends on data is unrolled too, if that is evidently at most this.
const MAX_UNROLLED_BY_LIMIT: i128 = 8;

/// In iterations.
pub(super) fn limit(sdfg: &Sdfg, counted: &Loop) -> i128 {
    if visit::has_loop(&counted.body) {
        return MAX_UNROLLED_NEST;
    }
    let carried = &liveness::entering(counted) & &visit::assigned(&counted.body);
    let floats = carried.into_iter().filter(|&id| matches!(sdfg.ty(id), Type::Float(_)));
    match floats.filter_map(|id| recurrence_size(&counted.body, id)).max() {
        // It cannot be vectorised. The counter and its test take at least one more.
        Some(size) => (MAX_UNROLLED_SIZE / (size + 1)).max(MAX_UNROLLED_NEST),
        None => MAX_UNROLLED_LEAF,
    }
}

/// If each iteration computes `variable` from its last value, how many operations depend on that.
fn recurrence_size(body: &[Node], variable: ContainerId) -> Option<i128> {
    let blocks =
        body.iter().filter_map(|node| if let Node::Block(all) = node { Some(all) } else { None });
    let (mut dependent, mut size, mut comes_round) = (Variables::from([variable]), 0, false);
    for operation in blocks.flatten() {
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
