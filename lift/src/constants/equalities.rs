//! Past a test such as `dim == 3`, LLVM puts the constant in the variable's place. A region may have
//! moved that test to its guard, or turned it into a mask.

use super::{Constants, foldable_operands};
use docc_llvm::{Block, ControlFlow, FloatPredicate, IntPredicate, NaturalLoop, Opcode, Value};
use std::iter::successors;

/// How far `&&`, `||` and `!` are taken apart, and a choice's arm is followed.
const MAX_DEPTH: usize = 6;

pub fn may_fold_equalities(flow: &ControlFlow, root: &NaturalLoop) -> bool {
    let instructions = || root.blocks.iter().flat_map(|block| block.instructions());
    let foldable: Vec<Value> =
        instructions().filter(|&one| !foldable_operands(one).is_empty()).collect();
    let is_after = |start: Block, one: Value| {
        successors(one.block(), |&block| flow.immediate_dominator(block))
            .any(|block| block == start)
    };
    let folds = |pinned: Vec<Value>, is_there: &dyn Fn(Value) -> bool| {
        let is_learnt =
            |value| changes_folding(value, foldable.iter().copied().filter(|&one| is_there(one)));
        pinned.into_iter().any(is_learnt)
    };
    let teaches = |test: Value| match test.opcode() {
        Some(Opcode::LLVMBr | Opcode::LLVMSwitch) => {
            let ways = test.block().map(Block::successors).unwrap_or_default();
            ways.len() > 1
                && ways.into_iter().enumerate().any(|(number, way)| {
                    let pinned = match test.is(Opcode::LLVMBr) {
                        true => pinned(test.operand(0), number == 0, MAX_DEPTH),
                        false => (number > 0).then(|| test.operand(0)).into_iter().collect(),
                    };
                    way.only_predecessor().is_some() && folds(pinned, &|one| is_after(way, one))
                })
        }
        Some(Opcode::LLVMSelect) => [(1, true), (2, false)].into_iter().any(|(arm, holds)| {
            folds(pinned(test.operand(0), holds, MAX_DEPTH), &|one| {
                feeds(one, test.operand(arm), MAX_DEPTH)
            })
        }),
        _ if test.intrinsic_name().is_some_and(|name| name == "assume") => {
            let is_there = |one| test.block().is_some_and(|block| is_after(block, one));
            folds(pinned(test.operand(0), true, MAX_DEPTH), &is_there)
        }
        _ => false,
    };
    !foldable.is_empty() && instructions().any(teaches)
}

/// The values that equal a constant wherever the condition `holds`, or wherever it does not.
fn pinned(condition: Value, holds: bool, depth: usize) -> Vec<Value> {
    use {FloatPredicate::*, IntPredicate::*, Opcode::*};
    let within = |at: u32, holds: bool| pinned(condition.operand(at), holds, depth - 1);
    let is = |at: u32, bit: bool| condition.operand(at).constant_bits() == Some(bit.into());
    let is_equality = match condition.opcode().filter(|_| depth > 0) {
        Some(LLVMICmp) => condition.int_predicate() == if holds { LLVMIntEQ } else { LLVMIntNE },
        Some(LLVMFCmp) => {
            condition.float_predicate() == if holds { LLVMRealOEQ } else { LLVMRealUNE }
        }
        Some(opcode) => {
            return match (opcode, holds) {
                (LLVMAnd, true) | (LLVMOr, false) => [within(0, holds), within(1, holds)].concat(),
                (LLVMSelect, true) if is(2, false) => [within(0, true), within(1, true)].concat(),
                (LLVMSelect, false) if is(1, true) => [within(0, false), within(2, false)].concat(),
                (LLVMXor, _) if is(1, true) => within(0, !holds),
                _ => Vec::new(),
            };
        }
        None => false,
    };
    if !is_equality {
        return Vec::new();
    }
    // Either zero equals the other.
    let is_exact =
        |literal: Value| literal.is_constant() && !(condition.is(LLVMFCmp) && literal.is_zero());
    let sides = [[0, 1], [1, 0]].map(|order| order.map(|at| condition.operand(at)));
    sides
        .into_iter()
        .filter(|&[_, literal]| is_exact(literal))
        .map(|[value, _]| unwidened(value))
        .collect()
}

fn unwidened(value: Value) -> Value {
    match value.opcode() {
        Some(Opcode::LLVMSExt | Opcode::LLVMZExt | Opcode::LLVMFPExt) => {
            unwidened(value.operand(0))
        }
        _ => value,
    }
}

fn feeds(source: Value, value: Value, depth: usize) -> bool {
    source == value
        || depth > 0
            && value.opcode().is_some_and(|opcode| opcode != Opcode::LLVMPHI)
            && value.operands().into_iter().any(|operand| feeds(source, operand, depth - 1))
}

/// Inlining may make any parameter a constant too.
pub(super) fn changes_folding(pinned: Value, instructions: impl Iterator<Item = Value>) -> bool {
    // Another load of the same place may become this one.
    let is_pinned = move |value: Value| {
        let are_loads = [value, pinned].iter().all(|one| one.is(Opcode::LLVMLoad));
        value == pinned || are_loads && value.operand(0) == pinned.operand(0)
    };
    let [mut with, mut without] = [true, false].map(|answer| {
        Constants::given(move |value: Value| {
            is_pinned(value).then_some(answer).or(value.opcode().is_none().then_some(true))
        })
    });
    instructions
        .flat_map(foldable_operands)
        .any(|set| with.include_all(&set) && !without.include_all(&set))
}
