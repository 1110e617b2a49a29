//! What one step costs, alone and in lanes. The unit is one simple instruction.

use super::cost::{Model, Visit};
use super::divergence::{Divergence, Step, loses_lanes};
use super::errno::is_square_root;
use super::memory::{is_contiguous, is_indirect};
use super::operations::{Form, form, may_divide_badly};
use crate::transform::Shape;
use docc_sdfg::{
    BinaryOp, CastOp, MathFn, Memlet, Operand, Operation, OperationKind, Tasklet, Type,
};

/// A branch that depends on data is sometimes mispredicted.
const BRANCH: f64 = 2.0;
/// So is nearly always the one that ends a loop whose length depends on data.
const MISPREDICTION: f64 = 45.0;
const DIVISION: f64 = 12.0;
const CALL: f64 = 50.0;

fn is_slow(operation: &Operation) -> bool {
    is_square_root(operation)
        || matches!(
            operation.as_tasklet(),
            Some(Tasklet::Binary(BinaryOp::FDiv) | Tasklet::Math(MathFn::Sqrt))
        )
}

impl Model<'_> {
    pub fn scalar(&self, step: &Step) -> f64 {
        let operation = match step {
            Step::Do { operation, .. } => operation,
            Step::Branch { diverges: true, .. } => return BRANCH,
            Step::Branch { .. } => return 0.5,
            Step::Scope { repeats: true, body, .. } if loses_lanes(body) => return MISPREDICTION,
            _ => return 0.0,
        };
        operation.memlets().count() as f64
            + match &operation.kind {
                _ if is_slow(operation) || may_divide_badly(operation) => DIVISION,
                OperationKind::Fresh
                | OperationKind::Tasklet(
                    Tasklet::Copy
                    | Tasklet::Freeze
                    | Tasklet::FNeg
                    | Tasklet::Offset { .. }
                    | Tasklet::Cast(CastOp::SExt | CastOp::ZExt | CastOp::Trunc),
                ) => 0.0,
                OperationKind::Tasklet(Tasklet::Binary(BinaryOp::FRem)) => CALL,
                OperationKind::Call(_) if form(self.sdfg, operation) == Form::EachLane => CALL,
                _ => 1.0,
            }
    }

    /// For the whole group.
    pub fn vector(&self, visit: &Visit, found: &Divergence, shape: Shape, lane_bytes: u64) -> f64 {
        let (copies, lanes) = (f64::from(shape.copies), shape.iterations() as f64);
        let (operation, spares) = match visit.step {
            Step::Do { operation, spares } => (operation, *spares),
            Step::Branch { diverges: true, .. } => return 2.0 * copies + BRANCH,
            other => return self.scalar(other),
        };
        // Without a blend instruction it takes three.
        let blend = if self.registers.bytes > 16 { 1.0 } else { 3.0 };
        let vectors = copies * (self.bytes(operation) as f64 / lane_bytes as f64).max(1.0);
        let (own, sparing) = (self.scalar(visit.step), if spares { vectors * blend } else { 0.0 });
        if operation.kind == OperationKind::Fresh {
            return 0.0;
        } else if !operation.reads(&|id| found.varying.contains(&id)) {
            return own + sparing;
        } else if form(self.sdfg, operation) == Form::EachLane {
            return (own + 6.0) * lanes + sparing;
        }
        let access = |memlet: &Memlet| {
            let mut direct = found.varying.clone();
            direct.retain(|id| !self.private.contains(id));
            let is_indirect = is_indirect(memlet, self.lane, &direct);
            let masking = f64::from(u8::from(visit.is_masked));
            match self.private.contains(&memlet.base) {
                true if !is_indirect => vectors,
                _ if is_contiguous(memlet, self.lane, &direct) => vectors + masking * lanes,
                _ if is_indirect || visit.is_masked => (3.0 + 2.0 * masking) * lanes,
                _ => 2.0 * lanes,
            }
        };
        let arithmetic = own - operation.memlets().count() as f64;
        let computing = match operation.as_tasklet() {
            _ if self.is_scalarised(operation) => (arithmetic + 3.0) * lanes,
            Some(Tasklet::Select) => vectors * blend,
            Some(Tasklet::Copy | Tasklet::Freeze) => 0.0,
            _ if may_divide_badly(operation) => vectors * 2.0 * (DIVISION + 4.0),
            Some(Tasklet::Binary(op)) if op.is_integer_division() => vectors * 5.0,
            Some(Tasklet::Binary(BinaryOp::Mul) | Tasklet::Compare(_))
                if self.bytes(operation) == 8 =>
            {
                vectors * (blend + 1.0)
            }
            _ => vectors * arithmetic.max(1.0),
        };
        computing + operation.memlets().map(access).sum::<f64>() + sparing
    }

    /// Whether the usual processors have no vector instruction for it.
    fn is_scalarised(&self, operation: &Operation) -> bool {
        use {BinaryOp::*, CastOp::*};
        let is_long = |ty: &Type| *ty == Type::INDEX;
        let is_basic = self.registers.bytes <= 16;
        let by_constant = || matches!(operation.inputs[1], Operand::Constant(_));
        match operation.as_tasklet() {
            _ if may_divide_badly(operation) => self.bytes(operation) == 8,
            Some(Tasklet::Binary(op)) if op.is_integer_division() => {
                let is_shift = |by: i128| by.count_ones() == 1;
                self.bytes(operation) == 8
                    && !matches!(&operation.inputs[1], Operand::Constant(by) if by.signed().is_some_and(is_shift))
            }
            Some(Tasklet::Binary(Shl | LShr | AShr)) => is_basic && !by_constant(),
            Some(Tasklet::Cast(SiToFp | UiToFp)) => {
                is_long(&self.sdfg.operand_type(&operation.inputs[0]))
            }
            Some(Tasklet::Cast(FpToSi | FpToUi)) => {
                operation.output.as_ref().is_some_and(|to| is_long(self.sdfg.place_type(to)))
            }
            Some(Tasklet::Math(MathFn::Floor | MathFn::Ceil | MathFn::Trunc | MathFn::Fma)) => {
                is_basic
            }
            Some(_) => false,
            None => is_basic && !is_square_root(operation),
        }
    }
}
