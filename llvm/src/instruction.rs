//! What only instructions have.

use crate::{
    AtomicOp, AtomicOrdering, Block, DebugLocation, FloatPredicate, Function, IntPredicate,
    Metadata, Module, Opcode, Ty, TypeKind, Value, ValueKind, bridge,
};
use llvm_sys::core::*;
use llvm_sys::debuginfo::LLVMInstructionGetDebugLoc;

/// An address computation as `base + constant + the sum of index * scale`, in bytes.
pub struct GepOffsets {
    pub base: Value,
    pub indices: Vec<(Value, i64)>,
    pub constant: i64,
    pub in_bounds: bool,
}

macro_rules! flag {
    ($get:ident, $set:ident, $raw_get:ident, $raw_set:ident) => {
        pub fn $get(self) -> bool {
            ffi!($raw_get(self.0)) != 0
        }

        pub fn $set(self) {
            ffi!($raw_set(self.0, 1));
        }
    };
}

impl Value {
    /// `None` unless it is an instruction.
    pub fn opcode(self) -> Option<Opcode> {
        (self.kind() == ValueKind::LLVMInstructionValueKind)
            .then(|| ffi!(LLVMGetInstructionOpcode(self.0)))
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// `None` unless it is an instruction.
    pub fn block(self) -> Option<Block> {
        self.opcode().and_then(|_| Block::new(ffi!(LLVMGetInstructionParent(self.0))))
    }

    pub fn location(self) -> Option<DebugLocation> {
        self.opcode().and_then(|_| DebugLocation::new(ffi!(LLVMInstructionGetDebugLoc(self.0))))
    }

    pub fn erase(self) {
        ffi!(LLVMInstructionEraseFromParent(self.0));
    }

    /// Moves this instruction and those after it to a new block, which the old one branches to.
    pub fn split_block(self) -> Block {
        Block(ffi!(bridge::docc_split_before(self.0)))
    }

    /// Asks for the loop that this branch closes to start at a multiple of `bytes`.
    pub fn align_loop(self, bytes: u32) {
        ffi!(bridge::docc_add_loop_hint(self.0, c"llvm.loop.align".as_ptr(), bytes));
    }

    /// Keeps the iterations of the loop that this branch closes from sharing vectors.
    pub fn keep_iterations_apart(self) {
        ffi!(bridge::docc_add_loop_hint(self.0, c"llvm.loop.vectorize.width".as_ptr(), 1));
    }

    flag!(has_no_signed_wrap, set_no_signed_wrap, LLVMGetNSW, LLVMSetNSW);
    flag!(has_no_unsigned_wrap, set_no_unsigned_wrap, LLVMGetNUW, LLVMSetNUW);
    flag!(is_exact, set_exact, LLVMGetExact, LLVMSetExact);
    flag!(is_volatile, set_volatile, LLVMGetVolatile, LLVMSetVolatile);
    flag!(is_weak, set_weak, LLVMGetWeak, LLVMSetWeak);

    fn takes_fast_math(self) -> bool {
        self.opcode().is_some() && ffi!(LLVMCanValueUseFastMathFlags(self.0)) != 0
    }

    /// From the lowest bit: reassoc, nnan, ninf, nsz, arcp, contract and afn.
    pub fn fast_math(self) -> u32 {
        if self.takes_fast_math() { ffi!(LLVMGetFastMathFlags(self.0)) } else { 0 }
    }

    pub fn set_fast_math(self, flags: u32) {
        if self.takes_fast_math() {
            ffi!(LLVMSetFastMathFlags(self.0, flags));
        }
    }

    pub fn alignment(self) -> u32 {
        ffi!(LLVMGetAlignment(self.0))
    }

    pub fn set_alignment(self, bytes: u32) {
        ffi!(LLVMSetAlignment(self.0, bytes));
    }

    pub fn ordering(self) -> AtomicOrdering {
        match self.opcode() {
            Some(Opcode::LLVMAtomicCmpXchg) => ffi!(LLVMGetCmpXchgSuccessOrdering(self.0)),
            _ => ffi!(LLVMGetOrdering(self.0)),
        }
    }

    pub fn set_ordering(self, ordering: AtomicOrdering) {
        ffi!(LLVMSetOrdering(self.0, ordering));
    }

    pub fn failure_ordering(self) -> AtomicOrdering {
        ffi!(LLVMGetCmpXchgFailureOrdering(self.0))
    }

    pub fn atomic_op(self) -> AtomicOp {
        ffi!(LLVMGetAtomicRMWBinOp(self.0))
    }

    pub fn int_predicate(self) -> IntPredicate {
        ffi!(LLVMGetICmpPredicate(self.0))
    }

    pub fn float_predicate(self) -> FloatPredicate {
        ffi!(LLVMGetFCmpPredicate(self.0))
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn field_path(self) -> Vec<u32> {
        let (first, count) = (ffi!(LLVMGetIndices(self.0)), ffi!(LLVMGetNumIndices(self.0)));
        ffi!(std::slice::from_raw_parts(first, count as usize)).to_vec()
    }

    pub fn shuffle_lanes(self) -> Vec<Option<u32>> {
        let count = ffi!(LLVMGetNumMaskElements(self.0));
        (0..count).map(|lane| u32::try_from(ffi!(LLVMGetMaskValue(self.0, lane))).ok()).collect()
    }

    /// `None` unless it is a `getelementptr` instruction or constant of one ordinary pointer.
    pub fn gep_offsets(self, module: Module) -> Option<GepOffsets> {
        if self.opcode().is_none() && self.kind() != ValueKind::LLVMConstantExprValueKind {
            return None;
        }
        let room = self.operands().len();
        let (mut indices, mut scales) = (vec![std::ptr::null_mut(); room], vec![0; room]);
        let mut constant = 0;
        let (into, by) = (indices.as_mut_ptr(), scales.as_mut_ptr());
        let count = ffi!(bridge::docc_gep_offsets(module.0, self.0, into, by, &mut constant));
        indices.truncate(usize::try_from(count).ok()?);
        Some(GepOffsets {
            base: self.operand(0),
            indices: indices.into_iter().map(Value).zip(scales).collect(),
            constant,
            in_bounds: ffi!(LLVMIsInBounds(self.0)) != 0,
        })
    }

    /// Of a `getelementptr`: the type that it has reached after each index.
    pub fn indexed_types(self) -> Vec<Ty> {
        let mut types = vec![Ty(ffi!(LLVMGetGEPSourceElementType(self.0)))];
        for index in self.operands().into_iter().skip(2) {
            let outer = types[types.len() - 1];
            types.push(match outer.kind() {
                TypeKind::LLVMStructTypeKind => {
                    outer.fields()[index.constant_bits().unwrap_or(0) as usize]
                }
                _ => outer.element(),
            });
        }
        types
    }

    /// `None` unless it is a `store`.
    pub fn stored_value(self) -> Option<Value> {
        self.is(Opcode::LLVMStore).then(|| self.operand(0))
    }

    /// Of a load or store that has a type tag: the innermost struct that holds the field, or else
    /// the scalar type, and the offset in it.
    pub fn accessed_field(self) -> Option<(Metadata, i64)> {
        let mut offset = 0;
        let holder = ffi!(bridge::docc_accessed_field(self.0, &mut offset));
        (!holder.is_null()).then_some((Metadata(holder), offset))
    }

    /// The size of an `alloca` that runs once, on entry.
    pub fn static_alloca_bytes(self) -> Option<u64> {
        let bytes =
            self.is(Opcode::LLVMAlloca).then(|| ffi!(bridge::docc_static_alloca_bytes(self.0)));
        bytes.filter(|&bytes| bytes > 0)
    }

    /// Of an `alloca`: the size of one element.
    pub fn allocated_bytes(self, module: Module) -> u64 {
        let ty = Ty(ffi!(LLVMGetAllocatedType(self.0)));
        module.store_bytes(ty.array(1))
    }

    pub fn incoming(self) -> Vec<(Value, Block)> {
        let edge = |index| {
            let value = Value(ffi!(LLVMGetIncomingValue(self.0, index)));
            (value, Block(ffi!(LLVMGetIncomingBlock(self.0, index))))
        };
        (0..ffi!(LLVMCountIncoming(self.0))).map(edge).collect()
    }

    pub fn add_incoming(self, mut value: Value, mut from: Block) {
        ffi!(LLVMAddIncoming(self.0, &mut value.0, &mut from.0, 1));
    }

    /// The value that selects a `switch`'s successor; successor 0 is the default and has none.
    pub fn case_value(self, successor: u32) -> Value {
        Value(ffi!(LLVMGetSwitchCaseValue(self.0, successor)))
    }

    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke))
    }

    pub fn callee(self) -> Value {
        Value(ffi!(LLVMGetCalledValue(self.0)))
    }

    /// `None` unless it is a direct call.
    pub fn called_function(self) -> Option<Function> {
        self.is_call().then(|| self.callee().as_function()).flatten()
    }

    /// The callee's name after `llvm.`, if it is a call of an intrinsic.
    pub fn intrinsic_name(self) -> Option<String> {
        self.called_function()?.name().strip_prefix("llvm.").map(str::to_owned)
    }

    pub fn call_signature(self) -> Ty {
        Ty(ffi!(LLVMGetCalledFunctionType(self.0)))
    }

    pub fn call_arguments(self) -> Vec<Value> {
        (0..ffi!(LLVMGetNumArgOperands(self.0))).map(|index| self.operand(index)).collect()
    }

    pub fn calling_convention(self) -> u32 {
        ffi!(LLVMGetInstructionCallConv(self.0))
    }

    pub fn set_calling_convention(self, convention: u32) {
        ffi!(LLVMSetInstructionCallConv(self.0, convention));
    }

    pub fn has_operand_bundles(self) -> bool {
        ffi!(LLVMGetNumOperandBundles(self.0)) != 0
    }

    /// Whether a call touches no memory and always returns.
    pub fn is_pure_call(self) -> bool {
        ffi!(bridge::docc_is_pure_call(self.0))
    }

    pub fn may_throw(self) -> bool {
        self.is_call() && ffi!(bridge::docc_may_throw(self.0))
    }

    /// Replaces a call by its callee's body. The handle is dead if this returns true.
    pub fn inline(self) -> bool {
        ffi!(bridge::docc_inline_call(self.0))
    }

    pub(crate) fn metadata_kind(self, name: &str) -> u32 {
        let context = ffi!(LLVMGetValueContext(self.0));
        ffi!(LLVMGetMDKindIDInContext(context, name.as_ptr().cast(), name.len() as u32))
    }

    pub fn metadata(self, name: &str) -> Option<Metadata> {
        let kind = self.metadata_kind(name);
        let node = Value::new(ffi!(LLVMGetMetadata(self.0, kind)))?;
        Metadata::new(ffi!(LLVMValueAsMetadata(node.0)))
    }

    pub fn set_metadata(self, name: &str, node: Metadata) {
        let kind = self.metadata_kind(name);
        ffi!(LLVMSetMetadata(
            self.0,
            kind,
            LLVMMetadataAsValue(LLVMGetValueContext(self.0), node.0)
        ));
    }
}
