//! Unrolls a time loop that swaps its buffers, by as many steps as bring them back to their places.
//! Each copy of the body then has fixed bases, which the guard and the analyses can reason about.
//!
//! This comes after folding, and takes the loops that could not be raised in rounds for its sake.

use crate::rewrite::{Renaming, renamed, substituted};
use crate::rounds::{MAX_OPERATIONS, MAX_PERIOD, ROUND};
use crate::{Variables, remove_dead_code, scalars};
use docc_sdfg::visit::{self, join_blocks, split_blocks};
use docc_sdfg::{Condition, ContainerId, Expr, Loop, Node, Operation, Sdfg, Tasklet, Type};
use std::slice::from_ref;

pub fn unroll_rotation(sdfg: &mut Sdfg) {
    let Some(position) = sdfg.body.iter().position(|node| node.as_loop().is_some()) else { return };
    if let Some(nodes) = unrolled(sdfg, position) {
        sdfg.body.splice(position..=position, nodes);
        remove_dead_code(sdfg);
    }
}

/// The variable that a node of one operation sets to another pointer, and that pointer.
fn pointer_copy(sdfg: &Sdfg, node: &Node) -> Option<(ContainerId, ContainerId)> {
    let Node::Block(operations) = node else { return None };
    let copy = operations.first().filter(|copy| copy.as_tasklet() == Some(&Tasklet::Copy))?;
    Some((
        copy.assigned()?,
        copy.inputs[0].as_scalar().filter(|&id| *sdfg.ty(id) == Type::Pointer)?,
    ))
}

/// Follows the copies among `nodes`, in `holds`. Returns the other nodes, with the parameters in
/// place of the variables that hold them.
fn propagate(sdfg: &Sdfg, nodes: &[Node], holds: &mut Renaming) -> Vec<Node> {
    let (parameters, mut rest) = (sdfg.parameters(), Vec::new());
    for node in nodes {
        let source =
            |from| holds.get(&from).copied().or(parameters.contains(&from).then_some(from));
        match pointer_copy(sdfg, node).and_then(|(to, from)| Some((to, source(from)?))) {
            Some((to, parameter)) => drop(holds.insert(to, parameter)),
            None => {
                let assigned = visit::assigned(from_ref(node));
                holds.retain(|variable, _| !assigned.contains(variable));
                rest.extend(renamed(from_ref(node), holds));
            }
        }
    }
    rest
}

fn unrolled(sdfg: &mut Sdfg, position: usize) -> Option<Vec<Node>> {
    let time = sdfg.body[position].as_loop()?.clone();
    let rotating: Variables =
        scalars::carried(&time).into_iter().filter(|&id| *sdfg.ty(id) == Type::Pointer).collect();
    if rotating.is_empty()
        || !visit::has_loop(&time.body)
        || visit::operations(&time.body).len() > MAX_OPERATIONS
    {
        return None;
    }
    let mut initial = Renaming::new();
    propagate(sdfg, &split_blocks(&sdfg.body[..position]), &mut initial);
    initial.retain(|variable, _| rotating.contains(variable));
    let body = split_blocks(&time.body);
    let (swaps, work): (Vec<Node>, Vec<Node>) =
        body.iter().cloned().partition(|node| pointer_copy(sdfg, node).is_some());
    let swapped = visit::assigned(&swaps);
    if initial.len() < rotating.len() || !visit::assigned(&work).is_disjoint(&swapped) {
        return None;
    }

    let (mut holds, mut steps) = (initial.clone(), Vec::new());
    while steps.is_empty() || holds != initial {
        let step = propagate(sdfg, &body, &mut holds);
        if steps.len() as i128 == MAX_PERIOD || step.len() > work.len() {
            return None;
        }
        steps.push(join_blocks(step));
        holds.retain(|variable, _| rotating.contains(variable));
    }
    let (period, round) = (steps.len() as i128, sdfg.add_variable(ROUND, Type::INDEX));
    let copy = |(index, step): (i128, &Vec<Node>)| {
        let now = &time.start + Expr::symbol(round) * period + index;
        let step = substituted(step, time.counter, &now);
        if index == 0 { step } else { vec![Node::when(Condition::less(&now, &time.end), step)] }
    };
    let rounds = time.extent().ceil_div(&period.into());
    let unrolled = Loop {
        counter: round,
        start: 0.into(),
        end: rounds.clone(),
        ..time.around((0..).zip(&steps).flat_map(copy).collect())
    };
    // The last round's swaps leave the pointers as all of them would.
    let last_round = &time.start + (rounds - 1).maximum(&0.into()) * period;
    let swaps = Loop {
        start: last_round,
        ..time.around(vec![Node::Block(
            visit::operations(&swaps).into_iter().cloned().collect::<Vec<Operation>>(),
        )])
    };
    let assigned = visit::assigned(&time.body);
    (!time.bounds_mention(&|id| assigned.contains(&id)))
        .then(|| vec![unrolled.into(), swaps.into()])
}
