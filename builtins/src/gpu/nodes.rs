//! Short ways to build the parts of kernels.

use super::launch;
use super::session::{BARRIER, SHARED};
use docc_sdfg::{
    BinaryOp, Builder, ContainerId, Effects, Expr, LibraryNode, LoopKind, Memlet, Operand,
    Operation, OperationKind, Place, Subset, Tasklet, Type,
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

/// Adds a launch. `fill` gets the numbers of the block and of the thread in it.
pub fn kernel(
    builder: &mut Builder,
    session: ContainerId,
    [blocks, threads]: [Expr; 2],
    fill: impl FnOnce(&mut Builder, Expr, Expr),
) {
    let kinds = [launch::over_blocks(session), launch::over_threads()].map(LoopKind::Map);
    let [of_blocks, of_threads] = kinds;
    builder.counted(of_blocks, "block", 0.into()..blocks, |builder, block| {
        builder.counted(of_threads, "thread", 0.into()..threads, |builder, thread| {
            fill(builder, block, thread)
        });
    });
}

pub fn shared(builder: &mut Builder, bytes: i128) -> ContainerId {
    let array = builder.sdfg().add_variable("shared", Type::Pointer);
    builder.push(node(SHARED, vec![Operand::index(bytes.into())], Some(Place::Scalar(array))));
    array
}

pub fn barrier(builder: &mut Builder) {
    builder.push(node(BARRIER, Vec::new(), None));
}

/// The digits of `number` in a mixed radix, the least significant first. There is one more of them
/// than of radixes. Nothing is negative, and no radix is 0.
pub fn digits(builder: &mut Builder, mut number: Expr, radixes: &[Expr]) -> Vec<Expr> {
    let mut digits = Vec::new();
    for radix in radixes {
        let inputs = [&number, radix].map(|value| Operand::index(value.clone()));
        let quotient = builder.compute(Type::INDEX, Tasklet::Binary(BinaryOp::UDiv), inputs.into());
        digits.push(builder.define("", number - radix * quotient));
        number = quotient.into();
    }
    digits.push(number);
    digits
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
