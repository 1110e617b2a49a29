//! Random expressions and conditions.
//!
//! Most floating-point products have a factor that comes from memory. Without one, clang may fold the
//! product and so leave a sum unfused. docc must then do the same or step aside, so a few products
//! are of scalars, or of values that are scalars under some condition.

use std::{array, mem};

use super::kernel::{Kernel, Linkage};
use super::types::Ty;
use super::values::Value;
use crate::fuzz::dice::when;

/// Starts the name of each input that is data rather than a size.
pub const COEFFICIENT: &str = "coef";

const REALS: [&str; 10] =
    ["0.5", "0.25", "-0.75", "0.3", "0.1", "-0.7", "0.9", "1.1", "0.037", "-0.0"];

/// Those for which clang rewrites `pow`, and some for which it does not.
const EXPONENTS: [&str; 8] = ["2.0", "2.0", "0.5", "-1.0", "3.0", "1.0", "0.0", "1.7"];

impl Kernel<'_> {
    /// An expression of the same kind as `ty` that reads memory.
    pub fn value(&mut self, ty: Ty) -> Value {
        let height = self.dice.arm(&[2, 6, 3]);
        self.tree(ty, height)
    }

    /// A load or a temporary.
    pub fn leaf(&mut self, ty: Ty) -> Value {
        let temporary = match mem::take(&mut self.unread) {
            true => self.temporaries.last(),
            false => self.dice.any(&self.temporaries).filter(|_| self.dice.percent(30)),
        };
        temporary.cloned().unwrap_or_else(|| Value::from(&self.source(ty))).in_kind(ty)
    }

    fn tree(&mut self, ty: Ty, height: usize) -> Value {
        match height {
            0 => self.leaf(ty),
            _ if self.dice.percent(6) => {
                let condition = self.condition();
                let (yes, no) = (self.tree(ty, height - 1), self.leaf(ty));
                Value::select(&condition, &yes, &no)
            }
            _ if ty.is_float() => self.real(ty, height - 1),
            _ => self.whole(ty, height - 1),
        }
    }

    /// A literal or an input.
    pub fn scalar(&mut self, ty: Ty) -> Value {
        let literal = self.dice.percent(if self.linkage == Linkage::Inlined { 15 } else { 50 });
        match (ty.is_float(), literal) {
            (true, true) => Value::atom(format!("{}{}", self.dice.pick(&REALS), ty.suffix()), ty),
            (true, false) => self.real_argument(ty, &REALS),
            (false, true) => Value::integer(self.dice.pick(&[1, 2, 3, 5, 7, 100, 255, -1, -9])),
            (false, false) => {
                let values = array::from_fn(|_| self.dice.between(0, 120).to_string());
                Value::atom(self.argument(COEFFICIENT, ty, values), ty).within(7)
            }
        }
    }

    fn real_argument(&mut self, ty: Ty, choices: &[&str]) -> Value {
        let values = array::from_fn(|_| self.dice.pick(choices).into());
        Value::atom(self.argument(COEFFICIENT, ty, values), ty)
    }

    /// An operand that need not read memory.
    fn companion(&mut self, ty: Ty, height: usize) -> Value {
        match self.dice.arm(&[6, 3, when(self.depth() > 0, 1)]) {
            0 => {
                let height = self.dice.below(height + 1);
                self.tree(ty, height)
            }
            1 => self.scalar(ty),
            _ => Value::from(&self.loops[self.dice.below(self.depth())].counter).in_kind(ty),
        }
    }

    fn real(&mut self, ty: Ty, height: usize) -> Value {
        let a = self.tree(ty, height);
        let folding = if self.linkage == Linkage::Inlined { 10 } else { 1 };
        match self.dice.arm(&[14, 8, 2, 1, 4, folding, folding / 2 + 1]) {
            0 => {
                let (op, b) = (self.dice.pick(&["+", "+", "-", "*"]), self.companion(ty, height));
                if self.dice.percent(75) { a.infix(op, &b) } else { b.infix(op, &a) }
            }
            1 => {
                let product = self.leaf(ty).infix("*", &self.companion(ty, 0));
                let op = self.dice.pick(&["+", "+", "-"]);
                if self.dice.percent(50) { a.infix(op, &product) } else { product.infix(op, &a) }
            }
            2 => {
                let size = call("fabs", ty, &[self.leaf(ty)]);
                a.infix("/", &size.infix("+", &Value::integer(1)))
            }
            3 => a.extreme(self.dice.pick(&["<", ">"]), &self.leaf(ty)),
            4 => self.library_call(ty, a),
            5 if self.dice.percent(35) => {
                let (condition, constant) = (self.condition(), self.scalar(ty));
                let sometimes = Value::select(&condition, &constant, &self.leaf(ty));
                a.infix("+", &sometimes.infix("*", &self.scalar(ty)))
            }
            5 => a.infix("+", &self.real_argument(ty, &REALS).infix("*", &self.scalar(ty))),
            _ => {
                let base = if self.dice.percent(70) { call("fabs", ty, &[a]) } else { a };
                call("pow", ty, &[base, self.real_argument(ty, &EXPONENTS)])
            }
        }
    }

    fn library_call(&mut self, ty: Ty, a: Value) -> Value {
        match self.dice.arm(&[5, 2, 4, 1, 1, 1]) {
            0 => call("sqrt", ty, &[call("fabs", ty, &[a])]),
            // These may fail, which shows in `errno`.
            1 => call(self.dice.pick(&["sqrt", "log"]), ty, &[a]),
            2 => call(self.dice.pick(&["exp", "sin", "cos", "tanh", "fabs", "floor"]), ty, &[a]),
            3 => {
                call("exp", ty, &[a.infix("*", &Value::integer(800))]).extreme("<", &self.leaf(ty))
            }
            4 => call("fma", ty, &[a, self.leaf(ty), self.leaf(ty)]),
            _ => {
                // Adding zero hides which of two zeros came back, which is unspecified.
                let name = self.dice.pick(&["fmin", "fmax"]);
                call(name, ty, &[a, self.leaf(ty)]).infix("+", &Value::integer(0))
            }
        }
    }

    fn whole(&mut self, ty: Ty, height: usize) -> Value {
        let dice = self.dice;
        let a = self.tree(ty, height);
        match dice.arm(&[12, 4, 2, 1, 2, 1, 1, 1]) {
            0 => {
                let b = self.companion(ty, height);
                self.arithmetic(&a, dice.pick(&["+", "+", "-", "*", "*", "^", "&", "|"]), &b)
            }
            1 => {
                // Small operands let the arithmetic stay signed.
                let a = a.infix("%", &Value::integer(1000)).within(10);
                let b = self.companion(ty, 0).masked(8);
                self.arithmetic(&a, dice.pick(&["+", "-", "*"]), &b)
            }
            2 => a.infix(">>", &Value::integer(dice.between(1, 7))).within(a.bits),
            3 => {
                let distance = self.leaf(ty).masked(4).cast(Ty::I32);
                a.cast(a.ty.unsigned()).infix("<<", &distance)
            }
            4 => a.infix(dice.pick(&["/", "%"]), &Value::integer(dice.between(2, 13))),
            5 => {
                // Only the test keeps the division from trapping.
                let divisor = self.companion(ty, 0).masked(2);
                Value::select(&divisor.operand(), &a.infix("/", &divisor), &a)
            }
            6 => a.extreme(dice.pick(&["<", ">"]), &self.leaf(ty)),
            _ => a.cast(dice.pick(&Ty::INTEGERS)),
        }
    }

    /// A test that holds for a fair share of iterations.
    pub fn condition(&mut self) -> String {
        let (dice, ty) = (self.dice, self.element_ty);
        let nested = self.depth() > 0;
        match dice.arm(&[4, 4, when(nested, 2), when(nested, 2), 1, 1]) {
            0 if ty.is_float() => format!("{} > {}", self.leaf(ty).operand(), self.scalar(ty)),
            0 => format!("{} != 0", self.leaf(ty).masked(dice.pick(&[1, 2])).operand()),
            1 => {
                let op = dice.pick(&["<", ">", "<=", ">="]);
                self.leaf(ty).infix(op, &self.leaf(ty)).to_string()
            }
            2 => format!("{} % {} == 0", self.any_counter(), dice.between(2, 4)),
            3 => {
                let other = match self.depth() > 1 && dice.percent(60) {
                    true => self.loops[0].counter.clone(),
                    false => self.loops[0].range.size.over(2),
                };
                let (counter, other) = self.loops[self.depth() - 1].counter.comparable(&other);
                format!("{counter} {} {other}", dice.pick(&["<", ">", "!=", "<=", "=="]))
            }
            4 => self.argument("flag", Ty::I32, array::from_fn(|_| dice.below(2).to_string())),
            _ => {
                format!("({} {} {})", self.condition(), dice.pick(&["&&", "||"]), self.condition())
            }
        }
    }

    /// A test that seldom holds, so that a loop gets some way before leaving.
    pub fn rare_condition(&mut self) -> String {
        let value = self.leaf(self.element_ty);
        match value.ty.is_float() {
            true => format!("{} > 0.9", value.operand()),
            false => format!("{} == 5", value.masked(5).operand()),
        }
    }

    pub fn any_counter(&self) -> String {
        self.loops[self.dice.below(self.depth())].counter.operand()
    }
}

/// A call to the version of a math function for `ty`.
pub fn call(name: &str, ty: Ty, arguments: &[Value]) -> Value {
    let arguments: Vec<_> = arguments.iter().map(Value::to_string).collect();
    Value::atom(format!("{name}{}({})", ty.suffix(), arguments.join(", ")), ty)
}
