//! Types, and constants made from them.

use crate::{TypeKind, Value, owned_text};
use llvm_sys::core::*;
use llvm_sys::prelude::LLVMTypeRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Ty(pub(crate) LLVMTypeRef);

impl Ty {
    pub fn kind(self) -> TypeKind {
        ffi!(LLVMGetTypeKind(self.0))
    }

    pub fn is_void(self) -> bool {
        self.kind() == TypeKind::LLVMVoidTypeKind
    }

    pub fn is_pointer(self) -> bool {
        self.kind() == TypeKind::LLVMPointerTypeKind
    }

    /// Whether it is a floating-point number, or a vector of them.
    pub fn has_floats(self) -> bool {
        use TypeKind::*;
        match self.kind() {
            LLVMVectorTypeKind => self.element().has_floats(),
            kind => matches!(
                kind,
                LLVMHalfTypeKind
                    | LLVMBFloatTypeKind
                    | LLVMFloatTypeKind
                    | LLVMDoubleTypeKind
                    | LLVMX86_FP80TypeKind
                    | LLVMFP128TypeKind
                    | LLVMPPC_FP128TypeKind
            ),
        }
    }

    pub fn int_bits(self) -> Option<u32> {
        (self.kind() == TypeKind::LLVMIntegerTypeKind).then(|| ffi!(LLVMGetIntTypeWidth(self.0)))
    }

    pub fn address_space(self) -> u32 {
        ffi!(LLVMGetPointerAddressSpace(self.0))
    }

    /// Of a vector or an array.
    pub fn element(self) -> Ty {
        Ty(ffi!(LLVMGetElementType(self.0)))
    }

    /// How many lanes, items or fields it has.
    pub fn count(self) -> u64 {
        match self.kind() {
            TypeKind::LLVMVectorTypeKind => ffi!(LLVMGetVectorSize(self.0)).into(),
            TypeKind::LLVMArrayTypeKind => ffi!(LLVMGetArrayLength2(self.0)),
            TypeKind::LLVMStructTypeKind => ffi!(LLVMCountStructElementTypes(self.0)).into(),
            _ => 0,
        }
    }

    pub fn fields(self) -> Vec<Ty> {
        (0..self.count() as u32).map(|i| Ty(ffi!(LLVMStructGetTypeAtIndex(self.0, i)))).collect()
    }

    pub fn is_packed(self) -> bool {
        ffi!(LLVMIsPackedStruct(self.0)) != 0
    }

    /// Whether it is a struct that is identified by name, not by its fields.
    pub fn is_named_struct(self) -> bool {
        self.kind() == TypeKind::LLVMStructTypeKind && ffi!(LLVMIsLiteralStruct(self.0)) == 0
    }

    pub fn vector(self, lanes: u32) -> Ty {
        Ty(ffi!(LLVMVectorType(self.0, lanes)))
    }

    pub fn array(self, count: u64) -> Ty {
        Ty(ffi!(LLVMArrayType2(self.0, count)))
    }

    /// The type of a function that returns this one.
    pub fn function(self, parameters: &[Ty]) -> Ty {
        self.signature(parameters, 0)
    }

    pub fn variadic_function(self, fixed: &[Ty]) -> Ty {
        self.signature(fixed, 1)
    }

    fn signature(self, parameters: &[Ty], variadic: i32) -> Ty {
        let list = parameters.as_ptr().cast_mut().cast();
        Ty(ffi!(LLVMFunctionType(self.0, list, parameters.len() as u32, variadic)))
    }

    /// Of a function's type.
    pub fn returned(self) -> Ty {
        Ty(ffi!(LLVMGetReturnType(self.0)))
    }

    /// For the type of a variadic function, how many parameters are fixed.
    pub fn fixed_parameters(self) -> Option<u32> {
        (ffi!(LLVMIsFunctionVarArg(self.0)) != 0).then(|| ffi!(LLVMCountParamTypes(self.0)))
    }

    pub fn zero(self) -> Value {
        Value(ffi!(LLVMConstNull(self.0)))
    }

    pub fn undefined(self) -> Value {
        Value(ffi!(LLVMGetUndef(self.0)))
    }

    pub fn poison(self) -> Value {
        Value(ffi!(LLVMGetPoison(self.0)))
    }

    /// An integer constant, wrapped to this type.
    pub fn int(self, value: i128) -> Value {
        self.bit_pattern(value as u128)
    }

    /// The integer or floating-point constant with this bit pattern.
    pub fn bit_pattern(self, bits: u128) -> Value {
        let words = [bits as u64, (bits >> 64) as u64];
        Value(match self.int_bits() {
            Some(_) => ffi!(LLVMConstIntOfArbitraryPrecision(self.0, 2, words.as_ptr())),
            None => ffi!(LLVMConstFPFromBits(self.0, words.as_ptr())),
        })
    }

    /// A constant vector, array or struct.
    pub fn aggregate(self, elements: &[Value]) -> Value {
        let (list, count) = (elements.as_ptr().cast_mut().cast(), elements.len());
        Value(match self.kind() {
            TypeKind::LLVMVectorTypeKind => ffi!(LLVMConstVector(list, count as u32)),
            TypeKind::LLVMArrayTypeKind => {
                let element = self.element();
                ffi!(LLVMConstArray2(element.0, list, count as u64))
            }
            _ => ffi!(LLVMConstNamedStruct(self.0, list, count as u32)),
        })
    }
}

impl std::fmt::Display for Ty {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&owned_text(ffi!(LLVMPrintTypeToString(self.0))))
    }
}
