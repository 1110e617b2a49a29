//! Appends instructions. An instruction on constants may come back as a constant.

use crate::{
    AtomicOp, AtomicOrdering, Block, DebugLocation, FloatPredicate, Function, IntPredicate, Module,
    Opcode, Ty, UNNAMED, Value,
};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMBuilderRef;

pub struct Builder {
    pub(crate) raw: LLVMBuilderRef,
    module: Module,
}

impl Drop for Builder {
    fn drop(&mut self) {
        ffi!(LLVMDisposeBuilder(self.raw));
    }
}

impl Builder {
    pub fn at_end(block: Block) -> Builder {
        let module = block.function().module();
        let builder = Builder { raw: ffi!(LLVMCreateBuilderInContext(module.context())), module };
        builder.move_to(block);
        builder
    }

    pub fn before(instruction: Value) -> Builder {
        let builder = Builder::at_end(instruction.block().expect("it is an instruction"));
        ffi!(LLVMPositionBuilderBefore(builder.raw, instruction.0));
        builder
    }

    pub fn move_to(&self, block: Block) {
        ffi!(LLVMPositionBuilderAtEnd(self.raw, block.0));
    }

    /// The `LLVMBuilderRef`, for a plugin.
    pub fn as_foreign(&self) -> *mut std::ffi::c_void {
        self.raw.cast()
    }

    pub fn module(&self) -> Module {
        self.module
    }

    pub fn block(&self) -> Block {
        Block(ffi!(LLVMGetInsertBlock(self.raw)))
    }

    pub fn add_block(&self) -> Block {
        self.block().function().add_block()
    }

    pub fn set_location(&self, location: Option<DebugLocation>) {
        ffi!(LLVMSetCurrentDebugLocation2(self.raw, DebugLocation::raw(location)));
    }

    /// A 64-bit constant.
    pub fn index(&self, value: i128) -> Value {
        self.module.int(64).int(value)
    }

    pub fn binary(&self, opcode: Opcode, a: Value, b: Value) -> Value {
        Value(ffi!(LLVMBuildBinOp(self.raw, opcode, a.0, b.0, UNNAMED)))
    }

    pub fn negate_float(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildFNeg(self.raw, value.0, UNNAMED)))
    }

    pub fn not(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildNot(self.raw, value.0, UNNAMED)))
    }

    pub fn compare(&self, predicate: IntPredicate, a: Value, b: Value) -> Value {
        Value(ffi!(LLVMBuildICmp(self.raw, predicate, a.0, b.0, UNNAMED)))
    }

    pub fn compare_float(&self, predicate: FloatPredicate, a: Value, b: Value) -> Value {
        Value(ffi!(LLVMBuildFCmp(self.raw, predicate, a.0, b.0, UNNAMED)))
    }

    pub fn cast(&self, opcode: Opcode, value: Value, to: Ty) -> Value {
        Value(ffi!(LLVMBuildCast(self.raw, opcode, value.0, to.0, UNNAMED)))
    }

    /// Truncates or sign-extends.
    pub fn resize(&self, value: Value, to: Ty) -> Value {
        Value(ffi!(LLVMBuildIntCast2(self.raw, value.0, to.0, 1, UNNAMED)))
    }

    pub fn select(&self, condition: Value, then: Value, otherwise: Value) -> Value {
        Value(ffi!(LLVMBuildSelect(self.raw, condition.0, then.0, otherwise.0, UNNAMED)))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(ffi!(LLVMBuildFreeze(self.raw, value.0, UNNAMED)))
    }

    pub fn offset(&self, pointer: Value, mut bytes: Value) -> Value {
        let byte = self.module.int(8);
        Value(ffi!(LLVMBuildGEP2(self.raw, byte.0, pointer.0, &mut bytes.0, 1, UNNAMED)))
    }

    pub fn offset_in_bounds(&self, pointer: Value, mut bytes: Value) -> Value {
        let byte = self.module.int(8);
        Value(ffi!(LLVMBuildInBoundsGEP2(self.raw, byte.0, pointer.0, &mut bytes.0, 1, UNNAMED)))
    }

    pub fn extract_lane(&self, vector: Value, lane: Value) -> Value {
        Value(ffi!(LLVMBuildExtractElement(self.raw, vector.0, lane.0, UNNAMED)))
    }

    pub fn insert_lane(&self, vector: Value, value: Value, lane: Value) -> Value {
        Value(ffi!(LLVMBuildInsertElement(self.raw, vector.0, value.0, lane.0, UNNAMED)))
    }

    pub fn shuffle(&self, a: Value, b: Value, lanes: &[Option<u32>]) -> Value {
        let int = self.module.int(32);
        let lane = |lane: &Option<u32>| lane.map_or(int.poison(), |lane| int.int(lane.into()));
        let mask =
            int.vector(lanes.len() as u32).aggregate(&lanes.iter().map(lane).collect::<Vec<_>>());
        Value(ffi!(LLVMBuildShuffleVector(self.raw, a.0, b.0, mask.0, UNNAMED)))
    }

    pub fn extract_field(&self, aggregate: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildExtractValue(self.raw, aggregate.0, index, UNNAMED)))
    }

    pub fn insert_field(&self, aggregate: Value, value: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildInsertValue(self.raw, aggregate.0, value.0, index, UNNAMED)))
    }

    pub fn structure(&self, ty: Ty, fields: &[Value]) -> Value {
        (0..)
            .zip(fields)
            .fold(ty.poison(), |all, (index, &field)| self.insert_field(all, field, index))
    }

    /// The address of a field of a struct in memory.
    pub fn field_address(&self, structure: Ty, pointer: Value, index: u32) -> Value {
        Value(ffi!(LLVMBuildStructGEP2(self.raw, structure.0, pointer.0, index, UNNAMED)))
    }

    /// Stack space for one value, allocated on entry to the function.
    pub fn stack_slot(&self, ty: Ty) -> Value {
        let entry = self.block().function().entry();
        let on_entry = Builder::at_end(entry);
        ffi!(LLVMPositionBuilder(on_entry.raw, entry.0, LLVMGetFirstInstruction(entry.0)));
        Value(ffi!(LLVMBuildAlloca(on_entry.raw, ty.0, UNNAMED)))
    }

    pub fn load(&self, ty: Ty, pointer: Value) -> Value {
        Value(ffi!(LLVMBuildLoad2(self.raw, ty.0, pointer.0, UNNAMED)))
    }

    pub fn store(&self, pointer: Value, value: Value) -> Value {
        Value(ffi!(LLVMBuildStore(self.raw, value.0, pointer.0)))
    }

    pub fn atomic_update(
        &self,
        op: AtomicOp,
        at: Value,
        by: Value,
        order: AtomicOrdering,
    ) -> Value {
        Value(ffi!(LLVMBuildAtomicRMW(self.raw, op, at.0, by.0, order, 0)))
    }

    /// The orderings are those on success and on failure.
    pub fn compare_exchange(
        &self,
        at: Value,
        [expected, new]: [Value; 2],
        [success, failure]: [AtomicOrdering; 2],
    ) -> Value {
        Value(ffi!(LLVMBuildAtomicCmpXchg(self.raw, at.0, expected.0, new.0, success, failure, 0)))
    }

    pub fn fence(&self, ordering: AtomicOrdering) -> Value {
        Value(ffi!(LLVMBuildFence(self.raw, ordering, 0, UNNAMED)))
    }

    pub fn call(&self, signature: Ty, callee: Value, arguments: &[Value]) -> Value {
        let (list, count) = (arguments.as_ptr().cast_mut().cast(), arguments.len() as u32);
        Value(ffi!(LLVMBuildCall2(self.raw, signature.0, callee.0, list, count, UNNAMED)))
    }

    pub fn call_function(&self, callee: Function, arguments: &[Value]) -> Value {
        self.call(callee.signature(), callee.value(), arguments)
    }

    /// Calls a function by name, declaring it from the arguments' types if need be.
    pub fn call_symbol(&self, name: &str, result: Ty, arguments: &[Value]) -> Value {
        let signature = result.function(&arguments.iter().map(|a| a.ty()).collect::<Vec<_>>());
        self.call(signature, self.module.declare_function(name, signature), arguments)
    }

    /// Calls an intrinsic that is overloaded on the type of its first argument.
    pub fn call_intrinsic(&self, name: &str, arguments: &[Value]) -> Value {
        self.call_function(self.module.intrinsic(name, &[arguments[0].ty()]), arguments)
    }

    pub fn phi(&self, ty: Ty) -> Value {
        Value(ffi!(LLVMBuildPhi(self.raw, ty.0, UNNAMED)))
    }

    pub fn jump(&self, to: Block) -> Value {
        Value(ffi!(LLVMBuildBr(self.raw, to.0)))
    }

    pub fn branch(&self, condition: Value, then: Block, otherwise: Block) -> Value {
        Value(ffi!(LLVMBuildCondBr(self.raw, condition.0, then.0, otherwise.0)))
    }

    /// Goes on in a new block if the condition holds, and otherwise to `failed`.
    pub fn require(&self, condition: Value, failed: Block) -> Value {
        let next = self.add_block();
        let branch = self.branch(condition, next, failed);
        self.move_to(next);
        branch
    }

    pub fn return_value(&self, value: Value) {
        ffi!(LLVMBuildRet(self.raw, value.0));
    }

    pub fn return_void(&self) {
        ffi!(LLVMBuildRetVoid(self.raw));
    }

    pub fn unreachable(&self) {
        ffi!(LLVMBuildUnreachable(self.raw));
    }
}
