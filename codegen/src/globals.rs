//! A module's globals and specialisation constants, as variables of the translation unit.

use crate::types::{llvm_constant, llvm_type};
use docc_llvm::{Linkage, Module};
use docc_plugin::Machine;
use docc_sdfg::{Constant, Global, GlobalKind, Type};

/// The symbol by which the program and every object reach a descriptor set and binding.
pub fn binding_symbol(set: u32, binding: u32) -> String {
    format!("docc_binding_{set}_{binding}")
}

/// Defines the variable with the global's symbol, which must be free unless it is a binding's.
pub fn define_global(module: Module, global: &Global, machine: &Machine) -> Result<(), String> {
    let Global { symbol, ty, kind } = global;
    let zero = Constant::Zero(ty.clone());
    match kind {
        GlobalKind::Private { initial, is_constant: true } => {
            define_constant(module, symbol, initial.as_ref().unwrap_or(&zero));
        }
        GlobalKind::Private { initial, is_constant: false } => {
            define(module, symbol, initial.as_ref().unwrap_or(&zero), Linkage::LLVMInternalLinkage);
        }
        GlobalKind::BuiltIn(name) => define_constant(module, symbol, &built_in(name, ty, machine)?),
        GlobalKind::Bound { .. } => {
            let bytes = module.store_bytes(llvm_type(module, ty));
            match module.symbol(symbol) {
                Some(own) if !own.is_shared_variable() => {
                    return Err(format!("the program's `{symbol}` is no ordinary variable"));
                }
                Some(own) if !own.is_declaration() => {
                    if module.store_bytes(own.contents_type()) < bytes {
                        return Err(format!("the program's `{symbol}` is too small for {ty}"));
                    }
                }
                // The linker keeps the largest, unless some object defines it outright.
                _ => define(module, symbol, &zero, Linkage::LLVMCommonLinkage),
            }
        }
    }
    Ok(())
}

pub fn define_constant(module: Module, symbol: &str, value: &Constant) {
    define(module, symbol, value, Linkage::LLVMInternalLinkage);
    module.symbol(symbol).inspect(|variable| variable.set_constant(true));
}

fn define(module: Module, symbol: &str, initial: &Constant, linkage: Linkage) {
    let initial = llvm_constant(module, initial);
    let variable = module.declare_variable(symbol, initial.ty());
    variable.initialise(initial, linkage);
    variable.set_constant(false);
}

fn built_in(name: &str, ty: &Type, machine: &Machine) -> Result<Constant, String> {
    let known = [
        ("vector_bytes", machine.vector_bytes),
        ("vector_registers", machine.vector_registers),
        ("l1_bytes", machine.l1_bytes),
        ("l2_bytes", machine.l2_bytes),
    ];
    match known.iter().find(|(candidate, _)| *candidate == name) {
        Some(&(_, value)) if *ty == Type::INDEX => Ok(Constant::int(64, value.into())),
        Some(_) => Err(format!("the built-in `{name}` is {}, not {ty}", Type::INDEX)),
        None => {
            let names = known.map(|(name, _)| name).join(", ");
            Err(format!("there is no built-in `{name}`; the built-ins are {names}"))
        }
    }
}
