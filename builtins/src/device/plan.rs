//! Chooses a region's steps. Each loop is tried in several ways, and the cheapest wins.

use super::cost::{serial_share, typical_time};
use super::nodes::fits_a_slot;
use super::step::{self, Step};
use super::{Device, unsuitable};
use crate::einsum::{Found, find_product};
use crate::is_shorter_than;
use docc_opt::bounds::Scope;
use docc_opt::rewrite::substituted;
use docc_opt::transform::{Site, row_skew, sink_recomputable, split_at_pivot, split_nest};
use docc_opt::{Refusal, Solver, Variables, liveness};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Condition, Effects, Expr, Loop, LoopKind, Node, Reason, Schedule, Sdfg, Type};
use std::slice::from_ref;

/// How many nests one region may try. Past that, what is left runs on one thread.
const MAX_NESTS: usize = 120;
/// With more of its work on one thread, a region does better to let its inner loops be regions.
const MAX_SERIAL_SHARE: f64 = 0.3;
/// A product with a side known to be shorter would leave most of a tile empty.
const MIN_TILED_SIDE: i128 = 24;

/// For the guard.
pub type Assumptions = Vec<(Reason, Condition)>;

#[derive(Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    pub assumptions: Assumptions,
}

impl From<Step> for Plan {
    fn from(step: Step) -> Plan {
        Plan { steps: vec![step], assumptions: Vec::new() }
    }
}

impl Plan {
    pub fn then(mut self, mut next: Plan) -> Plan {
        self.steps.append(&mut next.steps);
        self.assumptions.append(&mut next.assumptions);
        self
    }

    fn inside(self, wrap: impl FnOnce(Vec<Step>) -> Step) -> Plan {
        Plan { steps: vec![wrap(self.steps)], ..self }
    }

    pub fn when(self, condition: Condition) -> Plan {
        match condition == Condition::TRUE {
            true => self,
            false => self.inside(|steps| Step::Branch(condition, [steps, Vec::new()])),
        }
    }

    fn is_parallel(&self) -> bool {
        step::all(&self.steps)
            .into_iter()
            .any(|step| matches!(step, Step::Grid(_) | Step::Product(_)))
    }
}

pub struct Planner<'a> {
    /// For declarations. Its body is not what is being planned.
    pub sdfg: &'a mut Sdfg,
    device: &'a dyn Device,
    /// As in `Offer`.
    pub is_declared: bool,
    /// The first thing that kept a loop off the device's threads.
    pub obstacle: Option<Refusal>,
    nests: usize,
}

/// Leaves in the SDFG's body only the end, which returns its results.
pub fn plan_region(
    sdfg: &mut Sdfg,
    device: &dyn Device,
    solver: &Solver,
    is_declared: bool,
) -> Result<Plan, Refusal> {
    let mut work = std::mem::take(&mut sdfg.body);
    let end = work.iter().take_while(|node| !visit::escapes(from_ref(node))).count();
    sdfg.body = work.split_off(end);
    if needs_device(&sdfg.body) {
        return Err(Refusal::EarlyExit);
    }
    let site = Site { solver, scope: Scope::default(), live_after: liveness::exposed(&sdfg.body) };
    let mut planner = Planner { sdfg, device, is_declared, obstacle: None, nests: 0 };
    let plan = planner.body(&work, &site);
    if !plan.is_parallel() || serial_share(&plan.steps) > MAX_SERIAL_SHARE {
        return Err(planner.obstacle.unwrap_or(Refusal::TooSmall));
    }
    let can_return = |step: &Step| match step {
        Step::Serial { results, .. } => results.iter().all(|&id| fits_a_slot(sdfg.ty(id))),
        _ => true,
    };
    match step::all(&plan.steps).into_iter().all(can_return) {
        true => Ok(plan),
        false => Err(unsuitable("it would pass a struct from the device to the host")),
    }
}

fn needs_device(nodes: &[Node]) -> bool {
    let operations = visit::operations(nodes);
    operations.iter().any(|one| one.memlets().next().is_some() || one.effects() == Effects::Output)
}

pub fn cheapest(plans: impl IntoIterator<Item = Plan>) -> Option<Plan> {
    let timed = plans.into_iter().map(|plan| (typical_time(&plan.steps), plan));
    timed.min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
}

/// Nodes that have no loop worth a grid.
pub fn in_order(nodes: Vec<Node>, live_after: &Variables) -> Plan {
    let nodes = join_blocks(nodes);
    if nodes.is_empty() {
        Plan::default()
    } else if needs_device(&nodes) {
        Step::Serial { results: &visit::assigned(&nodes) & live_after, nodes }.into()
    } else {
        Step::Host(nodes).into()
    }
}

impl Planner<'_> {
    /// No jump leaves the nodes.
    pub fn body(&mut self, nodes: &[Node], site: &Site) -> Plan {
        let (mut plan, mut waiting) = (Plan::default(), Vec::new());
        for (index, node) in nodes.iter().enumerate() {
            let live_after = liveness::before(&nodes[index + 1..], &site.live_after);
            let own = Site { live_after, ..site.clone() };
            let found = match node {
                Node::Loop(counted) => self.nest(counted, &own),
                Node::IfElse { condition, then, otherwise } if visit::has_loop(from_ref(node)) => {
                    self.branch(condition, [then, otherwise], &own)
                }
                _ => None,
            };
            let Some(found) = found else {
                waiting.push(node.clone());
                continue;
            };
            let live = liveness::before(from_ref(node), &own.live_after);
            plan = plan.then(in_order(std::mem::take(&mut waiting), &live)).then(found);
        }
        plan.then(in_order(waiting, &site.live_after))
    }

    fn branch(&mut self, condition: &Condition, ways: [&[Node]; 2], site: &Site) -> Option<Plan> {
        let [then, otherwise] = ways.map(|way| self.body(way, site));
        (then.is_parallel() || otherwise.is_parallel()).then(|| Plan {
            assumptions: [then.assumptions, otherwise.assumptions].concat(),
            steps: vec![Step::Branch(condition.clone(), [then.steps, otherwise.steps])],
        })
    }

    /// `None` if no part of it is worth a grid.
    pub fn nest(&mut self, counted: &Loop, site: &Site) -> Option<Plan> {
        self.nests += 1;
        let assigned = visit::assigned(&counted.body);
        if self.nests > MAX_NESTS || counted.bounds_mention(&|id| assigned.contains(&id)) {
            self.obstacle.get_or_insert(Refusal::TooComplex);
            return None;
        }
        if self.is_declared {
            return self.grid(counted, site).or_else(|| self.repeated(counted, site));
        }
        let mut counted = counted.clone();
        sink_recomputable(self.sdfg, site, &mut counted);
        let counted = &counted;
        if let Some(product) = self.product(counted, site) {
            return Some(product);
        }
        let grid = self.grid(counted, site);
        let is_settled = grid.is_some() && !is_shorter_than(counted, 256);
        let mut plans: Vec<Plan> = grid.into_iter().chain(self.split(counted, site)).collect();
        if plans.is_empty() {
            plans.extend(self.promoted(counted, site));
            plans.extend(self.privatised(counted, site));
            plans.extend(self.around_pivot(counted, site));
            plans.extend(self.wavefront(counted, site));
        }
        if !is_settled {
            plans.extend(self.repeated(counted, site));
        }
        cheapest(plans)
    }

    fn repeated(&mut self, counted: &Loop, site: &Site) -> Option<Plan> {
        let live_after = liveness::after_iteration(counted, &site.live_after);
        let inside = Site { scope: site.scope.inside(counted), live_after, ..site.clone() };
        let body = Some(self.body(&counted.body, &inside)).filter(Plan::is_parallel)?;
        let header = Loop { kind: LoopKind::For, ..counted.around(Vec::new()) };
        Some(body.inside(|steps| Step::Repeat(header, steps)))
    }

    fn product(&mut self, counted: &Loop, site: &Site) -> Option<Plan> {
        let Found { mut product, runs, .. } = find_product(self.sdfg, site, counted)?;
        let is_short = |length: Expr| length.as_constant().is_some_and(|n| n < MIN_TILED_SIDE);
        let ranges = [&product.rows, &product.columns];
        let is_batch = |id| product.batches.iter().any(|batch| batch.counter == id);
        if ranges.iter().any(|range| is_short(&range.end - &range.start))
            || ranges
                .iter()
                .any(|range| range.start.mentions(&is_batch) || range.end.mentions(&is_batch))
            || !self.device.takes_product(self.sdfg, &product)
        {
            return None;
        }
        // The grid takes in the innermost batches that are independent and of one length.
        let in_grid = |batch: &&Loop| {
            self.device.takes_batches() && batch.is_map() && !batch.bounds_mention(&is_batch)
        };
        let of_host =
            product.batches.len() - product.batches.iter().rev().take_while(in_grid).count();
        let of_host: Vec<Loop> = product.batches.drain(..of_host).collect();
        let repeat = |plan: Plan, batch: Loop| {
            plan.inside(|steps| Step::Repeat(Loop { kind: LoopKind::For, ..batch }, steps))
        };
        Some(
            of_host
                .into_iter()
                .rev()
                .fold(Plan::from(Step::Product(product.into())).when(runs), repeat),
        )
    }

    fn split(&mut self, counted: &Loop, site: &Site) -> Option<Plan> {
        let pieces: Vec<Node> =
            split_nest(self.sdfg, site, counted).into_iter().map(Node::Loop).collect();
        (pieces.len() > 1).then(|| self.body(&pieces, site)).filter(Plan::is_parallel)
    }

    fn around_pivot(&mut self, counted: &Loop, site: &Site) -> Option<Plan> {
        let [before, pivot, after] = split_at_pivot(self.sdfg, site, counted)?;
        let exists = Condition::less(&pivot.start, &pivot.end);
        let once = Node::when(exists, substituted(&pivot.body, pivot.counter, &pivot.start));
        Some(self.body(&[before.into(), once, after.into()], site))
    }

    /// A recurrence in two dimensions, one diagonal at a time.
    fn wavefront(&mut self, rows: &Loop, site: &Site) -> Option<Plan> {
        let columns =
            rows.only_child().filter(|inner| !inner.bounds_mention(&|id| id == rows.counter))?;
        site.child(rows, 0).dependences(self.sdfg, columns).independent().err()?;
        let skew = row_skew(self.sdfg, site, rows)? + 1;
        let diagonal = self.sdfg.add_variable("diagonal", Type::INDEX);
        let (place, slope) = (Expr::symbol(diagonal), Expr::constant(skew));
        let cells = Loop {
            kind: LoopKind::Map(Schedule::sequential()),
            start: rows.start.maximum(&((&place - &columns.end).floor_div(&slope) + 1)),
            end: rows.end.minimum(&((&place - &columns.start).floor_div(&slope) + 1)),
            ..rows.around(substituted(
                &columns.body,
                columns.counter,
                &(place - slope * rows.counter),
            ))
        };
        let (first, end) =
            (&rows.start * skew + &columns.start, (&rows.end - 1) * skew + &columns.end);
        let all = Loop { location: rows.location, ..Loop::new(diagonal, first, end, Vec::new()) };
        let grid = super::grid::of_maps(&cells, 1, Vec::new());
        Some(Plan::from(Step::Repeat(all, vec![Step::Grid(grid)])))
    }
}
