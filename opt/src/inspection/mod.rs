//! Inspections: parts of a loop that the guard runs ahead of it, to learn what its data will be.
//!
//! An inspection sees memory as it is on entry. So its findings hold only if the loop does not write
//! what it loads, and whoever adds one must see to that.

mod claims;
mod collisions;
mod extremes;
mod repeats;
mod segments;
mod slice;
mod steady;

pub use claims::keep_apart;
pub(crate) use collisions::find_collision;
pub(crate) use extremes::{Look, find_extremes};
use repeats::without_repeats;
pub use slice::slice;

use crate::{Variables, liveness, private_arrays, scalars, work};
use docc_sdfg::{Assumption, ContainerId, Loop, LoopKind, Node, Operation, Schedule, Sdfg, visit};
use std::collections::BTreeMap;

/// Has the guard run `body`, and returns for each result a parameter with its final value.
pub fn add(
    sdfg: &mut Sdfg,
    mut body: Vec<Node>,
    results: &Variables,
) -> BTreeMap<ContainerId, ContainerId> {
    mark_reductions(sdfg, &mut body, results);
    sdfg.assumptions.push(Assumption::Inspection { body });
    let mut keep = |result: ContainerId| {
        let parameter = sdfg.add_twin(result);
        let operation = Operation::copy(parameter, result);
        let when = docc_sdfg::Condition::TRUE;
        sdfg.assumptions.push(Assumption::Invariant { when, operation });
        parameter
    };
    results.iter().map(|&result| (result, keep(result))).collect()
}

/// Whether the region's body writes nothing that `inspection` loads, by their alias classes.
pub fn reads_nothing_written(sdfg: &Sdfg, inspection: &[Node]) -> bool {
    let stores: Vec<_> =
        visit::operations(&sdfg.body).into_iter().filter_map(Operation::written).collect();
    let mut loads = visit::operations(inspection).into_iter().flat_map(Operation::loaded);
    loads.all(|load| {
        let is_its_own = |base| base == load.base && sdfg.storage(base).is_transient();
        stores.iter().all(|store| is_its_own(store.base) || sdfg.classes_differ(load, store))
    })
}

/// Marks the outermost loops that may run in pieces.
fn mark_reductions(sdfg: &mut Sdfg, body: &mut [Node], live_after: &Variables) {
    // What follows a jump is not all that can come next.
    let can_follow = visit::escapes(body);
    for index in (0..body.len()).filter(|_| !can_follow) {
        let live = liveness::before(&body[index + 1..], live_after);
        match &mut body[index] {
            Node::Loop(counted) => {
                let private = private_arrays(counted);
                let stores = visit::operations(&counted.body).into_iter();
                let shares =
                    stores.filter_map(Operation::written).any(|to| !private.contains(&to.base));
                let survivors = scalars::survivors(sdfg, counted, &live).ok().filter(|_| !shares);
                let Some(survivors) = survivors else { continue };
                let schedule = match work::is_uneven(counted) {
                    true => Schedule::uneven(),
                    false => Schedule::sequential(),
                };
                let reductions = scalars::into_reductions(sdfg, counted, &survivors);
                counted.kind = LoopKind::Reduce(reductions, schedule);
            }
            branch @ Node::IfElse { .. } => {
                branch.bodies_mut().for_each(|inner| mark_reductions(sdfg, inner, &live));
            }
            _ => {}
        }
    }
}

/// Whether the guard has inspections, and none of them goes through the iterations of this loop.
pub fn is_hoisted(sdfg: &Sdfg, counted: &Loop) -> bool {
    let inspected: Vec<&Loop> =
        sdfg.assumptions.iter().flat_map(|one| visit::loops(one.inspection())).collect();
    !inspected.is_empty() && inspected.iter().all(|other| other.counter != counted.counter)
}
