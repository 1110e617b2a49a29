//! What one operation makes of operands that may be constants.

use super::{Flow, State, set};
use crate::Variables;
use crate::folding::definitions::may_cancel;
use crate::folding::ways::{Digits, Ways};
use crate::folding::{foldable_operands, reads};
use docc_sdfg::{
    BinaryOp, CastOp, Condition, ContainerId, Effects, MathFn, Operand, Operation, Storage,
    Tasklet, Type,
};

pub(super) fn all_known(state: &State, ids: &Variables) -> Ways {
    let ways = |id| state.get(id).cloned().unwrap_or_default();
    ids.iter().fold(Ways::always(), |all, id| all.given(&ways(id)))
}

pub(super) fn value(state: &State, operand: &Operand) -> Ways {
    let plain = match operand {
        Operand::Constant(constant) => return Ways::always().with_digits(Digits::of(constant)),
        Operand::Scalar(id) => Some(*id),
        Operand::Symbolic(expr, _) => expr.as_symbol(),
        Operand::Memory(_) => None,
    };
    match (plain, operand) {
        (Some(id), _) => state.get(&id).cloned().unwrap_or_default(),
        (_, Operand::Memory(from)) => {
            let place = all_known(state, &from.subset.start().symbols());
            state.get(&from.base).map(|array| array.given(&place)).unwrap_or_default()
        }
        _ => all_known(state, &reads(std::slice::from_ref(operand))),
    }
}

fn product(a: Digits, b: Digits) -> Digits {
    if a.min(b) == Digits::Zero { Digits::Zero } else { a.max(b) }
}

fn sum(a: Digits, b: Digits) -> Digits {
    if a.min(b) == Digits::Zero { a.max(b) } else { Digits::Any }
}

impl Flow<'_> {
    pub(super) fn operation(&mut self, operation: &Operation, state: &mut State) {
        self.steps += 1;
        self.note_hazards(operation, state);
        if let Some(id) = operation.assigned() {
            let ways = self.result(id, operation, state);
            set(state, id, ways);
        } else if let Some(to) = operation.written()
            && matches!(self.sdfg.storage(to.base), Storage::Stack { .. })
        {
            let stored = match operation.as_store() {
                Some((_, stored)) => value(state, stored),
                None => operation
                    .loaded()
                    .filter_map(|from| state.get(&from.base))
                    .cloned()
                    .flatten()
                    .collect(),
            };
            let is_all_constant = self.folding.values.contains_key(&to.base);
            let stored = if is_all_constant { stored } else { stored.passing() };
            let either = state.remove(&to.base).unwrap_or_default().or(stored);
            set(state, to.base, either);
        }
    }

    fn note_hazards(&mut self, operation: &Operation, state: &State) {
        // A product with a power of two is exact, and so is a function of zeros.
        let is_product = operation.as_tasklet().is_some();
        let (worst, least): (fn(_, _) -> _, _) = match is_product {
            true => (Digits::min, Digits::Any),
            false => (Digits::max, Digits::PowerOfTwo),
        };
        let is_maths = operation.effects() <= Effects::Errno;
        for operands in foldable_operands(operation).into_iter().filter(|_| is_maths) {
            let values = operands.iter().map(|operand| value(state, operand));
            let mut all = values.reduce(|all, one| all.combine(&one, worst)).unwrap_or_default();
            // Then folding differs only where it takes the addend too, since that fuses.
            if is_product && self.sdfg.original.lacks_fma {
                all = all.given(&value(state, &operation.inputs[2]));
            }
            for way in all.filter(|way| way.is_passing && way.digits >= least) {
                match way.retested.is_empty() {
                    true => _ = self.hazards.inside.add([way]),
                    false => self.suspects.push(way),
                }
            }
        }
    }

    /// LLVM may find that a loop which docc cannot count has a constant length, and unroll it.
    fn by_progress(&self, id: ContainerId, operation: &Operation) -> Ways {
        if !may_cancel(operation) {
            return Ways::default();
        }
        let value = self.definitions.value(id);
        let measured = self.loops.iter().filter(|around| around.peeling.measures_progress(&value));
        measured.flat_map(|around| around.deciding.clone().passing()).collect()
    }

    fn result(&mut self, id: ContainerId, operation: &Operation, state: &State) -> Ways {
        use {BinaryOp::*, CastOp::*};
        let inputs: Vec<Ways> = operation.inputs.iter().map(|input| value(state, input)).collect();
        let is_flag = *self.sdfg.ty(id) == Type::BOOL;
        let ways = match (operation.as_tasklet(), inputs.as_slice()) {
            (Some(Tasklet::Binary(And | Or)), [a, b]) if is_flag => a.clone().or(b.clone()),
            (Some(Tasklet::Select), [_, a, b]) => {
                let flag = operation.inputs[0].as_scalar().map_or(Condition::TRUE, Condition::Flag);
                let choice = self.choice(&flag, state);
                self.one_of(id, a.clone().or(b.clone()), &choice)
            }
            (Some(Tasklet::Binary(Mul | FMul)), [a, b]) => a.combine(b, product),
            (Some(Tasklet::Binary(Add | Sub | FAdd | FSub)), [a, b]) => a.combine(b, sum),
            (Some(Tasklet::Math(MathFn::FMulAdd)), [a, b, c]) => {
                a.combine(b, product).combine(c, sum)
            }
            (
                Some(Tasklet::Copy | Tasklet::FNeg | Tasklet::Freeze)
                | Some(Tasklet::Cast(SExt | SiToFp | FpExt | FpTrunc)),
                [only],
            ) => only.clone(),
            (_, []) => Ways::default(),
            _ => inputs.iter().fold(Ways::always(), |all, one| all.given(one)),
        };
        let ways = ways.or(self.by_progress(id, operation));
        let mut counted = self.loops.iter().filter_map(|around| around.counted);
        if !counted.any(|one| self.definitions.takes_low_bits(operation, one.counter)) {
            return ways;
        }
        let is_one_bit = |input: &Operand| matches!(input, Operand::Constant(limit) if limit.signed().is_some_and(|n| n <= 2));
        let digits = if operation.inputs.last().is_some_and(is_one_bit) {
            Digits::PowerOfTwo
        } else {
            Digits::Any
        };
        ways.or(Ways::always().passing().with_digits(digits))
    }
}
