//! Finds a call that will stay opaque however much is inlined, without inlining anything.

use super::callees::{Memory, remembered};
use crate::allocations::allocates_or_frees;
use crate::calls::{is_understood, library_outputs};
use crate::cold::never_returns;
use crate::names::demangle;
use crate::refusal::Unliftable;
use crate::summaries::Opaque;
use docc_llvm::{Block, Function, Host, Opcode, Value};
use std::collections::HashSet;

/// In levels of calls.
const MAX_DEPTH: usize = 5;

/// For each function, a call with unknown effects that it leads to.
#[derive(Default)]
pub struct Effects(Memory<Option<Value>>);

impl Effects {
    pub fn obstacle(&self, host: &Host, code: &[Value]) -> Option<Unliftable> {
        let (call, root) =
            code.iter().find_map(|&call| Some((call, self.root(host, call, MAX_DEPTH)?)))?;
        let name = |call: Value| {
            call.called_function().map_or("a function pointer".into(), |it| demangle(&it.name()))
        };
        let why = match root.called_function() {
            _ if root != call => Opaque::Calls(name(root)),
            Some(callee) if !host.has_library_name(callee) => Opaque::Undefined,
            _ => Opaque::Effects,
        };
        Some(Unliftable::OpaqueCall { callee: name(call), why: why.to_string() })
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
    use Opcode::*;
    let is_test =
        |user: &Value| matches!(user.opcode(), Some(LLVMICmp | LLVMSwitch | LLVMBr | LLVMZExt));
    let mut pairs = call.call_arguments().into_iter().zip(callee.parameters());
    pairs.any(|(given, parameter)| given.is_constant() && parameter.users().iter().any(is_test))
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
