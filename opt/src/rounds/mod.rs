//! Raises a time loop whose steps take buffers in turn, as many steps at once as bring all back to
//! their places. Each copy of the body then has fixed bases and subscripts.
//!
//! The turns may be kept in variables (`cur = 1 - cur`), in the counter's remainder (`u[t % 2]`), or
//! in pointers in memory (`std::swap` of two vectors).

mod cells;
mod constants;

pub(crate) use cells::{Cell, written_back};

use crate::raise::{Hopes, raise_hoping};
use crate::rewrite::{renamed, twins};
use crate::{Variables, liveness, scalars};
use docc_sdfg::{
    BinaryOp, Condition, ContainerId, Loop, Node, Operand, Operation, Sdfg, Storage, Tasklet, Type,
    visit,
};
use std::slice::from_ref;

pub(crate) const MAX_PERIOD: i128 = 4;
pub(crate) const MAX_OPERATIONS: usize = 600;
/// The name of an unrolled loop's counter. None from a source has a dot.
pub(crate) const ROUND: &str = "time.round";

/// What is expected to come round.
pub(crate) struct Turns {
    pub variables: Variables,
    pub cells: Vec<Cell>,
    /// The period is a multiple of this.
    pub modulus: i128,
}

pub fn has_rounds(sdfg: &Sdfg) -> bool {
    sdfg.containers.values().any(|one| one.storage == Storage::Variable && one.name == ROUND)
}

/// `sdfg` is literal, and `plain` is the same once raised.
pub(crate) fn in_rounds(mut sdfg: Sdfg, plain: &Sdfg, hopes: Hopes) -> Option<Sdfg> {
    let time = plain.body[only_loop(&plain.body)?].as_loop()?;
    let position = only_loop(&sdfg.body)?;
    if !visit::has_loop(&time.body) || visit::operations(&time.body).len() > MAX_OPERATIONS {
        return None;
    }
    let variables = scalars::carried(time);
    let is_discrete = |&id| plain.ty(id).is_symbolic() || *plain.ty(id) == Type::BOOL;
    if !variables.iter().all(is_discrete) {
        return None;
    }
    let mut turns =
        Turns { variables, cells: cells::promote(&mut sdfg, position), modulus: modulus(time) };
    turns.variables.extend(turns.cells.iter().map(|cell| cell.variable));
    if turns.variables.is_empty() && turns.modulus == 1 {
        return None;
    }

    let mut unrolled = raise_hoping(&sdfg, Hopes { turns: Some(&turns), ..hopes })?;
    if constants::may_fold_by_step(&unrolled) {
        return None;
    }
    separate_steps(&mut unrolled)?;
    Some(unrolled)
}

/// Gives each later step variables of its own. Folding, and the search for operations that can be
/// repeated, follow only those that are set in one place.
fn separate_steps(sdfg: &mut Sdfg) -> Option<()> {
    let position = only_loop(&sdfg.body)?;
    let live_after = liveness::before(&sdfg.body[position + 1..], &Variables::new());
    let mut rounds = sdfg.body[position].as_loop()?.clone();
    for index in 0..rounds.body.len() {
        let step @ [Node::IfElse { .. }] = &rounds.body[index..=index] else { continue };
        let shared = &liveness::exposed(step) | &liveness::after_child(&rounds, index, &live_after);
        let own = twins(sdfg, &visit::assigned(step) - &shared);
        rounds.body[index] = renamed(step, &own).remove(0);
    }
    sdfg.body[position] = rounds.into();
    Some(())
}

/// The counter of the rounds, and how many steps each has.
pub(crate) fn period(sdfg: &Sdfg) -> Option<(ContainerId, i128)> {
    let rounds = sdfg.body.iter().find_map(Node::as_loop)?;
    let Node::IfElse { condition: Condition::NonNegative(steps_left), .. } = rounds.body.last()?
    else {
        return None;
    };
    let period = -steps_left.slope(rounds.counter)?.as_constant()?;
    (sdfg.containers[rounds.counter].name == ROUND && period > 1)
        .then_some((rounds.counter, period))
}

fn only_loop(body: &[Node]) -> Option<usize> {
    let mut positions = (0..body.len()).filter(|&at| visit::has_loop(&body[at..=at]));
    positions.next().filter(|_| positions.next().is_none())
}

/// The divisor, if the operation takes a remainder by a small constant.
pub(crate) fn small_divisor(operation: &Operation) -> Option<i128> {
    let (Tasklet::Binary(op), [_, Operand::Constant(constant)]) =
        (operation.as_tasklet()?, operation.inputs.as_slice())
    else {
        return None;
    };
    match (op, constant.signed()?) {
        (BinaryOp::SRem | BinaryOp::URem, divisor @ 2..=MAX_PERIOD) => Some(divisor),
        (BinaryOp::And, mask @ (1 | 3)) => Some(mask + 1),
        _ => None,
    }
}

/// The period of the counter's remainders that choose where a step writes, or which loops it runs.
fn modulus(time: &Loop) -> i128 {
    let operations = visit::operations(&time.body);
    let mut choosing = Variables::new();
    let mut chooses = |id| choosing.extend([id]);
    operations.iter().filter_map(|op| op.written()).for_each(|to| to.for_each_read(&mut chooses));
    visit::nodes(&time.body, &mut |node| {
        if visit::has_loop(from_ref(node)) {
            node.for_each_own_read(&mut chooses);
        }
    });
    for operation in operations.iter().rev() {
        if operation.assigned().is_some_and(|id| choosing.contains(&id)) {
            operation.for_each_read(&mut |id| choosing.extend([id]));
        }
    }

    let mut varying = visit::assigned(&time.body);
    let (mut timed, mut modulus) = (Variables::from([time.counter]), 1);
    for operation in operations.iter().filter(|op| op.loaded().next().is_none()) {
        let Some(output) = operation.assigned() else { continue };
        if operation.reads(&|id| timed.contains(&id))
            && !operation.reads(&|id| varying.contains(&id))
        {
            timed.insert(output);
            varying.remove(&output);
            let divisor = small_divisor(operation).filter(|_| choosing.contains(&output));
            modulus = num_integer::lcm(modulus, divisor.unwrap_or(1));
        }
    }
    modulus
}
