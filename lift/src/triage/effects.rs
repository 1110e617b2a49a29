//! Finds a call that will stay opaque however much is inlined, without inlining anything.

use super::callees::{Memory, remembered};
use crate::allocations::allocates_or_frees;
use crate::calls::{is_understood, library_outputs};
use crate::cold::never_returns;
use crate::names::callee_name;
use crate::refusal::Unliftable;
use crate::summaries::Opaque;
use docc_llvm::{Block, Function, Host, Opcode, Value};
use std::collections::HashSet;

/// In levels of calls.
const MAX_DEPTH: usize = 5;
/// How far a constant argument is followed on its way to a test.
const MAX_HOPS: usize = 2;

/// For each function, a call with unknown effects that it leads to.
#[derive(Default)]
pub struct Effects(Memory<Option<Value>>);

impl Effects {
    pub fn obstacle(&self, host: &Host, code: &[Value]) -> Option<Unliftable> {
        let (call, root) =
            code.iter().find_map(|&call| Some((call, self.root(host, call, MAX_DEPTH)?)))?;
        let why = match root.called_function() {
            _ if root != call => Opaque::Calls(callee_name(root)),
            Some(callee) if !host.has_library_name(callee) => Opaque::Undefined,
            _ => Opaque::Effects,
        };
        Some(Unliftable::OpaqueCall { callee: callee_name(call), why: why.to_string() })
    }

    fn root(&self, host: &Host, call: Value, depth: usize) -> Option<Value> {
        if !call.is(Opcode::LLVMCall) || is_understood(host, call) || allocates_or_frees(host, call)
        {
            return None;
        }
        let Some(callee) = call.called_function() else {
            return is_chosen_at_run_time(call.callee()).then_some(call);
        };
        if callee.value().is_declaration() {
            return library_outputs(host, call).is_none().then_some(call);
        } else if depth == 0 || may_be_switched_off(call, callee) {
            return None;
        }
        remembered(&self.0, (callee, depth), || {
            let mut code = returning_blocks(callee).into_iter().flat_map(Block::instructions);
            code.find_map(|inner| self.root(host, inner, depth - 1))
        })
    }
}

/// Inlining may turn any other pointer into a function's name.
fn is_chosen_at_run_time(pointer: Value) -> bool {
    pointer.is(Opcode::LLVMLoad) && {
        let holder = pointer.operand(0).underlying_object();
        holder.is(Opcode::LLVMLoad) || holder.is_global() && !holder.is_constant_variable()
    }
}

/// As by `verbose = 0`.
fn may_be_switched_off(call: Value, callee: Function) -> bool {
    let mut pairs = call.call_arguments().into_iter().zip(callee.parameters());
    pairs.any(|(given, parameter)| given.is_constant() && is_tested(parameter, MAX_HOPS))
}

/// Also after masking it, or passing it on.
fn is_tested(value: Value, hops: usize) -> bool {
    use Opcode::*;
    value.users().into_iter().any(|user| match (user.opcode(), user.called_function()) {
        (Some(LLVMICmp | LLVMSwitch | LLVMBr | LLVMZExt), _) => true,
        _ if hops == 0 => false,
        (Some(LLVMAnd), _) => is_tested(user, hops - 1),
        (_, Some(callee)) if !callee.value().is_declaration() => {
            let mut pairs = user.call_arguments().into_iter().zip(callee.parameters());
            pairs.any(|(given, parameter)| given == value && is_tested(parameter, hops - 1))
        }
        _ => false,
    })
}

/// The instructions of those `blocks` that do not lead only to a call that never returns.
pub fn surviving_code(blocks: &[Block]) -> Vec<Value> {
    let mut fatal = HashSet::new();
    for &block in blocks.iter().rev() {
        if block.instructions().into_iter().any(never_returns)
            || block.successors().iter().all(|next| fatal.contains(next))
        {
            fatal.insert(block);
        }
    }
    blocks.iter().filter(|block| !fatal.contains(block)).flat_map(|at| at.instructions()).collect()
}

/// Those that may lead to a `ret`. A region need not follow the others.
fn returning_blocks(function: Function) -> Vec<Block> {
    let (mut blocks, mut returning) = (function.blocks(), HashSet::new());
    // One pass from the end misses only some blocks of loops.
    for &block in blocks.iter().rev() {
        let returns = block.terminator().is_some_and(|last| last.is(Opcode::LLVMRet))
            || block.successors().iter().any(|next| returning.contains(next));
        if returns && !block.instructions().into_iter().any(never_returns) {
            returning.insert(block);
        }
    }
    blocks.retain(|block| returning.contains(block));
    blocks
}
