//! What a region's integers are in terms of its counters and loads.

use crate::Variables;
use docc_sdfg::{
    BinaryOp, CastOp, Constant, ContainerId, Expr, FloatKind, MathFn, Node, Operand, Operation,
    Tasklet, Type, visit,
};
use std::collections::BTreeMap;

/// How many definitions are followed back from an operand.
const MAX_DEPTH: usize = 6;
/// Keeps coefficients far from overflowing.
const MAX_FACTOR: i128 = 1 << 16;

/// Whether it may be a constant although its operands are not.
pub(super) fn may_cancel(operation: &Operation) -> bool {
    use BinaryOp::*;
    matches!(
        operation.as_tasklet(),
        Some(Tasklet::Binary(Add | Sub | FAdd | FSub) | Tasklet::Math(MathFn::FMulAdd))
    )
}

/// A small whole number, of any type.
fn whole(constant: &Constant) -> Option<i128> {
    let float = match *constant {
        Constant::Bits(Type::Float(FloatKind::Single), bits) => f32::from_bits(bits as u32).into(),
        Constant::Bits(Type::Float(FloatKind::Double), bits) => f64::from_bits(bits as u64),
        _ => return constant.signed(),
    };
    (float.fract() == 0.0 && float.abs() <= MAX_FACTOR as f64).then_some(float as i128)
}

/// The operations that alone set their variables.
pub(super) struct Definitions<'a> {
    only: BTreeMap<ContainerId, &'a Operation>,
    /// Of each other variable, the first that sets it.
    starts: BTreeMap<ContainerId, &'a Operation>,
}

impl<'a> Definitions<'a> {
    pub fn new(body: &'a [Node]) -> Self {
        let once = visit::assigned_once(body);
        let all = visit::operations(body).into_iter().rev();
        let all = all.filter_map(|one| Some((one.assigned()?, one)));
        let (only, starts) = all.partition(|(id, _)| once.contains(id));
        Definitions { only, starts }
    }

    pub fn get(&self, id: ContainerId) -> Option<&'a Operation> {
        self.only.get(&id).copied()
    }

    pub fn value(&self, integer: ContainerId) -> Expr {
        self.expand_within(&Expr::symbol(integer), MAX_DEPTH)
    }

    /// `expr` before a loop has changed any of `stepped`.
    pub fn at_start(&self, expr: &Expr, stepped: &Variables) -> Expr {
        expr.substitute_with(&|id| {
            let start = self.starts.get(&id).filter(|_| stepped.contains(&id))?;
            let is_copy = start.as_tasklet() == Some(&Tasklet::Copy);
            self.expr_within(start.inputs.first().filter(|_| is_copy)?, MAX_DEPTH)
        })
    }

    /// An integer in terms of counters and loads, as far as it is evident, and ignoring its width.
    /// LLVM does sums of converted integers as integers where that is exact, so those count too.
    pub fn expr(&self, operand: &Operand) -> Option<Expr> {
        self.expr_within(operand, MAX_DEPTH)
    }

    pub fn expand(&self, expr: &Expr) -> Expr {
        self.expand_within(expr, MAX_DEPTH)
    }

    fn expr_within(&self, operand: &Operand, depth: usize) -> Option<Expr> {
        match operand {
            Operand::Constant(constant) => whole(constant).map(Expr::constant),
            Operand::Symbolic(expr, _) => Some(self.expand_within(expr, depth)),
            Operand::Memory(_) => None,
            Operand::Scalar(id) => Some(self.expand_within(&Expr::symbol(*id), depth)),
        }
    }

    fn expand_within(&self, expr: &Expr, depth: usize) -> Expr {
        use {BinaryOp::*, CastOp::*};
        expr.substitute_with(&|id| {
            let operation = self.get(id).filter(|_| depth > 0)?;
            let input = |index| self.expr_within(operation.inputs.get(index)?, depth - 1);
            let factor = |index| input(index)?.as_constant().filter(|one| one.abs() <= MAX_FACTOR);
            let scaled = |value, by| Some(input(value)? * factor(by)?);
            let product = || scaled(0, 1).or_else(|| scaled(1, 0));
            match operation.as_tasklet()? {
                Tasklet::Copy | Tasklet::Freeze => input(0),
                Tasklet::Cast(SExt | ZExt | Trunc | SiToFp | UiToFp | FpExt) => input(0),
                Tasklet::FNeg => Some(-input(0)?),
                Tasklet::Binary(Add | FAdd) => Some(&input(0)? + &input(1)?),
                Tasklet::Binary(Sub | FSub) => Some(&input(0)? - &input(1)?),
                Tasklet::Binary(Mul | FMul) => product(),
                Tasklet::Math(MathFn::FMulAdd) => Some(product()? + input(2)?),
                Tasklet::Binary(Shl) => {
                    Some(input(0)? * (1 << factor(1).filter(|bits| (0..16).contains(bits))?))
                }
                _ => None,
            }
        })
    }

    /// Whether it is computed from `counter` with no load on the way.
    pub fn follows(&self, id: ContainerId, counter: ContainerId) -> bool {
        let (mut open, mut seen) = (vec![id], Variables::new());
        while let Some(id) = open.pop().filter(|_| !seen.contains(&counter)) {
            let definition = self.get(id).filter(|one| one.loaded().next().is_none());
            if let (true, Some(definition)) = (seen.insert(id), definition) {
                definition.for_each_read(&mut |id| open.push(id));
            }
        }
        seen.contains(&counter)
    }
}
