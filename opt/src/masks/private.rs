//! Arrays of which each lane has its own. Each element lies next to those of the other lanes.

use crate::rewrite::class_apart_from;
use crate::transform::{Shape, element_bytes};
use crate::{Variables, private_arrays};
use docc_sdfg::{
    Constant, ContainerId, Expr, LibraryNode, Loop, Memlet, Node, Operand, Operation,
    OperationKind, Sdfg, Storage, Subset, Type, visit,
};
use std::collections::BTreeMap;

const MAX_STACK_BYTES: i128 = 24 << 10;
const MAX_ZEROS: i128 = 16;

struct Array {
    element: i128,
    bytes: i128,
    is_on_stack: bool,
}

/// Turns the filling of a small array with zeros, as by `= {0}`, into stores of its elements.
pub fn spell_out_zeros(sdfg: &mut Sdfg, body: &mut Vec<Node>) {
    let operations = visit::operations(body).into_iter().filter(|op| op.as_tasklet().is_some());
    let accesses = operations.flat_map(Operation::memlets);
    let own = accesses.filter(|memlet| sdfg.storage(memlet.base).is_transient());
    let elements: BTreeMap<_, _> = own.map(|memlet| (memlet.base, memlet.clone())).collect();
    let stores = |operation: &Operation| {
        operation.as_library_node().filter(|node| node.code == LibraryNode::FILL)?;
        let (whole, Operand::Constant(byte)) = (operation.written()?, &operation.inputs[0]) else {
            return None;
        };
        let ty = &elements.get(&whole.base)?.ty;
        let (bytes, size) = (whole.subset.bytes.as_constant()?, i128::from(ty.bytes()?));
        let store = |index| {
            let subset = Subset::flat(whole.subset.start() + index * size, size.into());
            let to =
                Memlet { subset, ty: ty.clone(), align: whole.align.min(size as u32), ..*whole };
            Operation::store(to, Operand::Constant(Constant::Zero(ty.clone())))
        };
        let fits = byte.signed() == Some(0) && bytes % size == 0 && bytes / size <= MAX_ZEROS;
        fits.then(|| (0..bytes / size).map(store).collect::<Vec<_>>())
    };
    visit::replace_operations(sdfg, body, &mut |builder, operation| {
        builder.extend(stores(&operation).unwrap_or(vec![operation]))
    });
}

pub struct PrivateArrays(BTreeMap<ContainerId, Array>);

impl PrivateArrays {
    pub fn of(sdfg: &Sdfg, map: &Loop) -> Option<PrivateArrays> {
        let describe = |id| {
            let Storage::Stack { bytes, .. } = *sdfg.storage(id) else { return None };
            let element = element_bytes(map, id)?;
            Some((id, Array { element, bytes: bytes.into(), is_on_stack: true }))
        };
        private_arrays(map).into_iter().map(describe).collect::<Option<_>>().map(PrivateArrays)
    }

    pub fn add_on_heap(&mut self, sdfg: &mut Sdfg, element: i128, count: i128) -> ContainerId {
        let id = sdfg.add_variable("", Type::Pointer);
        self.0.insert(id, Array { element, bytes: element * count, is_on_stack: false });
        id
    }

    pub fn arrays(&self) -> Variables {
        self.0.keys().copied().collect()
    }

    pub fn fit(&self, shape: Shape) -> bool {
        let on_stack = self.0.values().filter(|array| array.is_on_stack);
        on_stack.map(|array| array.bytes).sum::<i128>() * shape.iterations() <= MAX_STACK_BYTES
    }

    /// Returns the arrays that take their place.
    pub fn interleave(
        &self,
        sdfg: &mut Sdfg,
        body: &mut [Node],
        lane: ContainerId,
        shape: Shape,
    ) -> Variables {
        let mut replace = |(&id, array): (&ContainerId, &Array)| {
            let bytes = (array.bytes * shape.iterations()) as u64;
            let storage = match array.is_on_stack {
                true => Storage::Stack { bytes, align: 64 },
                false => Storage::Heap { bytes },
            };
            let wide = sdfg.add_container("lanes", Type::Pointer, storage);
            let class = Some(class_apart_from(sdfg, body));
            visit::operations_mut(body, &mut |operation| {
                let is_whole = operation.kind == OperationKind::Fresh;
                for memlet in operation.memlets_mut().filter(|memlet| memlet.base == id) {
                    let offset = memlet.subset.start() * shape.iterations()
                        + Expr::symbol(lane) * array.element;
                    memlet.subset = match is_whole {
                        true => Subset::flat(0.into(), i128::from(bytes).into()),
                        false => Subset::flat(offset, array.element.into()),
                    };
                    (memlet.base, memlet.class) = (wide, class);
                    memlet.align = memlet.align.min(array.element as u32);
                }
            });
            wide
        };
        self.0.iter().map(&mut replace).collect()
    }
}
