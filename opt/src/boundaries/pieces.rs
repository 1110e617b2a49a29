//! The loops that take the place of one that is split.

use super::interior::Interior;
use super::registers::Registers;
use super::tables;
use crate::rewrite::memlets_mut;
use crate::transform::is_reorderable;
use crate::without_dead_code;
use docc_sdfg::{
    Builder, Condition, ContainerId, Expr, Loop, LoopKind, Node, Operation, Schedule, Type, visit,
};

const PIECES_PER_WORKER: i128 = 4;
/// Pieces of an outermost loop start at multiples of this, which keeps vectors whole.
const PIECE_UNIT: i128 = 32;
/// The most fields that LLVM loads or stores as whole vectors, and shuffles.
const MAX_INTERLEAVED: i128 = 8;

/// How one loop is to be split.
pub struct Plan<'a> {
    pub original: &'a Loop,
    pub interior: Interior,
    pub registers: Option<Registers>,
    /// The interior gets a second version, for where this is 1.
    pub stride: Option<ContainerId>,
}

/// A variable by which the counter steps through elements, as a convolution's stride.
pub fn stride(body: &[Node], counter: ContainerId) -> Option<ContainerId> {
    visit::operations(body).into_iter().flat_map(Operation::loaded).find_map(|from| {
        let (steps, rest) = from.subset.start().slope(counter)?.divide(&from.subset.bytes);
        steps.as_symbol().filter(|_| rest.is_zero())
    })
}

/// Whether each iteration stores all the fields of a record that is too wide for LLVM to interleave.
/// Once the tests are gone it would vectorise across iterations, and move every field on its own.
fn stores_wide_records(body: &[Node], counter: ContainerId) -> bool {
    let stores: Vec<_> =
        visit::operations(body).into_iter().filter_map(Operation::written).collect();
    !visit::has_loop(body)
        && stores.iter().any(|to| {
            let bytes = to.subset.start().slope(counter).and_then(|step| step.as_constant());
            let fields = bytes
                .zip(to.subset.bytes.as_constant())
                .and_then(|(all, one)| all.checked_div(one));
            let stored = stores.iter().filter(|other| other.base == to.base).count() as i128;
            fields.is_some_and(|fields| fields > MAX_INTERLEAVED && stored >= fields)
        })
}

impl Plan<'_> {
    pub fn emit(&self, builder: &mut Builder, range: std::ops::Range<Expr>) {
        let Plan { original, interior, .. } = self;
        let (start, end) = (builder.define("start", range.start), builder.define("end", range.end));
        let whole = tables::without_divisions(&original.body, &interior.quotients);
        let mut needed = &visit::read(&interior.body) | &interior.limits.symbols();
        needed.extend(interior.quotients.values());
        let prelude = without_dead_code(interior.prelude.clone(), &needed);
        tables::emit_prelude(builder, prelude, &start, &end);
        let (low, high) = interior.limits.emit(builder, &start, &end);
        // The edges are too short for lanes.
        let edge =
            |start, end| Loop { kind: LoopKind::For, start, end, ..original.around(whole.clone()) };
        let keeps_order = !original.is_map() || !is_reorderable(original);
        if keeps_order {
            builder.push(edge(start.clone(), low.clone()));
        }
        let kind = match original.is_map() {
            true if stores_wide_records(&interior.body, original.counter) => {
                LoopKind::Map(Schedule::by_records())
            }
            true => LoopKind::Map(Schedule::sequential()),
            false => LoopKind::For,
        };
        let middle =
            Loop { kind, start: low.clone(), end: high, ..original.around(interior.body.clone()) };
        let reached = builder.sdfg().add_variable("reached", Type::INDEX);
        let run = |builder: &mut Builder, middle: &Loop| {
            let next = self.emit_interior(builder, middle);
            builder.assign(reached, next);
        };
        match self.stride {
            Some(stride) => {
                let mut dense = middle.clone();
                memlets_mut(&mut dense.body, &mut |memlet| {
                    memlet
                        .subset
                        .exprs_mut()
                        .for_each(|expr| *expr = expr.substitute(stride, &1.into()));
                });
                let is_dense = Condition::zero(Expr::symbol(stride) - 1);
                builder.if_else(
                    is_dense,
                    |builder| run(builder, &dense),
                    |builder| run(builder, &middle),
                );
            }
            None => run(builder, &middle),
        }
        let reached = Expr::symbol(reached);
        if keeps_order {
            return builder.push(edge(reached, end));
        }
        // One copy of the body serves both edges.
        builder.repeat("side", 2.into(), |builder, side| {
            let first = builder.define("first", &start + &side * (reached - &start));
            let last = builder.define("last", &low + side * (end - &low));
            builder.push(edge(first, last));
        });
    }

    /// Returns the first iteration that it leaves to the edge.
    fn emit_interior(&self, builder: &mut Builder, middle: &Loop) -> Expr {
        if let Some(registers) = &self.registers {
            return registers.emit(builder, middle);
        }
        builder.push(middle.clone());
        middle.end.clone()
    }

    /// Each piece has edges of its own, mostly empty, so workers share the loop whatever the guess.
    pub fn emit_in_pieces(&self, builder: &mut Builder, workers: &Expr) {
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
