//! Makes a function's loops transparent: inlines what they call, and cleans up lightly.

use crate::allocations::{allocates_or_frees, may_fail};
use crate::calls::is_understood;
use crate::cold::never_returns;
use crate::refusal::{Lifted, Unliftable};
use crate::searches::unroll_searches;
use crate::summaries::Summaries;
use crate::temporaries::{mark_lifetimes, mark_uncaptured};
use crate::triage::{Triage, passes_callback};
use docc_llvm::{
    Attribute, AttributeSlot, Block, Builder, ControlFlow, Function, Host, Linkage, NaturalLoop,
    Opcode, Value,
};
use std::collections::HashSet;

/// In instructions.
const MAX_FUNCTION: usize = 50_000;
const MAX_CALLEE: usize = 600;
/// For a `static` function with one call, which clang is sure to inline.
pub(crate) const MAX_ONLY_CALLED: usize = 3_000;
pub(crate) const MAX_ACCESSOR: usize = 40;
const MAX_GROWTH: usize = 6_000;
/// How many levels of calls are inlined.
const MAX_ROUNDS: usize = 12;

/// Nothing here moves code across iterations, so loops keep the source's shape. The second SROA
/// catches what `std::min` and its kin select by reference.
const CLEAN_UP: &str = "sroa<modify-cfg>,early-cse<memssa>,simplifycfg,sroa<modify-cfg>,\
                        instsimplify,early-cse<memssa>,simplifycfg,loop-simplify,lcssa";

/// Whether any loop of the function can be lifted at all.
pub fn check_function(host: &Host, function: Function) -> Lifted<()> {
    let module = function.module();
    let has = |name| function.has_attribute(name);
    let calls_setjmp = || {
        let mut callees = function.instructions().filter_map(Value::called_function);
        callees.any(|callee| callee.has_attribute("returns_twice"))
    };
    if module.store_bytes(module.pointer()) != 8 || !module.triple().contains("linux") {
        Err(Unliftable::unsupported("targets other than 64-bit Linux"))
    } else if has("optnone") || has("minsize") {
        Err(Unliftable::NotOptimised)
    } else if has("presplitcoroutine") {
        Err(Unliftable::unsupported("coroutines"))
    } else if has("sanitize_thread") || has("sanitize_memory") {
        // Both would report the uninstrumented runtime's work as errors.
        Err(Unliftable::unsupported("code under the thread or memory sanitizer"))
    } else if has("sanitize_realtime") {
        Err(Unliftable::unsupported("functions that must not block"))
    } else if host.has_library_name(function) {
        // Generated code and the runtime may call it: an outlined `memset` becomes a call of itself.
        Err(Unliftable::unsupported("a program's own version of a library function"))
    } else if function.blocks().into_iter().any(Block::has_address_taken) {
        Err(Unliftable::unsupported("computed `goto`"))
    } else if function.instructions().count() > MAX_FUNCTION {
        Err(Unliftable::TooLarge(format!("{MAX_FUNCTION} instructions in a function")))
    } else if calls_setjmp() {
        Err(Unliftable::ReturnsTwice)
    } else {
        Ok(())
    }
}

/// Prepares `copy`, a duplicate of `original`, and returns its control flow. Nothing is inlined for
/// the sake of a loop that `triage` sets aside.
pub fn prepare(
    summaries: &Summaries,
    triage: Option<&Triage>,
    copy: Function,
    inlines: bool,
) -> ControlFlow {
    let host = summaries.host;
    inline_and_clean_up(host, copy, || {
        if inlines {
            worth_inlining(summaries, triage, &ControlFlow::of(host, copy))
        } else {
            Vec::new()
        }
    });
    let mut flow = ControlFlow::of(host, copy);
    if unroll_searches(&flow) {
        host.run_passes(copy, &format!("instsimplify,{CLEAN_UP}"));
        flow = ControlFlow::of(host, copy);
    }
    flow.children(None).for_each(hoist_thread_local_addresses);
    flow.children(None).for_each(|outermost| mark_uncaptured(summaries, outermost));
    mark_lifetimes(&flow);
    flow
}

/// Inlines all the short callees into `copy`, a duplicate of `original` that will never run.
pub(crate) fn flatten(host: &Host, original: Function, copy: Function) {
    let with_size = |call: Value| {
        let callee = call.called_function().filter(|&callee| callee != original)?;
        let size = callee.instructions().take(MAX_CALLEE + 1).count();
        (size <= MAX_CALLEE && host.can_inline(call)).then_some((call, size))
    };
    inline_and_clean_up(host, copy, || {
        host.forget(copy);
        copy.instructions().filter_map(with_size).collect()
    });
}

/// `next` gives calls to inline, with their callees' sizes.
fn inline_and_clean_up(host: &Host, copy: Function, next: impl Fn() -> Vec<(Value, usize)>) {
    let mut budget = MAX_GROWTH;
    for _ in 0..MAX_ROUNDS {
        let mut progressed = false;
        mark_dead_ends(host, copy);
        for (call, size) in next() {
            if size <= budget && call.inline() {
                budget -= size;
                progressed = true;
            }
        }
        if !progressed {
            break;
        }
        // A lambda or function pointer becomes a direct call only once it is out of memory.
        host.run_passes(copy, "sroa<preserve-cfg>");
    }
    // clang leaves a scope that has variables through a `switch` on where to go next.
    // It does the same with a plain branch, which matters if a failed allocation takes that.
    if copy.instructions().any(|one| one.is(Opcode::LLVMSwitch) || may_fail(host, one)) {
        host.run_passes(copy, "sroa<preserve-cfg>,jump-threading");
    }
    host.run_passes(copy, CLEAN_UP);
}

/// A call that cannot return leaves its loop, whether or not the program has declared that.
fn mark_dead_ends(host: &Host, function: Function) {
    let is_unmarked = |call: &Value| {
        let attributes = call.call_attributes(AttributeSlot::Function);
        !attributes.iter().any(|attribute| attribute.name == "noreturn")
    };
    let calls = function.instructions().filter(|&one| one.is_call()).filter(is_unmarked);
    let dead_ends: Vec<Value> = calls.filter(|&call| never_returns(call)).collect();
    for call in &dead_ends {
        call.add_call_attribute(AttributeSlot::Function, &Attribute::flag("noreturn"));
    }
    if !dead_ends.is_empty() {
        host.run_passes(function, "simplifycfg");
    }
}

/// With other features, a caller may fuse the multiply-adds that a callee rounds twice.
pub(crate) fn rounds_alike(caller: Function, callee: Function) -> bool {
    caller.text_attribute("target-features") == callee.text_attribute("target-features")
}

/// Calls to inline next, with their callees' sizes.
fn worth_inlining(
    summaries: &Summaries,
    triage: Option<&Triage>,
    flow: &ControlFlow,
) -> Vec<(Value, usize)> {
    let (host, original) = (summaries.host, summaries.original);
    let size = |call: Value| {
        let callee = call.called_function().filter(|&callee| callee != original)?;
        // The other call is the original's.
        let is_only_call = callee.value().linkage() == Linkage::LLVMInternalLinkage
            && callee.value().users().len() <= 2;
        let limit = if is_only_call { MAX_ONLY_CALLED } else { MAX_CALLEE };
        let size = callee.instructions().take(limit + 1).count();
        // Inlined, it might be fused where it was not. clang is sure to inline only a short one.
        let keeps_its_bits = || {
            size <= MAX_ACCESSOR
                || callee.has_attribute("alwaysinline")
                || rounds_alike(original, callee)
        };
        (size <= limit && host.can_inline(call) && keeps_its_bits()).then_some(size)
    };
    let calls_in = |block: &Block| block.instructions().into_iter().filter(|value| value.is_call());

    let is_kept =
        |one: &&NaturalLoop| triage.is_none_or(|it| it.dismiss(original, flow, one).is_none());
    let mut hopeful: HashSet<Block> =
        flow.loops.iter().filter(is_kept).map(|one| one.header).collect();
    let is_in = |loops: &HashSet<Block>, block: Block| {
        flow.loops_around(block).any(|around| loops.contains(&around.header))
    };

    // A loop with a call that stays opaque cannot be optimised, whatever else is inlined.
    for block in &flow.order {
        let is_opaque = |call: Value| {
            call.called_function().is_some()
                && !is_understood(host, call)
                && !allocates_or_frees(host, call)
                && size(call).is_none()
                && summaries.of(call).is_err()
        };
        if is_in(&hopeful, *block) && calls_in(block).any(is_opaque) {
            flow.loops_around(*block).for_each(|around| _ = hopeful.remove(&around.header));
        }
    }
    let is_hopeful = |block: Block| is_in(&hopeful, block);

    // An iterator stays in memory while any call, even outside the loop, has its address.
    let pins_loop_variable = |call: Value| {
        call.call_arguments().into_iter().map(Value::underlying_object).any(|object| {
            object.is(Opcode::LLVMAlloca)
                && object.users().into_iter().filter_map(Value::block).any(is_hopeful)
        })
    };
    let chosen = |block: Block, call: Value| {
        if is_hopeful(block) || flow.loops_around(block).next().is_some() && passes_callback(call) {
            return Some((call, size(call)?));
        }
        let size = pins_loop_variable(call).then(|| size(call))??;
        (size <= MAX_ACCESSOR).then_some((call, size))
    };
    let calls = flow.order.iter().flat_map(|block| calls_in(block).map(move |call| (*block, call)));
    calls.filter_map(|(block, call)| chosen(block, call)).collect()
}

/// Every iteration must see the calling thread's variables, whichever worker runs it.
fn hoist_thread_local_addresses(outermost: &NaturalLoop) {
    let Some(entry) = outermost.preheader.and_then(Block::terminator) else { return };
    let mut hoisted: Vec<Value> = Vec::new();
    for call in outermost.blocks.iter().flat_map(|block| block.instructions()) {
        if call.intrinsic_name().is_some_and(|name| name.starts_with("threadlocal.address")) {
            let variable = call.operand(0);
            let earlier = hoisted.iter().copied().find(|earlier| earlier.operand(0) == variable);
            let address = earlier.unwrap_or_else(|| {
                Builder::before(entry).call(call.call_signature(), call.callee(), &[variable])
            });
            hoisted.push(address);
            call.replace_uses_with(address);
            call.erase();
        }
    }
}
