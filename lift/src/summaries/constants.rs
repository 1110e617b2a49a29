//! LLVM hands a `static` function the constants that all its calls agree on, and an inlined one those of
//! its call. A region's call would hide from it any that are not literals.

use super::{Summaries, Summary};
use crate::constants::{Constants, position};
use docc_llvm::{Function, Linkage, Opcode, Value};
use std::cell::Cell;

/// How many calls are looked at for one question. Past that, the answer is yes.
const MAX_CALLS: usize = 200;

impl Summaries<'_> {
    /// `is_carried` tells the phis of the loops around the call, which no unrolling comes in time for.
    pub(super) fn may_stop_folding(
        &self,
        call: Value,
        summary: &Summary,
        is_carried: impl Fn(Value) -> bool,
    ) -> bool {
        let is_static = call.callee().linkage() == Linkage::LLVMInternalLinkage;
        let may_inline = self.host.can_inline(call);
        let may_inline_both = may_inline && !self.original.has_attribute("noinline");
        let Some(copy) =
            call.block().map(|block| block.function()).filter(|_| is_static || may_inline)
        else {
            return false;
        };
        let calls = Cell::new(0);
        let mut here = Constants::given(|value: Value| match position(copy, value) {
            Some(at) => Some(may_inline_both || is_always_passed(self.original, at, &calls)),
            None => (value.is(Opcode::LLVMPHI) && is_carried(value)).then_some(false),
        });
        let (mut known, mut literals) = (Vec::new(), Vec::new());
        for (&parameter, argument) in summary.parameters.iter().zip(call.call_arguments()) {
            if !argument.ty().is_pointer() && here.include(argument) {
                known.push(parameter);
                literals.extend(argument.is_constant().then_some(parameter));
            }
        }
        let [mut with_all, mut with_literals] = [&known, &literals]
            .map(|given| Constants::given(move |value| given.contains(&value).then_some(true)));
        known != literals
            && summary
                .foldable
                .iter()
                .any(|set| with_all.include_all(set) && !with_literals.include_all(set))
    }
}

/// Whether a function may get one constant for that parameter from all its callers.
fn is_always_passed(function: Function, at: usize, calls: &Cell<usize>) -> bool {
    let passes = |call: Value| {
        let Some(caller) = call.block().map(|block| block.function()) else { return false };
        let mut there = Constants::given(|value| {
            Some(is_always_passed(caller, position(caller, value)?, calls))
        });
        calls.update(|count| count + 1);
        call.called_function() == Some(function)
            && (calls.get() > MAX_CALLS
                || call.call_arguments().get(at).is_some_and(|&it| there.include(it)))
    };
    function.value().linkage() == Linkage::LLVMInternalLinkage
        && function.value().users().into_iter().all(passes)
}
