//! Schedules one loop nest of a hand-written SDFG.

use crate::pipeline::{self, Environment, Stop};
use crate::remarks::Verdict;
use docc_sdfg::{LoopKind, Node, Sdfg, visit};

/// Analysis can reshape a nest, but only its author may know that it is a map. So the nest goes
/// through the pipeline as lifted code would, and if that leaves a map serial, on its author's word.
pub fn schedule_nest(region: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    let mut analysed = region.clone();
    // What holds of a loop where it stands need not hold once it has been moved.
    visit::nodes_mut(&mut analysed.body, &mut |node| {
        if let Node::Loop(counted) = node {
            counted.kind = LoopKind::For;
        }
    });
    let outcome = pipeline::run(&mut analysed, environment);
    let is_declared =
        region.body.iter().filter_map(Node::as_loop).any(|root| root.schedule().is_some());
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
