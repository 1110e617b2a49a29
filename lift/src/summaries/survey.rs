//! Goes through a callee's instructions, and gathers its summary.

use super::reach::Reach;
use super::{Opaque, Range, Summaries, Summary, Touch};
use crate::calls::{does_nothing, effects, is_tied_to_its_function, memory_node};
use crate::constants::foldable_operands;
use crate::names::callee_name;
use crate::pointers::{derived, only_accesses, sources};
use docc_llvm::{
    AtomicOrdering, AttributeData, AttributeSlot, ControlFlow, Function, Host, Opcode, Value,
};
use docc_sdfg::{Effects, LibraryNode};

pub const MATHS_COST: u64 = 20;
/// For recursion, and for loops whose length is not a constant.
const ASSUMED_REPEATS: u64 = 16;
const MAX_COST: u64 = 1 << 24;
const MAX_TOUCHES: usize = 48;
/// A worker's stack may be small.
const MAX_STACK_BYTES: u64 = 64 << 10;

/// Turns down, before it is copied, a function that calls one about which nothing is known.
pub fn glance(host: &Host, callee: Function) -> Result<(), Opaque> {
    let is_hopeless = |call: &Value| {
        call.called_function().is_some_and(|it| it.value().is_declaration())
            && !crate::calls::is_understood(host, *call)
            && crate::calls::library_outputs(host, *call).is_none()
    };
    let found = callee.instructions().find(is_hopeless);
    found.map_or(Ok(()), |call| Err(Opaque::Calls(callee_name(call))))
}

/// `copy` is the flattened duplicate of `callee`.
pub fn survey(summaries: &Summaries, callee: Function, copy: Function) -> Result<Summary, Opaque> {
    let flow = ControlFlow::of(summaries.host, copy);
    let summary = Summary { parameters: copy.parameters(), ..Summary::default() };
    let reach = Reach::new(summaries.host, &flow);
    let mut survey =
        Survey { summaries, callee, reach, summary, copied: Vec::new(), recursions: Vec::new() };
    survey.parameters(copy)?;
    for &block in &flow.order {
        let mut cost = 0;
        for instruction in block.instructions() {
            cost += survey.instruction(instruction)?;
        }
        for around in flow.loops_around(block) {
            let length = survey.reach.length(around);
            survey.summary.is_uneven |= length.is_none();
            let times = length.and_then(|length| u64::try_from(length.as_constant()?).ok());
            cost = cost.saturating_mul(times.unwrap_or(ASSUMED_REPEATS));
        }
        survey.summary.cost += cost.min(MAX_COST);
    }
    for call in std::mem::take(&mut survey.recursions) {
        survey.recursion(call)?;
    }
    let Survey { mut summary, reach, .. } = survey;
    summary.terms = reach.terms;
    let stack: u64 = copy.instructions().filter_map(Value::static_alloca_bytes).sum();
    let is_modest = summary.touches.len() <= MAX_TOUCHES && stack <= MAX_STACK_BYTES;
    is_modest.then_some(summary).ok_or(Opaque::TooLarge)
}

struct Survey<'a> {
    summaries: &'a Summaries<'a>,
    callee: Function,
    reach: Reach<'a>,
    summary: Summary,
    /// The parameters that point to the callee's own copy of an argument.
    copied: Vec<Value>,
    recursions: Vec<Value>,
}

impl Survey<'_> {
    fn parameters(&mut self, copy: Function) -> Result<(), Opaque> {
        if copy.signature().returned().is_pointer() {
            return Err(Opaque::Captures);
        }
        for (at, pointer) in (0..).zip(copy.parameters()).filter(|it| it.1.ty().is_pointer()) {
            let attributes = copy.attributes(AttributeSlot::Argument(at));
            if let Some(AttributeData::Type(ty)) =
                attributes.into_iter().find(|one| one.name == "byval").map(|one| one.data)
            {
                let end = i128::from(copy.module().store_bytes(ty)).into();
                let range = Some(Range { pointer, begin: 0.into(), end });
                self.add(Touch { object: Some(pointer), range, writes: false, example: None });
                self.copied.push(pointer);
                continue;
            }
            // A call either has a summary, and so keeps no pointer, or ends the survey.
            let is_kept = derived(pointer).into_iter().any(|one| {
                one.users().into_iter().any(|user| !only_accesses(user, one) && !user.is_call())
            });
            if is_kept {
                return Err(Opaque::Captures);
            }
        }
        self.reach.own.clone_from(&self.copied);
        Ok(())
    }

    /// Returns its cost.
    fn instruction(&mut self, instruction: Value) -> Result<u64, Opaque> {
        use Opcode::*;
        let module = self.summaries.host.module();
        match instruction.opcode().expect("it is an instruction") {
            opcode @ (LLVMLoad | LLVMStore) => {
                if instruction.is_volatile()
                    || instruction.ordering() != AtomicOrdering::LLVMAtomicOrderingNotAtomic
                {
                    return Err(Opaque::Irregular);
                }
                let writes = opcode == LLVMStore;
                let moved = if writes { instruction.operand(0) } else { instruction };
                let bytes = module.int(64).int(module.store_bytes(moved.ty()).into());
                let pointer = instruction.operand(writes.into());
                let range = self.reach.range(pointer, bytes, instruction);
                self.touch(pointer, range, writes, Some(instruction))?;
            }
            LLVMCall | LLVMInvoke => return self.call(instruction),
            LLVMAlloca if instruction.static_alloca_bytes().is_some() => {}
            LLVMAlloca | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence | LLVMVAArg | LLVMCallBr => {
                return Err(Opaque::Irregular);
            }
            _ => {}
        }
        Ok(1)
    }

    fn call(&mut self, call: Value) -> Result<u64, Opaque> {
        let (intrinsic, arguments) =
            (call.intrinsic_name().unwrap_or_default(), call.call_arguments());
        if does_nothing(&intrinsic) {
            return Ok(0);
        } else if is_tied_to_its_function(&intrinsic) {
            return Err(Opaque::Irregular);
        } else if let Some(code) = memory_node(call, &intrinsic) {
            for (at, writes) in
                [(0, true)].into_iter().chain((code == LibraryNode::COPY).then_some((1, false)))
            {
                let range = self.reach.range(arguments[at], arguments[2], call);
                self.touch(arguments[at], range, writes, None)?;
            }
            return Ok(MATHS_COST);
        }
        let effects = effects(self.summaries.host, call);
        if matches!(effects, Effects::None | Effects::Errno) {
            self.summary.sets_errno |= effects == Effects::Errno;
            self.summary.foldable.extend(foldable_operands(call));
            let takes_pointers = arguments.iter().any(|one| one.ty().is_pointer());
            let cost = if intrinsic.is_empty() { MATHS_COST } else { 1 };
            return (!takes_pointers).then_some(cost).ok_or(Opaque::Captures);
        } else if call.called_function() == Some(self.callee) {
            self.recursions.push(call);
            return Ok(1);
        }
        let inner = self.summaries.of(call).map_err(|why| match why {
            Opaque::Calls(_) | Opaque::TooLarge => why,
            _ => Opaque::Calls(callee_name(call)),
        })?;
        self.summary.sets_errno |= inner.sets_errno;
        self.summary.is_uneven |= inner.is_uneven;
        if !inner.foldable.is_empty() {
            self.summary.foldable.extend(arguments.iter().map(|&one| vec![one]));
        }
        self.passed_on(call, &inner.parameters, &inner.touches).map(|()| inner.cost)
    }

    /// What another call touches. Only a range of a fixed size at an argument is kept.
    fn passed_on(
        &mut self,
        call: Value,
        parameters: &[Value],
        touches: &[Touch],
    ) -> Result<(), Opaque> {
        let argument = |value: Value| {
            parameters.iter().position(|&one| one == value).map(|at| call.call_arguments()[at])
        };
        for Touch { object, range, writes, example } in touches.iter().cloned() {
            let Some(object) = object else {
                self.checked(Touch { object, range: None, writes, example })?;
                continue;
            };
            let range = range.filter(|_| call.called_function() != Some(self.callee));
            let range = range.and_then(|Range { pointer, begin, end }| {
                let (begin, end) = (begin.as_constant()?, end.as_constant()?);
                let bytes = self.summaries.host.module().int(64).int(end);
                let outer = self.reach.range(argument(pointer)?, bytes, call)?;
                Some(Range { begin: outer.begin + begin, ..outer })
            });
            self.touch(argument(object).unwrap_or(object), range, writes, example)?;
        }
        Ok(())
    }

    fn recursion(&mut self, call: Value) -> Result<(), Opaque> {
        let parameters = self.summary.parameters.clone();
        // Arguments may change places at each level.
        for _ in 0..=parameters.len() {
            self.passed_on(call, &parameters, &self.summary.touches.clone())?;
        }
        self.summary.is_uneven = true;
        self.summary.cost = (self.summary.cost * ASSUMED_REPEATS).min(MAX_COST);
        Ok(())
    }

    fn touch(
        &mut self,
        pointer: Value,
        range: Option<Range>,
        writes: bool,
        example: Option<Value>,
    ) -> Result<(), Opaque> {
        for source in sources(pointer) {
            if source.is(Opcode::LLVMAlloca)
                || self.copied.contains(&source)
                || source.is_constant_variable()
            {
                continue;
            } else if source.is_global() && !source.is_shared_variable() {
                return Err(Opaque::Irregular);
            }
            let is_named = source.is_global() || self.summary.parameters.contains(&source);
            let object = is_named.then_some(source);
            self.checked(Touch { object, range: range.clone(), writes, example })?;
        }
        Ok(())
    }

    fn checked(&mut self, touch: Touch) -> Result<(), Opaque> {
        let is_anywhere = touch.object.is_none() && touch.range.is_none();
        if is_anywhere && touch.writes {
            return Err(Opaque::UnboundedWrite);
        }
        self.add(touch);
        (self.summary.touches.len() <= MAX_TOUCHES).then_some(()).ok_or(Opaque::TooLarge)
    }

    /// Ranges that differ only by constants become one.
    fn add(&mut self, touch: Touch) {
        let kind =
            |one: &Touch| (one.object, one.writes, one.example.map(|it| it.metadata("tbaa")));
        for known in self.summary.touches.iter_mut().filter(|known| kind(known) == kind(&touch)) {
            match (&mut known.range, &touch.range) {
                (None, None) => return,
                (Some(a), Some(b))
                    if a.pointer == b.pointer
                        && (&a.begin - &b.begin).as_constant().is_some()
                        && (&a.end - &b.end).as_constant().is_some() =>
                {
                    (a.begin, a.end) = (a.begin.minimum(&b.begin), a.end.maximum(&b.end));
                    return;
                }
                _ => {}
            }
        }
        self.summary.touches.push(touch);
    }
}
