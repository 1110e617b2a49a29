//! `std::min(a[i], a[j])` selects an address and loads from it again. This selects the values that
//! were compared instead, so that every access has a known base.

use docc_sdfg::{ContainerId, Memlet, Node, Operand, Operation, Sdfg, Tasklet, visit};
use std::collections::BTreeMap;

/// The loads and selects of one block, whose inputs and results have not changed since.
type Known = BTreeMap<ContainerId, Operation>;

pub fn select_values(sdfg: &mut Sdfg) {
    visit::nodes_mut(&mut sdfg.body, &mut |node| {
        let Node::Block(operations) = node else { return };
        let mut known = Known::new();
        for operation in operations {
            let selected =
                operation.as_load().and_then(|(output, from)| selection(&known, output, from));
            if !operation.is_pure() {
                known.retain(|_, earlier| earlier.as_load().is_none());
            }
            if let Some(output) = operation.assigned() {
                known.retain(|id, earlier| *id != output && !earlier.reads(&|id| id == output));
                let is_useful = operation.as_load().is_some()
                    || operation.as_tasklet() == Some(&Tasklet::Select);
                if is_useful && operation.is_pure() && !operation.reads(&|id| id == output) {
                    known.insert(output, operation.clone());
                }
            }
            if let Some(selected) = selected {
                *operation = selected.at(operation.location);
            }
        }
    });
}

fn selection(known: &Known, output: ContainerId, from: &Memlet) -> Option<Operation> {
    let select =
        known.get(&from.base).filter(|select| select.as_tasklet() == Some(&Tasklet::Select))?;
    let loaded = |address: &Operand| {
        let is_same = |other: &Memlet| {
            Some(other.base) == address.as_scalar()
                && other.subset == from.subset
                && other.ty == from.ty
        };
        let (value, _) =
            known.values().filter_map(Operation::as_load).find(|(_, other)| is_same(other))?;
        Some(Operand::from(value))
    };
    let flag = select.inputs[0].as_scalar().filter(|_| from.is_ordinary())?;
    Some(Operation::tasklet(
        output,
        Tasklet::Select,
        vec![flag.into(), loaded(&select.inputs[1])?, loaded(&select.inputs[2])?],
    ))
}
