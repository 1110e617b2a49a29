//! What a region may hold if it is to run on a GPU. Anything else is a refusal.

use super::MATHS;
use super::code::INTRINSICS;
use super::vendor::{Needs, Vendor};
use crate::device::maths::{Maths, classify};
use crate::device::suitability::{check_types, limit_local_arrays, unknown};
use crate::device::unsuitable;
use docc_opt::{Refusal, liveness};
use docc_plugin::Options;
use docc_sdfg::printf::{self, Conversion};
use docc_sdfg::{
    BinaryOp, FloatKind, LibraryNode, Operation, OperationKind, Sdfg, Tasklet, Type, visit,
};

/// A device sets this much aside for each of its threads.
const MAX_STACK_BYTES: u64 = 4096;
/// A kernel's parameters may take up 4 KiB.
const MAX_PARAMETERS: usize = 200;
/// CUDA prints no more arguments.
const MAX_PRINTED: usize = 32;

pub fn check(sdfg: &Sdfg, vendor: &dyn Vendor, options: &Options) -> Result<(), Refusal> {
    let operations = visit::operations(&sdfg.body);
    if liveness::exposed(&sdfg.body).len() > MAX_PARAMETERS {
        return Err(Refusal::TooComplex);
    }
    limit_local_arrays(sdfg, MAX_STACK_BYTES)?;
    vendor.check_installed(options, Needs::Nothing).map_err(unsuitable)?;
    for operation in operations {
        check_types(sdfg, operation, is_allowed)?;
        let needs = needs(sdfg, operation, options)?;
        if needs != Needs::Nothing {
            vendor.check_installed(options, needs).map_err(unsuitable)?;
        }
    }
    Ok(())
}

fn is_allowed(ty: &Type) -> bool {
    match ty {
        Type::Int(bits) => *bits <= 64,
        Type::Float(kind) => matches!(kind, FloatKind::Single | FloatKind::Double),
        Type::Pointer => true,
        Type::Vector(lane, lanes) => {
            matches!(**lane, Type::Int(8 | 16 | 32 | 64) | Type::Float(_))
                && is_allowed(lane)
                && lanes.is_power_of_two()
                && ty.bytes() <= Some(16)
        }
        Type::Struct { fields, .. } => fields.iter().all(is_allowed),
        Type::Array(..) => false,
    }
}

fn needs(sdfg: &Sdfg, operation: &Operation, options: &Options) -> Result<Needs, Refusal> {
    match (classify(sdfg, operation), &operation.kind) {
        (Some(Maths::Library { name, is_exact: false }), _)
            if options.value(MATHS).is_some_and(|place| place == "host") =>
        {
            Err(unsuitable(format!(
                "a device's `{name}` rounds differently, and -docc-{MATHS}=host forbids that"
            )))
        }
        (Some(Maths::Library { .. }), _) => Ok(Needs::Maths),
        (None, OperationKind::Tasklet(Tasklet::Binary(BinaryOp::FRem))) => Err(unknown("fmod")),
        (Some(Maths::Tasklet(..)), _)
        | (None, OperationKind::Tasklet(_) | OperationKind::Fresh) => Ok(Needs::Nothing),
        (None, OperationKind::Call(_)) => {
            let callee = operation.callee().map_or("function pointer", String::as_str);
            let stem = callee.strip_prefix("llvm.").and_then(|name| name.split('.').next());
            let is_allowed = stem.is_some_and(|stem| INTRINSICS.contains(&stem));
            if is_allowed { Ok(Needs::Nothing) } else { Err(unknown(stem.unwrap_or(callee))) }
        }
        (None, OperationKind::Library(node)) => match node.code.as_str() {
            LibraryNode::COPY | LibraryNode::FILL => Ok(Needs::Nothing),
            printf::CODE => check_format(sdfg, operation).map(|()| Needs::Printing),
            other => Err(unknown(other)),
        },
        (None, OperationKind::Atomic(_)) => Err(Refusal::VolatileOrAtomic),
    }
}

/// CUDA's `printf` knows no `*`, and of the lengths only `h`, `l` and `ll`.
fn check_format(sdfg: &Sdfg, operation: &Operation) -> Result<(), Refusal> {
    let is_portable = printf::check(sdfg, operation).is_ok_and(|(format, conversions)| {
        let is_plain = |specifier: &str| {
            !specifier.contains(['*', 'j', 'z', 't']) && !specifier.contains("hh")
        };
        conversions.len() <= MAX_PRINTED
            && !conversions.contains(&Conversion::LongDouble)
            && printf::specifiers(format).into_iter().all(is_plain)
    });
    is_portable.then_some(()).ok_or(unsuitable("a device's `printf` does not take its format"))
}
