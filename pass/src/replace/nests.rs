//! Schedules one loop nest of a hand-written SDFG.

use crate::offload;
use crate::pipeline::{self, Environment, Scheduled, Stop};
use crate::remarks::Verdict;
use docc_sdfg::{LoopKind, Node, Sdfg, visit};

/// Analysis can reshape a nest, but only its author may know that it is a map. So the nest goes
/// through the pipeline as lifted code would, and if that leaves a map serial, on its author's word.
pub fn schedule_nest(region: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    let is_declared =
        region.body.iter().filter_map(Node::as_loop).any(|root| root.schedule().is_some());
    let mut analysed = undeclared(region);
    // Its word is cheaper than an inspection or private copies.
    analysed.is_vouched_for |= is_declared;
    let outcome = pipeline::run(&mut analysed, environment);
    let is_settled = match &outcome {
        Ok(_) => visit::loops(&analysed.body).into_iter().any(docc_opt::is_scheduled),
        Err(stop) => matches!(stop, Stop::Failed(_)),
    };
    if is_declared && !is_settled {
        match pipeline::run_as_declared(region, environment) {
            Err(Stop::Refused(_)) if outcome.is_ok() => {}
            declared => return declared,
        }
    }
    *region = analysed;
    outcome
}

/// The same for a device. A declared map may print, since its author has given up the order.
pub fn offload_nest(region: &Sdfg, environment: &Environment) -> Result<(Sdfg, Scheduled), Stop> {
    let is_declared = visit::loops(&region.body).iter().any(|counted| counted.schedule().is_some());
    let mut analysed = undeclared(region);
    match offload::run(&mut analysed, environment) {
        Err(Stop::Refused(_)) if is_declared => {
            let mut declared = region.clone();
            let scheduled = offload::run_as_declared(&mut declared, environment)?;
            Ok((declared, scheduled))
        }
        outcome => Ok((analysed, outcome?)),
    }
}

/// What holds of a loop where it stands need not hold once it has been moved.
fn undeclared(region: &Sdfg) -> Sdfg {
    let mut region = region.clone();
    visit::nodes_mut(&mut region.body, &mut |node| {
        if let Node::Loop(counted) = node {
            counted.kind = LoopKind::For;
        }
    });
    region
}
