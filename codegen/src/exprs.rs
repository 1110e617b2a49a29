//! Symbolic expressions and conditions, in 64-bit arithmetic.

use crate::emitter::FunctionEmitter;
use docc_llvm::{IntPredicate, Opcode, Value};
use docc_opt::bounds::interval;
use docc_sdfg::{Atom, Condition, Expr, Type};

/// `None` to wrap silently, or where to collect the overflow flags.
pub type Overflows = Option<Vec<Value>>;

impl FunctionEmitter<'_> {
    pub fn evaluate(&mut self, expr: &Expr, overflows: &mut Overflows) -> Value {
        let mut sum: Option<(Expr, Value)> = None;
        // With the constant last, neighbouring accesses share all the rest.
        let (constant, symbolic): (Vec<_>, Vec<_>) =
            expr.terms().iter().partition(|t| t.0.is_empty());
        for (monomial, coefficient) in symbolic.into_iter().chain(constant) {
            let mut factors: Vec<_> = monomial
                .iter()
                .map(|atom| (Expr::atom(atom.clone()), self.atom(atom, overflows)))
                .collect();
            if *coefficient != 1 || factors.is_empty() {
                factors.push((Expr::constant(*coefficient), self.builder.index(*coefficient)));
            }
            let multiply = |(a, x): (Expr, Value), (b, y)| {
                self.apply(Opcode::LLVMMul, a * b, [x, y], overflows)
            };
            let term = factors.into_iter().reduce(multiply).expect("there is a factor");
            sum = Some(match sum {
                Some((so_far, value)) => {
                    self.apply(Opcode::LLVMAdd, so_far + term.0, [value, term.1], overflows)
                }
                None => term,
            });
        }
        sum.map_or(self.builder.index(0), |(_, value)| value)
    }

    /// Adds or multiplies. `result` is what that gives, to tell whether it can overflow.
    fn apply(
        &self,
        opcode: Opcode,
        result: Expr,
        [x, y]: [Value; 2],
        overflows: &mut Overflows,
    ) -> (Expr, Value) {
        let (low, high) = interval(self.sdfg, &result);
        let always_fits = low >= i64::MIN.into() && high <= i64::MAX.into();
        let value = match overflows {
            Some(flags) if !always_fits => {
                let name = if opcode == Opcode::LLVMAdd {
                    "sadd.with.overflow"
                } else {
                    "smul.with.overflow"
                };
                let checked = self.builder.call_intrinsic(name, &[x, y]);
                flags.push(self.builder.extract_field(checked, 1));
                self.builder.extract_field(checked, 0)
            }
            _ => self.builder.binary(opcode, x, y),
        };
        (result, value)
    }

    fn atom(&mut self, atom: &Atom, overflows: &mut Overflows) -> Value {
        let (builder, index) = (self.builder, self.module().int(64));
        let (a, b) = match atom {
            Atom::Symbol(id) if *self.sdfg.ty(*id) == Type::Pointer => {
                return builder.cast(Opcode::LLVMPtrToInt, self.value(*id), index);
            }
            Atom::Symbol(id) => return builder.resize(self.value(*id), index),
            Atom::Min(a, b) | Atom::Max(a, b) | Atom::FloorDiv(a, b) => (a, b),
        };
        let (x, y) = (self.evaluate(a, overflows), self.evaluate(b, overflows));
        match (atom, b.as_constant()) {
            (Atom::Min(..), _) => builder.call_intrinsic("smin", &[x, y]),
            (Atom::Max(..), _) => builder.call_intrinsic("smax", &[x, y]),
            (_, Some(divisor @ 1..)) if divisor.count_ones() == 1 => {
                builder.binary(Opcode::LLVMAShr, x, builder.index(divisor.trailing_zeros().into()))
            }
            _ => {
                let divisor =
                    builder.call_intrinsic("smax", &[builder.freeze(y), builder.index(1)]);
                let remainder = builder.binary(Opcode::LLVMSRem, x, divisor);
                let borrow = builder.binary(Opcode::LLVMAShr, remainder, builder.index(63));
                builder.binary(
                    Opcode::LLVMAdd,
                    builder.binary(Opcode::LLVMSDiv, x, divisor),
                    borrow,
                )
            }
        }
    }

    /// A later part counts only if the earlier ones leave the answer open, as with `&&` in C.
    pub fn condition(&mut self, condition: &Condition, overflows: &mut Overflows) -> Value {
        let (builder, bit) = (self.builder, self.module().int(1));
        match condition {
            Condition::Flag(id) => self.value(*id),
            Condition::Not(inner) => builder.not(self.condition(inner, overflows)),
            Condition::All(parts) => parts.iter().fold(bit.int(1), |all, part| {
                builder.select(all, self.condition(part, overflows), bit.int(0))
            }),
            Condition::Any(parts) => parts.iter().fold(bit.int(0), |any, part| {
                builder.select(any, bit.int(1), self.condition(part, overflows))
            }),
            Condition::Zero(expr) => builder.compare(
                IntPredicate::LLVMIntEQ,
                self.evaluate(expr, overflows),
                builder.index(0),
            ),
            Condition::NonNegative(expr) => {
                let (predicate, left, right) = comparison(self.sdfg, expr, overflows.is_some());
                builder.compare(
                    predicate,
                    self.evaluate(&left, overflows),
                    self.evaluate(&right, overflows),
                )
            }
        }
    }

    /// A condition of the guard. It is false if it overflows, and defined even if the original
    /// would never have looked at its operands.
    pub fn checked_condition(&mut self, condition: &Condition) -> Value {
        let mut overflows = Some(Vec::new());
        let holds = self.condition(condition, &mut overflows);
        self.without_overflow(holds, overflows)
    }

    pub fn without_overflow(&self, holds: Value, overflows: Overflows) -> Value {
        let builder = self.builder;
        let and_not = |all, flag| builder.binary(Opcode::LLVMAnd, all, builder.not(flag));
        builder.freeze(overflows.into_iter().flatten().fold(holds, and_not))
    }
}

/// `expr >= 0` as a comparison of two sides, which needs less arithmetic where that is safe.
fn comparison(sdfg: &docc_sdfg::Sdfg, expr: &Expr, is_checked: bool) -> (IntPredicate, Expr, Expr) {
    let is_strict = expr.constant_term() == -1;
    let moved = if is_strict { expr + 1 } else { expr.clone() };
    let (left, right): (Vec<_>, Vec<_>) =
        moved.terms().iter().cloned().partition(|term| term.1 > 0);
    let sides = [Expr::from_terms(left), -Expr::from_terms(right)];
    let fits = |side: &Expr| {
        let (low, high) = interval(sdfg, side);
        low >= i64::MIN.into() && high <= i64::MAX.into()
    };
    let is_split = is_checked || sides.iter().all(fits);
    let [left, right] = sides;
    match (is_split, is_strict) {
        (true, true) => (IntPredicate::LLVMIntSGT, left, right),
        (true, false) => (IntPredicate::LLVMIntSGE, left, right),
        (false, _) => (IntPredicate::LLVMIntSGE, expr.clone(), Expr::default()),
    }
}
