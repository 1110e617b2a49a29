//! Checks a module: its functions are valid, each symbol has one meaning, initial values have
//! their globals' types, and a call of one of its functions matches that function.

use crate::{
    Callee, GlobalKind, Module, Operation, OperationKind, Sdfg, Type, VerifyError, verify,
};
use std::collections::BTreeSet;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ModuleError {
    #[error("SDFG `{function}` is invalid: {problem}")]
    Function { function: String, problem: VerifyError },
    #[error("`{0}` is defined twice, or is both defined and external")]
    Redefined(String),
    #[error("the value of `{0}` does not suit its type")]
    BadValue(String),
    #[error("a call in `{caller}` does not match `{callee}`")]
    BadCall { caller: String, callee: String },
}

pub fn verify_module(module: &Module) -> Result<(), ModuleError> {
    let mut seen: BTreeSet<&String> = module.externals.iter().collect();
    if let Some(symbol) = module.defined().find(|symbol| !seen.insert(symbol)) {
        return Err(ModuleError::Redefined(symbol.clone()));
    }
    for global in &module.globals {
        if let GlobalKind::Private { initial: Some(initial), .. } = &global.kind
            && *initial.ty() != global.ty
        {
            return Err(ModuleError::BadValue(global.symbol.clone()));
        }
    }
    for function in &module.functions {
        verify(function).map_err(|problem| ModuleError::Function {
            function: function.name.clone(),
            problem,
        })?;
        for operation in function.operations() {
            if let OperationKind::Call(call) = &operation.kind
                && let Callee::Symbol(callee) = &call.callee
                && module
                    .function(callee)
                    .is_some_and(|callee| !matches(function, operation, callee))
            {
                let (caller, callee) = (function.name.clone(), callee.clone());
                return Err(ModuleError::BadCall { caller, callee });
            }
        }
    }
    Ok(())
}

fn matches(caller: &Sdfg, call: &Operation, callee: &Sdfg) -> bool {
    let output = call.output.as_ref().map(|place| caller.place_type(place).clone());
    let inputs: Vec<Type> = call.inputs.iter().map(|input| caller.operand_type(input)).collect();
    inputs == callee.signature().arguments && output == callee.signature().returned()
}
