//! A contraction, taken apart:
//!
//! ```text
//! for row, column:
//!     prologue
//!     for step: row values(row, step); column values(column, step); core
//!     epilogue
//! ```

use docc_opt::Variables;
use docc_opt::bounds::Range;
use docc_plugin::ProductShape;
use docc_sdfg::{ContainerId, FloatKind, Loop, Node, Operand, Operation, Sdfg, Type};

/// What a step computes from one of the two outer counters alone.
pub struct Side {
    pub counter: ContainerId,
    pub operations: Vec<Operation>,
    /// The results that the core uses.
    pub values: Variables,
}

pub struct Product {
    /// The loops around it, with empty bodies.
    pub batches: Vec<Loop>,
    /// Every row has at least one column.
    pub rows: Range,
    /// One bound may rise or fall with the row.
    pub columns: Range,
    pub steps: Range,
    pub prologue: Vec<Node>,
    pub epilogue: Vec<Node>,
    pub row_side: Side,
    pub column_side: Side,
    /// Tasklets that apply lane by lane.
    pub core: Vec<Operation>,
    /// What the core updates.
    pub accumulators: Variables,
    /// Those, and all else that the prologue leaves for the core or the epilogue.
    pub kept: Variables,
}

impl Product {
    pub fn shape(&self, sdfg: &Sdfg) -> ProductShape {
        let bytes = |id: &ContainerId| sdfg.ty(*id).bytes().unwrap_or_default();
        let has_lanes = |ty: &Type| {
            matches!(
                ty,
                Type::Int(8 | 16 | 32 | 64) | Type::Float(FloatKind::Single | FloatKind::Double)
            )
        };
        let is_stored = |id| self.kept.contains(&id) || self.column_side.values.contains(&id);
        let suits = |operand: &Operand| {
            let ty = sdfg.operand_type(operand);
            has_lanes(&ty) || ty == Type::BOOL && !operand.as_scalar().is_some_and(is_stored)
        };
        let edges = |op: &Operation| {
            op.inputs.iter().cloned().chain(op.assigned().map(Operand::from)).collect::<Vec<_>>()
        };
        let is_vectorisable = self.core.iter().flat_map(edges).all(|operand| suits(&operand));
        ProductShape {
            lane_bytes: self.accumulators.iter().map(bytes).max().filter(|_| is_vectorisable),
            accumulators: self.accumulators.len() as u64,
            row_bytes: self.row_side.values.iter().map(bytes).sum(),
            column_bytes: self.column_side.values.iter().map(bytes).sum(),
        }
    }
}
