//! Where a test is repeated, LLVM may copy the code between its two places, and so learn what the first
//! chose. With one of them inside a region, it no longer can.

use super::equalities::changes_folding;
use docc_llvm::{ControlFlow, NaturalLoop, Opcode, Value};

pub fn may_fold_repeats(flow: &ControlFlow, root: &NaturalLoop) -> bool {
    repeats_earlier_choice(flow, root) || leaves_start_behind(flow, root)
}

fn is_test(one: &Value) -> bool {
    one.is(Opcode::LLVMSelect)
        || one.is(Opcode::LLVMBr) && one.block().is_some_and(|at| at.successors().len() > 1)
}

fn is_outside(flow: &ControlFlow, root: &NaturalLoop, one: Value) -> bool {
    one.block().is_some_and(|block| !flow.contains(root, block))
}

fn is_used_outside(
    flow: &ControlFlow,
    root: &NaturalLoop,
    value: Value,
    by: fn(&Value) -> bool,
) -> bool {
    !value.is_constant()
        && value.users().into_iter().any(|user| by(&user) && is_outside(flow, root, user))
}

/// As in `s = fast ? 0.3 : a[0]`, before a loop that multiplies by `s` and tests `fast`.
fn repeats_earlier_choice(flow: &ControlFlow, root: &NaturalLoop) -> bool {
    let instructions = || root.blocks.iter().flat_map(|block| block.instructions());
    let is_repeated = |condition: &Value| is_used_outside(flow, root, *condition, is_test);
    let conditions = instructions().filter(is_test).map(|test| test.operand(0));
    conditions.filter(is_repeated).any(|condition| changes_folding(condition, instructions()))
}

/// As in `s = 0.3`, before a loop that may have no iterations and a product with `s` after it.
fn leaves_start_behind(flow: &ControlFlow, root: &NaturalLoop) -> bool {
    // A power of two has no bits below its exponent, as a `float` or a `double`.
    let is_inexact = |start: Value| {
        start
            .constant_bits()
            .is_some_and(|bits| bits.trailing_zeros() < if bits >> 32 == 0 { 23 } else { 52 })
    };
    let header = root.header.instructions();
    let starts_inexact = |phi: &&Value| {
        phi.is(Opcode::LLVMPHI)
            && phi.ty().has_floats()
            && phi.incoming().into_iter().any(|(start, _)| is_inexact(start))
    };
    let is_tested_again =
        |bound| is_used_outside(flow, root, bound, |user| user.is(Opcode::LLVMICmp));
    let is_repeated = || {
        flow.loops_around(root.header).nth(1).is_some()
            || header
                .iter()
                .filter(|one| one.is(Opcode::LLVMICmp))
                .flat_map(|one| one.operands())
                .any(is_tested_again)
    };
    header.iter().filter(starts_inexact).any(|&phi| {
        let outside =
            || root.header.function().instructions().filter(|&one| is_outside(flow, root, one));
        let merges = phi
            .users()
            .into_iter()
            .filter(|&user| user.is(Opcode::LLVMPHI) && is_outside(flow, root, user));
        is_repeated() && merges.chain([phi]).any(|left| changes_folding(left, outside()))
    })
}
