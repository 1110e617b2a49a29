//! What a loop's pragmas ask for.

use crate::refusal::{Lifted, Unliftable};
use crate::types::value_type;
use docc_llvm::{ControlFlow, NaturalLoop};
use docc_sdfg::Type;

/// Whether the author has said that the iterations of `root` are independent. Any other pragma about
/// vectors leaves the nest to clang.
pub fn vouches_for(flow: &ControlFlow, root: &NaturalLoop) -> Lifted<bool> {
    let is_tuned = |inner: &NaturalLoop| {
        let mut hints = inner.hints.iter();
        hints.any(|hint| hint.starts_with("llvm.loop.vectorize") || hint.contains("interleave"))
    };
    let is_vouched_for = assumes_safety(root) && !carries_floats(root);
    let mut inside = flow.loops.iter().filter(|inner| flow.contains(root, inner.header));
    match inside.any(|inner| is_tuned(inner) && !(is_vouched_for && inner.header == root.header)) {
        true => Err(Unliftable::UserTuned),
        false => Ok(is_vouched_for),
    }
}

/// `omp simd` promises less: an iteration may use what an earlier one wrote further up in the body.
/// Only its lack of `mustprogress` tells it apart.
fn assumes_safety(counted: &NaturalLoop) -> bool {
    let wanted = ["parallel_accesses", "vectorize.enable", "mustprogress"];
    wanted.iter().all(|name| counted.hints.contains(&format!("llvm.loop.{name}")))
}

/// The pragma also lets clang reorder floating-point sums, in its own way.
fn carries_floats(counted: &NaturalLoop) -> bool {
    let is_exact = |ty: Type| matches!(ty, Type::Int(_) | Type::Pointer);
    !counted.header.phis().into_iter().all(|phi| value_type(phi.ty()).is_ok_and(is_exact))
}
