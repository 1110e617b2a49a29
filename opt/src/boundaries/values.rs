//! The values of integer operations in the interior, where selects, extrema and remainders are decided.

use super::interior::{Rows, Walker};
use crate::bounds::{LARGE, interval};
use docc_sdfg::{
    BinaryOp, CastOp, Constant, Expr, Flags, IntPredicate, MathFn, Operand, Operation, Tasklet,
    Type,
};

const MAX_NEEDS: usize = 16;
/// `(i + 2 * n) % n` is as far round as an index is likely to go.
const MAX_TURNS: f64 = 4.0;

/// An integer that equals `expr` modulo its width, wherever none of `needs` is negative.
#[derive(Clone)]
pub struct Integer {
    pub expr: Expr,
    /// Read as signed, it is `expr` itself.
    is_exact: bool,
    pub needs: Vec<Expr>,
}

impl Integer {
    pub fn exactly(expr: Expr) -> Integer {
        Integer { expr, is_exact: true, needs: Vec::new() }
    }

    pub fn combine(&self, other: &Integer, expr: Expr) -> Integer {
        let mut needs = self.needs.clone();
        needs.extend(other.needs.iter().filter(|need| !self.needs.contains(need)).cloned());
        Integer { expr, is_exact: self.is_exact && other.is_exact, needs }
    }
}

fn bit(holds: bool) -> Operand {
    Operand::Constant(Constant::int(1, holds.into()))
}

impl Walker<'_> {
    pub(super) fn integer(&self, operand: &Operand) -> Option<Integer> {
        let bits =
            self.sdfg.operand_type(operand).int_bits().filter(|bits| (2..=64).contains(bits))?;
        match operand {
            Operand::Constant(value) => {
                Some(Integer::exactly(value.signed()?.into())).filter(|it| it.expr.is_small())
            }
            Operand::Scalar(id) if self.known.contains_key(id) => self.known.get(id).cloned(),
            Operand::Scalar(id) => self.is_stable(*id).then(|| Integer::exactly((*id).into())),
            Operand::Symbolic(expr, _) => {
                let is_exact = bits == 64 && expr.as_symbol().is_some();
                let value = Integer { expr: expr.clone(), is_exact, needs: Vec::new() };
                (!expr.mentions(&|id| !self.is_stable(id))).then_some(value)
            }
            Operand::Memory(_) => None,
        }
    }

    /// Whether it keeps its value for as long as anything computed from it is known.
    fn is_stable(&self, id: docc_sdfg::ContainerId) -> bool {
        !self.varying.contains(&id)
            || self.loops.iter().chain(&self.entries).any(|range| range.counter == id)
    }

    pub(super) fn flag(&self, operand: &Operand) -> Option<bool> {
        match operand {
            Operand::Constant(value) => Some(value.signed()? != 0),
            _ => Some(self.known.get(&operand.as_scalar()?)?.expr.as_constant()? != 0),
        }
    }

    pub(super) fn signed(&self, operand: &Operand) -> Option<Integer> {
        self.read(operand, true)
    }

    /// The number that its bits mean. An unsigned one is taken only where that is the same as signed.
    fn read(&self, operand: &Operand, is_signed: bool) -> Option<Integer> {
        let mut value = self.integer(operand)?;
        let most = ((1 << (self.sdfg.operand_type(operand).int_bits()? - 1)) - 1).min(LARGE / 2);
        let mut needs = vec![if is_signed { &value.expr + most } else { value.expr.clone() }];
        match value.is_exact {
            true if is_signed => needs.clear(),
            true => {}
            false => needs.push(-&value.expr + most),
        }
        needs.retain(|need| interval(self.sdfg, need).0 < 0 && !value.needs.contains(need));
        value.needs.extend(needs);
        Some(Integer { is_exact: true, ..value })
    }

    /// Both inputs, and their difference.
    fn read_both(&self, inputs: &[Operand], is_signed: bool) -> Option<[Integer; 3]> {
        let (a, b) = (self.read(&inputs[0], is_signed)?, self.read(&inputs[1], is_signed)?);
        let gap = a.combine(&b, &a.expr - &b.expr);
        Some([a, b, gap])
    }

    pub(super) fn operation(&mut self, original: &Operation) -> Vec<Operation> {
        let mut operation = original.clone();
        for expr in operation.memlets_mut().flat_map(|memlet| memlet.subset.exprs_mut()) {
            *expr = self.settle(expr);
        }
        for input in &mut operation.inputs {
            if let Operand::Symbolic(expr, _) = input {
                *expr = self.settle(expr);
            }
        }
        let Some(output) = operation.assigned() else { return vec![operation] };
        let ty = self.sdfg.ty(output).clone();
        if let Some(result) = self.decide(&operation, &ty) {
            operation = Operation::copy(output, result).at(operation.location);
        }
        let mut operations = Vec::new();
        let value = match ty {
            Type::BOOL if operation.as_tasklet() == Some(&Tasklet::Copy) => {
                self.flag(&operation.inputs[0]).map(|set| Integer::exactly(i128::from(set).into()))
            }
            Type::BOOL => self.hoist(&operation, &ty),
            Type::Int(2..=64) => {
                let value = self.evaluate(&operation).or_else(|| self.hoist(&operation, &ty));
                let value = value.or_else(|| self.fixed_choice(&operation));
                value.or_else(|| {
                    let entry = self.table_entry(&operation, operation == *original)?;
                    operations.push(Operation::copy(entry, output));
                    Some(Integer::exactly(entry.into()))
                })
            }
            _ => None,
        };
        match value.filter(|value| value.expr.is_small() && value.needs.len() <= MAX_NEEDS) {
            Some(value) => self.known.insert(output, value),
            None => self.known.remove(&output),
        };
        operations.insert(0, operation);
        operations
    }

    /// What the operation yields in the interior, if that is simpler.
    fn decide(&mut self, operation: &Operation, ty: &Type) -> Option<Operand> {
        let inputs = operation.inputs.as_slice();
        if operation.callee().is_some_and(|name| name.starts_with("llvm.abs.")) {
            let value = self.signed(&inputs[0])?;
            let is_positive = self.is_greater(&value.expr, &0.into(), &value.needs)?;
            let magnitude = if is_positive { value.expr } else { -value.expr };
            return Some(Operand::Symbolic(magnitude, ty.int_bits()?));
        }
        match (operation.as_tasklet()?, ty) {
            (Tasklet::Select, &Type::BOOL) if self.flag(&inputs[0]).is_none() => {
                self.flag(&inputs[1]).filter(|&set| self.flag(&inputs[2]) == Some(set)).map(bit)
            }
            (Tasklet::Select, _) => {
                Some(inputs[if self.flag(&inputs[0])? { 1 } else { 2 }].clone())
            }
            (Tasklet::Compare(predicate), &Type::BOOL) => {
                let is_branch = self.steering.contains(&operation.assigned()?);
                self.compare(*predicate, inputs, is_branch).map(bit)
            }
            (Tasklet::Binary(op), &Type::BOOL) => {
                match (op, self.flag(&inputs[0]), self.flag(&inputs[1])) {
                    (BinaryOp::Xor, Some(a), Some(b)) => Some(bit(a != b)),
                    (BinaryOp::And | BinaryOp::Or, a, b) => {
                        let (known, other) = a.map(|a| (a, 1)).or(b.map(|b| (b, 0)))?;
                        let settles = known == (*op == BinaryOp::Or);
                        Some(if settles { bit(known) } else { inputs[other].clone() })
                    }
                    _ => None,
                }
            }
            (Tasklet::Cast(cast @ (CastOp::ZExt | CastOp::SExt)), Type::Int(bits))
                if self.sdfg.operand_type(&inputs[0]) == Type::BOOL =>
            {
                let set = if *cast == CastOp::ZExt { 1 } else { -1 };
                Some(Operand::Constant(Constant::int(
                    *bits,
                    set * i128::from(self.flag(&inputs[0])?),
                )))
            }
            (Tasklet::Math(function), Type::Int(_)) => {
                let is_signed = matches!(function, MathFn::SMin | MathFn::SMax);
                let [a, b, gap] = self.read_both(inputs, is_signed)?;
                let is_max = matches!(function, MathFn::SMax | MathFn::UMax);
                let is_first = self.is_greater(&a.expr, &b.expr, &gap.needs)? == is_max;
                Some(inputs[usize::from(!is_first)].clone())
            }
            (Tasklet::Binary(op @ (BinaryOp::SRem | BinaryOp::URem)), Type::Int(bits)) => {
                let [a, b, gap] = self.read_both(inputs, *op == BinaryOp::SRem)?;
                Some(Operand::Symbolic(self.remainder(&a.expr, &b.expr, gap.needs)?, *bits))
            }
            (Tasklet::Binary(BinaryOp::And), Type::Int(bits)) => {
                let [a, b, gap] = self.read_both(inputs, true)?;
                let (index, mask) = if self.is_fixed(&b.expr) { (a, b) } else { (b, a) };
                (index.expr.uses(self.counter()) && self.is_fixed(&mask.expr)).then_some(())?;
                let size = &mask.expr + 1;
                size.as_constant().is_none_or(|size| size.count_ones() == 1).then_some(())?;
                let rest = self.remainder(&index.expr, &size, gap.needs)?;
                self.require_power_of_two(&size)?;
                Some(Operand::Symbolic(rest, *bits))
            }
            _ => None,
        }
    }

    fn compare(
        &mut self,
        predicate: IntPredicate,
        inputs: &[Operand],
        is_branch: bool,
    ) -> Option<bool> {
        use IntPredicate::*;
        let [_, _, gap] = self.read_both(inputs, !matches!(predicate, Ult | Ule | Ugt | Uge))?;
        let margin = match predicate {
            Eq => return self.is_zero(&gap.expr, &gap.needs, is_branch),
            Ne => return self.is_zero(&gap.expr, &gap.needs, is_branch).map(|is_zero| !is_zero),
            Sge | Uge => gap.expr,
            Sgt | Ugt => gap.expr - 1,
            Sle | Ule => -gap.expr,
            Slt | Ult => -gap.expr - 1,
        };
        self.sign(&margin, &gap.needs, is_branch)
    }

    /// In the interior an index has gone round the same number of times throughout.
    fn remainder(&mut self, index: &Expr, size: &Expr, mut needs: Vec<Expr>) -> Option<Expr> {
        let is_plausible = self.is_fixed(size) && self.place.sizes.may_be_boundary(size);
        let is_of_row = self.place.rows == Rows::Unwrapped
            && index.mentions(&|id| self.place.sizes.is_outer_counter(id));
        ((index.uses(self.counter()) || is_of_row) && is_plausible).then_some(())?;
        if !index.uses(self.counter()) {
            self.note_test(size);
        }
        let turns = (self.place.sizes.typical(index) / self.place.sizes.typical(size)).floor();
        (0.0..=MAX_TURNS).contains(&turns).then_some(())?;
        let rest = index - size * turns as i128;
        needs.extend([rest.clone(), size - &rest - 1, size - 1]);
        self.require(&needs)?;
        self.note_decision(&rest);
        Some(rest)
    }

    fn evaluate(&self, operation: &Operation) -> Option<Integer> {
        let inputs = operation.inputs.as_slice();
        match operation.as_tasklet()? {
            Tasklet::Copy => self.integer(&inputs[0]),
            Tasklet::Cast(CastOp::SExt) => self.read(&inputs[0], true),
            Tasklet::Cast(CastOp::ZExt) => self.read(&inputs[0], false),
            Tasklet::Cast(CastOp::Trunc) => {
                Some(Integer { is_exact: false, ..self.integer(&inputs[0])? })
            }
            Tasklet::Binary(op) => {
                let keeps_sign = operation.flags.contains(Flags::NO_SIGNED_WRAP);
                let (a, b) = (self.integer(&inputs[0])?, self.integer(&inputs[1])?);
                let is_modest =
                    |it: &Integer| it.expr.terms().iter().all(|term| term.1.abs() < 1 << 30);
                let expr = match op {
                    BinaryOp::Add => &a.expr + &b.expr,
                    BinaryOp::Sub => &a.expr - &b.expr,
                    BinaryOp::Mul if is_modest(&a) && is_modest(&b) => &a.expr * &b.expr,
                    BinaryOp::Shl => {
                        &a.expr * (1 << b.expr.as_constant().filter(|n| (0..7).contains(n))?)
                    }
                    _ => return None,
                };
                let result = a.combine(&b, expr);
                Some(Integer { is_exact: result.is_exact && keeps_sign, ..result })
            }
            _ => None,
        }
    }
}
