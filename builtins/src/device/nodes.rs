//! Short ways to build the nodes around kernels.

use docc_sdfg::{
    Builder, ContainerId, Effects, Expr, LibraryNode, Memlet, Operand, Operation, OperationKind,
    Place, Subset, Type,
};

/// A node of `session.rs`. No memlet shows what it does to the device.
pub fn node(code: &str, inputs: Vec<Operand>, output: Option<Place>) -> Operation {
    let node = LibraryNode { effects: Effects::Unknown, ..LibraryNode::plain(code) };
    Operation::new(OperationKind::Library(node), inputs, output)
}

pub fn range(base: ContainerId, begin: Expr, bytes: Expr) -> Memlet {
    Memlet {
        subset: Subset::flat(begin, bytes),
        in_bounds: false,
        ..Memlet::plain(base, 0.into(), Type::BYTE)
    }
}

/// What each of the values that pass between device and host takes up.
pub const SLOT: i128 = 16;

pub fn fits_a_slot(ty: &Type) -> bool {
    ty.bytes().is_some_and(|bytes| i128::from(bytes) <= SLOT)
}

pub fn slot(
    builder: &mut Builder,
    array: ContainerId,
    index: Expr,
    variable: ContainerId,
) -> Memlet {
    Memlet::plain(array, index * SLOT, builder.sdfg().ty(variable).clone())
}
