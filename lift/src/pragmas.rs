//! What a loop's pragmas ask for.

use crate::refusal::{Lifted, Unliftable};
use crate::types::value_type;
use docc_llvm::{ControlFlow, NaturalLoop, Opcode, Value};
use docc_sdfg::Type;

/// How far an address is followed. Past that, it is taken to be invariant.
const MAX_DEPTH: usize = 12;

/// Whether the author has said that the iterations of `root` are independent. Any other pragma about
/// vectors leaves the nest to clang.
pub fn vouches_for(flow: &ControlFlow, root: &NaturalLoop) -> Lifted<bool> {
    let is_tuned = |inner: &NaturalLoop| {
        let mut hints = inner.hints.iter();
        hints.any(|hint| hint.starts_with("llvm.loop.vectorize") || hint.contains("interleave"))
    };
    let is_vouched_for = assumes_safety(root) && !carries_floats(flow, root);
    let mut inside = flow.loops.iter().filter(|inner| flow.contains(root, inner.header));
    match inside.any(|inner| is_tuned(inner) && !(is_vouched_for && inner.header == root.header)) {
        true => Err(Unliftable::UserTuned),
        false => Ok(is_vouched_for),
    }
}

/// The author counts the body's own arrays as private. One that a jump may bypass has no marks of its
/// life, so it would be taken for the function's, and shared.
pub fn may_share_locals(flow: &ControlFlow, root: &NaturalLoop, arguments: &[Value]) -> bool {
    let begins_outside = |user: Value| {
        starts_a_life(user) && user.block().is_some_and(|block| !flow.contains(root, block))
    };
    let pointers = arguments.iter().filter(|argument| argument.ty().is_pointer());
    let mut locals = pointers
        .map(|one| one.underlying_object())
        .filter(|one| one.static_alloca_bytes().is_some());
    locals.any(|local| !local.users().into_iter().any(begins_outside))
}

/// `omp simd` promises less: an iteration may use what an earlier one wrote further up in the body.
/// Only its lack of `mustprogress` tells it apart.
fn assumes_safety(counted: &NaturalLoop) -> bool {
    let wanted = ["parallel_accesses", "vectorize.enable", "mustprogress"];
    wanted.iter().all(|name| counted.hints.contains(&format!("llvm.loop.{name}")))
}

/// The pragma also lets clang reorder floating-point sums, in its own way. It takes those in memory too.
fn carries_floats(flow: &ControlFlow, counted: &NaturalLoop) -> bool {
    let is_exact = |value: Value| {
        value_type(value.ty()).is_ok_and(|ty| matches!(ty, Type::Int(_) | Type::Pointer))
    };
    let is_sum = |one: Value| {
        one.is(Opcode::LLVMStore)
            && !is_exact(one.operand(0))
            && is_invariant(flow, counted, one.operand(1), MAX_DEPTH)
            && !is_born_in(flow, counted, one.operand(1).underlying_object())
    };
    !counted.header.phis().into_iter().all(is_exact)
        || counted.blocks.iter().flat_map(|block| block.instructions()).any(is_sum)
}

/// If the loop writes none of what it loads.
fn is_invariant(flow: &ControlFlow, counted: &NaturalLoop, value: Value, depth: usize) -> bool {
    depth == 0
        || value.block().is_none_or(|block| !flow.contains(counted, block))
        || !value.is(Opcode::LLVMPHI)
            && !value.is_call()
            && value
                .operands()
                .into_iter()
                .all(|operand| is_invariant(flow, counted, operand, depth - 1))
}

fn is_born_in(flow: &ControlFlow, counted: &NaturalLoop, object: Value) -> bool {
    let mut births = object.users().into_iter().filter(|&user| starts_a_life(user));
    births.any(|birth| birth.block().is_some_and(|block| flow.contains(counted, block)))
}

fn starts_a_life(instruction: Value) -> bool {
    instruction.intrinsic_name().is_some_and(|name| name.starts_with("lifetime.start"))
}
