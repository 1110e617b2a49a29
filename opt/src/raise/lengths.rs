//! Takes all the rows of a table to be as long as the first, where each has a pointer to its
//! beginning and one to its end, as a `std::vector` does. The guard checks that they are.

use super::Raiser;
use super::value::Needs;
use crate::Variables;
use crate::bounds::Range;
use crate::rows::SAME_LENGTH;
use docc_sdfg::{
    BinaryOp, CastOp, Condition, ContainerId, Expr, Flags, LibraryNode, Memlet, Operand, Operation,
    OperationKind, Reason, Subset, Tasklet, Type,
};
use std::collections::BTreeMap;

/// Where a pointer was loaded from, and what that address rests on.
type Source = (Memlet, Needs);

#[derive(Default)]
pub struct RowPointers {
    /// By the variable that holds one, as a pointer or as a number.
    sources: BTreeMap<ContainerId, Source>,
    /// The last one that this block has loaded.
    pub latest: Option<ContainerId>,
    /// Without these flags, a loop's bounds hold only for the first row.
    pub checks: Variables,
}

impl Raiser<'_> {
    /// The operation in terms of the one length, if it finds a row's length or its end.
    pub(super) fn measure(&mut self, operation: &Operation, needs: &Needs) -> Option<Operation> {
        let output = operation.assigned().filter(|id| self.single_valued.contains(id))?;
        self.row_pointers.sources.remove(&output);
        let source =
            |operand: &Operand| self.row_pointers.sources.get(&operand.as_scalar()?).cloned();
        match (operation.as_tasklet()?, operation.inputs.as_slice()) {
            (Tasklet::Copy, [Operand::Memory(from)]) if from.ty == Type::Pointer => {
                let end = (from.clone(), needs.clone());
                self.row_pointers.sources.insert(output, end.clone());
                let row = self.row_pointers.latest.replace(output)?;
                let begin = self.row_pointers.sources.get(&row)?.clone();
                // Otherwise it is more likely a second array.
                let is_a_limit = self.hopes.row_limits?.contains(&output);
                let length = is_a_limit.then(|| self.length(output, &begin, &end))??;
                let tasklet = Tasklet::Offset { scales: vec![1], constant: 0 };
                let moved = Operation::tasklet(output, tasklet, vec![row.into(), length]);
                Some(Operation { flags: Flags::IN_BOUNDS, ..moved })
            }
            (Tasklet::Cast(CastOp::PtrToInt), [pointer])
                if *self.sdfg.ty(output) == Type::INDEX =>
            {
                self.row_pointers.sources.insert(output, source(pointer)?);
                None
            }
            (Tasklet::Binary(BinaryOp::Sub), [end, begin]) => {
                let (begin, end) = (source(begin)?, source(end)?);
                Some(Operation::copy(output, self.length(output, &begin, &end)?))
            }
            _ => None,
        }
    }

    /// In bytes, for the operation that sets `site`.
    fn length(&mut self, site: ContainerId, begin: &Source, end: &Source) -> Option<Operand> {
        let (needs, begin, end) = (&begin.1 | &end.1, &begin.0, &end.0);
        let offset = &begin.subset.offset;
        let position = self.scope.loops.iter().position(|range| offset.uses(range.counter))?;
        let Range { counter, start, end: past } = self.scope.loops[position].clone();
        let stride = offset.slope(counter)?.as_constant().filter(|stride| stride.abs() >= 16)?;
        let varies = |id| !self.is_invariant(id);
        // Only then does the original get here for every row.
        let mut around = self.scope.loops.iter().zip(&self.frames).filter(|loops| !loops.1.is_test);
        if around.any(|(range, _)| range.start.mentions(&varies) || range.end.mentions(&varies))
            || self.frames.get(position)?.is_test
            || (end.base, &end.subset.offset) != (begin.base, &(offset + 8))
            || varies(begin.base)
            || offset.mentions(&|id| id != counter && varies(id))
        {
            return None;
        }

        let in_row = |field: &Memlet, row: &Expr, bytes: Expr| {
            let subset = Subset::flat(field.subset.offset.substitute(counter, row), bytes);
            Memlet { subset, ..field.clone() }
        };
        let mut hoist = |ty, kind, inputs| {
            self.hoist_for(site, &ty, Operation::new(kind, inputs, None), &needs)
        };
        let mut first = |field: &Memlet| {
            let from = vec![Operand::Memory(in_row(field, &start, 8.into()))];
            let pointer = hoist(Type::Pointer, OperationKind::Tasklet(Tasklet::Copy), from)?;
            let cast = OperationKind::Tasklet(Tasklet::Cast(CastOp::PtrToInt));
            hoist(Type::INDEX, cast, vec![pointer])
        };
        let ends = vec![first(end)?, first(begin)?];
        let length =
            hoist(Type::INDEX, OperationKind::Tasklet(Tasklet::Binary(BinaryOp::Sub)), ends)?;

        let (count, lowest) = (&past - &start, if stride > 0 { start } else { &past - 1 });
        let all = |field| {
            let range = in_row(field, &lowest, (&count - 1) * stride.abs() + 8);
            Operand::Memory(Memlet { ty: Type::BYTE, ..range })
        };
        let [rows, stride] = [count.clone(), stride.abs().into()].map(Operand::index);
        let inputs = vec![all(begin), all(end), rows, stride, length.clone()];
        let check = OperationKind::Library(LibraryNode::plain(SAME_LENGTH));
        let is_even = hoist(Type::BOOL, check, inputs)?.as_scalar()?;
        self.row_pointers.checks.extend((!self.guessing).then_some(is_even));
        self.record(&[(Reason::InsideDimension, Condition::Flag(is_even))].into());
        Some(length)
    }
}
