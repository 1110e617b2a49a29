//! Splits a loop into an interior, where its boundary tests all go one way, and two edges.
//!
//! Which way that is, is a guess. The interior's bounds are computed from the guess, and the edges
//! run the original body. So a wrong guess only leaves the interior empty.

mod centres;
pub(crate) mod constants;
mod decisions;
mod interior;
mod limits;
mod pieces;
mod registers;
mod sizes;
mod tables;
mod unroll;
mod values;

use crate::bounds::{Range, Scope};
use crate::transform::Site;
use crate::{Variables, liveness, without_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Builder, Effects, Expr, Loop, Memlet, Node, Reduction, Sdfg};
use interior::{Interior, Place, Rows};
use pieces::Plan;
use registers::Registers;
use sizes::Sizes;
use std::collections::BTreeSet;

/// A shorter loop is mostly edge.
const MIN_LENGTH: i128 = 16;
/// In all the loops that are split in one nest. Each operation is compiled at least twice.
const MAX_OPERATIONS: usize = 800;
const MAX_GUESSES: usize = 5;
const MAX_LOOPS: usize = 64;

pub struct Split {
    /// What must run before the root.
    pub before: Vec<Node>,
    pub root: Loop,
    /// Some interior already runs in vector registers.
    pub is_in_registers: bool,
    /// The others are for LLVM to vectorise, so nothing around them should run in lanes.
    pub is_finished: bool,
}

/// The nest with each of its loops split that has boundary tests and no such loop inside it.
pub fn split_boundaries(
    sdfg: &mut Sdfg,
    site: &Site,
    root: &Loop,
    vector_bytes: u64,
    workers: impl FnOnce(&mut Sdfg) -> Expr,
) -> Option<Split> {
    let whole = [Node::Loop(root.clone())];
    let keeps_latest = root.reductions().iter().any(|one| matches!(one, Reduction::Latest { .. }));
    if keeps_latest || visit::loops(&whole).len() > MAX_LOOPS {
        return None;
    }
    let mut trial = sdfg.clone();
    let mut splitter = Splitter {
        sdfg: &mut trial,
        stores: tables::stores(&whole),
        vector_bytes,
        varying: visit::assigned(&whole),
        takes_serial_loops: false,
        is_finished: true,
        room: MAX_OPERATIONS,
        is_in_registers: false,
    };
    let (mut before, mut split) = (Vec::new(), root.clone());
    let (scope, live) = (&site.scope, &site.live_after);
    if !splitter.inside(scope, live, &mut split) {
        if let Some(plan) = splitter.plan(scope, live, root) {
            // Pieces are coarse, and rows that hold long loops may be few.
            (plan.registers.is_some() || !visit::has_loop(&plan.interior.body)).then_some(())?;
            let workers = workers(splitter.sdfg);
            before =
                Builder::nodes(splitter.sdfg, |builder| plan.emit_in_pieces(builder, &workers));
            let Some(Node::Loop(pieces)) = before.pop() else { unreachable!("it was added last") };
            split = Loop { location: root.location, ..pieces };
        } else {
            // These come last, since most are the windows of a map around them.
            splitter.takes_serial_loops = true;
            splitter.inside(scope, live, &mut split).then_some(())?;
        }
    }
    let Splitter { is_in_registers, is_finished, .. } = splitter;
    if constants::may_fold(&trial, &whole) {
        return None;
    }
    *sdfg = trial;
    Some(Split { before, root: split, is_in_registers, is_finished })
}

struct Splitter<'a> {
    sdfg: &'a mut Sdfg,
    /// All the nest's, if it has no other effect on memory.
    stores: Option<Vec<Memlet>>,
    /// All that the nest sets.
    varying: Variables,
    takes_serial_loops: bool,
    is_finished: bool,
    vector_bytes: u64,
    room: usize,
    is_in_registers: bool,
}

impl Splitter<'_> {
    /// Splits loops inside `parent`, and returns whether there were any.
    fn inside(&mut self, scope: &Scope, live_after: &Variables, parent: &mut Loop) -> bool {
        let (scope, live) = (scope.inside(parent), liveness::after_iteration(parent, live_after));
        self.among(&scope, &live, &mut parent.body)
    }

    fn among(&mut self, scope: &Scope, live_at_end: &Variables, body: &mut Vec<Node>) -> bool {
        if !visit::has_loop(body) {
            return false;
        }
        let (mut nodes, mut found) = (Vec::new(), false);
        for (index, node) in body.iter().enumerate() {
            // More than is live, since a jump may skip whatever sets a variable again.
            let live = live_at_end | &liveness::exposed(&body[index + 1..]);
            let mut node = node.clone();
            match &mut node {
                Node::Loop(inner) => {
                    if self.inside(scope, &live, inner) {
                        found = true;
                    } else if let Some(plan) = self.plan(scope, &live, inner) {
                        let range = inner.start.clone()..inner.end.clone();
                        nodes.extend(Builder::nodes(self.sdfg, |to| plan.emit(to, range)));
                        found = true;
                        continue;
                    }
                }
                Node::IfElse { .. } | Node::Sequence { .. } => {
                    node.bodies_mut().for_each(|inner| found |= self.among(scope, &live, inner));
                }
                _ => {}
            }
            nodes.push(node);
        }
        *body = join_blocks(nodes);
        found
    }

    fn plan<'a>(
        &mut self,
        scope: &Scope,
        live: &Variables,
        original: &'a Loop,
    ) -> Option<Plan<'a>> {
        let (assigned, size) =
            (visit::assigned(&original.body), visit::operations(&original.body).len());
        if original.extent().as_constant().is_some_and(|length| length < MIN_LENGTH)
            || original.bounds_mention(&|id| assigned.contains(&id))
            || size > self.room
            || original.schedule().is_none() && !self.takes_serial_loops
        {
            return None;
        }
        let live = liveness::after_iteration(original, live);
        let mut interior = self.best_interior(scope, &live, original, Rows::Decided)?;
        let unrolled = unroll::unrolled(&interior.body);
        let mut registers = None;
        if visit::has_loop(&unrolled) {
            // Lanes go the same way through the tests of their row, so the first and last rows can use them too.
            let tested = self.best_interior(scope, &live, original, Rows::Tested);
            for candidate in tested.into_iter().chain([interior.clone()]) {
                let map = original.around(candidate.body.clone());
                registers = Registers::suiting(self.sdfg, &map, self.vector_bytes);
                if registers.is_some() {
                    interior = candidate;
                    break;
                }
            }
        } else {
            interior.body = without_dead_code(unrolled, &live);
            if centres::has_narrow_branches(&interior.body) {
                interior = self.with_centres_loaded(scope, &live, original).unwrap_or(interior);
            }
        }
        self.room -= size;
        self.is_in_registers |= registers.is_some();
        let is_plain =
            visit::operations(&interior.body).iter().all(|op| op.effects() == Effects::None);
        let is_finished = registers.is_some() || is_plain && !visit::has_loop(&interior.body);
        self.is_finished &= is_finished && original.schedule().is_some();
        let stride = pieces::stride(&interior.body, original.counter)
            .filter(|id| is_finished && !assigned.contains(id));
        Some(Plan { original, interior, registers, stride })
    }

    fn with_centres_loaded(
        &mut self,
        scope: &Scope,
        live: &Variables,
        counted: &Loop,
    ) -> Option<Interior> {
        let interior = self.best_interior(scope, live, counted, Rows::Unwrapped)?;
        let unrolled = without_dead_code(unroll::unrolled(&interior.body), live);
        let stores = self.stores.as_deref().filter(|_| !visit::has_loop(&unrolled))?;
        let body = centres::loaded_first(self.sdfg, &unrolled, counted.counter, stores)?;
        Some(Interior { body: without_dead_code(body, live), ..interior })
    }

    /// Of some guesses at which parameters are large, the one that leaves most accesses moving forwards.
    fn best_interior(
        &mut self,
        scope: &Scope,
        live: &Variables,
        counted: &Loop,
        rows: Rows,
    ) -> Option<Interior> {
        let (mut sizes, mut best) = (Sizes::new(scope, Range::of(counted)), None);
        for _ in 0..MAX_GUESSES {
            let place = Place { counted, stores: self.stores.as_deref(), sizes: &sizes, rows };
            let mut interior = Interior::find(self.sdfg, place);
            if sizes.is_window(&interior.tests) {
                return None;
            }
            let next = sizes.after_seeing(&interior.tests);
            if interior.is_simpler {
                interior.body = without_dead_code(interior.body, live);
                let score = (forward_accesses(&interior.body, counted), interior.decisions);
                if best.as_ref().is_none_or(|(most, _)| score > *most) {
                    best = Some((score, interior));
                }
            }
            let Some(next) = next else { break };
            sizes = next;
        }
        let (_, interior) = best.filter(|(score, _)| score.0 > 0)?;
        // Such bounds would keep the loops around a serial one from running in lanes.
        let is_uniform =
            !interior.limits.move_with(&|id| id != counted.counter && self.varying.contains(&id));
        (interior.slides_its_windows(counted.counter)
            && (counted.schedule().is_some() || is_uniform))
            .then_some(interior)
    }
}

fn forward_accesses(body: &[Node], counted: &Loop) -> usize {
    let is_forward = |memlet: &&Memlet| {
        let slope = memlet.subset.start().slope(counted.counter).unwrap_or_default();
        slope.leading_term().is_some_and(|(_, coefficient)| *coefficient > 0)
    };
    let memlets = visit::operations(body).into_iter().flat_map(|operation| operation.memlets());
    memlets.filter(is_forward).map(|one| (one.base, &one.subset)).collect::<BTreeSet<_>>().len()
}
