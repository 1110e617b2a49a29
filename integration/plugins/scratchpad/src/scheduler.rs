//! The scheduler. It gives a nest's outermost maps to the device, and moves their data around it.

use crate::transfers::Buffer;
use crate::{NAME, reduce};
use docc_plugin_api::sdfg::{
    Assumption, Builder, ContainerId, Effects, Loop, LoopKind, Node, Operation, Schedule, Sdfg,
    Subset, visit,
};
use docc_plugin_api::{Nest, Outcome, Touched};
use std::collections::BTreeSet;

const NOMINAL_GAIN: f64 = 4.0;

/// Why a nest stays on the host, in the user's terms.
type Reason = &'static str;

pub fn offload(nest: &mut Nest) -> Outcome {
    // Earlier schedulers have said why the loop is no map. Only a tuned nest, such as a batch of
    // products, is sure to have maps further in that are each worth a launch.
    if nest.root().schedule().is_none() && !nest.is_tuned() {
        return Ok(());
    }
    let mut root = Node::from(nest.root().clone());
    match schedule_maps(nest.sdfg(), &mut root).and_then(|()| arrays(nest)) {
        Ok(arrays) => {
            move_to_device(nest, root, &arrays);
            nest.improved("Offloaded", "it runs on the scratchpad device", NOMINAL_GAIN);
        }
        Err(reason) => nest.decline(reason),
    }
    Ok(())
}

/// Gives the outermost maps and reductions this target's schedule.
fn schedule_maps(sdfg: &Sdfg, node: &mut Node) -> Result<(), Reason> {
    match node {
        Node::Loop(counted) if counted.schedule().is_some() => {
            check_kernel(sdfg, counted)?;
            if let LoopKind::Map(schedule) | LoopKind::Reduce(_, schedule) = &mut counted.kind {
                *schedule = Schedule::new(NAME);
            }
            Ok(())
        }
        // The data stays on the device from the first launch to the last.
        Node::Block(all) if all.iter().any(|one| !one.is_pure() || one.loaded().count() > 0) => {
            Err("the host would need its arrays between launches")
        }
        _ => node.bodies_mut().flatten().try_for_each(|inner| schedule_maps(sdfg, inner)),
    }
}

fn check_kernel(sdfg: &Sdfg, kernel: &Loop) -> Result<(), Reason> {
    match visit::operations(&kernel.body).into_iter().map(Operation::effects).max() {
        None | Some(Effects::None) => reduce::folds(sdfg, kernel).map(drop),
        Some(Effects::FloatFlags) => Err("the device does not report floating-point exceptions"),
        Some(Effects::Errno) => Err("the device cannot set `errno`; -fno-math-errno drops that"),
        Some(Effects::Output | Effects::Unknown) => Err("the device cannot have side effects"),
    }
}

/// The ranges to copy.
fn arrays(nest: &mut Nest) -> Result<Vec<Touched>, Reason> {
    let mut arrays = nest.extents().ok_or("what it touches is not known before it starts")?;
    // An earlier scheduler may have moved an array's accesses out of the loop.
    let memlets = visit::operations(&nest.root().body).into_iter().flat_map(Operation::memlets);
    let used: BTreeSet<ContainerId> = memlets.map(|memlet| memlet.base).collect();
    arrays.retain(|array| used.contains(&array.extent.base));
    for array in &arrays {
        let object = nest.sdfg().containers[array.extent.base].object;
        if array.is_conditional {
            return Err("it may not reach the ends of an array, so those cannot be copied");
        } else if object.constant || object.may_fold && !array.is_written {
            return Err("clang may fold a table that it reads, and a copy could round differently");
        }
    }
    Ok(arrays)
}

fn move_to_device(nest: &mut Nest, mut root: Node, arrays: &[Touched]) {
    let (mut view, position) = (nest.sdfg().clone(), nest.root_position());
    keep_apart(&mut view, arrays);
    // Without this declaration, a launch has one worker.
    view.workers();

    let mut buffers = Vec::new();
    let copies_in = Builder::nodes(&mut view, |builder| {
        let copy =
            |array: &Touched| Buffer::copy_in(builder, array.extent.clone(), array.is_written);
        buffers.extend(arrays.iter().map(copy));
    });
    visit::operations_mut(std::slice::from_mut(&mut root), &mut |operation| {
        for memlet in operation.memlets_mut() {
            if let Some(buffer) = buffers.iter().find(|buffer| buffer.host.base == memlet.base) {
                let start = memlet.subset.start() - &buffer.host.begin;
                memlet.subset = Subset::flat(start, memlet.subset.bytes.clone());
                memlet.base = buffer.device;
            }
        }
    });
    let copies_out = Builder::nodes(&mut view, |builder| {
        buffers.into_iter().for_each(|buffer| buffer.copy_out_and_release(builder));
    });
    let new_position = position + copies_in.len();
    view.body.splice(position..=position, [copies_in, vec![root], copies_out].concat());
    nest.replace(&view, new_position);
}

/// A write to one copy would not show in another, so calls whose arrays overlap must run the
/// original. docc's own guard is weaker: it lets `f(a, a)` through, and takes an author's word.
fn keep_apart(view: &mut Sdfg, arrays: &[Touched]) {
    for (index, a) in arrays.iter().enumerate() {
        for b in arrays[..index].iter().filter(|b| a.is_written || b.is_written) {
            let (first, second) = (a.extent.clone(), b.extent.clone());
            let is_settled = view.distinct_objects.contains(first.base, second.base);
            let apart = Assumption::Disjoint { first, second, or_same_base: false };
            if !is_settled && !view.assumptions.contains(&apart) {
                view.assumptions.push(apart);
            }
        }
    }
}
