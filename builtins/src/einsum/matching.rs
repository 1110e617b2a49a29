//! Finds a product in a nest, by what its accesses depend on and by its dependences.

use super::product::{Product, Side};
use crate::is_short;
use docc_opt::access::{Stride, stride_cost};
use docc_opt::bounds::Range;
use docc_opt::transform::{
    Site, band, collapse, is_reorderable, promote, reorder, take_recomputable, with_straight_leaf,
    without_relays,
};
use docc_opt::{Variables, liveness, private_arrays, scalars, without_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Condition, ContainerId, Expr, Loop, LoopKind, Node, Operand, Operation, Schedule, Sdfg,
    Tasklet, Type,
};
use std::collections::BTreeMap;

const MAX_BAND: usize = 6;
const MAX_SUMMED: usize = 3;
const MAX_CORE_OPERATIONS: usize = 32;
const MAX_KEPT: usize = 8;
/// Below these, packing and padding cost more than the kernel saves.
const MIN_SIDE: i128 = 6;
const MIN_VOLUME: i128 = 4096;

pub struct Found {
    pub product: Product,
    /// Otherwise the nest touches nothing.
    pub runs: Condition,
    pub pays: Condition,
}

pub fn find_product(sdfg: &mut Sdfg, site: &Site, nest: &Loop) -> Option<Found> {
    if !is_reorderable(nest) || !private_arrays(nest).is_empty() || band(nest).len() > MAX_BAND {
        return None;
    }
    let mut variant = visit::assigned(&nest.body);
    variant.insert(nest.counter);
    let (nest, runs) = with_scalar_accumulators(sdfg, site, nest)?;
    let nest = with_one_sum(sdfg, site, nest);
    let nest = without_branches(sdfg, site, nest);
    let loops = band(&nest);
    let parts = Parts::of(sdfg, &site_at(site, &loops, loops.len() - 1), loops.last()?)?;

    // Lanes run along the columns, so those should be adjacent in the result.
    let depths = || (0..loops.len()).rev();
    let mut pairs: Vec<_> =
        depths().flat_map(|column| depths().map(move |row| (row, column))).collect();
    pairs.retain(|(row, column)| row != column);
    pairs.sort_by_key(|&(_, column)| stride_cost(&parts.epilogue, loops[column].counter));
    let (product, pays) = pairs.into_iter().find_map(|(row, column)| {
        let mut product = parts.divide(sdfg, loops[row], loops[column])?;
        let pays = profitable_when(&product, &variant)?;
        let order: Vec<usize> =
            (0..loops.len()).filter(|d| ![row, column].contains(d)).chain([row, column]).collect();
        product.batches = batches(sdfg, site, &reorder(sdfg, site, &nest, &order)?, order.len())?;
        Some((product, pays))
    })?;
    Some(Found { product, runs, pays })
}

fn site_at<'a>(site: &Site<'a>, loops: &[&Loop], depth: usize) -> Site<'a> {
    loops[..depth].iter().fold(site.clone(), |site, outer| site.child(outer, 0))
}

fn nested(loops: &[&Loop], body: Vec<Node>) -> Loop {
    let wrap = |body, around: &&Loop| vec![Node::Loop(around.around(body))];
    loops[0].around(loops[1..].iter().rev().fold(body, wrap))
}

/// Sums over several indices are one long sum, for which only packing has to divide.
fn with_one_sum(sdfg: &mut Sdfg, site: &Site, nest: Loop) -> Loop {
    let loops = band(&nest);
    let (innermost, outer) = loops.split_last().expect("a band has a loop");
    let site = site_at(site, &loops, outer.len());
    let mut body = innermost.body.clone();
    for (index, node) in body.iter_mut().enumerate() {
        let Node::Loop(steps) = node else { continue };
        if let Some(perfect) = without_relays(&site.child(innermost, index), steps) {
            *steps = perfect;
        }
        while let Some(longer) =
            (band(steps).len() <= MAX_SUMMED).then(|| collapse(sdfg, steps)).flatten()
        {
            *steps = longer;
        }
    }
    nested(&loops, body)
}

fn without_branches(sdfg: &mut Sdfg, site: &Site, nest: Loop) -> Loop {
    let loops = band(&nest);
    let (innermost, outer) = loops.split_last().expect("a band has a loop");
    let has_branch =
        |steps: &&Loop| visit::any_node(&steps.body, &|node| matches!(node, Node::IfElse { .. }));
    let live = liveness::after_iteration(innermost, &site_at(site, &loops, outer.len()).live_after);
    let body = visit::loops(&innermost.body)
        .first()
        .filter(|steps| has_branch(steps))
        .and_then(|_| with_straight_leaf(sdfg, &innermost.body, &live));
    body.map(|body| nested(&loops, body)).unwrap_or_else(|| nest.clone())
}

/// A nest that updates memory in its innermost loop is given the form with a scalar accumulator.
/// The condition is that under which the original touches that memory at all.
fn with_scalar_accumulators(
    sdfg: &mut Sdfg,
    site: &Site,
    nest: &Loop,
) -> Option<(Loop, Condition)> {
    let loops = band(nest);
    if visit::has_loop(&loops.last()?.body) {
        return (loops.len() >= 2).then(|| (nest.clone(), Condition::TRUE));
    }
    let stores: Vec<_> =
        visit::operations(&nest.body).into_iter().filter_map(Operation::written).collect();
    let is_summed = |counted: &&Loop| {
        stores.iter().all(|store| Stride::of(store, counted.counter) == Stride::Still)
    };
    let (summed, kept): (Vec<usize>, Vec<usize>) =
        (0..loops.len()).partition(|&depth| is_summed(&loops[depth]));
    if kept.len() < 2 || summed.is_empty() {
        return None;
    }
    // An outer loop that repeats the whole product is a batch. Any other is a further sum.
    let repeats = summed
        .iter()
        .take_while(|&&depth| !moves_an_access(loops[depth]))
        .count()
        .min(summed.len() - 1);
    let (repeats, summed) = summed.split_at(repeats);
    let ordered = reorder(sdfg, site, nest, &[repeats, &kept, summed].concat())?;

    let loops = band(&ordered);
    let outer = &loops[..loops.len() - summed.len()];
    let promotion = promote(sdfg, &site_at(site, &loops, outer.len()), loops[outer.len()])?;
    let body = [promotion.before, vec![promotion.nest.into()], promotion.after].concat();
    Some((nested(outer, body), promotion.runs))
}

fn moves_an_access(counted: &Loop) -> bool {
    let mut memlets = visit::operations(&counted.body).into_iter().flat_map(Operation::memlets);
    memlets.any(|memlet| memlet.subset.mentions(&|id| id == counted.counter))
}

/// The loops before the last two of `depth`, if those two are maps.
fn batches(sdfg: &Sdfg, site: &Site, nest: &Loop, depth: usize) -> Option<Vec<Loop>> {
    let loops = band(nest);
    let is_map = |depth: usize| {
        let site = site_at(site, &loops, depth);
        scalars::survivors(sdfg, loops[depth], &site.live_after).is_ok_and(|found| found.is_empty())
            && site.dependences(sdfg, loops[depth]).independent().is_ok()
    };
    let header = |depth: usize| {
        let is_shared = !is_short(loops[depth]) && is_map(depth);
        let kind = if is_shared { LoopKind::Map(Schedule::sequential()) } else { LoopKind::For };
        Loop { kind, ..loops[depth].around(Vec::new()) }
    };
    (is_map(depth - 2) && is_map(depth - 1)).then(|| (0..depth - 2).map(header).collect())
}

/// `None` if the sizes are not known before the nest, or are known to be too small.
fn profitable_when(product: &Product, variant: &Variables) -> Option<Condition> {
    let Product { rows, columns, steps, .. } = product;
    let width = &columns.end - &columns.start;
    let [at_first, at_last] =
        [rows.start.clone(), &rows.end - 1].map(|row| width.substitute(rows.counter, &row));
    let sides = [&rows.end - &rows.start, at_first.maximum(&at_last), &steps.end - &steps.start];
    let volume = sides
        .iter()
        .fold(Expr::constant(1), |volume, side| volume * side.minimum(&MIN_VOLUME.into()));
    let each = sides.iter().map(|side| Condition::non_negative(side - MIN_SIDE));
    let pays = Condition::all(each.chain([Condition::non_negative(volume - MIN_VOLUME)]));
    let is_closed = [&steps.start, &steps.end]
        .into_iter()
        .chain(&sides)
        .all(|size| !size.mentions(&|id| variant.contains(&id)));
    (is_closed && pays != Condition::FALSE).then_some(pays)
}

/// The body of the innermost loop that is not summed over.
struct Parts {
    /// What can be computed again wherever it is needed.
    shared: Vec<Operation>,
    prologue: Vec<Node>,
    steps: Loop,
    epilogue: Vec<Node>,
}

/// Which of the row and the column a value depends on, as bits.
type Dependence = u8;
const ROW: Dependence = 1;
const COLUMN: Dependence = 2;
const BOTH: Dependence = ROW | COLUMN;

impl Parts {
    fn of(sdfg: &Sdfg, site: &Site, innermost: &Loop) -> Option<Parts> {
        let (shared, rest) = take_recomputable(sdfg, site, innermost);
        let position = rest.iter().position(|node| node.as_loop().is_some())?;
        let (prologue, steps, epilogue) =
            (&rest[..position], rest[position].as_loop()?, &rest[position + 1..]);
        let [Node::Block(operations)] = steps.body.as_slice() else { return None };
        let is_plain = |op: &Operation| op.as_tasklet().is_some() && op.is_pure();
        (operations.iter().all(is_plain)
            && !visit::has_loop(prologue)
            && epilogue.iter().all(|node| node.as_loop().is_none()))
        .then(|| Parts {
            shared,
            prologue: prologue.to_vec(),
            steps: steps.clone(),
            epilogue: epilogue.to_vec(),
        })
    }

    /// Sorts the operations of a step by which of two loops they depend on.
    fn divide(&self, sdfg: &Sdfg, rows: &Loop, columns: &Loop) -> Option<Product> {
        let accumulators = scalars::carried(&self.steps);
        let from_prologue = visit::assigned(&self.prologue);
        let mut depends: BTreeMap<ContainerId, Dependence> =
            [(rows.counter, ROW), (columns.counter, COLUMN)].into();
        depends.extend(from_prologue.union(&accumulators).map(|&id| (id, BOTH)));
        let (mut sides, mut core) = (Vec::new(), Vec::new());
        let in_step =
            visit::operations(&self.steps.body).into_iter().map(|operation| (operation, true));
        for (operation, is_in_step) in
            self.shared.iter().map(|operation| (operation, false)).chain(in_step)
        {
            let output = operation.assigned()?;
            let mut found = if accumulators.contains(&output) { BOTH } else { 0 };
            operation.for_each_read(&mut |id| found |= depends.get(&id).unwrap_or(&0));
            if depends.insert(output, found).is_some() && !accumulators.contains(&output) {
                return None;
            }
            match found {
                BOTH if is_in_step => core.push(operation.clone()),
                BOTH => {}
                _ => sides.push(operation.clone()),
            }
        }

        let inputs = liveness::exposed(&[Node::Block(core.clone())]);
        let having = |wanted: &[Dependence]| -> Variables {
            inputs
                .iter()
                .copied()
                .filter(|id| wanted.contains(depends.get(id).unwrap_or(&0)))
                .collect()
        };
        let side = |counter, values: Variables| {
            let body = without_dead_code(vec![Node::Block(sides.clone())], &values);
            Side {
                counter,
                operations: visit::operations(&body).into_iter().cloned().collect(),
                values,
            }
        };
        let with_shared = |nodes: &[Node], live: &Variables| {
            without_dead_code(
                join_blocks([&[Node::Block(self.shared.clone())], nodes].concat()),
                live,
            )
        };
        let epilogue = with_shared(&self.epilogue, &Variables::new());
        let set_earlier = &from_prologue | &visit::assigned(&self.steps.body);
        let kept = &having(&[BOTH]) | &(&liveness::exposed(&epilogue) & &set_earlier);
        let product = Product {
            batches: Vec::new(),
            rows: occupied_rows(rows, columns)?,
            columns: Range::of(columns),
            steps: Range::of(&self.steps),
            prologue: with_shared(&self.prologue, &kept),
            epilogue,
            row_side: side(rows.counter, having(&[0, ROW])),
            column_side: side(columns.counter, having(&[COLUMN])),
            core,
            accumulators,
            kept,
        };
        is_well_formed(sdfg, &product, &self.steps).then_some(product)
    }
}

fn is_well_formed(sdfg: &Sdfg, product: &Product, steps: &Loop) -> bool {
    let Product { row_side, column_side, core, accumulators, kept, .. } = product;
    let reads_a_matrix = |side: &Side| {
        let mut loads = side.operations.iter().flat_map(Operation::loaded);
        loads.any(|load| {
            [side.counter, steps.counter].iter().all(|&c| load.subset.mentions(&|id| id == c))
        })
    };
    // Lanes past the edge of the result run the core too, so it must not trap.
    let works_by_lane = |operation: &Operation| {
        operation
            .inputs
            .iter()
            .all(|input| matches!(input, Operand::Scalar(_) | Operand::Constant(_)))
            && match operation.as_tasklet() {
                Some(Tasklet::Binary(op)) => !op.is_integer_division(),
                Some(Tasklet::Copy | Tasklet::FNeg | Tasklet::Select | Tasklet::Freeze) => true,
                Some(
                    Tasklet::Compare(_)
                    | Tasklet::CompareFloat(_)
                    | Tasklet::Cast(_)
                    | Tasklet::Math(_),
                ) => true,
                _ => false,
            }
    };
    let mut stored = kept.iter().chain(&row_side.values).chain(&column_side.values);
    let varies = |id| id == row_side.counter || id == column_side.counter || kept.contains(&id);
    reads_a_matrix(row_side)
        && reads_a_matrix(column_side)
        && !accumulators.is_empty()
        && accumulators.is_subset(kept)
        && (kept & &visit::assigned(&steps.body)) == *accumulators
        && !steps.bounds_mention(&varies)
        && core.len() <= MAX_CORE_OPERATIONS
        && kept.len() <= MAX_KEPT
        && core.iter().all(works_by_lane)
        && stored.all(|&id| matches!(sdfg.ty(id), Type::Int(_) | Type::Float(_) | Type::Pointer))
}

/// The rows that have a column. Packing any other would read what the original does not.
fn occupied_rows(rows: &Loop, columns: &Loop) -> Option<Range> {
    let mut range = Range::of(rows);
    let slope = |bound: &Expr| bound.slope(rows.counter)?.as_constant();
    let at_zero = columns.extent().substitute(rows.counter, &Expr::default());
    match (slope(&columns.start)?, slope(&columns.end)?) {
        _ if rows.bounds_mention(&|id| id == columns.counter) => return None,
        (0, 0) => {}
        (0, 1) | (-1, 0) => range.start = range.start.maximum(&(-at_zero + 1)),
        (0, -1) | (1, 0) => range.end = range.end.minimum(&at_zero),
        _ => return None,
    }
    Some(range)
}
