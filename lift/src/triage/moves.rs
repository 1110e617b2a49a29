//! Loops that only copy or fill.

use super::counters::Counters;
use docc_llvm::{Opcode, Value};

/// `body` is the loop's, and its callees are known to be small.
pub fn only_moves(counters: &Counters, body: &[Value]) -> bool {
    let is_fetched = |value: Value| value.is(Opcode::LLVMLoad) || value.is_call();
    let is_moved = |value: Value| !counters.contains(value) || is_fetched(value);
    let is_plain = |&one: &Value| {
        let mut inputs = one.operands().into_iter();
        match one.opcode() {
            Some(Opcode::LLVMPHI) => {
                one.block() == Some(counters.of.header) && counters.may_count(one)
            }
            Some(Opcode::LLVMStore) => is_moved(one.operand(0)),
            _ if one.is_call() => is_access(one),
            // Pointers may be loaded, as in `to->bytes[i]`.
            _ => !inputs.any(|it| counters.contains(it) && is_fetched(it) && !it.ty().is_pointer()),
        }
    };
    body.iter().all(is_plain)
}

/// Whether it calls a function that only loads or stores, as those for unaligned words do.
fn is_access(call: Value) -> bool {
    use Opcode::*;
    let is_plain = |one: Value| {
        matches!(one.opcode(), Some(LLVMLoad | LLVMStore | LLVMGetElementPtr | LLVMRet))
            || one.is_call() && is_access(one)
    };
    call.intrinsic_name().is_none()
        && call.called_function().is_some_and(|callee| callee.instructions().all(is_plain))
}
