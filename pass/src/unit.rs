//! One translation unit. Every function is optimised on a copy, made from bodies that are still as
//! clang left them, and the copies take their originals' places at the end.

use crate::function::{Job, has_loop};
use crate::settings::Settings;
use docc_llvm::{Attribute, AttributeSlot, Function, Host, Linkage};
use docc_plugin::Context;
use std::io::Write;

/// Marks a function that has been through docc, should the pass meet it again under LTO.
const DONE: &str = "docc-done";

/// Returns whether the module changed.
pub fn optimise(host: &Host, context: &Context, settings: &Settings) -> bool {
    let module = host.module();
    let is_wanted = |function: &Function| {
        let (value, name) = (function.value(), function.name());
        !value.is_declaration()
            && value.linkage() != Linkage::LLVMAvailableExternallyLinkage
            && !name.starts_with("__docc_")
            && !settings.blacklist.iter().any(|pattern| pattern.is_match(&name))
            && has_loop(*function)
            && !function.has_attribute(DONE)
    };
    let mut improved = Vec::new();
    for original in module.functions().into_iter().filter(is_wanted).collect::<Vec<_>>() {
        let last_before = module.last_function();
        let outcome = crate::failure::catch(|| Job { host, context, settings, original }.run());
        let made = last_before.map_or(Vec::new(), Function::followers);
        match outcome {
            Ok(Some(copy)) => {
                made.iter().filter(|f| !f.value().is_declaration()).for_each(|function| {
                    function.add_attribute(AttributeSlot::Function, &Attribute::text(DONE, ""));
                });
                improved.push((original, copy));
            }
            Ok(None) => host.erase(&made),
            Err(problem) => {
                host.erase(&made);
                report(host, settings, original, &problem);
            }
        }
    }
    improved.iter().for_each(|&(original, copy)| host.adopt_body(original, copy));
    if !improved.is_empty()
        && let Err(problem) = docc_codegen::link_stub(module)
    {
        host.error(&format!("docc: cannot add the runtime's stub: {problem}"));
    }
    !improved.is_empty()
}

fn report(host: &Host, settings: &Settings, function: Function, problem: &str) {
    let (name, problem) = (docc_lift::demangle(&function.name()), problem.replace('\n', " "));
    if settings.strict {
        host.error(&format!("docc: internal error in `{name}`: {problem}"));
    } else {
        // Not through clang's diagnostics, where -Werror would fail the build.
        let file = host.module().source_name();
        _ = writeln!(
            std::io::stderr(),
            "{file}: warning: docc left `{name}` to clang after an internal error: {problem}"
        );
    }
}
