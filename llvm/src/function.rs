//! Functions and their basic blocks.

use crate::{
    DebugFunction, DebugLocation, Metadata, Module, Opcode, Ty, UNNAMED, Value, bridge, linked,
    owned_text,
};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function(pub(crate) Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Block(pub(crate) LLVMBasicBlockRef);

/// What a function may do to some memory.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Access {
    pub reads: bool,
    pub writes: bool,
}

impl Function {
    pub(crate) fn raw(self) -> LLVMValueRef {
        self.0.0
    }

    pub fn value(self) -> Value {
        self.0
    }

    pub fn set_metadata(self, name: &str, node: Metadata) {
        let kind = self.0.metadata_kind(name);
        ffi!(LLVMGlobalSetMetadata(self.raw(), kind, node.0));
    }

    pub fn name(self) -> String {
        self.0.name()
    }

    pub fn module(self) -> Module {
        Module(ffi!(LLVMGetGlobalParent(self.0.0)))
    }

    /// The functions that were added to the module after it.
    pub fn followers(self) -> Vec<Function> {
        let later = linked(self.0.0, LLVMGetNextFunction).into_iter().skip(1);
        later.map(|raw| Function(Value(raw))).collect()
    }

    /// Whether it has a body, and no linker or loader can put one in its place that does otherwise.
    pub fn is_the_one_that_runs(self) -> bool {
        ffi!(bridge::docc_is_the_one_that_runs(self.0.0))
    }

    pub fn signature(self) -> Ty {
        Ty(ffi!(LLVMGlobalGetValueType(self.0.0)))
    }

    pub fn parameters(self) -> Vec<Value> {
        linked(ffi!(LLVMGetFirstParam(self.0.0)), LLVMGetNextParam).into_iter().map(Value).collect()
    }

    pub fn blocks(self) -> Vec<Block> {
        let first = ffi!(LLVMGetFirstBasicBlock(self.0.0));
        linked(first, LLVMGetNextBasicBlock).into_iter().map(Block).collect()
    }

    pub fn entry(self) -> Block {
        Block::new(ffi!(LLVMGetFirstBasicBlock(self.0.0))).expect("the function has a body")
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        self.blocks().into_iter().flat_map(Block::instructions)
    }

    pub fn add_block(self) -> Block {
        let context = self.module().context();
        Block(ffi!(LLVMAppendBasicBlockInContext(context, self.0.0, UNNAMED)))
    }

    /// A new, empty entry block. Nothing reaches the former one until it is jumped to.
    pub fn prepend_entry(self) -> Block {
        Block(ffi!(bridge::docc_prepend_entry(self.0.0)))
    }

    pub fn erase_unreachable_blocks(self) {
        ffi!(bridge::docc_erase_unreachable(self.0.0));
    }

    /// The line that it is defined on, if it has debug information.
    pub fn location(self) -> Option<DebugLocation> {
        DebugLocation::new(ffi!(bridge::docc_function_location(self.0.0)))
    }

    /// A copy in the same module.
    pub fn duplicate(self) -> Function {
        Function(Value(ffi!(bridge::docc_clone_function(self.0.0))))
    }

    pub fn verify(self) -> Result<(), String> {
        let problems = ffi!(bridge::docc_verify_function(self.0.0));
        if problems.is_null() { Ok(()) } else { Err(owned_text(problems)) }
    }

    pub fn set_calling_convention(self, convention: u32) {
        ffi!(LLVMSetFunctionCallConv(self.0.0, convention));
    }

    pub fn set_debug_function(self, described: DebugFunction) {
        ffi!(llvm_sys::debuginfo::LLVMSetSubprogram(self.0.0, described.0));
    }

    /// Declares what it does through its arguments and elsewhere, and whether it uses `errno`.
    pub fn set_memory_effects(self, arguments: Access, other: Access, errno: bool) {
        let [arguments, other] = [arguments, other]
            .map(|access| u32::from(access.reads) | u32::from(access.writes) << 1);
        ffi!(bridge::docc_set_memory_effects(self.0.0, arguments, other, errno));
    }
}

impl Block {
    pub(crate) fn new(raw: LLVMBasicBlockRef) -> Option<Block> {
        (!raw.is_null()).then_some(Block(raw))
    }

    pub fn function(self) -> Function {
        Function(Value(ffi!(LLVMGetBasicBlockParent(self.0))))
    }

    pub fn instructions(self) -> Vec<Value> {
        let first = ffi!(LLVMGetFirstInstruction(self.0));
        linked(first, LLVMGetNextInstruction).into_iter().map(Value).collect()
    }

    pub fn phis(self) -> Vec<Value> {
        self.instructions().into_iter().take_while(|value| value.is(Opcode::LLVMPHI)).collect()
    }

    pub fn terminator(self) -> Option<Value> {
        Value::new(ffi!(LLVMGetBasicBlockTerminator(self.0)))
    }

    /// One for each edge, in the terminator's order.
    pub fn successors(self) -> Vec<Block> {
        let Some(last) = self.terminator() else { return Vec::new() };
        let count = ffi!(LLVMGetNumSuccessors(last.0));
        (0..count).map(|index| Block(ffi!(LLVMGetSuccessor(last.0, index)))).collect()
    }

    /// If just one edge leads here.
    pub fn only_predecessor(self) -> Option<Block> {
        let users = Value(ffi!(LLVMBasicBlockAsValue(self.0))).users();
        <[Value; 1]>::try_from(users).ok()?[0].block()
    }

    /// Moves its allocas of fixed size to the entry block.
    pub fn hoist_allocas(self) {
        ffi!(bridge::docc_hoist_allocas(self.0));
    }

    pub fn has_address_taken(self) -> bool {
        ffi!(bridge::docc_has_address_taken(self.0))
    }
}
