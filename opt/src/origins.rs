//! Which objects a pointer variable may point into.

use crate::liveness;
use docc_sdfg::{Assumption, ContainerId, Node, Operation, Sdfg, Storage, Tasklet, Type, visit};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    Object(ContainerId),
    /// Something whose address was in memory, or was once a number.
    Escaped,
    Unknown,
}

pub struct Origins<'a> {
    sdfg: &'a Sdfg,
    of_variable: BTreeMap<ContainerId, BTreeSet<Origin>>,
}

impl<'a> Origins<'a> {
    pub fn new(sdfg: &'a Sdfg, body: &[Node]) -> Origins<'a> {
        let mut operations: Vec<&Operation> = Vec::new();
        for assumption in &sdfg.assumptions {
            if let Assumption::Invariant { operation, .. } = assumption {
                operations.push(operation);
            }
        }
        operations.extend(visit::operations(body));
        operations.retain(|op| op.assigned().is_some_and(|id| *sdfg.ty(id) == Type::Pointer));

        let parameters = sdfg.parameters();
        let set_elsewhere =
            liveness::exposed(body).into_iter().filter(|id| !parameters.contains(id));
        let of_variable = set_elsewhere.map(|id| (id, [Origin::Unknown].into())).collect();
        let mut origins = Origins { sdfg, of_variable };
        while operations.iter().fold(false, |grew, operation| origins.follow(operation) | grew) {}
        origins
    }

    /// Returns whether the output gained an origin.
    fn follow(&mut self, operation: &Operation) -> bool {
        let pointers = operation.inputs.iter().filter_map(|input| input.as_scalar());
        let pointers = pointers.filter(|&id| *self.sdfg.ty(id) == Type::Pointer);
        let mut found: BTreeSet<Origin> = pointers.flat_map(|id| self.of(id)).collect();
        let only_derives = matches!(
            operation.as_tasklet(),
            Some(Tasklet::Copy | Tasklet::Offset { .. } | Tasklet::Select | Tasklet::Freeze)
        );
        let is_from_null = matches!(operation.as_tasklet(), Some(Tasklet::Offset { .. }))
            && operation.inputs[0].as_scalar().is_none();
        if !only_derives || is_from_null || operation.loaded().next().is_some() {
            found.insert(Origin::Escaped);
        }
        let Some(output) = operation.assigned() else { return false };
        let known = self.of_variable.entry(output).or_default();
        let before = known.len();
        known.extend(found);
        known.len() > before
    }

    pub fn of(&self, pointer: ContainerId) -> BTreeSet<Origin> {
        match self.sdfg.storage(pointer) {
            Storage::Variable => self.of_variable.get(&pointer).cloned().unwrap_or_default(),
            _ => [Origin::Object(pointer)].into(),
        }
    }

    /// Whether a write through either can never be seen through the other.
    pub fn are_apart(&self, a: ContainerId, b: ContainerId) -> bool {
        let facts = |id: ContainerId| self.sdfg.containers[id].object;
        let is_transient = |id| self.sdfg.storage(id).is_transient();
        let apart = |a: Origin, b: Origin| match (a.min(b), a.max(b)) {
            (Origin::Object(a), Origin::Object(b)) => {
                facts(a).constant
                    || facts(b).constant
                    || a != b && (is_transient(a) || is_transient(b))
                    || self.sdfg.distinct_objects.contains(a, b)
            }
            (Origin::Object(a), Origin::Escaped) => facts(a).constant || facts(a).unescaped,
            _ => false,
        };
        let (first, second) = (self.of(a), self.of(b));
        !first.is_empty()
            && !second.is_empty()
            && first.iter().all(|&a| second.iter().all(|&b| apart(a, b)))
    }
}
