//! The last `x = i * 0.1` of an earlier loop is a constant once LLVM has vectorised that loop and
//! unrolled what is left over. By then a guard has been told that it is none. A later pass asks
//! again, but too late for the records, and not where ThinLTO vectorises in the linker.

use super::Constants;
use super::equalities::changes_folding;
use crate::cold::exits;
use docc_llvm::{ControlFlow, NaturalLoop, Opcode, Value};

pub fn may_fold_last_values(flow: &ControlFlow, root: &NaturalLoop) -> bool {
    let instructions = || root.blocks.iter().flat_map(|block| block.instructions());
    let is_earlier = |one: &&NaturalLoop| {
        flow.position(one.header) < flow.position(root.header) && !flow.contains(one, root.header)
    };
    instructions().any(|one| !super::foldable_operands(one).is_empty())
        && flow.loops.iter().filter(is_earlier).any(|earlier| {
            let mut left = exits(flow, earlier).into_iter().flat_map(|exit| exit.phis());
            left.any(|phi| {
                follows_counter(flow, earlier, phi) && changes_folding(phi, instructions())
            })
        })
}

/// Whether each iteration computes it afresh, and from no data.
fn follows_counter(flow: &ControlFlow, earlier: &NaturalLoop, left: Value) -> bool {
    let [(kept, _)] = left.incoming()[..] else { return false };
    let is_inside = |value: Value| value.block().is_some_and(|block| flow.contains(earlier, block));
    let is_carried =
        |value: Value| value.is(Opcode::LLVMPHI) && value.block() == Some(earlier.header);
    let last = match is_carried(kept) {
        true => kept.incoming().into_iter().map(|(value, _)| value).find(|&one| is_inside(one)),
        // An integer that a `do` loop leaves is its counter, which LLVM works out in time.
        false => Some(kept).filter(|one| one.ty().has_floats()),
    };
    let mut constants = Constants::given(|value: Value| match is_carried(value) {
        true => Some(value != kept && !value.ty().has_floats()),
        false => value.opcode().is_none().then_some(true),
    });
    last.is_some_and(|last| {
        !last.is(Opcode::LLVMPHI) && !last.is(Opcode::LLVMSelect) && constants.include(last)
    })
}
