//! Where a region's arrays are on the device, and the nodes that take them there and back.

use super::nodes::{node, range};
use super::session::{COPY_IN, COPY_OUT, SCRATCH};
use docc_opt::Variables;
use docc_opt::ranges::ArrayUse;
use docc_opt::rewrite::{Renaming, memlets_mut, renamed};
use docc_sdfg::{
    Builder, Condition, ContainerId, Expr, Memlet, Node, Operand, Operation, OperationKind, Place,
    Sdfg, Storage, Type, visit,
};
use std::collections::BTreeMap;

/// The flags of `struct docc_range` in `runtime/stub/device.h`.
const READ: i128 = 1;
const WRITTEN: i128 = 2;
const WHOLLY: i128 = 4;
const MAPPED: i128 = 8;
/// Rows lie a multiple of this apart.
const ROW_ALIGNMENT: i128 = 16;

struct Copy<'a> {
    array: &'a ArrayUse,
    /// What stands for its base.
    base: ContainerId,
    bytes: Expr,
    /// From one row to the next.
    pitch: Expr,
}

impl Copy<'_> {
    /// The range on the host, or the table of its rows.
    fn on_host(&self) -> Memlet {
        match &self.array.rows {
            Some(rows) => rows.pointers.clone(),
            None => range(self.array.base, self.array.begin.clone(), self.bytes.clone()),
        }
    }
}

pub struct Arrays<'a> {
    pub session: ContainerId,
    copies: Vec<Copy<'a>>,
    /// The device's memory for the region's own arrays that kernels share.
    shared: Renaming,
    /// What must come between the open and the first kernel.
    set_up: Vec<Operation>,
    /// A kernel cannot name a global of the host's, so it gets that address in a variable.
    globals: Renaming,
}

impl<'a> Arrays<'a> {
    /// Also returns the fields of their ranges.
    pub fn new(builder: &mut Builder, uses: &'a [ArrayUse]) -> (Arrays<'a>, Vec<Operand>) {
        let session = builder.sdfg().add_variable("session", Type::Pointer);
        let (mut copies, mut fields, mut set_up) = (Vec::new(), Vec::new(), Vec::new());
        for (number, array) in (0..).zip(uses) {
            let bytes = builder.define("bytes", (&array.end - &array.begin).maximum(&0.into()));
            let pitch =
                builder.define("pitch", bytes.ceil_div(&ROW_ALIGNMENT.into()) * ROW_ALIGNMENT);
            let copy = Copy { array, base: builder.sdfg().add_twin(array.base), bytes, pitch };
            let (start, count, stride) = match &array.rows {
                Some(rows) => (rows.pointers.clone(), rows.count.clone(), rows.stride.clone()),
                None => (range(array.base, 0.into(), 0.into()), 0.into(), 0.into()),
            };
            let numbers = [
                array.begin.clone(),
                copy.bytes.clone(),
                flags(builder, array),
                array.granule.into(),
                count,
                stride,
            ];
            fields.extend([Operand::Memory(start)].into_iter().chain(numbers.map(Operand::index)));
            let inputs = vec![
                session.into(),
                Operand::index(number.into()),
                Operand::Memory(copy.on_host()),
            ];
            set_up.push(node(COPY_IN, inputs, Some(Place::Scalar(copy.base))));
            copies.push(copy);
        }
        let (shared, globals) = Default::default();
        (Arrays { session, copies, shared, set_up, globals }, fields)
    }

    /// Zeroed memory on the device, for the whole session. Its size mentions only parameters.
    pub fn scratch(&mut self, sdfg: &mut Sdfg, bytes: Expr) -> ContainerId {
        let array = sdfg.add_variable("scratch", Type::Pointer);
        let inputs = vec![self.session.into(), Operand::index(bytes.maximum(&0.into()))];
        self.set_up.push(node(SCRATCH, inputs, Some(Place::Scalar(array))));
        array
    }

    pub fn set_up(&self) -> Vec<Operation> {
        let addresses =
            self.globals.iter().map(|(&global, &variable)| Operation::copy(variable, global));
        self.set_up.iter().cloned().chain(addresses).collect()
    }

    pub fn copy_out(&self, builder: &mut Builder) {
        for (number, copy) in (0..).zip(&self.copies).filter(|(_, copy)| copy.array.is_written) {
            let inputs = vec![self.session.into(), Operand::index(number.into())];
            builder.push(node(COPY_OUT, inputs, Some(Place::Memory(copy.on_host()))));
        }
    }

    /// Gives each of `threads` its own copy of the heap arrays that are born in `body`. Where their
    /// accesses allow it, the copies are interleaved, so that neighbouring threads share cache lines.
    pub fn privatise(&mut self, sdfg: &mut Sdfg, body: &mut [Node], threads: &Expr, thread: &Expr) {
        let births =
            visit::operations(body).into_iter().filter(|one| one.kind == OperationKind::Fresh);
        let born: Variables = births.filter_map(|birth| Some(birth.written()?.base)).collect();
        for array in born {
            let Some((bytes, true)) = sdfg.storage(array).on_heap() else { continue };
            drop_births(body, &|id| id == array);
            let all = visit::operations(body).into_iter().flat_map(Operation::memlets);
            let own: Vec<&Memlet> = all.filter(|memlet| memlet.base == array).collect();
            let size =
                own.first().and_then(|memlet| memlet.subset.bytes.as_constant()).filter(|&size| {
                    let is_whole = |memlet: &&Memlet| {
                        memlet.subset.start().terms().iter().all(|term| term.1 % size == 0)
                    };
                    size > 0
                        && own
                            .iter()
                            .all(|memlet| memlet.subset.bytes == size.into() && is_whole(memlet))
                });
            let stride = bytes.ceil_div(&64.into()) * 64;
            let copies = self.scratch(sdfg, &stride * threads);
            memlets_mut(body, &mut |memlet| {
                if memlet.base == array {
                    let start = std::mem::take(&mut memlet.subset.dimensions)
                        .into_iter()
                        .fold(memlet.subset.offset.clone(), |sum, one| {
                            sum + one.index * one.stride
                        });
                    (memlet.base, memlet.align) =
                        (copies, memlet.align.min(1 << size.unwrap_or(64).trailing_zeros().min(6)));
                    memlet.subset.offset = match size {
                        Some(size) => start * threads + thread * size,
                        None => start + thread * &stride,
                    };
                }
            });
        }
    }

    /// The device's memory for an array, if that is one of the region's own.
    pub fn shared(&mut self, sdfg: &mut Sdfg, base: ContainerId) -> Option<ContainerId> {
        let bytes = match sdfg.storage(base) {
            Storage::Stack { bytes, .. } => i128::from(*bytes).into(),
            Storage::Scratch { bytes, .. } => bytes.clone(),
            _ => return None,
        };
        let array = self.shared.get(&base).copied().unwrap_or_else(|| self.scratch(sdfg, bytes));
        self.shared.insert(base, array);
        Some(array)
    }

    /// Has a kernel use the device's memory, but for the stack arrays that are each thread's `own`.
    pub fn relocate(&mut self, sdfg: &mut Sdfg, kernel: &mut Vec<Node>, own: &Variables) {
        let bases = visit::operations(kernel)
            .into_iter()
            .flat_map(Operation::memlets)
            .map(|memlet| memlet.base);
        let mut moved = BTreeMap::new();
        for base in &bases.collect::<Variables>() - own {
            moved.extend(self.shared(sdfg, base).map(|array| (base, array)));
        }
        drop_births(kernel, &|id| moved.contains_key(&id));
        memlets_mut(kernel, &mut |memlet| match self
            .copies
            .iter()
            .find(|copy| copy.array.base == memlet.base)
        {
            Some(copy) => copy.redirect(memlet),
            None => memlet.base = *moved.get(&memlet.base).unwrap_or(&memlet.base),
        });
        for id in visit::read(kernel) {
            if matches!(sdfg.storage(id), Storage::Global { .. }) && !self.globals.contains_key(&id)
            {
                self.globals.insert(id, sdfg.add_twin(id));
            }
        }
        *kernel = renamed(kernel, &self.globals);
    }
}

impl Copy<'_> {
    fn redirect(&self, memlet: &mut Memlet) {
        // The base itself may lie outside the device's copy.
        (memlet.base, memlet.in_bounds) = (self.base, false);
        if let Some(rows) = &self.array.rows {
            let row = &mut memlet.subset.dimensions[0];
            (row.index, row.stride) = (&row.index - &rows.first, self.pitch.clone());
            // An element is aligned only as well as it is placed from the row's pointer.
            let within = memlet.subset.dimensions[1..]
                .iter()
                .map(|one| &one.stride)
                .chain([&memlet.subset.offset]);
            let placed = within.flat_map(Expr::terms).map(|term| term.1.trailing_zeros()).min();
            memlet.align = memlet.align.min(1 << placed.unwrap_or(4).min(4));
        }
    }
}

fn flags(builder: &mut Builder, array: &ArrayUse) -> Expr {
    let flags = builder.sdfg().add_variable("flags", Type::INDEX);
    builder.assign(
        flags,
        (i128::from(array.is_read) * READ + i128::from(array.is_written) * WRITTEN).into(),
    );
    for (flag, holds) in [(WHOLLY, &array.overwritten_when), (MAPPED, &array.mapped_when)] {
        if *holds != Condition::FALSE {
            builder
                .when(holds.clone(), |builder| builder.assign(flags, Expr::symbol(flags) + flag));
        }
    }
    flags.into()
}

fn drop_births(body: &mut [Node], is_moved: &impl Fn(ContainerId) -> bool) {
    visit::nodes_mut(body, &mut |node| {
        if let Node::Block(operations) = node {
            operations.retain(|one| {
                one.kind != OperationKind::Fresh
                    || !one.written().is_some_and(|array| is_moved(array.base))
            });
        }
    });
}
