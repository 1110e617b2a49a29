//! A call with a summary, in the form that `Call::summary` describes.

use super::{Opaque, Range, Summary, Touch};
use crate::allocations::allocates_or_frees;
use crate::calls::is_understood;
use crate::names::callee_name;
use crate::pointers::sources;
use crate::prepare::rounds_alike;
use crate::refusal::{Lifted, Unliftable};
use crate::values::Lifter;
use docc_llvm::{Opcode, Value};
use docc_sdfg::{
    Call, ContainerId, Effects, Expr, Memlet, Operand, Operation, OperationKind, Place, Storage,
    Subset, Type,
};

/// Such a read has no memlet. It must be apart from all that the loop writes.
pub struct UnboundedRead {
    call: Value,
    /// In the caller. `None` for whatever a loaded pointer may point to.
    pointer: Option<Value>,
    example: Option<Value>,
}

fn refusal(call: Value, why: Opaque) -> Unliftable {
    Unliftable::OpaqueCall { callee: callee_name(call), why: why.to_string() }
}

impl Lifter<'_> {
    /// What stands for a direct call that nothing else understands.
    pub fn summarised_call(&mut self, call: Value) -> Lifted<Option<Vec<Operation>>> {
        let is_wanted = call.called_function().is_some() && !is_understood(self.host, call);
        let Some(summaries) = self.summaries.filter(|_| is_wanted) else { return Ok(None) };
        let is_alike =
            call.called_function().is_some_and(|it| rounds_alike(summaries.original, it));
        let is_carried = |phi: Value| {
            let mut around =
                call.block().into_iter().flat_map(|block| self.flow.loops_around(block));
            around.any(|one| Some(one.header) == phi.block())
        };
        let summary = match summaries.of(call) {
            // LLVM might inline only one of the region's call and the original's.
            Ok(_) if !is_alike && self.host.can_inline(call) => Err(Opaque::OtherFeatures),
            Ok(summary) if summaries.may_stop_folding(call, &summary, is_carried) => {
                Err(Opaque::Folds)
            }
            Err(_) if allocates_or_frees(self.host, call) => Err(Opaque::Allocates),
            Err(_) if call.is(Opcode::LLVMInvoke) => return Ok(None),
            found => found,
        };
        let summary = match summary {
            Ok(summary) => summary,
            Err(why) => {
                self.opaque.get_or_insert(refusal(call, why));
                return Ok(None);
            }
        };
        let (mut operations, mut repeated) = (Vec::new(), Vec::new());
        let mut node = self.call_node(call)?;
        for (&parameter, argument) in summary.parameters.iter().zip(call.call_arguments()) {
            let id = self.container(argument)?;
            self.containers.insert(parameter, id);
            repeated.push(parameter);
        }
        let (arguments, mut written) = (node.inputs.len(), Vec::new());
        for touch in &summary.touches {
            let code = (&mut operations, &mut repeated);
            let Some(memlet) = self.touched(call, &summary, touch, code)? else { continue };
            node.inputs.push(Operand::Memory(memlet.clone()));
            written.extend(touch.writes.then_some(memlet));
        }
        repeated.iter().for_each(|value| _ = self.containers.remove(value));

        if let OperationKind::Call(made) = &mut node.kind {
            made.effects = if summary.sets_errno { Effects::Errno } else { Effects::FloatFlags };
            made.summarise(arguments, summary.cost, summary.is_uneven);
        }
        let mark = OperationKind::Call(Call::plain(Call::WRITTEN, Effects::FloatFlags));
        let mark = |memlet| Operation::new(mark.clone(), Vec::new(), Some(Place::Memory(memlet)));
        operations.extend([node].into_iter().chain(written.into_iter().map(mark)));
        Ok(Some(operations))
    }

    fn touched(
        &mut self,
        call: Value,
        summary: &Summary,
        touch: &Touch,
        (operations, repeated): (&mut Vec<Operation>, &mut Vec<Value>),
    ) -> Lifted<Option<Memlet>> {
        let passed = |value: Value| {
            let at = summary.parameters.iter().position(|&parameter| parameter == value);
            at.map_or(value, |at| call.call_arguments()[at])
        };
        let pointer = touch.object.map(passed);
        let (base, offset, bytes) = if let Some(Range { pointer, begin, end }) = &touch.range {
            let mut terms = Vec::new();
            for symbol in &begin.symbols() | &end.symbols() {
                let term = summary.terms[symbol.as_u32() as usize];
                terms.push((symbol, self.repeat(term, operations, repeated)?));
            }
            let here = |id| terms.iter().find(|term| term.0 == id).map(|term| Expr::symbol(term.1));
            let [offset, bytes] = [begin.clone(), end - begin]
                .map(|expr| self.computed(&expr.substitute_with(&here), operations));
            (self.repeat(*pointer, operations, repeated)?, offset, bytes)
        } else if let Some((base, bytes)) = self.whole_object(pointer)? {
            (base, Expr::default(), i128::from(bytes).into())
        } else if touch.writes {
            self.opaque.get_or_insert(refusal(call, Opaque::UnboundedWrite));
            return Ok(None);
        } else {
            self.unbounded_reads.push(UnboundedRead { call, pointer, example: touch.example });
            return Ok(None);
        };
        self.written_by_calls.extend(touch.writes.then_some((pointer, touch.example)));
        Ok(Some(Memlet {
            subset: Subset::flat(offset, bytes),
            class: touch.example.and_then(|example| self.alias_class(example)),
            ..Memlet::plain(base, Expr::default(), Type::BYTE)
        }))
    }

    /// The variable that a pointer is into, with its size.
    fn whole_object(&mut self, pointer: Option<Value>) -> Lifted<Option<(ContainerId, u64)>> {
        let Some([object]) = pointer.and_then(|it| <[Value; 1]>::try_from(sources(it)).ok()) else {
            return Ok(None);
        };
        let is_defined = object.is_shared_variable() && !object.is_declaration();
        let of_global = is_defined.then(|| object.readable_bytes(self.host.module()));
        match object.static_alloca_bytes().or(of_global).filter(|&bytes| bytes > 0) {
            Some(bytes) => Ok(Some((self.container(object)?, bytes))),
            None => Ok(None),
        }
    }

    /// Computes here a value of the callee's.
    fn repeat(
        &mut self,
        value: Value,
        operations: &mut Vec<Operation>,
        repeated: &mut Vec<Value>,
    ) -> Lifted<ContainerId> {
        if value.opcode().is_none() || self.containers.contains_key(&value) {
            return self.container(value);
        }
        for operand in value.operands().into_iter().filter(|operand| !operand.is_constant()) {
            self.repeat(operand, operations, repeated)?;
        }
        operations.extend(self.instruction(value)?);
        repeated.push(value);
        self.variable(value)
    }

    /// Whether the calls' unbounded reads are apart from what the loop writes.
    pub fn check_unbounded_reads(&self) -> Lifted<()> {
        let mut writes = self.written_by_calls.clone();
        for one in self.root.blocks.iter().flat_map(|block| block.instructions()) {
            if one.is(Opcode::LLVMStore) {
                writes.push((Some(one.operand(1)), Some(one)));
            } else if one.intrinsic_name().is_some_and(|name| name.starts_with("mem")) {
                writes.push((Some(one.operand(0)), None));
            }
        }
        let objects = |pointer: Option<Value>| match pointer {
            Some(pointer) => sources(pointer).into_iter().map(Some).collect(),
            None => vec![None],
        };
        let may_meet =
            |read: &UnboundedRead, &(pointer, example): &(Option<Value>, Option<Value>)| {
                read.example.zip(example).is_none_or(|(a, b)| self.host.types_may_alias(a, b))
                    && objects(read.pointer)
                        .into_iter()
                        .any(|a| objects(pointer).into_iter().any(|b| !self.are_apart(a, b)))
            };
        let found =
            self.unbounded_reads.iter().find(|read| writes.iter().any(|it| may_meet(read, it)));
        found.map_or(Ok(()), |read| Err(refusal(read.call, Opaque::UnboundedRead)))
    }

    fn are_apart(&self, a: Option<Value>, b: Option<Value>) -> bool {
        let is_private = |object: Option<Value>| {
            let id = object.and_then(|object| self.containers.get(&object));
            id.is_some_and(|&id| matches!(self.sdfg.storage(id), Storage::Stack { .. }))
                || object.is_some_and(|object| self.allocations.contains(&object))
        };
        let outside = |object: Option<Value>| object.filter(|&object| !self.is_inside(object));
        match (outside(a), outside(b)) {
            _ if is_private(a) || is_private(b) => a != b,
            (Some(a), Some(b)) => !self.host.objects_may_alias(self.root.header.function(), a, b),
            (Some(only), None) | (None, Some(only)) => only.is_unescaped(),
            (None, None) => false,
        }
    }
}
