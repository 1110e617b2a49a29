//! Keeps in variables the pointers in memory that each step sets, such as a `std::vector`'s.
//!
//! The guard loads them, and the region stores them as it returns. That is right only if nothing
//! else touches their memory in between, which the check for overlap sees to.

use docc_sdfg::{
    Assumption, ContainerId, Flags, Memlet, Node, Operation, Sdfg, Subset, Tasklet, Type, visit,
};
use std::collections::BTreeMap;

const MAX_CELLS: usize = 24;

pub(crate) struct Cell {
    pub variable: ContainerId,
    pub memlet: Memlet,
}

impl Cell {
    pub fn store(&self) -> Operation {
        Operation::store(self.memlet.clone(), self.variable)
    }
}

/// A parameter, and so many bytes past it.
type Field = (ContainerId, i128);

/// Rewrites the literal loop at `position`. It is left to the caller to load and store the cells.
pub(super) fn promote(sdfg: &mut Sdfg, position: usize) -> Vec<Cell> {
    let addresses = fixed_addresses(sdfg);
    let field = |memlet: &Memlet| {
        let (base, offset) = addresses.get(&memlet.base)?;
        let is_pointer = memlet.ty == Type::Pointer && memlet.is_ordinary();
        Some((*base, offset + memlet.subset.start().as_constant()?)).filter(|_| is_pointer)
    };
    let Node::While { body, .. } = &sdfg.body[position] else { return Vec::new() };
    let mut stored = BTreeMap::new();
    for node in body {
        let Node::Block(operations) = node else { continue };
        for operation in operations {
            stored.extend(operation.as_store().and_then(|(to, _)| Some((field(to)?, to.clone()))));
        }
    }
    let loads = visit::operations(body).into_iter().filter_map(Operation::as_load);
    let loaded: Vec<Field> = loads.filter_map(|(_, from)| field(from)).collect();
    stored.retain(|&(base, _), _| !sdfg.storage(base).is_transient());
    if stored.len() > MAX_CELLS || !stored.keys().all(|field| loaded.contains(field)) {
        return Vec::new();
    }

    let cell = |((base, offset), memlet): (Field, Memlet)| {
        let name = sdfg.containers[base].name.clone();
        let subset = Subset::flat(offset.into(), memlet.subset.bytes.clone());
        let memlet = Memlet { base, subset, ..memlet };
        ((base, offset), Cell { variable: sdfg.add_variable(&name, Type::Pointer), memlet })
    };
    let cells: BTreeMap<Field, Cell> = stored.into_iter().map(cell).collect();
    let variable = |memlet: &Memlet| Some(cells.get(&field(memlet)?)?.variable);
    visit::operations_mut(&mut sdfg.body[position..=position], &mut |operation| {
        let load = operation.as_load().and_then(|(to, from)| Some((to, variable(from)?.into())));
        let store = operation.as_store().and_then(|(to, from)| Some((variable(to)?, from.clone())));
        if let Some((to, from)) = load.or(store) {
            *operation = Operation::copy(to, from).at(operation.location);
        }
    });
    cells.into_values().collect()
}

fn fixed_addresses(sdfg: &Sdfg) -> BTreeMap<ContainerId, Field> {
    let once = crate::raise::single_valued(&sdfg.body);
    let mut found: BTreeMap<_, Field> =
        sdfg.parameters().into_iter().map(|id| (id, (id, 0))).collect();
    for operation in visit::operations(&sdfg.body) {
        if let (Some(Tasklet::Offset { constant, .. }), [from]) =
            (operation.as_tasklet(), operation.inputs.as_slice())
            && operation.flags.contains(Flags::IN_BOUNDS)
            && let Some(output) = operation.assigned().filter(|id| once.contains(id))
            && let Some(&(base, offset)) = from.as_scalar().and_then(|id| found.get(&id))
        {
            found.insert(output, (base, offset + i128::from(*constant)));
        }
    }
    found
}

/// Where the region's last act is to store over what the guard has loaded: the position of that
/// block in the body, and its memlets.
pub(crate) fn written_back(sdfg: &Sdfg) -> Option<(usize, Vec<&Memlet>)> {
    let [.., Node::Block(operations), Node::Return(_)] = sdfg.body.as_slice() else { return None };
    let is_loaded = |memlet: &&Memlet| {
        sdfg.assumptions.iter().any(|assumption| {
            matches!(assumption, Assumption::Invariant { operation, .. }
                if operation.as_load().is_some_and(|(_, from)| from == *memlet))
        })
    };
    let last = operations.iter().rev().map_while(Operation::as_store);
    let stores = last.map(|(to, _)| to);
    Some((sdfg.body.len() - 2, stores.filter(is_loaded).collect()))
}
