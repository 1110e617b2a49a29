//! Expressions and conditions that differ by lane.

use super::vectors::Widener;
use docc_sdfg::{
    Atom, BinaryOp, Builder, Condition, Constant, ContainerId, Expr, IntPredicate, MathFn, Operand,
    Tasklet,
};

impl Widener<'_> {
    /// The terms that differ by lane, and the others.
    fn split(&self, expr: &Expr) -> (Expr, Expr) {
        let varies = |atom: &Atom| atom.mentions(&|id| self.varies(id));
        let own = expr.terms().iter().filter(|term| term.0.iter().any(varies));
        let own = Expr::from_terms(own.cloned());
        (own.clone(), expr - own)
    }

    pub fn expr(&self, builder: &mut Builder, expr: &Expr, bits: u32, copy: usize) -> ContainerId {
        let (own, shared) = self.split(expr);
        let mut sum = self.broadcast(builder, Operand::Symbolic(shared, bits));
        for (monomial, coefficient) in own.terms() {
            let scale = Operand::Constant(Constant::int(bits, *coefficient));
            let mut product = self.broadcast(builder, scale);
            for atom in monomial {
                let factor = self.atom(builder, atom, copy);
                let factor = self.resized(builder, factor, bits);
                product = self.binary(builder, BinaryOp::Mul, [product, factor]);
            }
            sum = self.binary(builder, BinaryOp::Add, [sum, product]);
        }
        sum
    }

    fn atom(&self, builder: &mut Builder, atom: &Atom, copy: usize) -> ContainerId {
        let (a, b) = match atom {
            Atom::Symbol(id) => return self.variable(builder, *id, copy),
            Atom::Min(a, b) | Atom::Max(a, b) | Atom::FloorDiv(a, b) => (a, b),
        };
        let [x, y, one, sign] =
            [a, b, &1.into(), &63.into()].map(|expr| self.expr(builder, expr, 64, copy));
        match atom {
            Atom::Min(..) => self.apply(builder, Tasklet::Math(MathFn::SMin), &[x, y]),
            Atom::Max(..) => self.apply(builder, Tasklet::Math(MathFn::SMax), &[x, y]),
            _ => {
                let y = self.apply(builder, Tasklet::Freeze, &[y]);
                let divisor = self.apply(builder, Tasklet::Math(MathFn::SMax), &[y, one]);
                let remainder = self.binary(builder, BinaryOp::SRem, [x, divisor]);
                let borrow = self.binary(builder, BinaryOp::AShr, [remainder, sign]);
                let quotient = self.binary(builder, BinaryOp::SDiv, [x, divisor]);
                self.binary(builder, BinaryOp::Add, [quotient, borrow])
            }
        }
    }

    /// As a mask, whatever the active lanes are.
    pub fn condition(&self, b: &mut Builder, condition: &Condition, copy: usize) -> ContainerId {
        let mut fold = |parts: &[Condition], op| {
            let neutral = self.filled_mask(b, op == BinaryOp::And);
            parts.iter().fold(neutral, |so_far, part| {
                let own = self.condition(b, part, copy);
                self.binary(b, op, [so_far, own])
            })
        };
        let flags = match condition {
            Condition::All(parts) => return fold(parts, BinaryOp::And),
            Condition::Any(parts) => return fold(parts, BinaryOp::Or),
            Condition::Not(inner) => {
                let inner = self.condition(b, inner, copy);
                return self.not(b, inner);
            }
            Condition::Flag(id) => self.variable(b, *id, copy),
            Condition::Zero(expr) => self.sign(b, expr, IntPredicate::Eq, copy),
            Condition::NonNegative(expr) => self.sign(b, expr, IntPredicate::Sge, copy),
        };
        self.to_mask(b, flags)
    }

    fn sign(&self, b: &mut Builder, expr: &Expr, test: IntPredicate, copy: usize) -> ContainerId {
        let (own, shared) = self.split(expr);
        let (lane, far) = (Expr::symbol(self.lane), Expr::constant(self.shape.iterations()));
        // Lane numbers are small, so what they are compared with can be made narrow.
        let (left, right, bits) = match own == lane || own == -&lane {
            true if self.mask_bits < 64 => (own, -shared.minimum(&far).maximum(&-&far), 32),
            true => (own, -shared, 64),
            false => (expr.clone(), 0.into(), 64),
        };
        let sides = [left, right].map(|side| self.expr(b, &side, bits, copy));
        self.compare(b, Tasklet::Compare(test), sides)
    }
}
