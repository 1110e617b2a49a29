//! The symbolic value of one operation, and the conditions under which nothing in it wraps.

use super::Raiser;
use super::value::{Address, Integer, Needs, Value};
use crate::bounds::{LARGE, interval, non_negative};
use docc_sdfg::{
    BinaryOp, CastOp, Condition, ContainerId, Expr, Flags, IntPredicate, MathFn, Operand,
    Operation, Reason, Tasklet, Type,
};
use std::collections::BTreeMap;

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Signed,
    Unsigned,
}

impl Raiser<'_> {
    /// An operand that stands for itself.
    pub(super) fn opaque(&self, operand: &Operand) -> Option<Value> {
        Some(match (operand, self.sdfg.operand_type(operand)) {
            (Operand::Scalar(id), Type::BOOL) => Value::Test(Condition::Flag(*id), Needs::new()),
            (Operand::Constant(bit), Type::BOOL) => {
                let holds = if bit.signed()? == 0 { Condition::FALSE } else { Condition::TRUE };
                Value::Test(holds, Needs::new())
            }
            (_, ty) if !ty.is_symbolic() => return None,
            (Operand::Scalar(id), Type::Pointer) => Value::Address(Address::of(*id)),
            (Operand::Scalar(id), _) => Value::Integer(Integer::exactly(Expr::symbol(*id))),
            (Operand::Constant(constant), _) => {
                let expr = Some(Expr::constant(constant.signed()?)).filter(Expr::is_small)?;
                Value::Integer(Integer::exactly(expr))
            }
            _ => return None,
        })
    }

    pub(super) fn value(&self, operand: &Operand) -> Option<Value> {
        let known = operand.as_scalar().and_then(|id| self.environment.value(id));
        known.cloned().or_else(|| self.opaque(operand))
    }

    fn integer(&self, operand: &Operand) -> Option<Integer> {
        match self.value(operand)? {
            Value::Integer(integer) => Some(integer),
            _ => None,
        }
    }

    /// The conditions under which `expr` stays from `low` to `high` in every iteration.
    pub(super) fn within(
        &self,
        expr: &Expr,
        low: Option<i128>,
        high: Option<i128>,
    ) -> Option<Needs> {
        let mut needs = Needs::new();
        if self.guessing {
            return Some(needs);
        }
        let sides = [low.map(|low| (-expr, -low)), high.map(|high| (expr.clone(), high))];
        for (side, limit) in sides.into_iter().flatten() {
            let mut positive = Vec::new();
            let bound = self.scope.upper_bound(&side, &mut positive)?;
            if interval(self.sdfg, &bound).1 > limit {
                needs.insert((Reason::NoWrap, non_negative(self.sdfg, -bound + limit.min(LARGE))));
            }
            let strides = positive.into_iter().map(|stride| non_negative(self.sdfg, stride));
            needs.extend(strides.map(|condition| (Reason::PositiveStride, condition)));
        }
        needs.retain(|(_, condition)| *condition != Condition::TRUE);
        let is_checkable = |condition: &Condition| {
            *condition != Condition::FALSE && !condition.mentions(&|id| !self.is_parameter(id))
        };
        needs.iter().all(|(_, condition)| is_checkable(condition)).then_some(needs)
    }

    /// The conditions under which `expr` is a signed integer of this many bits.
    pub(super) fn fits(&self, expr: &Expr, bits: u32) -> Option<Needs> {
        self.within(expr, Some(-1 << (bits - 1)), Some((1 << (bits - 1)) - 1))
    }

    /// The number that an operand's bits mean, read one way.
    pub(super) fn read(&self, operand: &Operand, reading: Reading) -> Option<Integer> {
        let bits = self.sdfg.operand_type(operand).int_bits()?;
        let Integer { mut expr, exact, needs } = self.integer(operand)?;
        let more = match reading {
            Reading::Signed if exact => Needs::new(),
            Reading::Signed => self.fits(&expr, bits)?,
            Reading::Unsigned => {
                if let Some(constant) = expr.as_constant() {
                    expr = Some(Expr::constant(constant.rem_euclid(1 << bits)))
                        .filter(Expr::is_small)?;
                }
                self.within(&expr, Some(0), (!exact).then_some((1 << bits.min(63)) - 1))?
            }
        };
        Some(Integer { expr, exact: true, needs: &needs | &more })
    }

    /// An expression with its symbols replaced by what is known of them.
    pub(super) fn resolve(&mut self, expr: &Expr) -> Expr {
        let known = |id| Some((id, self.read(&Operand::Scalar(id), Reading::Signed)?));
        let values: BTreeMap<_, _> = expr.symbols().into_iter().filter_map(known).collect();
        if expr.degree() > 1 || !expr.is_small() {
            return expr.clone();
        }
        values.values().for_each(|value| self.record(&value.needs));
        expr.substitute_with(&|id| Some(values.get(&id)?.expr.clone()))
    }

    /// A branch's condition, through its flag.
    pub(super) fn test(&self, condition: &Condition) -> Option<(Condition, Needs)> {
        match condition {
            Condition::Flag(id) => self.test_of(&Operand::Scalar(*id)),
            Condition::Not(inner) => self.test(inner).map(|(holds, needs)| (holds.negate(), needs)),
            _ => None,
        }
    }

    fn test_of(&self, operand: &Operand) -> Option<(Condition, Needs)> {
        match self.value(operand)? {
            Value::Test(condition, needs) => Some((condition, needs)),
            _ => None,
        }
    }

    pub(super) fn evaluate(&self, operation: &Operation, output: ContainerId) -> Option<Value> {
        let inputs = operation.inputs.as_slice();
        match (operation.as_tasklet()?, self.sdfg.ty(output)) {
            (Tasklet::Copy, _) => self.value(&inputs[0]),
            (Tasklet::Compare(predicate), &Type::BOOL) => self.compare(*predicate, inputs),
            (tasklet, &Type::BOOL) => self.logic(tasklet, inputs),
            (Tasklet::Offset { scales, constant }, _) => {
                let Value::Address(mut address) = self.value(&inputs[0])? else { return None };
                address.offset = address.offset + i128::from(*constant);
                address.in_bounds &= operation.flags.contains(Flags::IN_BOUNDS);
                for (index, scale) in inputs[1..].iter().zip(scales) {
                    // Addresses wrap as 64-bit indices do. A narrower index is extended first.
                    let index = match self.sdfg.operand_type(index) {
                        Type::INDEX => self.integer(index)?,
                        _ => self.read(index, Reading::Signed)?,
                    };
                    address.offset = address.offset + index.expr * i128::from(*scale);
                    address.needs.extend(index.needs);
                }
                Some(Value::Address(address))
            }
            (tasklet, Type::Int(bits @ 2..=64)) => {
                self.arithmetic(tasklet, operation, *bits).map(Value::Integer)
            }
            _ => None,
        }
    }

    fn arithmetic(&self, tasklet: &Tasklet, operation: &Operation, bits: u32) -> Option<Integer> {
        let inputs = operation.inputs.as_slice();
        let extremum = |reading, pick: fn(&Expr, &Expr) -> Expr| {
            Some(self.read(&inputs[0], reading)?.combine(self.read(&inputs[1], reading)?, pick))
        };
        let mut result = match tasklet {
            Tasklet::Binary(op) => self.binary(*op, operation, bits)?,
            Tasklet::Cast(CastOp::SExt) => self.read(&inputs[0], Reading::Signed)?,
            // Half the values of a narrow parameter would fail the guard, so it stays opaque.
            Tasklet::Cast(CastOp::ZExt)
                if self.twin(&inputs[0]).is_some()
                    && self.sdfg.operand_type(&inputs[0]) < Type::Int(32) =>
            {
                return None;
            }
            Tasklet::Cast(CastOp::ZExt) => self.read(&inputs[0], Reading::Unsigned)?,
            Tasklet::Cast(CastOp::Trunc) => Integer { exact: false, ..self.integer(&inputs[0])? },
            Tasklet::Cast(CastOp::PtrToInt) => {
                let Value::Address(address) = self.value(&inputs[0])? else { return None };
                Integer { expr: address.as_number(), exact: false, needs: address.needs }
            }
            Tasklet::Math(MathFn::SMin) => extremum(Reading::Signed, Expr::minimum)?,
            Tasklet::Math(MathFn::SMax) => extremum(Reading::Signed, Expr::maximum)?,
            Tasklet::Math(MathFn::UMin) => {
                Integer { exact: bits == 64, ..extremum(Reading::Unsigned, Expr::minimum)? }
            }
            Tasklet::Math(MathFn::UMax) => {
                Integer { exact: bits == 64, ..extremum(Reading::Unsigned, Expr::maximum)? }
            }
            _ => return None,
        };
        // A result that varies in unknown ways is more use as a symbol of its own, which is exact.
        let is_variant = |id| !self.is_parameter(id) && !self.scope.is_counter(id);
        if !result.exact && !self.guessing && result.expr.mentions(&is_variant) {
            result.exact = self.fits(&result.expr, bits).is_some_and(|needs| needs.is_empty());
            let is_counted = result.expr.mentions(&|id| self.scope.is_counter(id));
            return (result.exact || is_counted).then_some(result);
        }
        Some(result)
    }

    fn binary(&self, op: BinaryOp, operation: &Operation, bits: u32) -> Option<Integer> {
        let [left, right] = [&operation.inputs[0], &operation.inputs[1]];
        let (a, b) = (self.integer(left)?, self.integer(right)?);
        let power =
            || b.expr.as_constant().filter(|n| (0..i128::from(bits).min(41) - 1).contains(n));
        let mut result = match op {
            BinaryOp::Add => a.combine(b, |a, b| a + b),
            BinaryOp::Sub => a.combine(b, |a, b| a - b),
            BinaryOp::Mul => {
                let is_modest = |e: &Expr| e.terms().iter().all(|(_, c)| c.abs() < 1 << 40);
                (is_modest(&a.expr) && is_modest(&b.expr)).then(|| a.combine(b, |a, b| a * b))?
            }
            BinaryOp::Shl => {
                let factor = 1 << power()?;
                a.combine(b, |a, _| a * factor)
            }
            BinaryOp::SDiv if operation.flags.contains(Flags::EXACT) => {
                // The size of a range between two pointers into one array.
                let divisor = b.expr.as_constant().filter(|&divisor| divisor > 0)?;
                let (quotient, remainder) = a.expr.divide(&divisor.into());
                let whole = remainder.is_zero().then(|| self.read(left, Reading::Signed))??;
                return Some(Integer {
                    expr: quotient,
                    needs: &whole.needs | &b.needs,
                    exact: true,
                });
            }
            _ => return None,
        };
        result.exact &= operation.flags.contains(Flags::NO_SIGNED_WRAP);
        Some(result)
    }

    fn compare(&self, predicate: IntPredicate, inputs: &[Operand]) -> Option<Value> {
        use IntPredicate::*;
        let is_unsigned = matches!(predicate, Ult | Ule | Ugt | Uge);
        let (difference, needs) = match (self.value(&inputs[0])?, self.value(&inputs[1])?) {
            (Value::Address(a), Value::Address(b))
                if is_unsigned || matches!(predicate, Eq | Ne) =>
            {
                let mut needs = &a.needs | &b.needs;
                // Only addresses inside one object are sure to compare as their offsets do.
                let is_one_object = a.base == b.base && a.in_bounds && b.in_bounds;
                for address in [&a, &b] {
                    needs.extend(match is_one_object {
                        true => self.within(&address.offset, Some(-LARGE), Some(LARGE))?,
                        false => {
                            self.within(&address.as_number(), Some(0), Some(i64::MAX.into()))?
                        }
                    });
                }
                (a.as_number() - b.as_number(), needs)
            }
            _ => {
                let reading = if is_unsigned { Reading::Unsigned } else { Reading::Signed };
                let (a, b) = (self.read(&inputs[0], reading)?, self.read(&inputs[1], reading)?);
                let both = a.combine(b, |a, b| a - b);
                (both.expr, both.needs)
            }
        };
        let condition = match predicate {
            _ if !difference.is_small() => return None,
            Eq => Condition::zero(difference),
            Ne => Condition::zero(difference).negate(),
            Sge | Uge => Condition::non_negative(difference),
            Sgt | Ugt => Condition::non_negative(difference - 1),
            Sle | Ule => Condition::non_negative(-difference),
            Slt | Ult => Condition::non_negative(-difference - 1),
        };
        Some(Value::Test(condition, needs))
    }

    fn logic(&self, tasklet: &Tasklet, inputs: &[Operand]) -> Option<Value> {
        let tests: Vec<_> =
            inputs.iter().map(|input| self.test_of(input)).collect::<Option<_>>()?;
        let (parts, needs): (Vec<_>, Vec<_>) = tests.into_iter().unzip();
        let condition = match (tasklet, parts.as_slice()) {
            (Tasklet::Binary(BinaryOp::And), _) => Condition::all(parts),
            (Tasklet::Binary(BinaryOp::Or), _) => Condition::any(parts),
            (Tasklet::Binary(BinaryOp::Xor), [a, b]) if *b == Condition::TRUE => a.clone().negate(),
            (Tasklet::Select, [a, b, c]) if *c == Condition::FALSE => {
                Condition::all([a.clone(), b.clone()])
            }
            (Tasklet::Select, [a, b, c]) if *b == Condition::TRUE => {
                Condition::any([a.clone(), c.clone()])
            }
            _ => return None,
        };
        Some(Value::Test(condition, needs.into_iter().flatten().collect()))
    }
}
