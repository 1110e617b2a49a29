//! Which of a loop's variables may step evenly, and whether its exits depend on one.

use crate::prepare::MAX_ACCESSOR;
use docc_llvm::{Block, ControlFlow, NaturalLoop, Opcode, Value};
use std::collections::HashSet;

/// How many values one question about a step looks at. Past it, the step may be even.
const MAX_STEPS: usize = 200;

/// How far a value is ahead of a loop's variable.
#[derive(Clone, Copy, PartialEq)]
enum Lead {
    Constant(i128),
    /// It may be the same in every iteration.
    Steady,
    Erratic,
}

impl Lead {
    fn plus(self, amount: Lead) -> Lead {
        match (self, amount) {
            (Lead::Erratic, _) | (_, Lead::Erratic) => Lead::Erratic,
            (Lead::Constant(a), Lead::Constant(b)) => Lead::Constant(a.wrapping_add(b)),
            _ => Lead::Steady,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Counters<'a> {
    pub flow: &'a ControlFlow,
    pub of: &'a NaturalLoop,
}

impl Counters<'_> {
    pub fn contains(&self, value: Value) -> bool {
        value.block().is_some_and(|block| self.flow.contains(self.of, block))
    }

    /// Each variable that has a constant step, with that step.
    pub fn with_steps(&self) -> Vec<(Value, i128)> {
        let with_step = |variable| match self.step(variable, &mut { MAX_STEPS }) {
            Lead::Constant(step) if step != 0 => Some((variable, step)),
            _ => None,
        };
        self.of.header.phis().into_iter().filter_map(with_step).collect()
    }

    pub fn may_count(&self, variable: Value) -> bool {
        self.step(variable, &mut { MAX_STEPS }) != Lead::Erratic
    }

    /// What a variable is on entry, if there is one way in.
    pub fn start(&self, variable: Value) -> Option<Value> {
        let mut ways = variable.incoming();
        ways.retain(|&(_, from)| !self.flow.contains(self.of, from));
        (ways.len() == 1).then(|| ways[0].0)
    }

    /// The branches that can leave the loop.
    pub fn exits(&self) -> impl Iterator<Item = Value> {
        let is_outside = |next: &Block| !self.flow.contains(self.of, *next);
        let leaves = move |block: &&Block| block.successors().iter().any(is_outside);
        self.of.blocks.iter().filter(leaves).filter_map(|block| block.terminator())
    }

    /// Whether some exit may depend on a counter, or on an iterator that is still in memory.
    pub fn may_be_counted(&self) -> bool {
        let is_local = |pointer: Value| pointer.underlying_object().is(Opcode::LLVMAlloca);
        self.steering().into_iter().filter(|&value| self.contains(value)).any(|value| {
            if self.is_variable(value) {
                self.may_count(value)
            } else if value.is(Opcode::LLVMLoad) {
                let object = value.operand(0).underlying_object();
                is_accessor_call(object) || is_local(object) && self.may_step(object)
            } else {
                is_accessor_call(value) && value.call_arguments().into_iter().any(is_local)
            }
        })
    }

    /// Whether it starts or ends at something that the loop around it computes.
    pub fn length_varies_in(&self, around: &NaturalLoop) -> bool {
        let outer = Counters { of: around, ..*self };
        let on_entry =
            |value| if self.is_variable(value) { self.start(value) } else { Some(value) };
        let mut given = self.steering().into_iter().filter_map(on_entry);
        given.any(|value| !self.contains(value) && !outer.is_steady(value, &mut { MAX_STEPS }))
    }

    fn is_variable(&self, value: Value) -> bool {
        value.is(Opcode::LLVMPHI) && value.block() == Some(self.of.header)
    }

    fn may_step(&self, local: Value) -> bool {
        let is_it = |pointer: Value| pointer.underlying_object() == local;
        let mut code = self.of.blocks.iter().flat_map(|block| block.instructions());
        code.any(|one| match one.is(Opcode::LLVMStore) {
            true => {
                is_it(one.operand(1))
                    && one
                        .operand(1)
                        .gep_offsets(self.of.header.function().module())
                        .is_none_or(|at| at.indices.is_empty())
            }
            false => is_accessor_call(one) && one.call_arguments().into_iter().any(is_it),
        })
    }

    /// All that the exits depend on within one iteration, other than through memory.
    fn steering(&self) -> Vec<Value> {
        let mut found: Vec<Value> = self.exits().filter_map(tested).collect();
        let (mut seen, mut position): (HashSet<Value>, _) = (found.iter().copied().collect(), 0);
        while let Some(&value) = found.get(position) {
            position += 1;
            if !self.contains(value) || self.is_variable(value) || value.is(Opcode::LLVMLoad) {
                continue;
            }
            let mut inputs = value.operands();
            if value.is(Opcode::LLVMPHI) {
                // As in `i < n && !found`.
                let fork = value.block().and_then(|block| self.flow.immediate_dominator(block));
                let ways = value.incoming().into_iter().map(|(_, from)| from).chain(fork);
                inputs.extend(ways.filter_map(Block::terminator).filter_map(tested));
            }
            found.extend(inputs.into_iter().filter(|&input| seen.insert(input)));
        }
        found
    }

    fn step(&self, variable: Value, fuel: &mut usize) -> Lead {
        let mut ways = variable.incoming();
        ways.retain(|&(_, from)| self.flow.contains(self.of, from));
        self.merged(ways, variable, fuel)
    }

    /// Ways that differ make a variable step unevenly.
    fn merged(&self, ways: Vec<(Value, Block)>, variable: Value, fuel: &mut usize) -> Lead {
        let mut leads = ways.into_iter().map(|(value, _)| self.lead(value, variable, fuel));
        let first = leads.next().unwrap_or(Lead::Erratic);
        let is_even = first != Lead::Erratic && leads.all(|other| other == first);
        if is_even { first } else { Lead::Erratic }
    }

    fn lead(&self, value: Value, variable: Value, fuel: &mut usize) -> Lead {
        use Opcode::*;
        if value == variable {
            return Lead::Constant(0);
        } else if !self.contains(value) {
            return Lead::Erratic;
        } else if *fuel == 0 || self.is_variable(value) {
            return Lead::Steady;
        }
        *fuel -= 1;
        let block = value.block().expect("it is in the loop");
        let inner = self.flow.loops_around(block).next().filter(|inner| inner.header == block);
        match (value.opcode().expect("it is an instruction"), inner) {
            (LLVMPHI, Some(inner)) => {
                let inner = Counters { of: inner, ..*self };
                let start = inner.start(value).map(|start| self.lead(start, variable, fuel));
                start.unwrap_or(Lead::Steady).plus(inner.step(value, fuel)).plus(Lead::Steady)
            }
            (LLVMPHI, None) => self.merged(value.incoming(), variable, fuel),
            (LLVMAdd, _) => {
                let [a, b] = [0, 1].map(|index| value.operand(index));
                match self.lead(a, variable, fuel).plus(self.amount(b, 1, fuel)) {
                    Lead::Erratic => self.lead(b, variable, fuel).plus(self.amount(a, 1, fuel)),
                    lead => lead,
                }
            }
            (LLVMSub, _) => {
                let amount = self.amount(value.operand(1), -1, fuel);
                self.lead(value.operand(0), variable, fuel).plus(amount)
            }
            (LLVMGetElementPtr, _) => {
                let offsets = value.gep_offsets(block.function().module());
                let Some(offsets) = offsets else { return Lead::Steady };
                let base = self.lead(offsets.base, variable, fuel);
                let base = base.plus(Lead::Constant(offsets.constant.into()));
                let add = |sum: Lead, &(index, scale): &(Value, i64)| {
                    sum.plus(self.amount(index, scale.into(), fuel))
                };
                offsets.indices.iter().fold(base, add)
            }
            (LLVMSExt | LLVMZExt | LLVMTrunc | LLVMPtrToInt | LLVMIntToPtr | LLVMFreeze, _) => {
                self.lead(value.operand(0), variable, fuel)
            }
            // A clamp, a checked addition, or `next(i)`.
            (LLVMSelect | LLVMExtractValue | LLVMCall | LLVMInvoke, _) => {
                let mut inputs = value.operands().into_iter();
                let follows = inputs.any(|one| self.lead(one, variable, fuel) != Lead::Erratic);
                if follows { Lead::Steady } else { Lead::Erratic }
            }
            _ => Lead::Erratic,
        }
    }

    fn amount(&self, value: Value, scale: i128, fuel: &mut usize) -> Lead {
        match value.signed_constant() {
            Some(constant) => Lead::Constant(constant.wrapping_mul(scale)),
            None if self.is_steady(value, fuel) => Lead::Steady,
            None => Lead::Erratic,
        }
    }

    /// It may be, unless it comes from something that an iteration hands on or chooses.
    fn is_steady(&self, value: Value, fuel: &mut usize) -> bool {
        if !self.contains(value) || *fuel == 0 {
            return true;
        }
        *fuel -= 1;
        !value.is(Opcode::LLVMPHI)
            && value.operands().into_iter().all(|operand| self.is_steady(operand, fuel))
    }
}

/// What a conditional branch or a `switch` goes by.
pub fn tested(terminator: Value) -> Option<Value> {
    let is_choice = terminator.is(Opcode::LLVMSwitch)
        || terminator.is(Opcode::LLVMBr) && terminator.operands().len() > 1;
    is_choice.then(|| terminator.operand(0))
}

fn is_accessor_call(value: Value) -> bool {
    value.called_function().is_some_and(|callee| {
        !callee.value().is_declaration() && callee.instructions().nth(MAX_ACCESSOR).is_none()
    })
}
