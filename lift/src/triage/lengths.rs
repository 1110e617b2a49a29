//! How many iterations a loop can have, by its constants and the arrays that it steps through.

use super::counters::{Counters, tested};
use docc_llvm::{Block, Function, IntPredicate, Linkage, Opcode, Ty, TypeKind, Value, ValueKind};
use std::collections::HashSet;

/// How many pointers are followed to find one array.
const MAX_STEPS: usize = 64;
const MAX_PLACEHOLDER: u64 = 8;

pub struct Sizes<'a> {
    /// The unit's functions. Any other is a copy.
    pub originals: &'a HashSet<Function>,
    /// The function that has the loop, or whose copy has.
    pub original: Function,
}

impl Sizes<'_> {
    pub fn most_iterations(&self, counters: &Counters) -> Option<u64> {
        let of_counter = |(counter, step): (Value, i128)| {
            let span = match counter.ty().is_pointer() {
                true => self.bytes_from(counters.start(counter)?, function_of(counter)?, &mut {
                    MAX_STEPS
                }),
                false => {
                    let uses = near(counters, counter)
                        .into_iter()
                        .flat_map(|value| value.users().into_iter().map(move |user| (value, user)));
                    let span = |(value, user): (Value, Value)| match user.opcode()? {
                        Opcode::LLVMGetElementPtr => self.elements(user, value),
                        Opcode::LLVMICmp => distance(counters, user, counter, step),
                        _ => None,
                    };
                    uses.filter(|&(_, user)| always_runs(counters, user)).filter_map(span).min()
                }
            };
            Some(span? / u64::try_from(step.unsigned_abs()).ok()?)
        };
        counters.with_steps().into_iter().filter_map(of_counter).min()
    }

    /// How many values an index of an address can take.
    fn elements(&self, address: Value, index: Value) -> Option<u64> {
        let function = function_of(address)?;
        if address.operand(1) == index {
            let bytes = self.bytes_from(address.operand(0), function, &mut { MAX_STEPS })?;
            return bytes.checked_div(function.module().store_bytes(address.indexed_types()[0]));
        }
        let position = address.operands()[2..].iter().position(|&one| one == index)?;
        Some(address.indexed_types()[position]).filter(|&ty| is_sized_array(ty)).map(Ty::count)
    }

    /// The size of the variable or field that a pointer of `function` points into.
    fn bytes_from(&self, pointer: Value, function: Function, fuel: &mut usize) -> Option<u64> {
        *fuel = fuel.checked_sub(1)?;
        let size = |ty: Ty| is_whole(ty).then(|| function.module().store_bytes(ty));
        if pointer.kind() == ValueKind::LLVMGlobalVariableValueKind {
            size(pointer.contents_type())
        } else if pointer.kind() == ValueKind::LLVMArgumentValueKind {
            let position = function.parameters().iter().position(|&one| one == pointer)?;
            let mut calls = self.all_calls(function)?.into_iter();
            calls.try_fold(0, |most: u64, call| {
                let argument = *call.call_arguments().get(position)?;
                Some(most.max(self.bytes_from(argument, function_of(call)?, fuel)?))
            })
        } else if let Some(offsets) = pointer.gep_offsets(function.module()) {
            let types = pointer.indexed_types();
            let field =
                types.windows(2).rfind(|pair| pair[0].kind() == TypeKind::LLVMStructTypeKind);
            field
                .and_then(|pair| size(pair[1]))
                .or_else(|| self.bytes_from(offsets.base, function, fuel))
        } else {
            pointer.static_alloca_bytes()
        }
    }

    /// `None` if there may be others.
    fn all_calls(&self, function: Function) -> Option<Vec<Value>> {
        let function = if self.originals.contains(&function) { function } else { self.original };
        let mut users = function.value().users();
        users.retain(|&user| function_of(user).is_none_or(|at| self.originals.contains(&at)));
        let is_complete = function.value().linkage() == Linkage::LLVMInternalLinkage
            && !users.is_empty()
            && users.iter().all(|user| user.called_function() == Some(function));
        is_complete.then_some(users)
    }
}

fn function_of(instruction: Value) -> Option<Function> {
    instruction.block().map(Block::function)
}

/// An array of a few elements at the end of a struct is an old way to write one of any length.
fn is_sized_array(ty: Ty) -> bool {
    ty.kind() == TypeKind::LLVMArrayTypeKind && ty.count() > MAX_PLACEHOLDER
}

/// Whether it is an aggregate that has nothing beyond its declared end.
fn is_whole(ty: Ty) -> bool {
    let is_open = |last: &Ty| {
        matches!(last.kind(), TypeKind::LLVMArrayTypeKind | TypeKind::LLVMStructTypeKind)
            && !is_whole(*last)
    };
    match ty.kind() {
        TypeKind::LLVMStructTypeKind => ty.fields().last().is_some_and(|last| !is_open(last)),
        _ => is_sized_array(ty),
    }
}

/// A counter, and the values that are it but for a widening or a constant.
fn near(counters: &Counters, counter: Value) -> Vec<Value> {
    let (mut found, mut position) = (vec![counter], 0);
    while let Some(&value) = found.get(position).filter(|_| position < MAX_STEPS) {
        position += 1;
        let follows = |user: &Value| match user.opcode() {
            Some(Opcode::LLVMSExt | Opcode::LLVMZExt) => true,
            Some(Opcode::LLVMAdd | Opcode::LLVMSub) => {
                user.operands().iter().any(|one| one.is_constant())
            }
            _ => false,
        };
        found.extend(
            value.users().into_iter().filter(|user| counters.contains(*user) && follows(user)),
        );
    }
    found
}

/// How far a counter gets before this test ends the loop.
fn distance(counters: &Counters, test: Value, counter: Value, step: i128) -> Option<u64> {
    let exit = counters.exits().find(|&exit| tested(exit) == Some(test))?;
    let stays = *exit.block()?.successors().first()?;
    if !counters.flow.contains(counters.of, stays) || !always_runs(counters, exit) {
        return None;
    }
    let limit = test.operand(1).signed_constant()?;
    let start = counters.start(counter)?.signed_constant();
    let start = match (test.int_predicate(), step > 0) {
        // The limit is negative here if it is in the top half of its type.
        (IntPredicate::LLVMIntULT | IntPredicate::LLVMIntULE, true) if limit > 0 => {
            start.unwrap_or(0)
        }
        (IntPredicate::LLVMIntSLT | IntPredicate::LLVMIntSLE, true)
        | (IntPredicate::LLVMIntSGT | IntPredicate::LLVMIntSGE, false)
        | (IntPredicate::LLVMIntNE, _) => start?,
        _ => return None,
    };
    u64::try_from(limit.checked_sub(start)?.checked_mul(step.signum())?).ok()
}

/// Whether every iteration that goes on to another passes this instruction.
fn always_runs(counters: &Counters, instruction: Value) -> bool {
    let Counters { flow, of } = *counters;
    let mut latches = of.blocks.iter().filter(|block| block.successors().contains(&of.header));
    counters.contains(instruction)
        && latches.all(|&latch| {
            std::iter::successors(Some(latch), |&block| flow.immediate_dominator(block))
                .any(|block| Some(block) == instruction.block())
        })
}
