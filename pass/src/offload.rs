//! For a target with a device: the stages of a region that is offered to it, and the end of a unit.

use crate::pipeline::{self, Environment, Scheduled, Stop};
use crate::remarks::Verdict;
use crate::session::Session;
use docc_llvm::Host;
use docc_opt::Refusal;
use docc_plugin::{Failure, Offer, Offloaded};
use docc_sdfg::Sdfg;

/// The remark's name, by which the runtime also knows such a region.
const OFFLOADED: &str = "Offloaded";
const NOT_OFFLOADED: &str = "NotOffloaded";
const HOST_IS_FASTER: &str = "HostIsFaster";

/// The last stage.
fn offer(sdfg: &mut Sdfg, environment: &Environment, is_declared: bool) -> Result<Scheduled, Stop> {
    let Environment { context, machine, .. } = *environment;
    let offloader = environment.target().offloader.as_ref().expect("the caller has checked");
    let analysed = sdfg.clone();
    let offer = Offer { context, machine, sdfg, is_declared };
    let Offloaded { phrase, objection } = offloader.offload(offer).map_err(Stop::Failed)??;
    let sentence = format!("loop offloaded: {phrase}, for calls that repay the transfers");
    let verdict = Verdict { objection, ..Verdict::optimised(OFFLOADED, sentence) };
    Ok(Scheduled { offloaded: Some(analysed), ..verdict.into() })
}

pub fn run(sdfg: &mut Sdfg, environment: &Environment) -> Result<Scheduled, Stop> {
    let Environment { context, .. } = environment;
    let offloader = environment.target().offloader.as_ref().expect("the caller has checked");
    let effects = match offloader.takes_output(context.options.given()) {
        true => docc_opt::require_known_effects_or_output,
        false => docc_opt::require_known_effects,
    };
    let overlap = match offloader.takes_in_place() {
        true => docc_opt::separate_objects_and_rows,
        false => docc_opt::separate_without_in_place,
    };
    let stages = pipeline::analysis_with(effects, overlap);
    pipeline::run_catching(sdfg, environment, &stages, |sdfg, within| offer(sdfg, within, false))
}

/// For a nest whose author has said which loops are maps.
pub fn run_as_declared(sdfg: &mut Sdfg, environment: &Environment) -> Result<Scheduled, Stop> {
    docc_opt::require_known_effects_or_output(sdfg)?;
    pipeline::run_catching(sdfg, environment, pipeline::DECLARED, |sdfg, within| {
        offer(sdfg, within, true)
    })
}

/// For several loops in a row, whose arrays then stay on the device between them.
pub fn run_together(sdfg: &mut Sdfg, environment: &Environment) -> Result<Scheduled, Stop> {
    // A buffer that one loop has read may be reused by the next, with another type.
    sdfg.disjoint_classes = Default::default();
    let mut scheduled = run(sdfg, environment)?;
    scheduled.verdict.name = "OffloadedTogether".into();
    scheduled.verdict.sentence =
        "loop offloaded with those that follow it: their arrays stay on the device between them"
            .into();
    Ok(scheduled)
}

/// For a loop into which `noinline` functions have been inlined. clang does not fold constants
/// across those, so nothing may depend on whether it would.
pub fn run_across_calls(sdfg: &mut Sdfg, environment: &Environment) -> Result<Scheduled, Stop> {
    sdfg.disjoint_classes = Default::default();
    let scheduled = run(sdfg, environment)?;
    match docc_opt::depends_on_folding(sdfg) {
        true => Err(Refusal::FoldedConstants.into()),
        false => Ok(scheduled),
    }
}

/// What the profile calls a region.
pub fn summary(scheduled: &Scheduled) -> &str {
    match scheduled.verdict.name.as_str() {
        _ if scheduled.offloaded.is_some() => OFFLOADED,
        // A plugin's own device is none of the runtime's.
        OFFLOADED => "OffloadedByPlugin",
        other => other,
    }
}

/// What to say of one loop. A refusal that the other verdict makes pointless is left out.
pub fn verdicts(of_device: Option<Verdict>, of_host: Verdict) -> Vec<Verdict> {
    match of_device {
        Some(offloaded) if offloaded.is_optimised => {
            let objection = offloaded.objection.as_ref().map(|reason| {
                let sentence =
                    format!("loop kept on the host unless DOCC_OFFLOAD=mandatory: {reason}");
                Verdict::missed(HOST_IS_FASTER, sentence)
            });
            let of_host = Some(of_host).filter(|one| one.is_optimised);
            [Some(offloaded), objection, of_host].into_iter().flatten().collect()
        }
        Some(refused) if of_host.is_optimised => {
            let sentence = format!("loop kept on the host: {}", refused.reason());
            vec![Verdict::missed(NOT_OFFLOADED, sentence), of_host]
        }
        _ => vec![of_host],
    }
}

/// Turns the unit's kernels into the device's code. Returns whether there were any.
pub fn finish_unit(host: &Host, session: &Session) -> bool {
    let Some(offloader) = session.offloader() else { return false };
    let functions = offloader.device_functions(host.module());
    if functions.is_empty() {
        return false;
    }
    let options = session.context.options.given();
    match crate::failure::catch(|| offloader.finish_unit(options, host.module())) {
        Ok(()) => {}
        Err(Failure::Fatal(problem)) => host.error(&format!("docc: {problem}")),
        Err(Failure::Internal(problem)) => {
            crate::unit::report_on(host, &session.settings, "the device's kernels", &problem);
        }
    }
    host.erase(&functions);
    true
}
