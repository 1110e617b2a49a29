//! Integer histograms: each piece of the loop counts in copies of its own, and then takes a turn to
//! fold into the real table just the bins that it has changed.
//!
//! Where the bins are not evident, a copy has the first few. A piece that meets another bin takes its
//! turn there and then, and goes on in the real table.

use super::pieces::{cut, reduce_the_rest, require_independent};
use super::{Done, Draft};
use crate::tiles::progress::Progress;
use docc_opt::accumulation::{Table, Update, find_tables};
use docc_opt::rewrite::{class_apart_from, memlets_mut, substituted};
use docc_opt::transform::is_reorderable;
use docc_opt::work;
use docc_sdfg::{
    AliasClass, Assumption, BinaryOp, Builder, Condition, Constant, ContainerId, Expr,
    IntPredicate, Loop, Memlet, Node, Operand, Operation, Reducer, Sdfg, Storage, Tasklet, Type,
    visit,
};

/// Neighbouring iterations use different copies, so that a run of one bin is no chain through memory.
const COPIES: i128 = 4;
/// All those copies stay in the nearest cache.
const MAX_COPIED_BYTES: i128 = 4 << 10;
const MAX_COPIED_OPERATIONS: usize = 32;
/// Beside so few, testing each bin takes most of what a second worker gains.
const MAX_BARE_OPERATIONS: usize = 3;
const MAX_BINS: i128 = 1 << 17;
/// A piece's work that repays clearing and folding one bin.
const WORK_PER_BIN: i128 = 32;

/// A piece's copies of one table.
struct Private<'a> {
    table: &'a Table,
    array: ContainerId,
    class: AliasClass,
    first: i128,
    bins: Expr,
    copies: i128,
    window: Option<Window>,
}

/// Variables of a table whose bins are not evident.
#[derive(Clone, Copy)]
struct Window {
    /// Bins from 0 up to this are counted in the copy.
    limit: ContainerId,
    /// No less than any bin that has been.
    highest: ContainerId,
}

pub fn schedule(draft: &mut Draft) -> Done {
    let (whole, tables) = find_tables(&draft.sdfg, &draft.root, &draft.site.live_after)?;
    let is_evident = tables.iter().all(|table| table.bins.is_some());
    let is_small =
        |table: &Table| table.bins.as_ref().is_none_or(|bins| bins.end - bins.start <= MAX_BINS);
    // Behind a call of libm, recording the bins costs little, and works for a table of any size.
    let calls = !is_reorderable(&whole);
    ((is_evident || !calls) && tables.iter().all(is_small)).then_some(())?;
    let mut rest = whole.clone();
    replace_updates(&mut draft.sdfg, &mut rest.body, &tables, &mut |_, _, _| {});
    require_independent(draft, &rest).ok()?;

    let workers = Expr::symbol(draft.sdfg.workers());
    let work = work::estimate(&draft.sdfg, &[whole.clone().into()]);
    let repaid = work.floor_div(&WORK_PER_BIN.into());
    let is_copied = !visit::has_loop(&whole.body)
        && visit::operations(&whole.body).len() <= MAX_COPIED_OPERATIONS
        && tables.iter().all(|table| {
            let bins = table.bins.as_ref();
            bins.is_some_and(|bins| (bins.end - bins.start) * table.size() <= MAX_COPIED_BYTES)
        });
    let copies = if is_copied { COPIES } else { 1 };
    let private = |table| Private::new(&mut draft.sdfg, &whole, table, copies, &repaid);
    let privates: Vec<Private> = tables.iter().map(private).collect();
    for private in &privates {
        match private.window {
            None => draft.pays_unless_negative(&repaid - &private.bins * &workers),
            Some(_) => extents(&draft.sdfg, private.table).into_iter().for_each(|bytes| {
                draft.pays_unless_negative(&private.bins * private.table.size() - bytes)
            }),
        }
    }
    if !is_copied {
        let is_bare = visit::operations(&rest.body).len() <= MAX_BARE_OPERATIONS;
        draft.needs_workers(if is_bare && !is_evident { 3 } else { 2 });
    }

    let nodes = Builder::nodes(&mut draft.sdfg, |builder| {
        let progress = Progress::new(builder, &workers, 0.into());
        cut(builder, &whole, &workers, |builder, _, iterations| {
            count_piece(builder, &progress, &privates, &tables, iterations)
        });
    });
    draft.replace_root(nodes, Vec::new());
    reduce_the_rest(draft, &whole)?;
    Some(("Histogram", "threads count in tables of their own, which are then put together"))
}

/// How many bytes the guard finds that the table spans, if it looks.
fn extents(sdfg: &Sdfg, table: &Table) -> Option<Expr> {
    let mut all = sdfg.assumptions.iter().flat_map(|assumption| match assumption {
        Assumption::Disjoint { first, second, .. } => vec![first, second],
        _ => Vec::new(),
    });
    let own = all.find(|extent| extent.base == table.origin.base)?;
    Some(&own.end - &table.origin.subset.offset)
}

fn count_piece(
    builder: &mut Builder,
    progress: &Progress,
    privates: &[Private],
    tables: &[Table],
    iterations: Loop,
) {
    let ticket = builder.sdfg().add_variable("ticket", Type::INDEX);
    builder.assign(ticket, (-1).into());
    let take_turn = Builder::nodes(builder.sdfg(), |builder| {
        builder.when(Condition::less(&ticket.into(), &0.into()), |builder| {
            let own = progress.claim(builder);
            own.wait_for_all(builder);
            builder.assign(ticket, own.index);
        });
    });
    privates.iter().for_each(|private| private.clear(builder));
    let in_copy = |sdfg: &mut Sdfg, copy: &Expr| {
        let mut body = iterations.body.clone();
        replace_updates(sdfg, &mut body, tables, &mut |builder, table, update| {
            privates[table].update(builder, update, copy, &take_turn)
        });
        body
    };
    let (copies, mut start) = (privates[0].copies, iterations.start.clone());
    if copies > 1 {
        let rounds = iterations.extent().maximum(&0.into()).floor_div(&copies.into());
        let rounds = builder.define("rounds", rounds);
        builder.repeat("round", rounds.clone(), |builder, round| {
            for copy in 0..copies {
                let body = in_copy(builder.sdfg(), &copy.into());
                let counter = &start + &round * copies + copy;
                builder.extend(substituted(&body, iterations.counter, &counter));
            }
        });
        start = start + rounds * copies;
    }
    let body = in_copy(builder.sdfg(), &0.into());
    builder.push(Loop { start, ..iterations.around(body) });
    builder.extend(take_turn.iter().cloned());
    privates.iter().for_each(|private| private.fold(builder));
    progress.of(builder, ticket.into()).finish(builder);
}

fn replace_updates(
    sdfg: &mut Sdfg,
    body: &mut Vec<Node>,
    tables: &[Table],
    replace: &mut dyn FnMut(&mut Builder, usize, Update),
) {
    *body = Builder::nodes(sdfg, |builder| {
        for mut node in std::mem::take(body) {
            let Node::Block(operations) = &node else {
                node.bodies_mut()
                    .for_each(|inner| replace_updates(builder.sdfg(), inner, tables, replace));
                builder.push(node);
                continue;
            };
            let mut rest = operations.as_slice();
            while let Some(first) = rest.first() {
                let found =
                    (0..).zip(tables).find_map(|(at, table)| Some((at, table.update(rest)?)));
                rest = &rest[found.as_ref().map_or(1, |one| one.1.operations.len())..];
                match found {
                    Some((table, update)) => replace(builder, table, update),
                    None => builder.push(first.clone()),
                }
            }
        }
    });
}

impl<'a> Private<'a> {
    fn new(sdfg: &mut Sdfg, whole: &Loop, table: &'a Table, copies: i128, repaid: &Expr) -> Self {
        let (first, bins) = match &table.bins {
            Some(bins) => (bins.start, (bins.end - bins.start).into()),
            None => (0, repaid.floor_div(&4.into()).minimum(&MAX_BINS.into()).maximum(&256.into())),
        };
        let window = table.bins.is_none().then(|| {
            let [limit, highest] =
                ["limit", "highest"].map(|name| sdfg.add_variable(name, Type::INDEX));
            Window { limit, highest }
        });
        let storage = Storage::Scratch { bytes: &bins * table.size() * copies, is_shared: false };
        let array = sdfg.add_container("bins", Type::Pointer, storage);
        Private {
            table,
            array,
            class: class_apart_from(sdfg, &whole.body),
            first,
            bins,
            copies,
            window,
        }
    }

    fn bin(&self, copy: &Expr, index: &Expr) -> Memlet {
        let offset = (copy * &self.bins + index - self.first) * self.table.size();
        let plain = Memlet::plain(self.array, offset, self.table.origin.ty.clone());
        Memlet { class: Some(self.class), ..plain }
    }

    /// Folding it into a bin changes nothing.
    fn neutral(&self) -> Operand {
        let bits = self.table.size() as u32 * 8;
        let value = match self.table.reducer {
            Reducer::And | Reducer::UMin => -1,
            Reducer::SMin => (1 << (bits - 1)) - 1,
            Reducer::SMax => 1 << (bits - 1),
            _ => 0,
        };
        Operand::Constant(Constant::int(bits, value))
    }

    fn clear(&self, builder: &mut Builder) {
        builder.repeat("bin", &self.bins * self.copies, |builder, index| {
            builder.store(self.bin(&0.into(), &(index + self.first)), self.neutral())
        });
        if let Some(Window { limit, highest }) = self.window {
            builder.assign(limit, self.bins.clone());
            builder.assign(highest, 0.into());
        }
    }

    fn update(&self, builder: &mut Builder, update: Update, copy: &Expr, take_turn: &[Node]) {
        let original = Node::Block(update.operations.to_vec());
        let mut private = [original.clone()];
        memlets_mut(&mut private, &mut |memlet| *memlet = self.bin(copy, &update.bin));
        let Some(Window { limit, highest }) = self.window else { return builder.extend(private) };
        let compared = vec![Operand::index(update.bin.clone()), limit.into()];
        let is_inside = builder.compute(Type::BOOL, Tasklet::Compare(IntPredicate::Ult), compared);
        builder.if_else(
            Condition::Flag(is_inside),
            |builder| {
                builder.extend(private);
                let inputs = vec![highest.into(), Operand::index(update.bin.clone())];
                builder.push(Operation::tasklet(highest, Tasklet::Binary(BinaryOp::Or), inputs));
            },
            |builder| {
                builder.extend(take_turn.iter().cloned());
                // A branch that goes both ways would cost more than the copy saves now.
                builder.assign(limit, 0.into());
                builder.push(original);
            },
        );
    }

    fn fold(&self, builder: &mut Builder) {
        let Table { origin, fold, .. } = self.table;
        let used = self.window.map_or(self.bins.clone(), |window| {
            self.bins.minimum(&(Expr::symbol(window.highest) + 1))
        });
        builder.repeat("bin", used, |builder, index| {
            let index = index + self.first;
            let fold_in = |builder: &mut Builder, value: ContainerId, from: Memlet| {
                let other = builder.load(from);
                builder.compute(origin.ty.clone(), fold.clone(), vec![other.into(), value.into()])
            };
            let mut value = builder.load(self.bin(&0.into(), &index));
            for copy in 1..self.copies {
                value = fold_in(builder, value, self.bin(&copy.into(), &index));
            }
            let differs = Tasklet::Compare(IntPredicate::Ne);
            let is_changed =
                builder.compute(Type::BOOL, differs, vec![value.into(), self.neutral()]);
            builder.when(Condition::Flag(is_changed), |builder| {
                let value = fold_in(builder, value, self.table.bin(&index));
                builder.push(Operation::store(self.table.bin(&index), value));
            });
        });
    }
}
