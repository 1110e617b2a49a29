//! Takes a grid's regular accesses out of its body. Each becomes a stream: a circular buffer with one
//! element for each iteration. The others stay, and go through the core's cache.

use super::scalar::is_aligned;
use crate::device::step::{Axis, Grid};
use docc_opt::{Variables, private_arrays};
use docc_sdfg::{
    Condition, ContainerId, Expr, Memlet, Node, Operand, Operation, OperationKind, Place, Sdfg,
    visit,
};
use std::collections::BTreeSet;

/// A core has 32 circular buffers.
const MAX_INPUTS: usize = 14;
const MAX_OUTPUTS: usize = 8;

/// The element of an iteration, and the variable that stands for it in the body.
pub struct Stream {
    pub element: Memlet,
    pub variable: ContainerId,
}

pub struct Streamed {
    /// A page runs along the first. No other's bounds depend on that one.
    pub axes: Vec<Axis>,
    pub inputs: Vec<Stream>,
    pub body: Vec<Node>,
    pub outputs: Vec<Stream>,
}

impl Streamed {
    pub fn of(sdfg: &mut Sdfg, grid: &Grid) -> Streamed {
        let mut axes = grid.axes.clone();
        let is_free = |own: &Axis| {
            !axes.iter().any(|axis| axis.counted.bounds_mention(&|id| id == own.counted.counter))
        };
        let inner = axes.iter().position(is_free).expect("some loop is the innermost");
        axes[..=inner].rotate_right(1);

        let mut streamed =
            Streamed { axes, inputs: Vec::new(), body: grid.body.clone(), outputs: Vec::new() };
        let inner = &streamed.axes[0].counted;
        let (counter, varying) = (
            inner.counter,
            &visit::assigned(&grid.body) | &private_arrays(&inner.around(grid.body.clone())),
        );
        let mut elements: Vec<&Memlet> = Vec::new();
        for memlet in visit::operations(&grid.body).into_iter().flat_map(single_elements) {
            let is_regular = is_aligned(memlet)
                && !varying.contains(&memlet.base)
                && !memlet.subset.mentions(&|id| varying.contains(&id))
                && stride(memlet, counter).is_some();
            if is_regular && !elements.iter().any(|known| is_same(known, memlet)) {
                elements.push(memlet);
            }
        }
        let [touched, stored] =
            [false, true].map(|stores| certain(sdfg, &grid.body, &elements, stores));
        for (number, element) in elements.into_iter().enumerate() {
            let Some([is_read, is_written]) = uses(sdfg, &grid.body, element) else { continue };
            // Elsewhere the element may not exist, or be another iteration's.
            let is_certain = if is_written { &stored } else { &touched }.contains(&number);
            let has_room = streamed.inputs.len() + usize::from(is_read) <= MAX_INPUTS
                && streamed.outputs.len() + usize::from(is_written) <= MAX_OUTPUTS;
            if is_certain && has_room {
                let variable = sdfg.add_variable("lane", element.ty.clone());
                let stream = || Stream { element: element.clone(), variable };
                streamed.inputs.extend(is_read.then(stream));
                streamed.outputs.extend(is_written.then(stream));
                replace(&mut streamed.body, element, variable);
            }
        }
        streamed
    }
}

/// In bytes, from one iteration's element to the next one's.
pub fn stride(element: &Memlet, counter: ContainerId) -> Option<Expr> {
    element.subset.start().slope(counter).filter(|slope| !slope.uses(counter))
}

fn moves_ranges(operation: &Operation) -> bool {
    matches!(operation.kind, OperationKind::Library(_) | OperationKind::Fresh)
}

fn single_elements(operation: &Operation) -> impl Iterator<Item = &Memlet> {
    operation.memlets().filter(|_| !moves_ranges(operation))
}

fn is_same(a: &Memlet, b: &Memlet) -> bool {
    a.base == b.base && a.ty == b.ty && a.subset == b.subset
}

/// Within one iteration. No other iteration writes what this one touches.
fn are_apart(sdfg: &Sdfg, a: &Memlet, b: &Memlet) -> bool {
    let ends_before = |a: &Memlet, b: &Memlet| {
        (b.subset.start() - a.subset.start() - &a.subset.bytes).as_constant() >= Some(0)
    };
    sdfg.classes_differ(a, b)
        || match a.base == b.base {
            true => ends_before(a, b) || ends_before(b, a),
            false => [a, b].iter().any(|one| sdfg.storage(one.base).is_transient()),
        }
}

/// Whether the element is read, and whether it is written; `None` if another access may interfere.
fn uses(sdfg: &Sdfg, body: &[Node], element: &Memlet) -> Option<[bool; 2]> {
    let (mut own, mut others) = (Vec::new(), Vec::new());
    for operation in visit::operations(body) {
        let loads = operation.loaded().map(|from| (from, false));
        for access in loads.chain(operation.written().map(|to| (to, true))) {
            let is_own = is_same(access.0, element) && !moves_ranges(operation);
            if is_own { &mut own } else { &mut others }.push(access);
        }
    }
    let [is_read, is_written] = [false, true].map(|kind| own.iter().any(|one| one.1 == kind));
    let is_harmless = |&(other, writes): &(&Memlet, bool)| {
        !writes && !is_written || own.iter().all(|one| are_apart(sdfg, one.0, other))
    };
    others.iter().all(is_harmless).then_some([is_read, is_written])
}

/// The numbers of the elements that are sure to exist; or that every way through the nodes `stores`.
fn certain(sdfg: &Sdfg, nodes: &[Node], elements: &[&Memlet], stores: bool) -> BTreeSet<usize> {
    let mut found = BTreeSet::new();
    for node in nodes {
        match node {
            Node::Block(operations) => {
                for operation in operations {
                    let counts = |one: &&Memlet| !stores || operation.written() == Some(*one);
                    let number = |one| elements.iter().position(|known| is_same(known, one));
                    found.extend(single_elements(operation).filter(counts).filter_map(number));
                }
            }
            Node::Sequence { body, .. } => found.extend(certain(sdfg, body, elements, stores)),
            Node::IfElse { condition, then, otherwise } => {
                let [then, otherwise] =
                    [then, otherwise].map(|way| certain(sdfg, way, elements, stores));
                found.extend(&then & &otherwise);
                // A test on data does not narrow the range that is copied to the card.
                let mut is_on_data = true;
                condition
                    .for_each_leaf(&mut |leaf| is_on_data &= matches!(leaf, Condition::Flag(_)));
                let is_copied =
                    |&number: &usize| !sdfg.storage(elements[number].base).is_transient();
                found.extend(
                    (&then | &otherwise)
                        .into_iter()
                        .filter(|number| is_on_data && !stores && is_copied(number)),
                );
            }
            _ => {}
        }
        if visit::escapes(std::slice::from_ref(node)) {
            break;
        }
    }
    found
}

fn replace(body: &mut [Node], element: &Memlet, variable: ContainerId) {
    visit::operations_mut(body, &mut |operation| {
        if moves_ranges(operation) {
            return;
        }
        for input in &mut operation.inputs {
            if matches!(input, Operand::Memory(from) if is_same(from, element)) {
                *input = variable.into();
            }
        }
        if operation.written().is_some_and(|to| is_same(to, element)) {
            operation.output = Some(Place::Scalar(variable));
        }
    });
}

pub fn variables(streams: &[Stream]) -> Variables {
    streams.iter().map(|stream| stream.variable).collect()
}
