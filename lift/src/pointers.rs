//! Where a pointer comes from, and where it goes.

use docc_llvm::{Opcode, Value};
use std::collections::HashSet;

/// The pointers that this one is moved or chosen from.
fn inputs(pointer: Value) -> Vec<Value> {
    match pointer.opcode() {
        Some(Opcode::LLVMPHI) => pointer.operands(),
        Some(Opcode::LLVMSelect) => pointer.operands().split_off(1),
        Some(Opcode::LLVMGetElementPtr) => vec![pointer.operand(0)],
        Some(_) => Vec::new(),
        None => Some(pointer.underlying_object()).filter(|&it| it != pointer).into_iter().collect(),
    }
}

fn closure(start: Value, next: impl Fn(Value) -> Vec<Value>) -> Vec<Value> {
    let (mut all, mut seen, mut done) = (vec![start], HashSet::from([start]), 0);
    while let Some(&value) = all.get(done) {
        all.extend(next(value).into_iter().filter(|&one| seen.insert(one)));
        done += 1;
    }
    all
}

/// The objects that it may point into, and the loads that it may come from.
pub fn sources(pointer: Value) -> Vec<Value> {
    let mut all = closure(pointer, inputs);
    all.retain(|&one| inputs(one).is_empty() && !one.is_zero() && !one.is_undefined());
    all
}

/// Itself, and all that is moved or chosen from it.
pub fn derived(pointer: Value) -> Vec<Value> {
    closure(pointer, |one| {
        one.users().into_iter().filter(|&user| inputs(user).contains(&one)).collect()
    })
}

/// Whether `user` leaves no trace of the address, other than in a pointer that is derived from it.
pub fn only_accesses(user: Value, pointer: Value) -> bool {
    let is_address = |value: &Value| value.is(Opcode::LLVMPtrToInt);
    let is_distance =
        |value: &Value| value.is(Opcode::LLVMSub) && value.operands().iter().all(is_address);
    let is_memory = |name: String| name.starts_with("mem") || name.starts_with("lifetime.");
    match user.opcode() {
        Some(Opcode::LLVMLoad | Opcode::LLVMICmp) => true,
        Some(Opcode::LLVMStore) => user.operand(0) != pointer,
        Some(Opcode::LLVMPtrToInt) => user.users().iter().all(is_distance),
        _ => inputs(user).contains(&pointer) || user.intrinsic_name().is_some_and(is_memory),
    }
}
