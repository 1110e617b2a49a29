//! LLVM works out some of what a loop leaves behind, such as its counter's last value, and folds that
//! into the code after it. What a region returns is never a constant.

use super::{Constants, calls_of, foldable_operands, position};
use docc_llvm::{Function, Opcode, Value};
use std::collections::HashSet;

/// How many values are followed from one result. Past that, the answer is yes.
const MAX_FOLLOWED: usize = 500;

/// Follows results through the functions that clang may merge with theirs.
pub struct Onward {
    /// The function that the results are in a copy of.
    pub original: Function,
    pub has_fma: bool,
}

impl Onward {
    /// Whether some code may round differently if `result` is a constant.
    pub fn changes_rounding(&self, result: Value) -> bool {
        let (mut open, mut seen) = (vec![result], HashSet::from([result]));
        let mut others = Constants::given(|value: Value| {
            let is_variable = value.is(Opcode::LLVMLoad) && is_fixed_place(value.operand(0));
            (is_variable || value.opcode().is_none()).then_some(true)
        });
        while let Some(value) = open.pop() {
            for user in value.users() {
                let mut are_known = |all: &[Value]| {
                    all.iter().all(|one| seen.contains(one) || others.include(*one))
                };
                let mut sets = self.deciding_operands(user).into_iter();
                if sets.any(|set| set.contains(&value) && are_known(&set)) {
                    return true;
                }
                let next = self.receivers(result, value, user, &mut are_known);
                open.extend(next.into_iter().filter(|&one| seen.insert(one)));
            }
            if seen.len() > MAX_FOLLOWED {
                return true;
            }
        }
        false
    }

    /// Each set of operands that LLVM would evaluate otherwise than the program does.
    fn deciding_operands(&self, user: Value) -> Vec<Vec<Value>> {
        if !user.called_function().is_some_and(|callee| callee.value().is_declaration()) {
            Vec::new()
        } else if !self.has_fma && user.intrinsic_name().is_some_and(|it| it.starts_with("fmuladd"))
        {
            // Unfused, the product is rounded either way, unless the addend is folded with it.
            vec![user.call_arguments()]
        } else {
            foldable_operands(user)
        }
    }

    /// What may be a constant because `user` takes `value` as one.
    fn receivers(
        &self,
        result: Value,
        value: Value,
        user: Value,
        are_known: &mut impl FnMut(&[Value]) -> bool,
    ) -> Vec<Value> {
        let as_called = |one: Function| match result.block().map(|block| block.function()) {
            Some(copy) if one == copy => self.original,
            _ => one,
        };
        let Some(block) = user.block() else { return Vec::new() };
        let (function, called) = (block.function(), as_called(block.function()));
        match user.opcode() {
            Some(Opcode::LLVMRet) => calls_of(called),
            Some(Opcode::LLVMStore) if user.operand(0) == value => {
                let object = user.operand(1).underlying_object();
                let passed = position(function, object).into_iter().flat_map(|at| {
                    calls_of(called)
                        .into_iter()
                        .filter_map(move |call| call.call_arguments().get(at).copied())
                });
                let objects = passed.map(Value::underlying_object).chain([object]);
                let loads =
                    objects.filter(|_| is_fixed_place(user.operand(1))).flat_map(loads_from);
                loads.filter(|load| load.ty() == value.ty()).collect()
            }
            Some(Opcode::LLVMPHI | Opcode::LLVMSelect | Opcode::LLVMPtrToInt) => vec![user],
            Some(Opcode::LLVMInsertValue | Opcode::LLVMExtractValue) => vec![user],
            // Only a constant table yields a constant.
            Some(Opcode::LLVMLoad) => {
                Vec::from_iter(value.underlying_object().is_constant_variable().then_some(user))
            }
            _ => match user.called_function().filter(|callee| !callee.value().is_declaration()) {
                Some(callee) => {
                    let pairs = user.call_arguments().into_iter().zip(callee.parameters());
                    pairs.filter(|&(argument, _)| argument == value).map(|pair| pair.1).collect()
                }
                None => {
                    // The start of an array cancels in a difference.
                    let mut inputs = user.operands();
                    inputs.retain(|one| !one.is(Opcode::LLVMPtrToInt));
                    Vec::from_iter(are_known(&inputs).then_some(user))
                }
            },
        }
    }
}

/// A variable or a field, as opposed to an element with a computed index.
pub(super) fn is_fixed_place(address: Value) -> bool {
    !address.is(Opcode::LLVMGetElementPtr)
        || address.operands()[1..].iter().all(|index| index.is_constant())
            && is_fixed_place(address.operand(0))
}

/// Those of its fixed places.
pub(super) fn loads_from(object: Value) -> Vec<Value> {
    let (mut addresses, mut loads) =
        (Vec::from_iter((!object.is_zero()).then_some(object)), Vec::new());
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            if user.is(Opcode::LLVMLoad) {
                loads.push(user);
            } else if user.ty().is_pointer()
                && user.underlying_object() == object
                && user != address
                && (user.is_constant()
                    || user.is(Opcode::LLVMGetElementPtr) && is_fixed_place(user))
            {
                addresses.push(user);
            }
        }
    }
    loads
}
