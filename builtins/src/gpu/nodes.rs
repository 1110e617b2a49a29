//! The parts that kernels are built from.

use super::launch;
use crate::device::nodes::node;
use crate::device::session::{Node, values, yielding};
use docc_llvm::{Attribute, AttributeSlot};
use docc_plugin::{Context, Emitter, Outcome, Registered};
use docc_sdfg::{
    BinaryOp, Builder, ContainerId, Expr, LoopKind, Operand, Operation, Place, Tasklet, Type,
};

/// In a kernel: `memory that a block shares = shared(constant bytes)`.
pub const SHARED: &str = "gpu.shared";
/// In a kernel: waits for the block's other threads.
pub const BARRIER: &str = "gpu.barrier";

pub fn register(context: &mut Context) -> Registered {
    Node(SHARED, "n", "p", emit_shared).register(context)?;
    Node(BARRIER, "", "", emit_barrier).register(context)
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

fn emit_shared(emitter: &mut dyn Emitter, edges: &Operation) -> Outcome {
    let (bytes, builder) = (values(emitter, &edges.inputs), emitter.builder());
    let array = builder.call_symbol(SHARED, builder.module().pointer(), &bytes);
    yielding(emitter, edges, array)
}

fn emit_barrier(emitter: &mut dyn Emitter, _: &Operation) -> Outcome {
    let builder = emitter.builder();
    let call = builder.call_symbol(BARRIER, builder.module().void(), &[]);
    call.add_call_attribute(AttributeSlot::Function, &Attribute::flag("convergent"));
    Ok(())
}
