//! Splits a loop into an interior, where its boundary tests all go one way, and two edges.
//!
//! Which way that is, is a guess. The interior's bounds are computed from the guess, and the edges
//! run the original body, in the original order. So a wrong guess only leaves the interior empty.

mod constants;
mod interior;
mod limits;
mod registers;
mod sizes;
mod tables;
mod unroll;
mod values;

use crate::bounds::{Range, Scope};
use crate::transform::Site;
use crate::{Variables, liveness, without_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Builder, Condition, Expr, Loop, LoopKind, Memlet, Node, Reduction, Schedule, Sdfg,
};
use interior::{Interior, Place, Rows};
use registers::Registers;
use sizes::Sizes;
use std::collections::BTreeSet;

/// A shorter loop is mostly edge.
const MIN_LENGTH: i128 = 16;
/// In all the loops that are split in one nest. Each operation is compiled three times.
const MAX_OPERATIONS: usize = 800;
const MAX_GUESSES: usize = 5;
const MAX_LOOPS: usize = 64;
const PIECES_PER_WORKER: i128 = 4;
/// Pieces of an outermost loop start at multiples of this, which keeps vectors whole.
const PIECE_UNIT: i128 = 64;

pub struct Split {
    /// What must run before the root.
    pub before: Vec<Node>,
    pub root: Loop,
    /// Some interior already runs in vector registers.
    pub is_in_registers: bool,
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
        room: MAX_OPERATIONS,
        is_in_registers: false,
    };
    let (mut before, mut split) = (Vec::new(), root.clone());
    if !splitter.inside(&site.scope, &site.live_after, &mut split) {
        let plan = splitter.plan(&site.scope, &site.live_after, root)?;
        let workers = workers(splitter.sdfg);
        before = Builder::nodes(splitter.sdfg, |builder| plan.emit_in_pieces(builder, &workers));
        let Some(Node::Loop(pieces)) = before.pop() else { unreachable!("it was added last") };
        split = Loop { location: root.location, ..pieces };
    }
    let is_in_registers = splitter.is_in_registers;
    if constants::may_fold(&trial, &whole) {
        return None;
    }
    *sdfg = trial;
    Some(Split { before, root: split, is_in_registers })
}

struct Splitter<'a> {
    sdfg: &'a mut Sdfg,
    /// All the nest's, if it has no other effect on memory.
    stores: Option<Vec<Memlet>>,
    vector_bytes: u64,
    room: usize,
    is_in_registers: bool,
}

/// How one loop is to be split.
struct Plan<'a> {
    original: &'a Loop,
    interior: Interior,
    registers: Option<Registers>,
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
        }
        self.room -= size;
        self.is_in_registers |= registers.is_some();
        Some(Plan { original, interior, registers })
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
                let score = forward_accesses(&interior.body, counted);
                if best.as_ref().is_none_or(|(most, _)| score > *most) {
                    best = Some((score, interior));
                }
            }
            let Some(next) = next else { break };
            sizes = next;
        }
        let (_, interior) = best.filter(|(score, _)| *score > 0)?;
        // Such bounds would keep the loops around a serial one from running in lanes.
        let is_uniform = !interior.limits.move_with(&|id| scope.is_counter(id));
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

impl Plan<'_> {
    fn emit(&self, builder: &mut Builder, range: std::ops::Range<Expr>) {
        let Plan { original, interior, registers } = self;
        let (start, end) = (builder.define("start", range.start), builder.define("end", range.end));
        let needed = &visit::read(&interior.body) | &interior.limits.symbols();
        let prelude = without_dead_code(interior.prelude.clone(), &needed);
        builder.extend(tables::only_if_reached(prelude, Condition::less(&start, &end)));
        let (low, high) = interior.limits.emit(builder, &start, &end);
        // The edges are too short for lanes.
        let edge = |start, end| Loop { kind: LoopKind::For, start, end, ..Loop::clone(original) };
        builder.push(edge(start, low.clone()));
        let kind = match original.is_map() {
            true => LoopKind::Map(Schedule::sequential()),
            false => LoopKind::For,
        };
        let middle =
            Loop { kind, start: low, end: high.clone(), ..original.around(interior.body.clone()) };
        let reached = match registers {
            Some(registers) => registers.emit(builder, &middle),
            None => {
                builder.push(middle);
                high
            }
        };
        builder.push(edge(reached, end));
    }

    /// Each piece has edges of its own, mostly empty, so workers share the loop whatever the guess.
    fn emit_in_pieces(&self, builder: &mut Builder, workers: &Expr) {
        let Loop { kind, start, end, .. } = self.original;
        let extent = builder.define("extent", (end - start).maximum(&0.into()));
        let units = extent.ceil_div(&(workers * PIECES_PER_WORKER * PIECE_UNIT));
        let width = builder.define("width", units.maximum(&1.into()) * PIECE_UNIT);
        builder.counted(kind.clone(), "piece", 0.into()..extent.ceil_div(&width), |builder, at| {
            let first = builder.define("first", start + at * &width);
            let last = &first + width.minimum(&(end - &first));
            self.emit(builder, first..last);
        });
    }
}
