//! Raises a region again with what the guard may find true, where the plain form would gain nothing.

use crate::raise::witnesses::{steering_loads, witness};
use crate::raise::{Hopes, raise, raise_hoping};
use crate::rounds::in_rounds;
use crate::{Refusal, Variables, follow_constant_folding, separate_looking_ahead, work};
use docc_sdfg::{Assumption, Node, Operation, Sdfg, Storage, Tasklet, Type, visit};
use std::collections::BTreeMap;
use std::slice::from_ref;

const MAX_WITNESSES: usize = 6;
const MAX_WITNESS_ROUNDS: usize = 3;
const MAX_WITNESSED_OPERATIONS: usize = 600;

/// As `raise`, but with rows of one length, and in rounds, where the region's loop needs those.
pub fn raise_hopefully(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let literal = sdfg.clone();
    raise(sdfg)?;
    let (limits, mut hopes) = (only_compared(&literal), Hopes::default());
    // Ragged rows fail the guard, so a loop that only reads its rows does better without.
    if loads_pointers(sdfg) && writes_unknown_ranges(sdfg) {
        let is_better = |it: &Sdfg| !writes_unknown_ranges(it) && !may_fold_loads(it);
        let even = Hopes { row_limits: Some(&limits), ..hopes };
        if let Some(raised) = raise_hoping(&literal, even).filter(is_better) {
            (*sdfg, hopes) = (raised, even);
        }
    }
    if let Some(unrolled) = in_rounds(literal.clone(), sdfg, hopes) {
        *sdfg = unrolled;
    } else if let Some(witnessed) = with_witnesses(literal, sdfg, hopes) {
        *sdfg = witnessed;
    }
    Ok(())
}

/// With the loads under branches in the guard too, if only that tells the arrays apart. A call in
/// which they come late then runs the original.
fn with_witnesses(mut literal: Sdfg, plain: &Sdfg, hopes: Hopes) -> Option<Sdfg> {
    let separates = |sdfg: &Sdfg| separate_looking_ahead(&mut sdfg.clone()).is_ok();
    let is_modest = visit::operations(&plain.body).len() <= MAX_WITNESSED_OPERATIONS;
    let mut loads = steering_loads(plain);
    if loads.is_empty() || !is_modest || !writes_through_unhoisted(plain) && separates(plain) {
        return None;
    }
    let mut reached = BTreeMap::new();
    for _ in 0..MAX_WITNESS_ROUNDS {
        for sites in loads {
            let flag = witness(&mut literal, &sites)?;
            reached.extend(sites.into_iter().map(|site| (site, flag)));
            (literal.assumptions.len() <= 2 * MAX_WITNESSES).then_some(())?;
        }
        let raised = raise_hoping(&literal, Hopes { reached: Some(&reached), ..hopes })?;
        // One load may give the next its address.
        loads = steering_loads(&raised);
        loads.retain(|sites| sites.iter().all(|site| !reached.contains_key(site)));
        if loads.is_empty() {
            return Some(raised)
                .filter(|it| !is_sized_late(it) && !may_fold_loads(it) && separates(it));
        }
    }
    None
}

/// Such stores may be apart from all else, and yet not from each other, as their base seems to vary.
fn writes_through_unhoisted(sdfg: &Sdfg) -> bool {
    let (operations, varying) = (visit::operations(&sdfg.body), visit::assigned(&sdfg.body));
    let steady = operations.iter().filter(|one| !one.reads(&|id| varying.contains(&id)));
    let bases: Variables = steady.filter_map(|one| Some(one.as_load()?.0)).collect();
    operations.iter().filter_map(|one| one.written()).any(|to| bases.contains(&to.base))
}

/// Whether the work, which the caller works out, depends on an inspection.
fn is_sized_late(sdfg: &Sdfg) -> bool {
    let mut late = Variables::new();
    for assumption in &sdfg.assumptions {
        late.extend(visit::assigned(assumption.inspection()));
        let mut is_late = false;
        assumption.for_each_read(&mut |id| is_late |= late.contains(&id));
        late.extend(assumption.assigned().filter(|_| is_late));
    }
    work::estimate(sdfg, &sdfg.body).mentions(&|id| late.contains(&id))
}

/// The first row's length may be a constant to LLVM, where the original's lengths are not.
fn may_fold_loads(sdfg: &Sdfg) -> bool {
    let mut guarded = sdfg.clone();
    follow_constant_folding(&mut guarded).is_err()
        || guarded.assumptions.iter().any(|assumption| {
            matches!(assumption, Assumption::Known { values, .. }
                if values.iter().any(|&id| *guarded.storage(id) == Storage::Variable))
        })
}

fn loads_pointers(sdfg: &Sdfg) -> bool {
    let mut loads = visit::operations(&sdfg.body).into_iter().filter_map(Operation::as_load);
    loads.any(|(_, from)| from.ty == Type::Pointer)
}

/// Whether a loop of unknown length moves through an array that it writes.
fn writes_unknown_ranges(sdfg: &Sdfg) -> bool {
    let operations = visit::operations(&sdfg.body);
    let computed: Variables = operations.into_iter().filter_map(Operation::assigned).collect();
    visit::any_node(&sdfg.body, &|node| {
        let is_unknown = match node {
            Node::Loop(counted) => counted.bounds_mention(&|id| computed.contains(&id)),
            other => matches!(other, Node::While { .. }),
        };
        is_unknown && {
            let moving = visit::assigned(from_ref(node));
            let stores =
                visit::operations(from_ref(node)).into_iter().filter_map(Operation::written);
            stores.filter(|to| !sdfg.storage(to.base).is_transient()).any(|to| {
                moving.contains(&to.base) || to.subset.mentions(&|id| moving.contains(&id))
            })
        }
    })
}

fn only_compared(sdfg: &Sdfg) -> Variables {
    let (mut compared, mut used) = (Variables::new(), Variables::new());
    for operation in visit::operations(&sdfg.body) {
        let is_test = matches!(operation.as_tasklet(), Some(Tasklet::Compare(_)));
        let reads = if is_test { &mut compared } else { &mut used };
        operation.for_each_read(&mut |id| reads.extend([id]));
    }
    &compared - &used
}
