//! LLVM hands a `static` function the constants that all its calls agree on, and an inlined one those of
//! its call. It then rounds a product of those before adding to it. A region's call would hide from it
//! any that are not literals.

use super::{Summaries, Summary};
use docc_llvm::{Function, Linkage, Opcode, Value};

/// How many values are looked at for one question. Past that, the answer is yes.
const MAX_STEPS: usize = 2_000;

impl Summaries<'_> {
    pub(super) fn may_stop_folding(&self, call: Value, summary: &Summary) -> bool {
        let is_static = call.callee().linkage() == Linkage::LLVMInternalLinkage;
        let may_inline = self.host.can_inline(call);
        let may_inline_both = may_inline && !self.original.has_attribute("noinline");
        let Some(copy) =
            call.block().map(|block| block.function()).filter(|_| is_static || may_inline)
        else {
            return false;
        };
        let (mut known, mut hidden) = (Vec::new(), Vec::new());
        for (&parameter, argument) in summary.parameters.iter().zip(call.call_arguments()) {
            let is_passed = |value: Value, steps: &mut usize| {
                let at = copy.parameters().iter().position(|&one| one == value);
                at.is_some_and(|at| may_inline_both || is_always_passed(self.original, at, steps))
            };
            if !argument.ty().is_pointer() && may_be_constant(argument, &mut 0, &is_passed) {
                known.push(parameter);
                hidden.extend((!argument.is_constant()).then_some(parameter));
            }
        }
        let folds = |operands: &[Value], given: &[Value]| {
            operands.iter().all(|&one| may_be_constant(one, &mut 0, &|it, _| given.contains(&it)))
        };
        let literals: Vec<Value> =
            known.iter().copied().filter(|it| !hidden.contains(it)).collect();
        !hidden.is_empty()
            && summary.foldable.iter().any(|set| folds(set, &known) && !folds(set, &literals))
    }
}

/// Whether a function may get one constant for that parameter from all its callers.
fn is_always_passed(function: Function, position: usize, steps: &mut usize) -> bool {
    function.value().linkage() == Linkage::LLVMInternalLinkage
        && function.value().users().into_iter().all(|call| {
            let caller = call.block().map(|block| block.function());
            let is_passed = |value: Value, steps: &mut usize| {
                let at = caller.and_then(|it| it.parameters().iter().position(|&one| one == value));
                caller.zip(at).is_some_and(|(caller, at)| is_always_passed(caller, at, steps))
            };
            call.called_function() == Some(function)
                && call
                    .call_arguments()
                    .get(position)
                    .is_some_and(|&it| may_be_constant(it, steps, &is_passed))
        })
}

fn may_be_constant(
    value: Value,
    steps: &mut usize,
    is_passed: &dyn Fn(Value, &mut usize) -> bool,
) -> bool {
    *steps += 1;
    let operands = match value.opcode() {
        _ if *steps > MAX_STEPS || value.is_constant() => return true,
        None => return is_passed(value, steps),
        Some(Opcode::LLVMLoad) => {
            let from = value.operand(0);
            let is_stored = || from.users().iter().any(|user| user.is(Opcode::LLVMStore));
            let is_fixed = from.underlying_object().is_constant_variable()
                || from.is_initialised_static() && !is_stored();
            if !is_fixed {
                return false;
            }
            vec![from]
        }
        Some(Opcode::LLVMPHI | Opcode::LLVMAlloca) => return false,
        Some(Opcode::LLVMCall) if value.intrinsic_name().is_some() => value.call_arguments(),
        Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => return false,
        Some(_) => value.operands(),
    };
    operands.into_iter().all(|operand| may_be_constant(operand, steps, is_passed))
}
