//! Runs a map's iterations side by side through its inner loops, where those suit the vector units
//! or the caches badly.

mod masked;

use crate::{is_short, is_shorter_than};
use docc_opt::access::{Stride, stride_cost};
use docc_opt::transform::{Lanes, Shape, hoist_from_leaves, lane_bytes, uniform_leaves};
use docc_opt::{scalars, work};
use docc_plugin::{Context, Machine, Nest, Outcome, Plugin, Registered, Scheduler};
use docc_sdfg::{
    BinaryOp, Builder, Condition, Expr, Loop, LoopKind, Node, Sdfg, Tasklet, Type, visit,
};
use masked::Masked;

pub const NAME: &str = "vectorization";
pub const PLUGIN: Plugin =
    Plugin { name: NAME, description: "outer loops in vector lanes", register };

/// Wide enough for the prefetchers to follow each row of a strip.
const MAX_STRIP: u64 = 2048;
/// Each lane has its own copy of a private array, and all of them should stay in the cache.
const PRIVATE_STRIP: u64 = 128;
/// Strips start at multiples of this, which keeps vectors whole and workers off each other's lines.
const STRIP_UNIT: i128 = 16;
const MAX_STACK_BYTES: u64 = 24 << 10;
/// Enough independent sums to hide the latency of an addition.
const INTERLEAVED: u32 = 8;
/// The same, where each is a vector that needs a load of its own.
const ACCUMULATORS: u32 = 4;
/// A larger square needs more registers than it saves shuffles.
const MAX_TRANSPOSED: u32 = 8;
/// A longer body has enough to overlap already.
const MAX_JAMMED_OPERATIONS: usize = 24;
const MAX_JAMMED_LEAVES: usize = 4;

fn register(context: &mut Context) -> Registered {
    context.schedulers.schedulers.add(NAME, Box::new(Vectorization))?;
    context.schedulers.targets.add("sequential", Box::new(crate::processor_target()))
}

#[derive(Clone, Copy, PartialEq)]
enum Plan {
    /// Long sweeps through memory, for LLVM to vectorise.
    Strips,
    /// Neighbours in memory, in a few vector registers.
    Columns(Shape),
    /// A few rows at once, for their ordered sums or because the nest transposes.
    Rows(Shape),
}

impl Plan {
    fn fills_vectors(self) -> bool {
        !matches!(self, Plan::Rows(_))
    }

    fn describe(self) -> (&'static str, f64) {
        match self {
            Plan::Strips => ("neighbouring outer iterations run in vector lanes", 4.0),
            Plan::Columns(_) => ("neighbouring outer iterations run in vector registers", 4.0),
            Plan::Rows(Shape { lanes: 1, .. }) => {
                ("neighbouring outer iterations are interleaved", 2.0)
            }
            Plan::Rows(_) => ("neighbouring rows are transposed into vector registers", 2.0),
        }
    }
}

struct Vectorization;

impl Scheduler for Vectorization {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        let is_hopeless =
            nest.root.schedule().is_none() && nest.improvements.is_empty() && !nest.is_part;
        if nest.is_tuned || is_hopeless {
            return Ok(());
        }
        let (planner, mut done) =
            (Planner { machine: nest.machine, is_cached: !nest.blocked.is_empty() }, Vec::new());
        let (workers, extent) = (nest.workers(), nest.root.extent());
        if let Some((before, is_in_strips)) =
            planner.improve(nest.sdfg, &mut nest.root, &workers, &mut done)
        {
            nest.before.extend(before);
            nest.pays_when(Condition::non_negative(extent - 8 * i128::from(is_in_strips)));
        }
        if done.is_empty() {
            hoist_from_leaves(nest.sdfg, &nest.site, &mut nest.root);
        }
        for (description, gain) in done {
            nest.improved("Reordered", description, gain);
        }
        Ok(())
    }
}

struct Planner {
    machine: Machine,
    /// The nest is one block of a larger one.
    is_cached: bool,
}

impl Planner {
    /// Puts the loop in lanes, or else those inside it. For the former, it returns what must come
    /// before the loop, and whether it runs in strips.
    fn improve(
        &self,
        sdfg: &mut Sdfg,
        counted: &mut Loop,
        workers: &Expr,
        done: &mut Vec<(&'static str, f64)>,
    ) -> Option<(Vec<Node>, bool)> {
        let plan = self.choose(sdfg, counted);
        if plan.is_none() && self.improve_inside(sdfg, counted, done) {
            return None;
        }
        // The other plans do better on straight code, and leave what is not to LLVM.
        let branches = |leaf: &&Loop| !matches!(leaf.body.as_slice(), [Node::Block(_)]);
        let is_awkward = uniform_leaves(counted)
            .iter()
            .any(|leaf| branches(leaf) || masked::sets_errno(&leaf.body));
        let masked = (!self.is_cached).then(|| Masked::plan(sdfg, counted, self.machine)).flatten();
        let wins = |masked: &Masked| plan.is_none() || is_awkward || masked.group.is_staged;
        let (before, is_in_strips);
        if let Some(masked) = masked.filter(wins) {
            done.push((masked::DESCRIPTION, masked.group.gain.min(4.0)));
            ((before, *counted), is_in_strips) = (masked.apply(sdfg, counted, workers), false);
        } else if let Some(applied) = apply(sdfg, counted, plan?, workers) {
            done.extend(plan.map(Plan::describe));
            ((before, *counted), is_in_strips) = (applied, plan == Some(Plan::Strips));
        } else {
            self.improve_inside(sdfg, counted, done);
            return None;
        }
        Some((before, is_in_strips))
    }

    /// Returns whether it improved any.
    fn improve_inside(
        &self,
        sdfg: &mut Sdfg,
        parent: &mut Loop,
        done: &mut Vec<(&'static str, f64)>,
    ) -> bool {
        let known = done.len();
        for mut node in std::mem::take(&mut parent.body) {
            if let Node::Loop(inner) = &mut node
                && let Some((before, _)) = self.improve(sdfg, inner, &1.into(), done)
            {
                parent.body.extend(before);
            }
            parent.body.push(node);
        }
        done.len() > known
    }

    /// An inner map keeps less in flight, so it wins unless only this one fills vectors.
    fn choose(&self, sdfg: &Sdfg, map: &Loop) -> Option<Plan> {
        let own = self.plan(sdfg, map)?;
        let mut inner =
            visit::loops(&map.body).into_iter().filter_map(|inner| self.plan(sdfg, inner));
        (!inner.any(|inner| inner.fills_vectors() || !own.fills_vectors())).then_some(own)
    }

    fn lanes(&self, sdfg: &Sdfg, map: &Loop) -> Option<u32> {
        Some((self.machine.vector_bytes / lane_bytes(sdfg, map)?) as u32).filter(|&lanes| lanes > 1)
    }

    /// A map of a small, fixed length that moves through neighbours is one vector. LLVM would unroll
    /// it, and then gather across the loop around it.
    fn plan_short(&self, sdfg: &Sdfg, map: &Loop) -> Option<Plan> {
        let length = u32::try_from(map.extent().as_constant()?).ok()?;
        let operations = visit::operations(&map.body);
        let mut strides = operations
            .iter()
            .flat_map(|op| op.memlets())
            .map(|memlet| Stride::of(memlet, map.counter));
        let fits = (3..=self.lanes(sdfg, map)? * ACCUMULATORS).contains(&length)
            && operations.len() <= MAX_JAMMED_OPERATIONS;
        // The unused lanes of an odd vector must not divide zero by zero, in case that traps.
        let divides =
            operations.iter().any(|op| op.as_tasklet() == Some(&Tasklet::Binary(BinaryOp::FDiv)));
        (fits && !divides && strides.all(|stride| stride <= Stride::Unit))
            .then_some(Plan::Columns(Shape { lanes: length, copies: 1 }))
    }

    fn plan(&self, sdfg: &Sdfg, map: &Loop) -> Option<Plan> {
        if !map.is_map() || !visit::has_loop(&map.body) {
            return None;
        } else if let Some(plan) = self.plan_short(sdfg, map) {
            return Some(plan);
        }
        // Judge by the longest-running leaves, and only if lanes can run every one of them together.
        let leaves: Vec<&Loop> = uniform_leaves(map);
        let all_leaves =
            visit::loops(&map.body).into_iter().filter(|inner| !visit::has_loop(&inner.body));
        let is_open_ended = visit::any_node(&map.body, &|node| matches!(node, Node::While { .. }));
        let memlets = || {
            leaves.iter().flat_map(|leaf| visit::operations(&leaf.body)).flat_map(|op| op.memlets())
        };
        let variant = visit::assigned(&map.body);
        let counters: Vec<_> = visit::loops(&map.body).iter().map(|inner| inner.counter).collect();
        let is_unknown = |id| variant.contains(&id) && !counters.contains(&id);
        if is_open_ended
            || is_short(map)
            || all_leaves.count() != leaves.len()
            || leaves.iter().all(|leaf| is_shorter_than(leaf, 16))
            || memlets()
                .any(|memlet| is_unknown(memlet.base) || memlet.subset.mentions(&is_unknown))
        {
            return None;
        }
        let total = |cost: &dyn Fn(&Loop) -> u32| leaves.iter().map(|leaf| cost(leaf)).sum::<u32>();
        let across = total(&|leaf| stride_cost(&leaf.body, map.counter));
        let along = total(&|leaf| stride_cost(&leaf.body, leaf.counter));
        let is_serial = |leaf: &&Loop| {
            let carried = scalars::carried(leaf);
            carried.iter().any(|&id| matches!(sdfg.ty(id), Type::Float(_)))
                || !leaf.is_map() && carried.is_empty()
        };
        let is_small = |leaf: &&Loop| matches!(leaf.body.as_slice(), [Node::Block(operations)] if operations.len() <= MAX_JAMMED_OPERATIONS);
        let can_jam = leaves.len() <= MAX_JAMMED_LEAVES && leaves.iter().all(is_small);
        let lanes = self.lanes(sdfg, map).filter(|_| can_jam);
        let transposing = lanes.map(|lanes| lanes.min(MAX_TRANSPOSED)).filter(|&lanes| lanes >= 4);

        if across < along || across == 0 && leaves.iter().any(is_serial) {
            let in_registers =
                lanes.filter(|_| self.is_cached).map(|lanes| Shape { lanes, copies: ACCUMULATORS });
            Some(in_registers.map_or(Plan::Strips, Plan::Columns))
        } else if can_jam && leaves.iter().all(is_serial) {
            let lanes = transposing.filter(|_| along == 0).unwrap_or(1);
            Some(Plan::Rows(Shape { lanes, copies: INTERLEAVED / lanes }))
        } else if can_jam
            && along > 0
            && across == along
            && memlets().any(|m| Stride::of(m, map.counter) == Stride::Unit)
        {
            // A whole cache line of the array that it crosses.
            let (lanes, rows) = (
                transposing.unwrap_or(1),
                (64 / lane_bytes(sdfg, map).unwrap_or(8)).min(16) as u32,
            );
            Some(Plan::Rows(Shape { lanes, copies: rows / lanes }))
        } else {
            None
        }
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
        Plan::Columns(shape) | Plan::Rows(shape) => shape.iterations() as u64,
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
                let (Plan::Columns(shape) | Plan::Rows(shape)) = plan else {
                    return lanes.emit(builder, &first, &count, capacity);
                };
                let is_whole = match extent == most {
                    true => Condition::TRUE,
                    false => Condition::zero(&count - &most),
                };
                builder.if_else(
                    is_whole,
                    |builder| lanes.emit_jammed(builder, &first, shape),
                    |builder| match plan {
                        Plan::Columns(_) => lanes.emit(builder, &first, &count, capacity),
                        _ => builder.push(Loop {
                            kind: LoopKind::For,
                            start: first.clone(),
                            ..map.clone()
                        }),
                    },
                );
            },
        );
    });
    let Some(Node::Loop(strips)) = nodes.pop() else { unreachable!("the loop was added last") };
    Some((nodes, Loop { location: map.location, ..strips }))
}
