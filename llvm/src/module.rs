//! The module: its symbols, and the types and metadata of its context.

use crate::{Function, Linkage, Ty, TypeKind, Value, bridge, c_string, linked};
use llvm_sys::core::*;
use llvm_sys::prelude::{LLVMContextRef, LLVMMetadataRef, LLVMModuleRef};
use llvm_sys::{LLVMUnnamedAddr, LLVMVisibility, comdat, target};

#[derive(Clone, Copy)]
pub struct Module(pub(crate) LLVMModuleRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Metadata(pub(crate) LLVMMetadataRef);

impl Metadata {
    pub(crate) fn new(raw: LLVMMetadataRef) -> Option<Metadata> {
        (!raw.is_null()).then_some(Metadata(raw))
    }
}

impl Module {
    pub(crate) fn context(self) -> LLVMContextRef {
        ffi!(LLVMGetModuleContext(self.0))
    }

    pub fn source_name(self) -> String {
        let mut size = 0;
        let data = ffi!(LLVMGetSourceFileName(self.0, &mut size));
        crate::borrowed_text(data, size)
    }

    pub fn triple(self) -> String {
        ffi!(std::ffi::CStr::from_ptr(LLVMGetTarget(self.0))).to_string_lossy().into_owned()
    }

    pub fn store_bytes(self, ty: Ty) -> u64 {
        ffi!(target::LLVMStoreSizeOfType(target::LLVMGetModuleDataLayout(self.0), ty.0))
    }

    pub fn field_offset(self, structure: Ty, field: u32) -> u64 {
        let layout = ffi!(target::LLVMGetModuleDataLayout(self.0));
        ffi!(target::LLVMOffsetOfElement(layout, structure.0, field))
    }

    pub fn functions(self) -> Vec<Function> {
        let all = linked(ffi!(LLVMGetFirstFunction(self.0)), LLVMGetNextFunction);
        all.into_iter().map(|raw| Function(Value(raw))).collect()
    }

    /// New functions come after it.
    pub fn last_function(self) -> Option<Function> {
        Value::new(ffi!(LLVMGetLastFunction(self.0))).map(Function)
    }

    pub fn variables(self) -> Vec<Value> {
        linked(ffi!(LLVMGetFirstGlobal(self.0)), LLVMGetNextGlobal).into_iter().map(Value).collect()
    }

    /// Its functions, variables, aliases and indirect functions.
    pub fn symbols(self) -> Vec<Value> {
        let aliases = linked(ffi!(LLVMGetFirstGlobalAlias(self.0)), LLVMGetNextGlobalAlias);
        let indirect = linked(ffi!(LLVMGetFirstGlobalIFunc(self.0)), LLVMGetNextGlobalIFunc);
        let functions = self.functions().into_iter().map(Function::value);
        functions
            .chain(self.variables())
            .chain(aliases.into_iter().chain(indirect).map(Value))
            .collect()
    }

    /// The function, variable or alias with this name.
    pub fn symbol(self, name: &str) -> Option<Value> {
        let (data, size) = (name.as_ptr().cast(), name.len());
        Value::new(ffi!(LLVMGetNamedFunctionWithLength(self.0, data, size)))
            .or_else(|| Value::new(ffi!(LLVMGetNamedGlobalWithLength(self.0, data, size))))
            .or_else(|| Value::new(ffi!(LLVMGetNamedGlobalAlias(self.0, data, size))))
            .or_else(|| Value::new(ffi!(LLVMGetNamedGlobalIFunc(self.0, data, size))))
    }

    /// A new external function. LLVM makes its name unique.
    pub fn add_function(self, name: &str, signature: Ty) -> Function {
        Function(Value(ffi!(LLVMAddFunction(self.0, c_string(name).as_ptr(), signature.0))))
    }

    /// The symbol with this name, declared as a function if there is none.
    pub fn declare_function(self, name: &str, signature: Ty) -> Value {
        self.symbol(name).unwrap_or_else(|| self.add_function(name, signature).value())
    }

    /// The symbol with this name, declared as a variable if there is none.
    pub fn declare_variable(self, name: &str, ty: Ty) -> Value {
        let declare = || Value(ffi!(LLVMAddGlobal(self.0, ty.0, c_string(name).as_ptr())));
        self.symbol(name).unwrap_or_else(declare)
    }

    /// An intrinsic, by its name after `llvm.` and the types that it is overloaded on.
    pub fn intrinsic(self, name: &str, overloads: &[Ty]) -> Function {
        let name = format!("llvm.{name}");
        let id = ffi!(LLVMLookupIntrinsicID(name.as_ptr().cast(), name.len()));
        assert_ne!(id, 0, "LLVM has no `{name}`");
        let list = overloads.as_ptr().cast_mut().cast();
        Function(Value(ffi!(LLVMGetIntrinsicDeclaration(self.0, id, list, overloads.len()))))
    }

    pub fn add_private_variable(self, name: &str, initial: Value) -> Value {
        let ty = initial.ty();
        let variable = Value(ffi!(LLVMAddGlobal(self.0, ty.0, c_string(name).as_ptr())));
        ffi!(LLVMSetInitializer(variable.0, initial.0));
        variable.set_linkage(Linkage::LLVMPrivateLinkage);
        variable
    }

    /// The address of a constant C string.
    pub fn add_string(self, text: &str) -> Value {
        self.add_bytes(text.as_bytes())
    }

    /// The address of constant bytes, which a NUL follows.
    pub fn add_bytes(self, bytes: &[u8]) -> Value {
        let (context, data) = (self.context(), bytes.as_ptr().cast());
        let bytes = Value(ffi!(LLVMConstStringInContext2(context, data, bytes.len(), 0)));
        let variable = self.add_private_variable("docc.text", bytes);
        ffi!(LLVMSetGlobalConstant(variable.0, 1));
        ffi!(LLVMSetUnnamedAddress(variable.0, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr));
        variable.set_alignment(1);
        variable
    }

    /// Makes a definition one that the linker keeps once in each executable or library.
    pub fn make_link_once(self, global: Value) {
        global.set_linkage(Linkage::LLVMLinkOnceODRLinkage);
        ffi!(LLVMSetVisibility(global.0, LLVMVisibility::LLVMHiddenVisibility));
        let name = c_string(&global.name());
        ffi!(comdat::LLVMSetComdat(global.0, comdat::LLVMGetOrInsertComdat(self.0, name.as_ptr())));
    }

    /// Links in bitcode that suits any target, after `adapt` has seen it. Handles of the
    /// declarations that it defines are dead afterwards.
    pub fn link_bitcode(self, bitcode: &[u8], adapt: impl FnOnce(Module)) -> Result<(), String> {
        let (context, data, name) = (self.context(), bitcode.as_ptr().cast(), c"docc".as_ptr());
        let buffer = ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(data, bitcode.len(), name));
        let mut other = std::ptr::null_mut();
        let failed =
            ffi!(llvm_sys::bit_reader::LLVMParseBitcodeInContext2(context, buffer, &mut other));
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        if failed != 0 {
            return Err("the bitcode cannot be read".into());
        }
        ffi!(LLVMSetTarget(other, LLVMGetTarget(self.0)));
        ffi!(LLVMSetDataLayout(other, LLVMGetDataLayoutStr(self.0)));
        ffi!(bridge::docc_drop_named_metadata(other));
        adapt(Module(other));
        match ffi!(llvm_sys::linker::LLVMLinkModules2(self.0, other)) {
            0 => Ok(()),
            _ => Err("the bitcode cannot be linked".into()),
        }
    }

    pub fn text(self) -> String {
        crate::owned_text(ffi!(LLVMPrintModuleToString(self.0)))
    }

    pub fn void(self) -> Ty {
        Ty(ffi!(LLVMVoidTypeInContext(self.context())))
    }

    pub fn int(self, bits: u32) -> Ty {
        Ty(ffi!(LLVMIntTypeInContext(self.context(), bits)))
    }

    pub fn pointer(self) -> Ty {
        Ty(ffi!(LLVMPointerTypeInContext(self.context(), 0)))
    }

    pub fn float(self, kind: TypeKind) -> Ty {
        let make = match kind {
            TypeKind::LLVMHalfTypeKind => LLVMHalfTypeInContext,
            TypeKind::LLVMBFloatTypeKind => LLVMBFloatTypeInContext,
            TypeKind::LLVMFloatTypeKind => LLVMFloatTypeInContext,
            TypeKind::LLVMDoubleTypeKind => LLVMDoubleTypeInContext,
            TypeKind::LLVMX86_FP80TypeKind => LLVMX86FP80TypeInContext,
            TypeKind::LLVMFP128TypeKind => LLVMFP128TypeInContext,
            other => panic!("{other:?} is no floating-point type"),
        };
        Ty(ffi!(make(self.context())))
    }

    pub fn structure(self, fields: &[Ty]) -> Ty {
        self.struct_type(fields, 0)
    }

    pub fn packed_structure(self, fields: &[Ty]) -> Ty {
        self.struct_type(fields, 1)
    }

    fn struct_type(self, fields: &[Ty], packed: i32) -> Ty {
        let list = fields.as_ptr().cast_mut().cast();
        Ty(ffi!(LLVMStructTypeInContext(self.context(), list, fields.len() as u32, packed)))
    }

    pub fn metadata_text(self, text: &str) -> Metadata {
        Metadata(ffi!(LLVMMDStringInContext2(self.context(), text.as_ptr().cast(), text.len())))
    }

    pub fn metadata_constant(self, constant: Value) -> Metadata {
        Metadata(ffi!(LLVMValueAsMetadata(constant.0)))
    }

    pub fn metadata_node(self, operands: &[Metadata]) -> Metadata {
        let list = operands.as_ptr().cast_mut().cast();
        Metadata(ffi!(LLVMMDNodeInContext2(self.context(), list, operands.len())))
    }

    /// A node whose first operand is itself, so that it is like no other.
    pub fn unique_metadata_node(self, operands: &[Metadata]) -> Metadata {
        use llvm_sys::debuginfo::{LLVMMetadataReplaceAllUsesWith, LLVMTemporaryMDNode};
        let placeholder = ffi!(LLVMTemporaryMDNode(self.context(), std::ptr::null_mut(), 0));
        let node = self.metadata_node(&[&[Metadata(placeholder)], operands].concat());
        ffi!(LLVMMetadataReplaceAllUsesWith(placeholder, node.0));
        node
    }

    /// Metadata as an argument of an intrinsic.
    pub fn metadata_value(self, metadata: Metadata) -> Value {
        Value(ffi!(LLVMMetadataAsValue(self.context(), metadata.0)))
    }

    /// The first string of each node that `list` holds.
    pub(crate) fn property_names(self, list: Metadata) -> Vec<String> {
        let is_node = |value: &Value| !ffi!(LLVMIsAMDNode(value.0)).is_null();
        let name = |property: Value| {
            property.operands().first().filter(|first| !first.0.is_null())?.keyword()
        };
        self.metadata_value(list).operands().into_iter().filter(is_node).filter_map(name).collect()
    }
}
