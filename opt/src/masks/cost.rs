//! Chooses the shape of a group, and estimates what it gains.

use super::Registers;
use super::divergence::{Divergence, Step, any_step, loses_lanes};
use super::operations::{Form, form};
use crate::access::Stride;
use crate::transform::Shape;
use crate::{Variables, liveness};
use docc_sdfg::{
    BinaryOp, ContainerId, Effects, Flags, Loop, Memlet, Node, Operation, Sdfg, Tasklet, Type,
    visit,
};
use std::collections::BTreeMap;
use std::slice::from_ref;

/// For loops whose length is not known. It is one number, since a counted loop may become a `While`.
const STEPS: f64 = 24.0;
/// How much longer the slowest lane stays in a loop than the average one.
const STRAGGLING: f64 = 1.4;
const LATENCY: f64 = 2.0;
const MAX_COPIES: u64 = 4;
/// In lanes of all the operations that are replicated for each, as that is what takes time to compile.
const MAX_REPLICATED: f64 = 1500.0;

pub struct Model<'a> {
    pub sdfg: &'a Sdfg,
    pub registers: Registers,
    pub lane: ContainerId,
    /// The flags of branches that a lane takes once each time that the flag is cleared.
    pub first_times: Variables,
    pub private: Variables,
}

/// A step, how often it runs, and whether under a mask.
pub struct Visit<'a> {
    pub step: &'a Step,
    times: f64,
    pub is_masked: bool,
    /// The innermost loop around it, if that is counted.
    within: Option<(&'a Loop, &'a [Step])>,
}

struct Tour<'a> {
    in_lanes: bool,
    first_times: &'a Variables,
    cleared: BTreeMap<ContainerId, f64>,
    visits: Vec<Visit<'a>>,
}

impl<'a> Tour<'a> {
    fn steps(
        &mut self,
        steps: &'a [Step],
        times: f64,
        mut is_masked: bool,
        within: Option<(&'a Loop, &'a [Step])>,
    ) {
        for step in steps {
            self.visits.push(Visit { step, times, is_masked, within });
            match step {
                Step::Do { operation, .. } => {
                    if let Some(flag) =
                        operation.assigned().filter(|id| self.first_times.contains(id))
                    {
                        self.cleared.entry(flag).or_insert(times);
                    }
                }
                Step::Branch { condition, diverges, then, otherwise } => {
                    let mut once = None;
                    condition.for_each_read(&mut |id| once = self.cleared.get(&id).copied());
                    // An arm that one lane takes costs as much as if all did.
                    let share = if *diverges && self.in_lanes { 1.0 } else { 0.6 };
                    for arm in [then, otherwise] {
                        self.steps(
                            arm,
                            once.unwrap_or(times * share),
                            is_masked || *diverges,
                            within,
                        );
                    }
                }
                Step::Scope { repeats: false, body, .. } => {
                    self.steps(body, times, is_masked, within)
                }
                Step::Scope { body, .. } => {
                    let straggles = self.in_lanes && loses_lanes(body);
                    let steps = STEPS * if straggles { STRAGGLING } else { 1.0 };
                    self.steps(body, times * steps, is_masked || straggles, None);
                }
                Step::Count { header, body } => {
                    let steps = header.extent().as_constant().map(|steps| steps.max(0) as f64);
                    let times = times * steps.unwrap_or(STEPS);
                    self.steps(body, times, is_masked, Some((header, body)));
                }
                Step::Leave { .. } => {}
            }
            is_masked |= loses_lanes(from_ref(step));
        }
    }
}

impl Model<'_> {
    fn tour<'a>(&'a self, divergence: &'a Divergence, in_lanes: bool) -> Vec<Visit<'a>> {
        let (cleared, visits) = Default::default();
        let mut tour = Tour { in_lanes, first_times: &self.first_times, cleared, visits };
        tour.steps(&divergence.steps, 1.0, false, None);
        tour.visits
    }

    /// Of its widest value.
    pub fn bytes(&self, operation: &Operation) -> u64 {
        let inputs = operation.inputs.iter().map(|input| self.sdfg.operand_type(input));
        let output = operation.output.iter().map(|place| self.sdfg.place_type(place).clone());
        inputs.chain(output).filter_map(|ty| ty.bytes()).max().unwrap_or(1)
    }

    /// Also returns the bytes of a lane.
    pub fn shape(&self, body: &[Node], divergence: &Divergence) -> Option<(Shape, u64)> {
        let varies = |id| divergence.varying.contains(&id);
        let (mut wide, mut all, mut replicated) = (0.0, 0.0, 0.0);
        for Visit { step, times, .. } in self.tour(divergence, true) {
            let Step::Do { operation, .. } = step else { continue };
            if operation.reads(&varies) {
                let times =
                    if operation.as_tasklet() == Some(&Tasklet::Copy) { 0.0 } else { times };
                wide += if self.bytes(operation) > 4 { times } else { 0.0 };
                all += times;
                let is_replicated = operation.memlets().next().is_some()
                    || form(self.sdfg, operation) == Form::EachLane;
                replicated += f64::from(u8::from(is_replicated));
            }
        }
        let lane_bytes = if wide * 3.0 > all { 8 } else { 4 };
        let lanes = Some(self.registers.bytes / lane_bytes).filter(|&lanes| lanes > 1)?;
        let mut needed = None;
        visit::nodes(body, &mut |node| {
            let (Node::Loop(Loop { body, .. }) | Node::While { body, .. }) = node else { return };
            let live = liveness::exposed(body).into_iter().filter(|&id| varies(id)).count();
            let masks = usize::from(matches!(node, Node::While { .. }));
            needed = needed.max((!visit::has_loop(body)).then_some((live + masks) as u64));
        });
        let wanted =
            needed.map_or(1, |live| (self.registers.count / (live + 1)).clamp(2, MAX_COPIES));

        let copies = wanted
            .min(super::MAX_ITERATIONS / lanes)
            .min((MAX_REPLICATED / (replicated * lanes as f64)) as u64);
        (copies > 0).then_some((Shape { lanes: lanes as u32, copies: copies as u32 }, lane_bytes))
    }

    pub fn gain(&self, before: &Divergence, after: &Divergence, shape: Shape, bytes: u64) -> f64 {
        let alone = |visit: &Visit| {
            visit.times * self.scalar(visit.step) * self.waiting(visit) / self.own_lanes(visit)
        };
        let together = |visit: &Visit| visit.times * self.vector(visit, after, shape, bytes);
        self.tour(before, false).iter().map(alone).sum::<f64>() * shape.iterations() as f64
            / self.tour(after, true).iter().map(together).sum::<f64>().max(1.0)
    }

    /// Floating-point operations in a loop that runs until they converge or escape form a chain.
    fn waiting(&self, visit: &Visit) -> f64 {
        let Step::Do { operation, .. } = visit.step else { return 1.0 };
        let is_float =
            operation.assigned().is_some_and(|id| matches!(self.sdfg.ty(id), Type::Float(_)));
        if is_float && visit.within.is_none() && visit.times > 1.0 { LATENCY } else { 1.0 }
    }

    /// How many steps at a time clang may take of the loop around it.
    fn own_lanes(&self, visit: &Visit) -> f64 {
        let Some((header, body)) = visit.within else { return 1.0 };
        let mut set = Variables::new();
        let is_obstacle = |step: &Step| match step {
            Step::Do { operation, .. } => {
                let is_far = |memlet: &Memlet| Stride::of(memlet, header.counter) == Stride::Long;
                operation.effects() != Effects::None || operation.memlets().any(is_far)
            }
            Step::Scope { repeats, .. } => *repeats,
            Step::Count { .. } => true,
            Step::Branch { .. } | Step::Leave { .. } => false,
        };
        let operations = operations_of(body);
        let is_reassociated = operations.iter().any(|op| op.flags.contains(Flags::REASSOCIATE));
        let assigned: Variables = operations.iter().filter_map(|op| op.assigned()).collect();
        let mut carried = Variables::new();
        for operation in &operations {
            operation.for_each_read(&mut |id| {
                carried.extend((assigned.contains(&id) && !set.contains(&id)).then_some(id))
            });
            set.extend(operation.assigned());
        }
        let is_ordered = |&id: &ContainerId| match self.sdfg.ty(id) {
            Type::Float(_) => !is_reassociated,
            _ => !is_folded(id, &operations),
        };
        if any_step(body, &is_obstacle) || carried.iter().any(is_ordered) {
            return 1.0;
        }
        let widest = operations.iter().flat_map(|op| op.memlets()).filter_map(|m| m.ty.bytes());
        (self.registers.bytes / widest.max().unwrap_or(4)).max(1) as f64
    }
}

fn operations_of<'a>(steps: &'a [Step]) -> Vec<&'a Operation> {
    let of_step = |step: &'a Step| match step {
        Step::Do { operation, .. } => vec![operation],
        Step::Branch { then, otherwise, .. } => {
            [operations_of(then), operations_of(otherwise)].concat()
        }
        Step::Scope { body, .. } | Step::Count { body, .. } => operations_of(body),
        Step::Leave { .. } => Vec::new(),
    };
    steps.iter().flat_map(of_step).collect()
}

/// Whether an integer that a loop carries may be a reduction: at most one operation computes with it.
fn is_folded(variable: ContainerId, operations: &[&Operation]) -> bool {
    let passes_on =
        |op: &Operation| matches!(op.as_tasklet(), Some(Tasklet::Copy | Tasklet::Select));
    let mut users = operations.iter().filter(|op| op.reads(&|id| id == variable) && !passes_on(op));
    let multiplies = |op: &&Operation| op.as_tasklet() == Some(&Tasklet::Binary(BinaryOp::Mul));
    !users.next().is_some_and(multiplies) && users.next().is_none()
}
