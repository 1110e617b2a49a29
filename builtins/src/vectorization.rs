//! Runs a map's iterations side by side through its inner loops, where those suit the vector units
//! or the caches badly. LLVM then vectorises the sweeps over the lanes.

use crate::{is_short, is_shorter_than};
use docc_opt::access::{Stride, stride_cost};
use docc_opt::transform::{Lanes, hoist_from_leaves, uniform_leaves};
use docc_opt::{scalars, work};
use docc_plugin::{Context, Nest, Outcome, Plugin, Registered, Scheduler};
use docc_sdfg::{Builder, Condition, Expr, Loop, LoopKind, Node, Sdfg, Type, visit};

pub const NAME: &str = "vectorization";
pub const PLUGIN: Plugin =
    Plugin { name: NAME, description: "outer loops in vector lanes", register };

/// Wide enough for the prefetchers to follow each row of a strip.
const MAX_STRIP: u64 = 512;
/// Each lane has its own copy of a private array, and all of them should stay in the cache.
const PRIVATE_STRIP: u64 = 64;
/// Strips start at multiples of this, which keeps vectors whole and workers off each other's lines.
const STRIP_UNIT: i128 = 16;
const MAX_STACK_BYTES: u64 = 24 << 10;
/// Enough independent sums to hide the latency of an addition.
const INTERLEAVED: u64 = 8;
/// A longer body has enough to overlap already.
const MAX_INTERLEAVED_OPERATIONS: usize = 24;
/// So many rows of a transposed array stay in the first cache while a strip crosses them.
const TRANSPOSE_TILE: u64 = 32;

fn register(context: &mut Context) -> Registered {
    context.schedulers.schedulers.add(NAME, Box::new(Vectorization))?;
    context.schedulers.targets.add("sequential", Box::new(crate::processor_target()))
}

#[derive(Clone, Copy, PartialEq)]
enum Plan {
    /// Long sweeps, for LLVM to vectorise.
    Strips,
    /// Both orders cross rows, so take a few rows at a time.
    Tiles,
    /// A few ordered sums at once, in registers.
    Interleave,
}

struct Vectorization;

impl Scheduler for Vectorization {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        if nest.is_tuned
            || nest.root.schedule().is_none() && nest.improvements.is_empty() && !nest.is_part
        {
            return Ok(());
        }
        let mut done = Vec::new();
        match plan(nest.sdfg, &nest.root).filter(|_| !prefers_an_inner_map(nest.sdfg, &nest.root)) {
            Some(plan) => {
                let workers = nest.workers();
                if let Some((before, root)) = apply(nest.sdfg, &nest.root, plan, &workers) {
                    if plan != Plan::Interleave {
                        nest.pays_when(Condition::non_negative(nest.root.extent() - 8));
                    }
                    nest.before.extend(before);
                    nest.root = root;
                    done.push(plan);
                }
            }
            None => apply_inside(nest.sdfg, &mut nest.root, &mut done),
        }
        if done.is_empty() {
            hoist_from_leaves(nest.sdfg, &nest.site, &mut nest.root);
        }
        for (description, gain) in done.into_iter().map(describe) {
            nest.improved("Reordered", description, gain);
        }
        Ok(())
    }
}

fn describe(plan: Plan) -> (&'static str, f64) {
    match plan {
        Plan::Strips => ("neighbouring outer iterations run in vector lanes", 4.0),
        Plan::Tiles => ("it is tiled for the cache", 2.0),
        Plan::Interleave => ("neighbouring outer iterations are interleaved", 2.0),
    }
}

fn apply_inside(sdfg: &mut Sdfg, parent: &mut Loop, done: &mut Vec<Plan>) {
    for mut node in std::mem::take(&mut parent.body) {
        if let Node::Loop(inner) = &mut node {
            let chosen = plan(sdfg, inner).filter(|_| !prefers_an_inner_map(sdfg, inner));
            match chosen.and_then(|plan| Some((plan, apply(sdfg, inner, plan, &1.into())?))) {
                Some((plan, (before, strips))) => {
                    parent.body.extend(before);
                    *inner = strips;
                    done.push(plan);
                }
                None => apply_inside(sdfg, inner, done),
            }
        }
        parent.body.push(node);
    }
}

/// An inner map keeps less in flight, so it wins unless only this one fills vectors.
fn prefers_an_inner_map(sdfg: &Sdfg, map: &Loop) -> bool {
    let inner_plans: Vec<Plan> =
        visit::loops(&map.body).into_iter().filter_map(|inner| plan(sdfg, inner)).collect();
    inner_plans.contains(&Plan::Strips)
        || !inner_plans.is_empty() && plan(sdfg, map) != Some(Plan::Strips)
}

fn plan(sdfg: &Sdfg, map: &Loop) -> Option<Plan> {
    if !map.is_map() || is_short(map) || !visit::has_loop(&map.body) {
        return None;
    }
    // Judge by the longest-running leaves, and only if lanes can run every one of them together.
    let leaves: Vec<&Loop> = uniform_leaves(map);
    let all_leaves =
        visit::loops(&map.body).into_iter().filter(|inner| !visit::has_loop(&inner.body));
    let is_open_ended = visit::any_node(&map.body, &|node| matches!(node, Node::While { .. }));
    if is_open_ended
        || all_leaves.count() != leaves.len()
        || leaves.iter().all(|leaf| is_shorter_than(leaf, 16))
    {
        return None;
    }
    let total = |cost: &dyn Fn(&Loop) -> u32| leaves.iter().map(|leaf| cost(leaf)).sum::<u32>();
    let across = total(&|leaf| stride_cost(&leaf.body, map.counter));
    let along = total(&|leaf| stride_cost(&leaf.body, leaf.counter));
    let is_ordered_sum = |leaf: &&Loop| {
        scalars::carried(leaf).iter().any(|&id| matches!(sdfg.ty(id), Type::Float(_)))
    };
    let is_serial =
        |leaf: &&Loop| is_ordered_sum(leaf) || !leaf.is_map() && scalars::carried(leaf).is_empty();
    let memlets =
        || leaves.iter().flat_map(|leaf| visit::operations(&leaf.body)).flat_map(|op| op.memlets());
    let variant = visit::assigned(&map.body);
    let counters: Vec<_> = visit::loops(&map.body).iter().map(|inner| inner.counter).collect();
    let is_unknown = |id| variant.contains(&id) && !counters.contains(&id);
    let is_small = |leaf: &&Loop| matches!(leaf.body.as_slice(), [Node::Block(operations)] if operations.len() <= MAX_INTERLEAVED_OPERATIONS);
    if memlets().any(|memlet| is_unknown(memlet.base) || memlet.subset.mentions(&is_unknown)) {
        None
    } else if across < along || across == 0 && leaves.iter().any(is_serial) {
        Some(Plan::Strips)
    } else if leaves.iter().any(is_serial)
        && leaves.iter().all(|leaf| is_serial(leaf) && is_small(leaf))
    {
        Some(Plan::Interleave)
    } else if along > 0
        && across == along
        && memlets().any(|m| Stride::of(m, map.counter) == Stride::Unit)
    {
        Some(Plan::Tiles)
    } else {
        None
    }
}

/// A map over strips of `map`, and what must be computed before it.
fn apply(sdfg: &mut Sdfg, map: &Loop, plan: Plan, workers: &Expr) -> Option<(Vec<Node>, Loop)> {
    let lanes = Lanes::new(sdfg, map)?;
    let room =
        MAX_STACK_BYTES / lanes.bytes_per_lane(sdfg).max(1) / STRIP_UNIT as u64 * STRIP_UNIT as u64;
    let capacity = match plan {
        Plan::Strips if lanes.has_private_arrays() => PRIVATE_STRIP.min(room),
        Plan::Strips => MAX_STRIP.min(room),
        Plan::Tiles => TRANSPOSE_TILE.min(room),
        Plan::Interleave => INTERLEAVED.min(room),
    };
    let most = Some(Expr::constant(capacity.into())).filter(|most| !most.is_zero())?;
    let is_uneven = work::is_uneven(map);
    let mut nodes = Builder::nodes(sdfg, |builder| {
        let extent = builder.define("extent", map.extent().maximum(&0.into()));
        let width = match plan {
            // Equal strips, as many as share out evenly.
            Plan::Strips if !is_uneven => {
                let strips =
                    builder.define("strips", extent.ceil_div(&(workers * &most)) * workers);
                builder.define("width", extent.ceil_div(&(strips * STRIP_UNIT)) * STRIP_UNIT)
            }
            _ => most.clone(),
        };
        builder.counted(
            map.kind.clone(),
            "strip",
            0.into()..extent.ceil_div(&width),
            |builder, strip| {
                let first = builder.define("first", &map.start + strip * &width);
                let count = builder.define("count", width.minimum(&(&map.end - &first)));
                if plan == Plan::Strips {
                    return lanes.emit(builder, &first, &count, capacity);
                }
                // With a constant count, LLVM unrolls the sweeps and keeps the lanes in registers.
                let rest = Loop { kind: LoopKind::For, start: first.clone(), ..map.clone() };
                builder.if_else(
                    Condition::zero(&count - &most),
                    |builder| lanes.emit(builder, &first, &most, capacity),
                    |builder| builder.push(rest),
                );
            },
        );
    });
    let Some(Node::Loop(strips)) = nodes.pop() else { unreachable!("the loop was added last") };
    Some((nodes, Loop { location: map.location, ..strips }))
}
