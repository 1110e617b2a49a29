//! Which values LLVM may come to know. It rounds a product of those before adding to it, and turns
//! `pow` of one into other operations, so a region must not learn more or less than the original.

mod equalities;
mod last_stores;
mod last_values;
mod repeats;
mod results;
mod stored;
mod zeros;

pub use equalities::may_fold_equalities;
pub use last_stores::may_fold_last_stores;
pub use last_values::may_fold_last_values;
pub use repeats::may_fold_repeats;
pub use results::Onward;
pub use stored::stored_and_other_products;
pub use zeros::may_fold_zeros;

use docc_llvm::{Block, Function, Opcode, Value};
use docc_sdfg::MathFn;
use std::collections::HashMap;

/// How many values are looked at in one function. Past that, the answer is yes.
const MAX_VALUES: usize = 2_000;
/// How far back the branch that chooses a phi's value is looked for.
const MAX_BLOCKS: usize = 8;

/// Each set of operands whose being constant would change the instruction's result.
pub fn foldable_operands(instruction: Value) -> Vec<Vec<Value>> {
    let Some(callee) = instruction.called_function() else { return Vec::new() };
    let (name, arguments) = (callee.name(), instruction.call_arguments());
    let stem = name.trim_start_matches("llvm.").split('.').next().unwrap_or_default();
    let is_maths = callee.value().is_declaration()
        && instruction.ty().has_floats()
        && !arguments.is_empty()
        && arguments.iter().all(|one| one.ty().has_floats());
    match MathFn::from_name(stem) {
        Some(MathFn::FMulAdd) => vec![arguments[..2].to_vec()],
        _ if stem.starts_with("pow") => arguments.into_iter().map(|one| vec![one]).collect(),
        // LLVM evaluates `tanhf` as `tanh`, and with the libm of the machine that compiles.
        None if is_maths && !stem.starts_with("sqrt") => vec![arguments],
        _ => Vec::new(),
    }
}

pub fn position(function: Function, parameter: Value) -> Option<usize> {
    function.parameters().iter().position(|&one| one == parameter)
}

fn calls_of(function: Function) -> Vec<Value> {
    let users = function.value().users().into_iter();
    users.filter(|user| user.called_function() == Some(function)).collect()
}

/// Answers for one function. In doubt it says that a value may become a constant.
pub struct Constants<F> {
    /// The answer for a value, if the asker has one. A parameter without one is never a constant.
    given: F,
    known: HashMap<Value, bool>,
}

impl<F: FnMut(Value) -> Option<bool>> Constants<F> {
    pub fn given(given: F) -> Self {
        Constants { given, known: HashMap::new() }
    }

    pub fn include_all(&mut self, values: &[Value]) -> bool {
        values.iter().all(|&value| self.include(value))
    }

    pub fn include(&mut self, value: Value) -> bool {
        if value.is_constant() {
            return true;
        } else if let Some(&answer) = self.known.get(&value) {
            return answer;
        } else if self.known.len() > MAX_VALUES {
            return true;
        }
        // A value that depends on itself is one once its loop is unrolled.
        self.known.insert(value, true);
        let answer = (self.given)(value).unwrap_or_else(|| self.by_definition(value));
        self.known.insert(value, answer);
        answer
    }

    fn by_definition(&mut self, value: Value) -> bool {
        match value.opcode() {
            None | Some(Opcode::LLVMAlloca) => false,
            Some(Opcode::LLVMLoad) => {
                let from = value.operand(0);
                let is_stored = || from.users().iter().any(|user| user.is(Opcode::LLVMStore));
                let is_fixed = from.underlying_object().is_constant_variable()
                    || from.is_initialised_static() && !is_stored();
                is_fixed && self.include(from)
            }
            Some(Opcode::LLVMPHI) => {
                let (values, blocks): (Vec<_>, Vec<_>) = value.incoming().into_iter().unzip();
                let mut choices = blocks.into_iter().chain(value.block()).filter_map(last_choice);
                choices.any(|choice| self.include(choice))
                    && values.into_iter().any(|one| self.include(one))
            }
            Some(Opcode::LLVMSelect) => {
                self.include(value.operand(0)) && (1..3).any(|arm| self.include(value.operand(arm)))
            }
            Some(Opcode::LLVMCall | Opcode::LLVMInvoke) => {
                // Of functions that are defined elsewhere, LLVM evaluates only maths.
                let arguments = value.call_arguments();
                let is_maths =
                    !arguments.is_empty() && arguments.iter().all(|one| !one.ty().is_pointer());
                value.called_function().is_some_and(|it| is_maths || !it.value().is_declaration())
                    && self.include_all(&arguments)
            }
            Some(_) => self.include_all(&value.operands()),
        }
    }
}

/// The condition of the block's branch, or else of the one that leads to it.
fn last_choice(mut block: Block) -> Option<Value> {
    for _ in 0..MAX_BLOCKS {
        let last = block.terminator()?;
        if block.successors().len() > 1 && !last.is_call() {
            return Some(last.operand(0));
        }
        block = block.only_predecessor()?;
    }
    None
}
