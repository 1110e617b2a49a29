//! Values of any kind: instructions, arguments, constants and globals.

use crate::{Function, Linkage, Module, Ty, ValueKind, borrowed_text, bridge, linked};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMValueRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Value(pub(crate) LLVMValueRef);

impl Value {
    pub(crate) fn new(raw: LLVMValueRef) -> Option<Value> {
        (!raw.is_null()).then_some(Value(raw))
    }

    /// The `LLVMValueRef`, for a plugin.
    pub fn as_foreign(self) -> *mut std::ffi::c_void {
        self.0.cast()
    }

    /// # Safety
    /// It is null, or a live `LLVMValueRef` of the module that is being compiled.
    pub unsafe fn from_foreign(raw: *mut std::ffi::c_void) -> Option<Value> {
        Value::new(raw.cast())
    }

    pub fn kind(self) -> ValueKind {
        ffi!(LLVMGetValueKind(self.0))
    }

    pub fn ty(self) -> Ty {
        Ty(ffi!(LLVMTypeOf(self.0)))
    }

    pub fn name(self) -> String {
        let mut size = 0;
        let data = ffi!(LLVMGetValueName2(self.0, &mut size));
        borrowed_text(data, size)
    }

    /// The source variable that debug information ties to it; may be empty.
    pub fn variable_name(self) -> String {
        ffi!(bridge::docc_variable_name(self.0)).copy()
    }

    pub fn operands(self) -> Vec<Value> {
        let count = ffi!(LLVMGetNumOperands(self.0)).max(0) as u32;
        (0..count).map(|index| self.operand(index)).collect()
    }

    pub fn operand(self, index: u32) -> Value {
        Value(ffi!(LLVMGetOperand(self.0, index)))
    }

    pub fn set_operand(self, index: u32, value: Value) {
        ffi!(LLVMSetOperand(self.0, index, value.0));
    }

    pub fn users(self) -> Vec<Value> {
        let uses = linked(ffi!(LLVMGetFirstUse(self.0)), LLVMGetNextUse);
        uses.into_iter().map(|one| Value(ffi!(LLVMGetUser(one)))).collect()
    }

    pub fn replace_uses_with(self, other: Value) {
        ffi!(LLVMReplaceAllUsesWith(self.0, other.0));
    }

    pub fn is_constant(self) -> bool {
        ffi!(LLVMIsConstant(self.0)) != 0
    }

    pub fn is_undefined(self) -> bool {
        ffi!(LLVMIsUndef(self.0)) != 0
    }

    pub fn is_zero(self) -> bool {
        ffi!(LLVMIsNull(self.0)) != 0
    }

    /// The bits of a constant number of at most 128 of them.
    pub fn constant_bits(self) -> Option<u128> {
        let mut words = [0u64; 2];
        ffi!(bridge::docc_constant_bits(self.0, words.as_mut_ptr()))
            .then(|| u128::from(words[1]) << 64 | u128::from(words[0]))
    }

    /// A constant integer of at most 128 bits, taken as signed.
    pub fn signed_constant(self) -> Option<i128> {
        let spare = 128u32.checked_sub(self.ty().int_bits()?)?;
        Some(((self.constant_bits()? << spare) as i128) >> spare)
    }

    /// A lane, item or field of a constant.
    pub fn constant_element(self, index: u32) -> Option<Value> {
        Value::new(ffi!(LLVMGetAggregateElement(self.0, index)))
    }

    /// The C string that a constant pointer is certain to point to, if that is UTF-8.
    pub fn constant_string(self) -> Option<String> {
        ffi!(bridge::docc_constant_string(self.0)).exact()
    }

    /// The text of a metadata string that is passed to an intrinsic.
    pub fn keyword(self) -> Option<String> {
        let mut size = 0;
        let data = ffi!(LLVMGetMDString(self.0, &mut size));
        (!data.is_null()).then(|| borrowed_text(data, size as usize))
    }

    pub fn is_global(self) -> bool {
        !ffi!(LLVMIsAGlobalValue(self.0)).is_null()
    }

    pub fn is_constant_variable(self) -> bool {
        self.kind() == ValueKind::LLVMGlobalVariableValueKind
            && ffi!(LLVMIsGlobalConstant(self.0)) != 0
    }

    /// Whether it is a variable of this module alone that does not start as all zeros.
    pub fn is_initialised_static(self) -> bool {
        self.kind() == ValueKind::LLVMGlobalVariableValueKind
            && self.linkage() == Linkage::LLVMInternalLinkage
            && !Value(ffi!(LLVMGetInitializer(self.0))).is_zero()
    }

    pub fn as_function(self) -> Option<Function> {
        (self.kind() == ValueKind::LLVMFunctionValueKind).then_some(Function(self))
    }

    /// Of a global.
    pub fn is_declaration(self) -> bool {
        ffi!(LLVMIsDeclaration(self.0)) != 0
    }

    /// Of a global.
    pub fn linkage(self) -> Linkage {
        ffi!(LLVMGetLinkage(self.0))
    }

    pub fn set_linkage(self, linkage: Linkage) {
        ffi!(LLVMSetLinkage(self.0, linkage));
    }

    /// Of a global: the type of what it holds.
    pub fn contents_type(self) -> Ty {
        Ty(ffi!(LLVMGlobalGetValueType(self.0)))
    }

    /// Defines a variable, or fills in its declaration.
    pub fn initialise(self, initial: Value, linkage: Linkage) {
        ffi!(bridge::docc_initialise(self.0, initial.0));
        self.set_linkage(linkage);
    }

    /// Of a global.
    pub fn set_section(self, name: &str) {
        ffi!(LLVMSetSection(self.0, crate::c_string(name).as_ptr()));
    }

    pub fn set_constant(self, is_constant: bool) {
        ffi!(LLVMSetGlobalConstant(self.0, is_constant.into()));
    }

    /// Whether it is a variable of which there is one in the process.
    pub fn is_shared_variable(self) -> bool {
        self.kind() == ValueKind::LLVMGlobalVariableValueKind
            && ffi!(LLVMIsThreadLocal(self.0)) == 0
    }

    /// The object that a pointer was derived from, as far as that can be seen.
    pub fn underlying_object(self) -> Value {
        Value(ffi!(bridge::docc_underlying_object(self.0)))
    }

    /// Whether it is a local or `restrict` object whose address is never stored or passed on.
    pub fn is_unescaped(self) -> bool {
        ffi!(bridge::docc_is_unescaped(self.0))
    }

    /// Whether it is a `static` variable that is only ever read and written by name.
    pub fn is_only_named(self) -> bool {
        ffi!(bridge::docc_is_only_named(self.0))
    }

    pub fn readable_bytes(self, module: Module) -> u64 {
        ffi!(bridge::docc_readable_bytes(module.0, self.0))
    }
}
