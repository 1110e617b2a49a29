//! `sdfg_lookup`: plugins' SDFGs take the place of functions, before any other pass has run.

mod define;
mod join;
mod nests;

use crate::session::Session;
use docc_lift::demangle;
use docc_llvm::{Function, Host};
use docc_plugin::{Failure, Outcome};
use docc_sdfg::{Module, Sdfg, Signature};

/// A plugin's module, named for that plugin, and the function that it replaces.
struct Answer {
    function: Function,
    module: Module,
}

impl Answer {
    fn blame(&self, cause: impl std::fmt::Display) -> Failure {
        let function = demangle(&self.function.name());
        Failure::of_plugin(&self.module.name, format!("cannot replace `{function}`: {cause}"))
    }
}

/// Returns whether the module changed.
pub fn replace_functions(host: &Host, session: &Session) -> bool {
    if session.libraries.is_empty() || session.settings.noop {
        return false;
    }
    let last_before = host.module().last_function();
    let replaced = crate::failure::catch(|| {
        let mut answers = Vec::new();
        for function in host.module().functions() {
            answers.extend(ask(session, function)?);
        }
        if !answers.is_empty() {
            define::define_all(host, session, &answers, join::join(host, session, &answers)?)?;
        }
        Ok(!answers.is_empty())
    });
    replaced.unwrap_or_else(|failure| {
        // clang runs its other passes even so, and they need a valid module.
        host.erase(&last_before.map_or(Vec::new(), Function::followers));
        host.error(&format!("docc: {failure}"));
        true
    })
}

fn ask(session: &Session, function: Function) -> Outcome<Option<Answer>> {
    if !session.settings.admits(function) {
        return Ok(None);
    }
    let (name, signature) = (function.name(), docc_lift::signature(function));
    let shown = signature.as_ref().map(Signature::to_string).unwrap_or_default();
    for library in &session.libraries {
        let Some(module) = library.lookup(&session.context, &name, &shown)? else { continue };
        let answer = Answer { function, module };
        let signature = signature.map_err(|reason| answer.blame(reason))?;
        let own = answer.module.functions.iter().find(|sdfg| sdfg.name == name);
        if let Some(flaw) = own.and_then(|sdfg| replacement_flaw(function, &signature, sdfg)) {
            return Err(answer.blame(flaw));
        }
        return Ok(Some(answer));
    }
    Ok(None)
}

fn replacement_flaw(function: Function, wanted: &Signature, sdfg: &Sdfg) -> Option<String> {
    let (module, own) = (function.module(), sdfg.signature());
    let special = [
        ("noreturn", "never returns"),
        ("naked", "is naked"),
        ("presplitcoroutine", "is a coroutine"),
    ];
    let has_computed_goto = function.blocks().into_iter().any(|block| block.has_address_taken());
    Some(if module.store_bytes(module.pointer()) != 8 {
        "the target's pointers are not 64 bits wide".into()
    } else if !module.triple().contains("linux") {
        "the target is not Linux".into()
    } else if function.signature().fixed_parameters().is_some() {
        "it is variadic".into()
    } else if let Some((_, what)) = special.iter().find(|(name, _)| function.has_attribute(name)) {
        format!("it {what}")
    } else if own.arguments != wanted.arguments || own.returned() != wanted.returned() {
        format!("the function's signature is {wanted}, but the SDFG's is {own}")
    } else if has_computed_goto && docc_codegen::can_refuse(sdfg) {
        "it has a computed `goto`, so it cannot be kept to fall back on".into()
    } else {
        return None;
    })
}
