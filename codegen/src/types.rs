//! The SDFG's types and constants as LLVM's.

use docc_llvm::{Module, Ty, TypeKind, Value};
use docc_sdfg::{Constant, FloatKind, Type};

pub fn llvm_type(module: Module, ty: &Type) -> Ty {
    match ty {
        Type::Int(bits) => module.int(*bits),
        Type::Float(kind) => module.float(match kind {
            FloatKind::Half => TypeKind::LLVMHalfTypeKind,
            FloatKind::BFloat => TypeKind::LLVMBFloatTypeKind,
            FloatKind::Single => TypeKind::LLVMFloatTypeKind,
            FloatKind::Double => TypeKind::LLVMDoubleTypeKind,
            FloatKind::Extended => TypeKind::LLVMX86_FP80TypeKind,
            FloatKind::Quad => TypeKind::LLVMFP128TypeKind,
        }),
        Type::Pointer => module.pointer(),
        Type::Vector(lane, count) => llvm_type(module, lane).vector(*count),
        Type::Array(item, count) => llvm_type(module, item).array(*count),
        Type::Struct { fields, packed } => {
            let fields: Vec<Ty> = fields.iter().map(|field| llvm_type(module, field)).collect();
            if *packed { module.packed_structure(&fields) } else { module.structure(&fields) }
        }
    }
}

pub fn llvm_constant(module: Module, constant: &Constant) -> Value {
    let ty = llvm_type(module, constant.ty());
    match constant {
        Constant::Bits(_, bits) => ty.bit_pattern(*bits),
        Constant::Zero(_) => ty.zero(),
        Constant::Undefined(_) => ty.undefined(),
        Constant::Aggregate(_, elements) => {
            ty.aggregate(&elements.iter().map(|one| llvm_constant(module, one)).collect::<Vec<_>>())
        }
    }
}
