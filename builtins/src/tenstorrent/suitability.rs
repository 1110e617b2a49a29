//! What a region may hold if it is to run on a card. Anything else is a refusal.

use super::tasklets;
use crate::device::maths::{Maths, classify};
use crate::device::suitability::{check_types, limit_local_arrays, unknown};
use crate::device::unsuitable;
use docc_opt::{Refusal, liveness};
use docc_sdfg::printf;
use docc_sdfg::{FloatKind, LibraryNode, Operation, OperationKind, Sdfg, Type, visit};

pub const MAX_LOCAL_BYTES: u64 = 16 << 10;
/// A kernel takes 256 words, and the lowering adds some values of its own.
const MAX_PARAMETERS: usize = 48;
/// A core holds 48 KiB of code.
pub const MAX_OPERATIONS: usize = 600;

pub fn check(sdfg: &Sdfg) -> Result<(), Refusal> {
    let operations = visit::operations(&sdfg.body);
    if liveness::exposed(&sdfg.body).len() > MAX_PARAMETERS || operations.len() > MAX_OPERATIONS {
        return Err(unsuitable(format!(
            "a card's core takes at most {MAX_OPERATIONS} operations on {MAX_PARAMETERS} values"
        )));
    }
    limit_local_arrays(sdfg, MAX_LOCAL_BYTES)?;
    for operation in operations {
        check_types(sdfg, operation, is_allowed)?;
        check_operation(sdfg, operation)?;
    }
    // LLVM never sees the kernels.
    if docc_opt::leaves_literals_to_fold(sdfg) { Err(Refusal::FoldedConstants) } else { Ok(()) }
}

fn is_allowed(ty: &Type) -> bool {
    matches!(
        ty,
        Type::Int(1 | 8 | 16 | 32 | 64)
            | Type::Float(FloatKind::Single | FloatKind::Double)
            | Type::Pointer
    )
}

fn check_operation(sdfg: &Sdfg, operation: &Operation) -> Result<(), Refusal> {
    match (classify(sdfg, operation), &operation.kind) {
        (Some(Maths::Library { name, .. }), _) => Err(unknown(name)),
        (Some(Maths::Tasklet(..)), _) | (None, OperationKind::Fresh) => Ok(()),
        (None, OperationKind::Atomic(_)) => Err(Refusal::VolatileOrAtomic),
        (None, OperationKind::Library(node)) => match node.code.as_str() {
            LibraryNode::COPY | LibraryNode::FILL => Ok(()),
            printf::CODE => check_format(sdfg, operation),
            other => Err(unknown(other)),
        },
        (None, OperationKind::Tasklet(_) | OperationKind::Call(_)) => {
            let inputs = vec![String::new(); operation.inputs.len()];
            let name = operation.callee().map_or("such operation", String::as_str);
            tasklets::value(sdfg, operation, &inputs).map(drop).ok_or(unknown(name))
        }
    }
}

fn check_format(sdfg: &Sdfg, operation: &Operation) -> Result<(), Refusal> {
    let is_plain = printf::check(sdfg, operation).is_ok_and(|(format, _)| {
        printf::specifiers(format).iter().all(|specifier| !specifier.contains('*'))
    });
    is_plain.then_some(()).ok_or(unsuitable("a device's `printf` does not take its format"))
}
