//! LLVM's types and constants as the SDFG's.

use crate::refusal::{Lifted, Unliftable};
use docc_llvm::{Function, Ty, TypeKind, Value};
use docc_sdfg::{Constant, FloatKind, Signature, Type};

/// The type of a value. A named struct would come back as a different type.
pub fn value_type(ty: Ty) -> Lifted<Type> {
    fn holds_named_struct(ty: Ty) -> bool {
        match ty.kind() {
            TypeKind::LLVMArrayTypeKind => holds_named_struct(ty.element()),
            TypeKind::LLVMStructTypeKind => {
                ty.is_named_struct() || ty.fields().into_iter().any(holds_named_struct)
            }
            _ => false,
        }
    }
    if holds_named_struct(ty) { Err(unsupported(ty)) } else { layout_type(ty) }
}

/// A type with the same layout.
pub fn layout_type(ty: Ty) -> Lifted<Type> {
    Ok(match ty.kind() {
        TypeKind::LLVMIntegerTypeKind => {
            Type::Int(ty.int_bits().filter(|&bits| bits <= 128).ok_or_else(|| unsupported(ty))?)
        }
        TypeKind::LLVMHalfTypeKind => Type::Float(FloatKind::Half),
        TypeKind::LLVMBFloatTypeKind => Type::Float(FloatKind::BFloat),
        TypeKind::LLVMFloatTypeKind => Type::Float(FloatKind::Single),
        TypeKind::LLVMDoubleTypeKind => Type::Float(FloatKind::Double),
        TypeKind::LLVMX86_FP80TypeKind => Type::Float(FloatKind::Extended),
        TypeKind::LLVMFP128TypeKind => Type::Float(FloatKind::Quad),
        TypeKind::LLVMPointerTypeKind if ty.address_space() == 0 => Type::Pointer,
        TypeKind::LLVMVectorTypeKind => layout_type(ty.element())?.vector(ty.count() as u32),
        TypeKind::LLVMArrayTypeKind => {
            Type::Array(Box::new(layout_type(ty.element())?), ty.count())
        }
        TypeKind::LLVMStructTypeKind => Type::Struct {
            fields: ty.fields().into_iter().map(layout_type).collect::<Lifted<_>>()?,
            packed: ty.is_packed(),
        },
        _ => return Err(unsupported(ty)),
    })
}

/// What a function takes and returns after the platform's ABI has been applied. A returned struct
/// counts as its fields.
pub fn signature(function: Function) -> Lifted<Signature> {
    let returned = function.signature().returned();
    let results = match returned.kind() {
        TypeKind::LLVMVoidTypeKind => Vec::new(),
        TypeKind::LLVMStructTypeKind => returned.fields(),
        _ => vec![returned],
    };
    let arguments = function.parameters().into_iter().map(|parameter| value_type(parameter.ty()));
    Ok(Signature {
        arguments: arguments.collect::<Lifted<_>>()?,
        results: results.into_iter().map(value_type).collect::<Lifted<_>>()?,
    })
}

fn unsupported(ty: Ty) -> Unliftable {
    Unliftable::unsupported(format!("values of type `{ty}`"))
}

/// `None` unless the value is made of numbers alone.
pub fn constant(value: Value) -> Option<Constant> {
    if !value.is_constant() {
        return None;
    }
    let ty = value_type(value.ty()).ok()?;
    if let Some(bits) = value.constant_bits() {
        return Some(Constant::Bits(ty, bits));
    }
    if value.is_undefined() {
        return Some(Constant::Undefined(ty));
    }
    if value.is_zero() {
        return Some(Constant::Zero(ty));
    }
    let count = u32::try_from(value.ty().count()).ok().filter(|&count| count > 0)?;
    let elements = (0..count).map(|index| constant(value.constant_element(index)?));
    Some(Constant::Aggregate(ty, elements.collect::<Option<_>>()?))
}
