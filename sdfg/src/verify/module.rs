//! Checks a module:
//!
//! - its functions are valid, and each symbol has one meaning;
//! - initial values have their globals' types, and specialisation constants are numbers;
//! - a call of one of its symbols is an ordinary call of a function, and matches that function;
//! - nothing stores straight into a constant or a built-in.

use super::error::{Checked, VerifyError};
use super::{values, verify};
use crate::{
    Call, Constant, Escaped, Global, GlobalKind, Module, Operation, OperationKind, Sdfg, Signature,
    Storage, Type,
};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ModuleError {
    #[error("SDFG `{}` is invalid: {problem}", Escaped(.function))]
    Function { function: String, problem: VerifyError },
    #[error("`{}` is defined twice, or is both defined and external", Escaped(.0))]
    Redefined(String),
    #[error("the value of `{}` does not suit its type", Escaped(.0))]
    BadValue(String),
    #[error("a call in `{}` does not match `{}`", Escaped(.caller), Escaped(.callee))]
    BadCall { caller: String, callee: String },
    #[error("the declaration of `{}` is invalid: {problem}", Escaped(.symbol))]
    Declaration { symbol: String, problem: VerifyError },
    #[error("the specialisation constant `{}` must be an integer or a floating-point number", Escaped(.0))]
    NotANumber(String),
    #[error("`{}` writes to `{}`, which is read-only", Escaped(.function), Escaped(.symbol))]
    ReadOnly { function: String, symbol: String },
}

enum Meaning {
    Function(Signature),
    Variable,
    Constant,
}

pub fn verify_module(module: &Module) -> Result<(), ModuleError> {
    let mut seen: BTreeSet<&String> = module.externals.iter().collect();
    for symbol in module.defined() {
        // A renamed symbol gains a dot and a suffix, and must be valid then too.
        declaration(symbol, values::symbol(symbol))?;
        if values::ordinary_symbol(&format!("{symbol}.")).is_err() {
            declaration(symbol, Err(VerifyError::BadSymbol(symbol.clone())))?;
        }
        if !seen.insert(symbol) {
            return Err(ModuleError::Redefined(symbol.clone()));
        }
    }
    let mut meanings = BTreeMap::new();
    for global in &module.globals {
        meanings.insert(&global.symbol, self::global(global)?);
    }
    for constant in &module.spec_constants {
        let (symbol, default) = (&constant.symbol, &constant.default);
        let is_number = matches!(default.ty(), Type::Int(_) | Type::Float(_));
        if !is_number || matches!(default, Constant::Undefined(_)) {
            return Err(ModuleError::NotANumber(symbol.clone()));
        }
        declaration(symbol, values::value_type(default.ty(), 0))?;
        values::constant(default).map_err(|_| ModuleError::BadValue(symbol.clone()))?;
        meanings.insert(symbol, Meaning::Constant);
    }
    for function in &module.functions {
        let invalid = |problem| ModuleError::Function { function: function.name.clone(), problem };
        verify(function).map_err(invalid)?;
        meanings.insert(&function.name, Meaning::Function(function.signature()));
    }
    module.functions.iter().try_for_each(|function| references(function, &meanings))
}

fn declaration(symbol: &str, checked: Checked) -> Result<(), ModuleError> {
    checked.map_err(|problem| ModuleError::Declaration { symbol: symbol.into(), problem })
}

fn global(Global { symbol, ty, kind }: &Global) -> Result<Meaning, ModuleError> {
    declaration(symbol, values::object_type(ty, 0))?;
    match kind {
        GlobalKind::Private { initial: Some(initial), .. }
            if initial.ty() != ty || values::constant(initial).is_err() =>
        {
            Err(ModuleError::BadValue(symbol.clone()))
        }
        GlobalKind::Private { is_constant: true, .. } | GlobalKind::BuiltIn(_) => {
            Ok(Meaning::Constant)
        }
        GlobalKind::Private { .. } | GlobalKind::Bound { .. } => Ok(Meaning::Variable),
    }
}

fn references(function: &Sdfg, meanings: &BTreeMap<&String, Meaning>) -> Result<(), ModuleError> {
    for operation in function.operations() {
        if let (OperationKind::Call(call), Some(callee)) = (&operation.kind, operation.callee())
            && meanings.get(callee).is_some_and(|own| !matches(function, operation, call, own))
        {
            let (caller, callee) = (function.name.clone(), callee.clone());
            return Err(ModuleError::BadCall { caller, callee });
        }
        // A library node may leave its output as it is, as a prefetch does.
        let (stored, updated) = match operation.kind {
            OperationKind::Library(_) => (None, None),
            OperationKind::Atomic(_) => (operation.written(), operation.loaded().next()),
            _ => (operation.written(), None),
        };
        for memlet in stored.into_iter().chain(updated) {
            if let Storage::Global { symbol } = function.storage(memlet.base)
                && matches!(meanings.get(symbol), Some(Meaning::Constant | Meaning::Function(_)))
            {
                let (function, symbol) = (function.name.clone(), symbol.clone());
                return Err(ModuleError::ReadOnly { function, symbol });
            }
        }
    }
    Ok(())
}

fn matches(caller: &Sdfg, edges: &Operation, call: &Call, callee: &Meaning) -> bool {
    let Meaning::Function(signature) = callee else { return false };
    let output = edges.output.as_ref().map(|place| caller.place_type(place).clone());
    let inputs: Vec<Type> = edges.inputs.iter().map(|input| caller.operand_type(input)).collect();
    (call.fixed_arguments, call.convention) == (None, 0)
        && inputs == signature.arguments
        && output == signature.returned()
}
