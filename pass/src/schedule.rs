//! Normalises a region's nests, runs the target's schedulers on them, and keeps the best result.

use crate::inspections;
use crate::pipeline::{Environment, Stop};
use crate::remarks::Verdict;
use docc_opt::bounds::Scope;
use docc_opt::transform::{Site, sink_recomputable, split_nest};
use docc_opt::{Refusal, Solver, Variables, liveness, work};
use docc_plugin::{Improvement, Nest, Outcome};
use docc_sdfg::visit::join_blocks;
use docc_sdfg::{Assumption, Loop, Node, Reason, Sdfg};
use std::num::NonZeroU16;

/// With more of its work untouched, a region does better to let its inner loops be regions.
const MAX_UNIMPROVED: f64 = 0.3;
/// Splitting a nest loses reuse that the estimate does not see, so it must win clearly.
const SPLIT_PENALTY: f64 = 1.3;

/// Whether schedulers may reshape loops, or only give them schedules.
#[derive(Clone, Copy, PartialEq)]
enum Loops {
    Free,
    Fixed,
}

/// One way to schedule a region.
struct Candidate {
    sdfg: Sdfg,
    improvements: Vec<Improvement>,
    obstacle: Option<Refusal>,
    /// Estimates: of the time before, the part of it that nothing improved, and the time after.
    original: f64,
    unimproved: f64,
    scheduled: f64,
    /// The time after, with one worker.
    alone: f64,
}

pub fn schedule(sdfg: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    let solver = Solver::default();
    let split = each_nest(sdfg, &solver, |site, nest| split_nest(sdfg, site, nest));
    let split = (split.len() > sdfg.body.len()).then_some(split);
    let improvements = choose(sdfg, split, &solver, environment)?;
    Ok(describe(sdfg, &improvements))
}

/// For loops that have been fused, which are not to be split again.
pub fn schedule_fused(sdfg: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    let description = "it is fused with what follows it".into();
    let fusion = Improvement { name: "Fused".into(), description, gain: f64::INFINITY };
    let others = choose(sdfg, None, &Solver::default(), environment)?;
    Ok(describe(sdfg, &[vec![fusion], others].concat()))
}

fn choose(
    sdfg: &mut Sdfg,
    split: Option<Vec<Node>>,
    solver: &Solver,
    environment: &Environment,
) -> Result<Vec<Improvement>, Stop> {
    let attempt =
        |body| Candidate::new(sdfg, body, Loops::Free, solver, environment).map_err(Stop::Failed);
    let whole = attempt(sdfg.body.clone())?;
    let obstacle = whole.obstacle.clone().unwrap_or(Refusal::NoGain);
    let split = split.map(attempt).transpose()?;

    let is_worthwhile =
        |candidate: &Candidate| candidate.unimproved <= candidate.original * MAX_UNIMPROVED;
    let share = |candidate: &Candidate| candidate.scheduled / candidate.original;
    let best = match (Some(whole).filter(is_worthwhile), split.filter(is_worthwhile)) {
        (Some(whole), Some(split)) if share(&whole) <= share(&split) * SPLIT_PENALTY => whole,
        (whole, split) => split.or(whole).ok_or(obstacle)?,
    };
    let original = std::mem::replace(sdfg, best.sdfg).body;
    inspections::schedule(sdfg, &original, best.alone / best.original, environment)?;
    sdfg.speed_up = NonZeroU16::new((best.original / best.alone) as u16);
    docc_opt::rows::load_row_pointers(sdfg);
    docc_opt::remove_dead_code(sdfg);
    Ok(best.improvements)
}

pub fn schedule_as_declared(sdfg: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    let candidate =
        Candidate::new(sdfg, sdfg.body.clone(), Loops::Fixed, &Solver::default(), environment);
    let Candidate { sdfg: scheduled, improvements, obstacle, .. } =
        candidate.map_err(Stop::Failed)?;
    if improvements.is_empty() {
        return Err(obstacle.unwrap_or(Refusal::NoGain).into());
    }
    *sdfg = scheduled;
    Ok(describe(sdfg, &improvements))
}

/// The body with each outermost loop replaced.
fn each_nest(
    sdfg: &Sdfg,
    solver: &Solver,
    replace: impl Fn(&Site, &Loop) -> Vec<Loop>,
) -> Vec<Node> {
    let replaced = |(index, node): (usize, &Node)| match node {
        Node::Loop(nest) => {
            replace(&site_of(&sdfg.body, index, solver), nest).into_iter().map(Node::Loop).collect()
        }
        other => vec![other.clone()],
    };
    sdfg.body.iter().enumerate().flat_map(replaced).collect()
}

fn site_of<'a>(body: &[Node], index: usize, solver: &'a Solver) -> Site<'a> {
    Site {
        solver,
        scope: Scope::default(),
        live_after: liveness::before(&body[index + 1..], &Variables::new()),
    }
}

impl Candidate {
    fn new(
        sdfg: &Sdfg,
        body: Vec<Node>,
        loops: Loops,
        solver: &Solver,
        environment: &Environment,
    ) -> Outcome<Candidate> {
        let (context, machine) = (environment.context, environment.machine);
        let target = environment.target();
        let mut candidate = Candidate {
            sdfg: sdfg.clone(),
            improvements: Vec::new(),
            obstacle: None,
            original: 0.0,
            unimproved: 0.0,
            scheduled: 0.0,
            alone: 0.0,
        };
        let mut scheduled = Vec::new();
        for (index, node) in body.iter().enumerate() {
            let cost = work::typical(std::slice::from_ref(node));
            let (mut gain, mut gain_alone) = (1.0, 1.0);
            match node.as_loop().cloned() {
                Some(mut root) => {
                    let site = site_of(&body, index, solver);
                    if loops == Loops::Free {
                        sink_recomputable(sdfg, &site, &mut root);
                    }
                    let mut nest =
                        Nest::new(context, target, machine, &mut candidate.sdfg, site, root);
                    nest.is_tuned = loops == Loops::Fixed;
                    nest.run_schedulers()?;
                    gain = nest.improvements.iter().map(|improvement| improvement.gain).product();
                    gain_alone = nest.gain_alone;
                    candidate.improvements.append(&mut nest.improvements);
                    candidate.obstacle = candidate.obstacle.or(nest.obstacle.take());
                    scheduled.extend(nest.into_nodes());
                }
                None => scheduled.push(node.clone()),
            }
            candidate.original += cost;
            candidate.scheduled += cost / gain;
            candidate.alone += cost / gain_alone;
            candidate.unimproved += if gain > 1.0 { 0.0 } else { cost };
        }
        candidate.sdfg.body = join_blocks(scheduled);
        Ok(candidate)
    }
}

/// The remark goes by the improvement with the greatest gain, and the later of equals.
fn describe(sdfg: &Sdfg, improvements: &[Improvement]) -> Verdict {
    let mut phrases: Vec<&str> = Vec::new();
    for improvement in improvements {
        if !phrases.contains(&improvement.description.as_str()) {
            phrases.push(&improvement.description);
        }
    }
    let checks = |wanted: fn(&Assumption) -> bool| sdfg.assumptions.iter().any(wanted);
    if docc_opt::transform::has_private_scratch(sdfg) {
        phrases.push("each thread has its own copy of a scratch array");
    }
    if docc_opt::has_rounds(sdfg) {
        phrases.push("it is unrolled until its buffers or subscripts come round");
    }
    if checks(|one| matches!(one, Assumption::Holds { reason: Reason::RowsApart, .. })) {
        phrases.push("its row pointers are taken as a two-dimensional array");
    }
    if checks(|one| matches!(one, Assumption::Inspection { .. })) {
        phrases.push("it looks ahead at the data that steers it");
    }
    let overlap = checks(|one| {
        matches!(
            one,
            Assumption::Disjoint { .. }
                | Assumption::Holds { reason: Reason::RowsApart | Reason::ReadsApart, .. }
        )
    });
    let dependence =
        checks(|one| matches!(one, Assumption::Holds { reason: Reason::Independent, .. }));
    let proviso = match (dependence, overlap) {
        (true, _) => {
            ", for calls that are large enough and whose arguments keep the iterations independent"
        }
        (false, true) => ", for calls that are large enough and whose arrays do not overlap",
        (false, false) => ", for calls that are large enough",
    };
    let team = inspections::workers_needed(sdfg);
    let team = team.map_or(String::new(), |count| format!(", given {count} threads or more"));
    let main = improvements.iter().max_by(|a, b| a.gain.total_cmp(&b.gain));
    Verdict {
        objection: None,
        is_optimised: true,
        name: main.map_or("Optimised", |improvement| &improvement.name).into(),
        sentence: format!("loop optimised: {}{proviso}{team}", phrases.join(", and ")),
    }
}
