//! What the user calls things, as far as the IR still shows it.

use docc_llvm::{Opcode, Value};

/// A symbol as the source spells it, without its parameter list.
pub fn demangle(symbol: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle(&options).ok()).unwrap_or_else(|| symbol.to_owned())
}

pub fn callee_name(call: Value) -> String {
    match call.callee() {
        callee if callee.is_global() => demangle(&callee.name()),
        _ => "a function pointer".into(),
    }
}

/// Empty unless clang kept value names or made debug information.
pub fn source_name(value: Value) -> String {
    if value.is_global() {
        return demangle(&value.name());
    }
    match (value.variable_name(), value.name()) {
        (variable, _) if !variable.is_empty() => variable,
        // A loaded pointer goes by the field that it came from, or the object that holds it.
        (_, name) if name.is_empty() && value.is(Opcode::LLVMLoad) => {
            let field = stem(&value.operand(0).name());
            let is_internal = field.starts_with('_') || field.starts_with("arrayidx");
            let holder = value.operand(0).underlying_object();
            if field.is_empty() || is_internal { stem(&holder.name()) } else { field }
        }
        (_, name) => stem(&name),
    }
}

/// LLVM's passes mark their copies of `sum` as `sum.0`, `sum.addr` and so on.
fn stem(name: &str) -> String {
    name.split('.').next().unwrap_or_default().to_owned()
}
