//! States the facts that let the variables which a loop passes to calls be private to an iteration.

use crate::calls::is_understood;
use crate::summaries::Summaries;
use docc_llvm::{Attribute, AttributeSlot, Builder, ControlFlow, NaturalLoop, Value};

/// A function with a summary keeps no pointer, which LLVM has yet to find out.
pub fn mark_uncaptured(summaries: &Summaries, outermost: &NaturalLoop) {
    let calls = outermost.blocks.iter().flat_map(|block| block.instructions());
    for call in calls.filter(|&one| one.is_call() && !is_understood(summaries.host, one)) {
        for (at, argument) in (0..).zip(call.call_arguments()) {
            let is_wanted = argument.ty().is_pointer() && !argument.is_constant();
            if is_wanted && summaries.has_looked_into(call) {
                // Its value is a set of ways to capture, and 0 is none.
                call.add_call_attribute(AttributeSlot::Argument(at), &Attribute::flag("captures"));
            }
        }
    }
}

/// clang leaves unmarked the copy of a struct that is passed by value.
pub fn mark_lifetimes(flow: &ControlFlow) {
    for slot in flow.order[0].instructions() {
        let Some(bytes) = slot.static_alloca_bytes() else { continue };
        let users = slot.users();
        let block = users.first().and_then(|user| user.block());
        let Some(block) =
            block.filter(|&at| users.len() == 2 && flow.loops_around(at).next().is_some())
        else {
            continue;
        };
        let all = block.instructions();
        let places: Vec<usize> = (0..all.len()).filter(|&at| users.contains(&all[at])).collect();
        let [first, last] = places[..] else { continue };
        let copies_whole =
            all[first].intrinsic_name().is_some_and(|name| name.starts_with("memcpy"))
                && all[first].operand(0) == slot
                && all[first].operand(2).constant_bits() == Some(bytes.into());
        if (copies_whole || is_passed_as(all[first], slot, "sret"))
            && is_passed_as(all[last], slot, "byval")
            && let Some(&next) = all.get(last + 1)
        {
            Builder::before(all[first]).call_intrinsic("lifetime.start", &[slot]);
            Builder::before(next).call_intrinsic("lifetime.end", &[slot]);
        }
    }
}

fn is_passed_as(call: Value, slot: Value, attribute: &str) -> bool {
    let has_it = |at| {
        call.call_attributes(AttributeSlot::Argument(at)).iter().any(|one| one.name == attribute)
    };
    call.is_call() && (0..).zip(call.call_arguments()).any(|(at, it)| it == slot && has_it(at))
}
