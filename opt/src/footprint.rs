//! What a whole SDFG does with the pointers that it is given, so that a caller can keep its facts.

use crate::origins::{Origin, Origins};
use docc_sdfg::{
    Assumption, ContainerId, Effects, Node, Operand, Operation, Sdfg, Storage, Tasklet, Type, visit,
};
use std::collections::BTreeSet;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    Read,
    Write,
    /// The address itself is stored, returned or turned into data.
    Capture,
}

/// What an SDFG may write.
#[derive(Clone, Copy, PartialEq)]
pub enum Written {
    /// What its arguments point to, and the globals that it names.
    Named,
    /// Also whatever a pointer in memory points to.
    PointedTo,
    Anything,
}

pub struct Footprint<'a> {
    sdfg: &'a Sdfg,
    origins: Origins<'a>,
    uses: BTreeSet<(Use, Origin)>,
    pub effects: Effects,
}

impl<'a> Footprint<'a> {
    pub fn of(sdfg: &'a Sdfg) -> Footprint<'a> {
        let operations = sdfg.operations();
        let mut pointers: Vec<(Use, ContainerId)> = Vec::new();
        let captured = |values: &[Operand]| {
            let scalars = values.iter().filter_map(Operand::as_scalar);
            scalars
                .filter(|&id| *sdfg.ty(id) == Type::Pointer)
                .map(|id| (Use::Capture, id))
                .collect::<Vec<_>>()
        };
        for operation in &operations {
            pointers.extend(operation.loaded().map(|memlet| (Use::Read, memlet.base)));
            pointers.extend(operation.written().map(|memlet| (Use::Write, memlet.base)));
            let only_derives = matches!(
                operation.as_tasklet(),
                Some(Tasklet::Copy | Tasklet::Offset { .. } | Tasklet::Select)
            );
            if !only_derives || operation.written().is_some() {
                pointers.extend(captured(&operation.inputs));
            }
            for input in &operation.inputs {
                if let Operand::Symbolic(expr, _) = input {
                    pointers.extend(captured(
                        &expr.symbols().into_iter().map(Operand::from).collect::<Vec<_>>(),
                    ));
                }
            }
        }
        visit::nodes(&sdfg.body, &mut |node| {
            if let Node::Return(values) = node {
                pointers.extend(captured(values));
            }
        });
        let inspections = sdfg.assumptions.iter().map(Assumption::inspection);
        let code: Vec<&[Node]> = inspections.chain([sdfg.body.as_slice()]).collect();
        let origins = Origins::new(sdfg, &code.concat());
        let traced = |&(kind, pointer): &(Use, ContainerId)| {
            let found = origins.of(pointer);
            let found = if found.is_empty() { [Origin::Unknown].into() } else { found };
            found.into_iter().map(move |origin| (kind, origin))
        };
        // Nothing outside can tell that such a store is atomic.
        let is_among_workers = |operation: &Operation| {
            operation
                .as_store()
                .is_some_and(|(to, _)| !to.volatile && sdfg.storage(to.base).on_heap().is_some())
        };
        Footprint {
            sdfg,
            uses: pointers.iter().flat_map(traced).collect(),
            effects: operations
                .iter()
                .filter(|operation| !is_among_workers(operation))
                .map(|operation| operation.effects())
                .max()
                .unwrap_or(Effects::None),
            origins,
        }
    }

    /// Whether the use may be made of this pointer, or of one derived from it.
    pub fn through(&self, pointer: ContainerId, kind: Use) -> bool {
        let mut candidates = self.origins.of(pointer).into_iter().chain([Origin::Unknown]);
        candidates.any(|origin| self.uses.contains(&(kind, origin)))
    }

    pub fn of_arguments(&self, kind: Use) -> bool {
        self.touches(kind, |storage| *storage == Storage::Argument)
    }

    /// Of globals, and of what loaded pointers point to.
    pub fn of_other_memory(&self, kind: Use) -> bool {
        self.touches(kind, |storage| matches!(storage, Storage::Global { .. }))
    }

    pub fn written(&self) -> Written {
        match (self.effects.is_opaque(), self.touches(Use::Write, |_| false)) {
            (true, _) => Written::Anything,
            (false, true) => Written::PointedTo,
            (false, false) => Written::Named,
        }
    }

    fn touches(&self, wanted: Use, counts: impl Fn(&Storage) -> bool) -> bool {
        self.uses.iter().filter(|(kind, _)| *kind == wanted).any(|(_, origin)| match origin {
            Origin::Object(id) => counts(self.sdfg.storage(*id)),
            Origin::Escaped | Origin::Unknown => true,
        })
    }
}
