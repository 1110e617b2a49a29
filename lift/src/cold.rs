//! The ways out of a loop that end the program or throw. A region need not follow them: it only
//! marks their tests, and its guard must then find that none fires.

use docc_llvm::{Block, ControlFlow, NaturalLoop, Opcode, Value};
use std::collections::HashSet;

/// How much may be reported or cleaned up on the way to the end.
const MAX_BLOCKS: usize = 64;

/// The blocks outside a loop that it can go to.
pub fn exits(flow: &ControlFlow, root: &NaturalLoop) -> Vec<Block> {
    let mut exits = Vec::new();
    for next in root.blocks.iter().flat_map(|block| block.successors()) {
        if !flow.contains(root, next) && !exits.contains(&next) {
            exits.push(next);
        }
    }
    exits
}

pub fn cold_exits(flow: &ControlFlow, root: &NaturalLoop) -> Vec<Block> {
    let all = exits(flow, root);
    let mut cold = all.clone();
    cold.retain(|&exit| is_landing_pad(exit) || doomed(flow, root, exit).is_some());
    if cold.len() == all.len() {
        // The program ends soon after the loop anyway. A `break` joins the usual way there.
        let is_latch = |block: &&Block| block.successors().contains(&root.header);
        let testers = root.blocks.iter().filter(is_latch).chain([&root.header]);
        let usual = testers.flat_map(|block| block.successors()).find(|next| all.contains(next));
        let Some(usual) = usual.and_then(|usual| doomed(flow, root, usual)) else {
            return Vec::new();
        };
        let is_apart = |way: HashSet<Block>| way.is_disjoint(&usual);
        cold.retain(|&exit| doomed(flow, root, exit).is_none_or(is_apart));
    }
    cold
}

fn is_landing_pad(block: Block) -> bool {
    block.instructions().iter().any(|one| one.is(Opcode::LLVMLandingPad))
}

/// The blocks that follow `exit`, if all ways through them end in a call that does not return.
fn doomed(flow: &ControlFlow, root: &NaturalLoop, exit: Block) -> Option<HashSet<Block>> {
    let (mut seen, mut waiting) = (HashSet::new(), vec![exit]);
    while let Some(block) = waiting.pop() {
        if flow.contains(root, block) || seen.len() > MAX_BLOCKS {
            return None;
        } else if !seen.insert(block) {
            continue;
        }
        let last = block.terminator()?;
        match last.opcode()? {
            Opcode::LLVMRet => return None,
            Opcode::LLVMInvoke => waiting.push(block.successors()[0]),
            _ => waiting.extend(block.successors()),
        }
    }
    Some(seen)
}

/// Whether it calls a function of this unit that has no way to return, such as `die`.
pub fn never_returns(call: Value) -> bool {
    call.called_function().is_some_and(|callee| {
        let returns = |block: Block| block.terminator().is_none_or(|last| last.is(Opcode::LLVMRet));
        callee.is_the_one_that_runs()
            && !callee.has_attribute("naked")
            && !callee.blocks().into_iter().rev().any(returns)
    })
}
