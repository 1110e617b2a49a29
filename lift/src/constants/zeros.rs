//! LLVM knows that memory from `calloc` holds zeros until it is written, and folds those into what
//! reads them. A region would not see that, and so might round differently.

use docc_llvm::{ControlFlow, NaturalLoop, Opcode, Value};
use std::collections::HashSet;

pub fn may_fold_zeros(flow: &ControlFlow, root: &NaturalLoop) -> bool {
    let instructions = || root.blocks.iter().flat_map(|block| block.instructions());
    let loads = instructions().filter(|instruction| instruction.is(Opcode::LLVMLoad));
    let objects: HashSet<Value> = loads.map(|load| load.operand(0).underlying_object()).collect();
    let is_calloc =
        |object: &Value| object.called_function().is_some_and(|callee| callee.name() == "calloc");
    // Only `fmuladd` and maths functions fold to other bits.
    objects.into_iter().filter(is_calloc).any(|object| is_only_read(flow, root, object))
        && instructions().any(Value::is_call)
}

/// Up to the end of the outermost loop around `root`.
fn is_only_read(flow: &ControlFlow, root: &NaturalLoop, object: Value) -> bool {
    let outermost = flow.loops_around(root.header).last().into_iter().chain([root]);
    let end =
        outermost.flat_map(|one| &one.blocks).map(|&block| flow.position(block)).max().flatten();
    let mut pointers = vec![object];
    while let Some(pointer) = pointers.pop() {
        for user in pointer.users() {
            let is_later = user.block().is_some_and(|block| flow.position(block) > end);
            match user.opcode() {
                Some(Opcode::LLVMGetElementPtr) => pointers.push(user),
                Some(Opcode::LLVMLoad | Opcode::LLVMICmp) => {}
                _ if is_later => {}
                _ => return false,
            }
        }
    }
    true
}
