//! The last `t = i * 0.1` of a loop of constant length is a constant once LLVM has vectorised it and
//! unrolled what is left over. If `t` is a global, it is no result of a region, but still reaches
//! the code after it.

use super::Constants;
use super::equalities::changes_folding;
use super::results::{is_fixed_place, loads_from};
use docc_llvm::{ControlFlow, NaturalLoop, Opcode, Value};

pub fn may_fold_last_stores(flow: &ControlFlow, root: &NaturalLoop) -> bool {
    let is_counter = |value: Value| {
        value.is(Opcode::LLVMPHI) && value.block() == Some(root.header) && !value.ty().has_floats()
    };
    let mut counted = Constants::given(|value: Value| is_counter(value).then_some(true));
    let test = root.header.terminator().filter(|_| root.header.successors().len() > 1);
    if !test.is_some_and(|test| counted.include(test.operand(0))) {
        return false;
    }
    let is_later = |one: &Value| {
        one.block().is_some_and(|block| {
            block.function() == root.header.function()
                && flow.position(block) > flow.position(root.header)
                && !flow.contains(root, block)
        })
    };
    let later = || root.header.function().instructions().filter(is_later);
    let instructions = root.blocks.iter().flat_map(|block| block.instructions());
    instructions.filter(|one| one.is(Opcode::LLVMStore)).any(|store| {
        let (value, place) = (store.operand(0), store.operand(1));
        let is_folded = |load: Value| load.operand(0) == place && changes_folding(load, later());
        is_fixed_place(place)
            && counted.include(value)
            && loads_from(place.underlying_object()).into_iter().filter(is_later).any(is_folded)
    })
}
