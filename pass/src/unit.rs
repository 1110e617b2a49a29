//! One translation unit. Every function is optimised on a copy, made from bodies that are still as
//! clang left them, and the copies take their originals' places at the end.

use crate::function::{Job, early_refusals};
use crate::rounding;
use crate::session::Session;
use crate::settings::Settings;
use docc_lift::{Summaries, Triage};
use docc_llvm::{ControlFlow, Function, Host, Linkage};
use docc_plugin::Failure;
use std::cell::Cell;
use std::io::Write;

/// Returns whether the module changed.
pub fn optimise(host: &Host, session: &Session) -> bool {
    let module = host.module();
    let mut admitted = module.functions();
    admitted.retain(|&function| session.settings.admits(function));
    let is_wanted = |function: &Function| {
        function.value().linkage() != Linkage::LLVMAvailableExternallyLinkage && function.has_loop()
    };
    let wanted: Vec<Function> = admitted.iter().copied().filter(is_wanted).collect();
    if wanted.is_empty() {
        return false;
    }
    // A device keeps its arrays across small loops too, and a round trip is for every loop.
    let is_choosy = session.offloader().is_none() && !session.settings.roundtrip;
    let triage = is_choosy.then(|| Triage::new(host));
    let is_promising = |&function: &Function| {
        early_refusals(host, triage.as_ref(), function, &ControlFlow::of(host, function)).is_none()
    };
    let settle = || Ok(rounding::settle(host, &admitted, || wanted.iter().any(is_promising)));
    let settled = match crate::failure::catch(settle) {
        Ok(settled) => settled,
        Err(problem) => {
            report_on(host, &session.settings, "this file", &problem.to_string());
            return true;
        }
    };
    let (mut improved, surveyed) = (Vec::new(), Cell::new(0));
    for original in wanted {
        let last_before = module.last_function();
        let outcome = crate::failure::catch(|| {
            let summaries = Summaries::new(host, original, &surveyed);
            Job { host, session, original, summaries, triage: triage.as_ref() }.run()
        });
        if !matches!(outcome, Ok(Some(_))) {
            host.erase(&last_before.map_or(Vec::new(), Function::followers));
        }
        match outcome {
            Ok(copy) => improved.extend(copy.map(|copy| (original, copy))),
            Err(Failure::Internal(problem)) => report(host, &session.settings, original, &problem),
            Err(Failure::Fatal(problem)) => {
                let name = docc_lift::demangle(&original.name());
                host.error(&format!("docc: in `{name}`: {problem}"));
                break;
            }
        }
    }
    if improved.is_empty() {
        settled.undo();
    }
    improved.iter().for_each(|&(original, copy)| host.adopt_body(original, copy));
    !improved.is_empty()
}

pub fn report(host: &Host, settings: &Settings, function: Function, problem: &str) {
    report_on(host, settings, &format!("`{}`", docc_lift::demangle(&function.name())), problem);
}

pub fn report_on(host: &Host, settings: &Settings, subject: &str, problem: &str) {
    let problem = problem.replace('\n', " ");
    if settings.strict {
        host.error(&format!("docc: internal error in {subject}: {problem}"));
    } else {
        // Not through clang's diagnostics, where -Werror would fail the build.
        let file = host.module().source_name();
        _ = writeln!(
            std::io::stderr(),
            "{file}: warning: docc left {subject} to clang after an internal error: {problem}"
        );
    }
}
