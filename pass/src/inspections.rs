//! Schedules the inspections of a region whose body has been scheduled, and counts their cost.

use crate::pipeline::{Environment, Stop};
use docc_opt::transform::Site;
use docc_opt::{Refusal, Solver, is_scheduled, work};
use docc_plugin::{Nest, Outcome};
use docc_sdfg::{Assumption, Condition, Expr, Node, Reason, Sdfg, visit};

/// The share of the original's time that a region with inspections may still be expected to take.
const MAX_TIME: f64 = 0.9;
/// The share of it that a call may lose to a shared inspection which then fails.
const MAX_LOSS: f64 = 0.25;
/// A smaller share of the original's work is lost in the noise.
const NEGLIGIBLE: f64 = 0.02;

/// `original` is the body before it was scheduled, and `alone` the share of its time that one worker
/// now takes.
pub fn schedule(
    sdfg: &mut Sdfg,
    original: &[Node],
    alone: f64,
    environment: &Environment,
) -> Result<(), Stop> {
    let is_inspection = |one: &Assumption| matches!(one, Assumption::Inspection { .. });
    let Some(first) = sdfg.assumptions.iter().position(is_inspection) else { return Ok(()) };
    let has_threads = visit::loops(&sdfg.body).into_iter().any(is_scheduled);
    let (mut shared, mut serial) = (0.0, 0.0);
    for index in first..sdfg.assumptions.len() {
        let mut body = sdfg.assumptions[index].inspection().to_vec();
        if body.is_empty() {
            continue;
        }
        // A fork would cost more than so little work.
        let share = work::effort(&body) / work::effort(original);
        if has_threads && environment.target().takes_rows && share > NEGLIGIBLE / 4.0 {
            share_out(sdfg, &mut body, environment).map_err(Stop::Failed)?;
        }
        let is_shared = visit::loops(&body).into_iter().any(is_scheduled);
        *(if is_shared { &mut shared } else { &mut serial }) += share;
        sdfg.assumptions[index] = Assumption::Inspection { body };
    }
    if shared + serial <= NEGLIGIBLE {
        return Ok(());
    }
    let needed = ((alone + shared) / (MAX_TIME - serial)).max(shared / MAX_LOSS).ceil();
    if serial >= MAX_TIME || needed > 1.0 && !has_threads {
        return Err(Refusal::DearInspection.into());
    } else if needed > 1.0 {
        let condition = Condition::non_negative(Expr::symbol(sdfg.workers()) - needed as i128);
        sdfg.assumptions.insert(first, Assumption::Holds { reason: Reason::Repaid, condition });
    }
    Ok(())
}

fn share_out(sdfg: &mut Sdfg, body: &mut Vec<Node>, environment: &Environment) -> Outcome {
    let solver = Solver::default();
    for mut node in std::mem::take(body) {
        match node {
            Node::Loop(root) if root.schedule().is_some() => {
                let site = Site {
                    solver: &solver,
                    scope: Default::default(),
                    live_after: Default::default(),
                };
                let Environment { context, machine, .. } = *environment;
                let mut nest = Nest::new(context, environment.target(), machine, sdfg, site, root);
                nest.is_tuned = true;
                nest.run_schedulers()?;
                body.extend(nest.into_nodes());
                continue;
            }
            Node::IfElse { .. } => {
                node.bodies_mut().try_for_each(|inner| share_out(sdfg, inner, environment))?
            }
            _ => {}
        }
        body.push(node);
    }
    Ok(())
}

/// The least number of workers that the guard asks for, if it does.
pub fn workers_needed(sdfg: &Sdfg) -> Option<i128> {
    let needed = sdfg.assumptions.iter().filter_map(|assumption| match assumption {
        Assumption::Holds { reason: Reason::Repaid, condition: Condition::NonNegative(spare) } => {
            Some(-spare.constant_term())
        }
        _ => None,
    });
    needed.max()
}
