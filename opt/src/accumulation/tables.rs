//! Tables of integers that a loop only folds values into, at places that depend on data.

use super::memory::{Area, Memory};
use crate::access::accesses;
use crate::bounds::{Scope, hull};
use crate::spans::{Spans, bounds_stay_put, steering};
use crate::{Variables, liveness, rows};
use docc_sdfg::{
    BinaryOp, CastOp, ContainerId, Expr, Flags, Loop, Memlet, Node, Operation, Reducer, Sdfg,
    Subset, Tasklet, visit,
};
use std::ops::Range;

pub struct Table {
    /// Where its bins are counted from. That need not be one of them.
    pub origin: Memlet,
    pub reducer: Reducer,
    /// The bins that the loop may touch, if that is evident.
    pub bins: Option<Range<i128>>,
    /// How a bin and a value are put together.
    pub fold: Tasklet,
}

/// From the load of a bin to its store, with nothing in between.
pub struct Update<'a> {
    pub operations: &'a [Operation],
    pub bin: Expr,
}

impl Table {
    pub fn size(&self) -> i128 {
        self.origin.subset.bytes.constant_term()
    }

    pub fn bin(&self, index: &Expr) -> Memlet {
        let Subset { offset, bytes, .. } = &self.origin.subset;
        Memlet {
            subset: Subset::flat(offset + index * bytes, bytes.clone()),
            ..self.origin.clone()
        }
    }

    /// The update of this table that the operations begin with.
    pub fn update<'a>(&self, operations: &'a [Operation]) -> Option<Update<'a>> {
        let is_own = |memlet: &&Memlet| memlet.class == self.origin.class;
        let from = operations.first()?.loaded().find(is_own)?;
        let last = operations.iter().position(|one| one.written().is_some())?;
        let bin = (from.subset.start() - &self.origin.subset.offset).floor_div(&self.size().into());
        Some(Update { operations: &operations[..=last], bin })
    }
}

/// The loop with the operations of each update side by side, and free to wrap around.
pub fn find_tables(sdfg: &Sdfg, root: &Loop, live_after: &Variables) -> Option<(Loop, Vec<Table>)> {
    let (memory, mut root, mut tables) = (Memory::new(sdfg, &root.body)?, root.clone(), Vec::new());
    for area in memory.areas() {
        let Some(origin) = origin(sdfg, &root, &memory, area) else { continue };
        let (mut body, mut folds) = (root.body.clone(), Vec::new());
        let mut relays =
            &visit::assigned_once(&body) - &liveness::after_iteration(&root, live_after);
        let mut read = Variables::new();
        visit::nodes(&body, &mut |node| {
            node.for_each_own_read(&mut |id| {
                if !read.insert(id) {
                    relays.remove(&id);
                }
            })
        });
        visit::nodes_mut(&mut body, &mut |node| {
            let Node::Block(operations) = node else { return };
            let is_own = |one: &Operation| one.memlets().any(|m| m.class == origin.class);
            let mut done = 0;
            while let Some(first) = operations[done..].iter().position(is_own) {
                let gathered = gather(sdfg, &mut operations[done + first..], &relays, &is_own);
                done = gathered.as_ref().map_or(operations.len(), |one| done + first + one.0);
                folds.push(gathered.map(|one| one.1));
            }
        });
        folds.dedup();
        let [Some((reducer, fold))] = folds.as_slice() else { continue };
        root.body = body;
        let bins = evident_bins(sdfg, &root, &origin);
        tables.push(Table { origin, reducer: *reducer, bins, fold: fold.clone() });
    }
    (!tables.is_empty()).then_some((root, tables))
}

/// If the accesses of an area are whole bins from one place.
fn origin(sdfg: &Sdfg, root: &Loop, memory: &Memory, area: Area) -> Option<Memlet> {
    let memlets = visit::operations(&root.body).into_iter().flat_map(Operation::memlets);
    let own: Vec<&Memlet> = memlets.filter(|memlet| memory.area(memlet) == Some(area)).collect();
    let (first, variant) = (*own.first()?, visit::assigned(&root.body));
    let size = i128::from(first.ty.int_bits().filter(|bits| [8, 16, 32, 64].contains(bits))? / 8);
    let is_variant = |id| variant.contains(&id);
    let fixed_part = |memlet: &Memlet| {
        let start = memlet.subset.start();
        let is_fixed = |term: &Expr| !term.mentions(&is_variant) && term.degree() > 0;
        let terms = start.terms().iter().map(|(atoms, scale)| Expr::term(atoms.clone(), *scale));
        terms.filter(is_fixed).fold(Expr::default(), |sum, term| sum + term)
    };
    let offset = fixed_part(first);
    let is_bin = |memlet: &&Memlet| {
        (memlet.base, memlet.class, &memlet.ty) == (first.base, first.class, &first.ty)
            && memlet.subset.bytes == size.into()
            && fixed_part(memlet) == offset
            && !memlet.subset.start().uses(root.counter)
            && (memlet.subset.start() - &offset).terms().iter().all(|term| term.1 % size == 0)
    };
    let computed: Variables =
        visit::operations(&root.body).into_iter().filter_map(Operation::assigned).collect();
    let is_table = own.iter().all(is_bin)
        && own.iter().any(|memlet| memlet.subset.mentions(&|id| computed.contains(&id)))
        && !is_variant(first.base)
        && !sdfg.storage(first.base).is_transient()
        && !rows::is_rows(sdfg, first.base);
    let align = own.iter().map(|memlet| memlet.align).min()?.min(size as u32);
    let subset = Subset::flat(offset, size.into());
    is_table.then(|| Memlet { subset, align, in_bounds: false, ..first.clone() })
}

/// Moves the update that the operations begin with down to its store. Returns how many operations
/// that covers, and how it folds.
fn gather(
    sdfg: &Sdfg,
    operations: &mut [Operation],
    relays: &Variables,
    is_own: &impl Fn(&Operation) -> bool,
) -> Option<(usize, (Reducer, Tasklet))> {
    let last = 1 + operations[1..].iter().position(is_own)?;
    let ((mut value, from), (to, _)) = (operations[0].as_load()?, operations[last].as_store()?);
    (from.subset == to.subset).then_some(())?;
    let (mut chain, mut others, mut folds) = (vec![operations[0].clone()], Vec::new(), Vec::new());
    for operation in &operations[1..last] {
        relays.get(&value)?;
        if !operation.reads(&|id| id == value) {
            let is_read = |set| chain.iter().any(|link| link.reads(&|id| id == set));
            operation.assigned().is_none_or(|set| !is_read(set)).then_some(())?;
            others.push(operation.clone());
            continue;
        }
        let output = operation.assigned().filter(|_| operation.memlets().next().is_none())?;
        folds.extend(link(sdfg, operation, value, from)?);
        chain.push(Operation { flags: Flags::empty(), ..operation.clone() });
        value = output;
    }
    let [fold] = <[_; 1]>::try_from(folds).ok()?;
    (relays.contains(&value) && operations[last].inputs == [value.into()]).then_some(())?;
    operations[..last].clone_from_slice(&[others, chain].concat());
    Some((last + 1, fold))
}

/// How an operation folds into a bin's value, or `Some(None)` if it keeps the bits that count.
fn link(
    sdfg: &Sdfg,
    operation: &Operation,
    value: ContainerId,
    bin: &Memlet,
) -> Option<Option<(Reducer, Tasklet)>> {
    use BinaryOp::{Add, And, Or, Sub, Xor};
    let ty = sdfg.ty(operation.assigned()?);
    ty.int_bits().filter(|_| *ty >= bin.ty && operation.inputs.contains(&value.into()))?;
    let (name, fold) = match operation.as_tasklet()? {
        Tasklet::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc) => return Some(None),
        Tasklet::Binary(Sub) if operation.inputs[0] == value.into() => {
            (Add.name(), Tasklet::Binary(Add))
        }
        own @ Tasklet::Binary(op @ (Add | And | Or | Xor)) => (op.name(), own.clone()),
        own @ Tasklet::Math(function) if *ty == bin.ty => (function.name(), own.clone()),
        _ => return None,
    };
    Some(Some((Reducer::from_name(&name)?, fold)))
}

fn evident_bins(sdfg: &Sdfg, root: &Loop, origin: &Memlet) -> Option<Range<i128>> {
    let (region, parameters) = (sdfg.around(vec![root.clone().into()]), sdfg.parameters());
    let mut own = accesses(&region.body, &Scope::default());
    own.retain(|access| access.memlet.class == origin.class);
    bounds_stay_put(&region.body).then_some(())?;
    let wanted = own.iter().flat_map(|access| steering(access, &parameters)).collect();
    let (spans, mut provided) = (Spans::evident(&region, &wanted), Vec::new());
    let scopes = own.iter().map(|access| spans.around(access, &parameters, &mut provided));
    let scopes: Vec<Scope> = scopes.collect::<Option<_>>()?;
    let ranges = own.iter().zip(&scopes).map(|(access, scope)| {
        (scope, access.memlet.subset.start() - &origin.subset.offset, &origin.subset.bytes)
    });
    let (begin, end) = hull(ranges, &mut provided)?;
    provided.iter().all(|room| room.as_constant().is_some_and(|room| room >= 0)).then_some(())?;
    let size = origin.subset.bytes.constant_term();
    Some(begin.as_constant()?.div_euclid(size)..(end.as_constant()? + size - 1).div_euclid(size))
}
