//! Orders loops by stride, and finds the maps and reductions among them.

use crate::{indices, is_short, steps};
use docc_opt::access::stride_cost;
use docc_opt::scalars::Survivor;
use docc_opt::transform::{Privatised, Site, band, privatise, promote, reorder};
use docc_opt::{Refusal, inspection, liveness, private_arrays, scalars, work};
use docc_plugin::{Context, Improvement, Nest, Outcome, Plugin, Registered, Scheduler};
use docc_sdfg::{Condition, Loop, LoopKind, Node, Reason, Schedule, Sdfg, visit};

pub const NAME: &str = "parallelization";
pub const PLUGIN: Plugin =
    Plugin { name: NAME, description: "loop order, maps and reductions", register };

/// Deeper bands keep their order, since each candidate costs a dependence test.
const MAX_BAND: usize = 6;
/// Each worker's partial results are kept on the caller's stack.
const MAX_REDUCED_BYTES: u64 = 128;
const INTERCHANGE_GAIN: f64 = 3.0;

fn register(context: &mut Context) -> Registered {
    context.schedulers.schedulers.add(indices::NAME, Box::new(indices::DistinctIndices))?;
    context.schedulers.schedulers.add(NAME, Box::new(Parallelization))
}

struct Parallelization;

impl Scheduler for Parallelization {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        if nest.is_tuned {
            return Ok(());
        }
        // If the outermost loop stays put and serial, the loops inside do better as regions.
        let ordered = by_stride(nest.sdfg, &nest.site, &nest.root);
        let moves_root =
            ordered.as_ref().is_some_and(|ordered| ordered.counter != nest.root.counter);
        let mut interchanged = ordered.is_some();
        nest.root = ordered.unwrap_or_else(|| nest.root.clone());

        if let Err(obstacle) = make_parallel(nest)
            && !promote_accumulators(nest)
            && !privatise_scratch(nest)
            && !hoist_a_map(nest)
        {
            nest.obstacle.get_or_insert(obstacle);
            if !moves_root && !nest.is_part && inspection::is_hoisted(nest.sdfg, &nest.root) {
                return steps::schedule(nest);
            }
            if !moves_root && !nest.is_part {
                return Ok(());
            }
        }
        interchanged |= prepare_inner_loops(nest.sdfg, &nest.site, &mut nest.root);
        if interchanged {
            nest.improved(
                "Reordered",
                "its loops are interchanged to follow the memory layout",
                INTERCHANGE_GAIN,
            );
        }
        Ok(())
    }
}

fn moved(length: usize, from: usize, to: usize) -> Vec<usize> {
    let mut order: Vec<usize> = (0..length).filter(|&depth| depth != from).collect();
    order.insert(to, from);
    order
}

/// The nest with a better innermost loop, if there is one.
fn by_stride(sdfg: &Sdfg, site: &Site, nest: &Loop) -> Option<Loop> {
    let loops = band(nest);
    let innermost = loops.last().filter(|last| !visit::has_loop(&last.body) && !is_short(last))?;
    let cost = |depth: usize| stride_cost(&innermost.body, loops[depth].counter);
    let last = Some(loops.len() - 1).filter(|&last| last < MAX_BAND)?;
    let mut better: Vec<usize> =
        (0..last).rev().filter(|&d| cost(d) < cost(last) && !is_short(loops[d])).collect();
    better.sort_by_key(|&depth| cost(depth));
    better.into_iter().find_map(|depth| reorder(sdfg, site, nest, &moved(loops.len(), depth, last)))
}

/// Makes the root a map or a reduction, if its iterations are independent.
fn make_parallel(nest: &mut Nest) -> Result<(), Refusal> {
    let survivors = scalars::survivors(nest.sdfg, &nest.root, &nest.site.live_after)?;
    let dependences = nest.site.dependences(nest.sdfg, &nest.root);
    let proved = match nest.is_part {
        true => dependences.independent().map(|()| Condition::TRUE),
        false => dependences.independent_when(),
    };
    let is_vouched_for =
        nest.sdfg.is_vouched_for && !nest.is_part && nest.root.counter == nest.original.counter;
    let is_trusted = proved.is_err() && is_vouched_for && nest.target.is_parallel;
    let independent = if is_trusted { dependences.independent_on_trust()? } else { proved? };
    declare_parallel(nest, &survivors)?;
    nest.sdfg.assume(Reason::Independent, independent);
    if is_trusted {
        // clang vectorises the original on the same word, which LLVM is not given here.
        let several = Condition::less(&1.into(), &nest.workers());
        nest.sdfg.assume(Reason::Repaid, several);
        nest.improved(
            Improvement::PARALLEL,
            "its author says that its iterations are independent",
            1.0,
        );
    }
    Ok(())
}

/// Makes the root a map or a reduction, once memory is known not to tie its iterations together.
pub fn declare_parallel(nest: &mut Nest, survivors: &[Survivor]) -> Result<(), Refusal> {
    let schedule =
        if work::is_uneven(&nest.root) { Schedule::uneven() } else { Schedule::sequential() };
    let mut root = nest.root.clone();
    let reductions = scalars::into_reductions(nest.sdfg, &mut root, survivors);
    let variables = reductions.iter().flat_map(|reduction| reduction.variables());
    let bytes: u64 =
        variables.map(|id| nest.sdfg.ty(id).bytes().unwrap_or(MAX_REDUCED_BYTES)).sum();
    if bytes > MAX_REDUCED_BYTES {
        return Err(Refusal::TooComplex);
    }
    root.kind = if reductions.is_empty() {
        LoopKind::Map(schedule)
    } else {
        LoopKind::Reduce(reductions, schedule)
    };
    nest.root = root;
    Ok(())
}

/// Tries `candidate` in the root's place.
fn make_parallel_as(nest: &mut Nest, candidate: Loop) -> Result<(), Refusal> {
    let original = std::mem::replace(&mut nest.root, candidate);
    make_parallel(nest).inspect_err(|_| nest.root = original)
}

/// `*total += a[i]` is a reduction once the total is in a variable.
fn promote_accumulators(nest: &mut Nest) -> bool {
    let parameters = nest.sdfg.parameters();
    let promotion = promote(nest.sdfg, &nest.site, &nest.root);
    let Some(promotion) = promotion.filter(|p| !p.runs.mentions(&|id| !parameters.contains(&id)))
    else {
        return false;
    };
    let live_after = nest.site.live_after.clone();
    nest.site.live_after.extend(visit::read(&promotion.after));
    if let Err(obstacle) = make_parallel_as(nest, promotion.nest) {
        nest.site.live_after = live_after;
        nest.obstacle = nest
            .obstacle
            .take()
            .or(matches!(obstacle, Refusal::OrderedSum { .. }).then_some(obstacle));
        return false;
    }
    nest.runs_when(promotion.runs);
    nest.before.extend(promotion.before);
    nest.after.splice(..0, promotion.after);
    true
}

/// Iterations may be independent but for an array that each uses as its workspace.
fn privatise_scratch(nest: &mut Nest) -> bool {
    let mut sdfg = nest.sdfg.clone();
    let privatised =
        visit::has_loop(&nest.root.body).then(|| privatise(&mut sdfg, &nest.site, &nest.root));
    let Some(Privatised { nest: rest, last, positive }) = privatised.flatten() else {
        return false;
    };
    let live_after = nest.site.live_after.clone();
    nest.site.live_after = liveness::before(std::slice::from_ref(&last), &live_after);
    std::mem::swap(nest.sdfg, &mut sdfg);
    if make_parallel_as(nest, rest).is_err() {
        (*nest.sdfg, nest.site.live_after) = (sdfg, live_after);
        return false;
    }
    nest.sdfg.assume(
        Reason::PositiveStride,
        Condition::all(positive.into_iter().map(Condition::non_negative)),
    );
    nest.after.insert(0, last);
    true
}

/// Moves an independent inner loop outermost. The vectoriser then runs strips of it innermost
/// again, so this must be a nest that it can take.
fn hoist_a_map(nest: &mut Nest) -> bool {
    let length = band(&nest.root).len();
    let can_run_in_lanes = private_arrays(&nest.root).is_empty()
        && scalars::survivors(nest.sdfg, &nest.root, &nest.site.live_after)
            .is_ok_and(|found| found.is_empty());
    if !nest.target.is_parallel && !nest.is_part || !can_run_in_lanes || length > MAX_BAND {
        return false;
    }
    (1..length).any(|depth| {
        let hoisted = reorder(nest.sdfg, &nest.site, &nest.root, &moved(length, depth, 0));
        let is_map =
            |hoisted: &Loop| nest.site.dependences(nest.sdfg, hoisted).independent().is_ok();
        let hoisted = hoisted.filter(|hoisted| !is_short(hoisted) && is_map(hoisted));
        hoisted.is_some_and(|hoisted| make_parallel_as(nest, hoisted).is_ok())
    })
}

/// Orders the bands below `parent`'s, and marks the maps. Returns whether any order changed.
fn prepare_inner_loops(sdfg: &Sdfg, site: &Site, parent: &mut Loop) -> bool {
    let starts_bands = parent.only_child().is_none();
    let mut interchanged = false;
    for index in 0..parent.body.len() {
        let site = site.child(parent, index);
        let Node::Loop(inner) = &mut parent.body[index] else { continue };
        if let Some(ordered) = starts_bands.then(|| by_stride(sdfg, &site, inner)).flatten() {
            *inner = ordered;
            interchanged = true;
        }
        if scalars::survivors(sdfg, inner, &site.live_after).is_ok_and(|found| found.is_empty())
            && site.dependences(sdfg, inner).independent().is_ok()
        {
            inner.kind = LoopKind::Map(Schedule::sequential());
        }
        interchanged |= prepare_inner_loops(sdfg, &site, inner);
    }
    interchanged
}
