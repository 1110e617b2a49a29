//! What a region may hold if it is to run on a device. Anything else is a refusal.

use super::code::INTRINSICS;
use super::maths::{Maths, classify};
use super::vendor::{Needs, Vendor};
use super::{MATHS, unsuitable};
use docc_opt::ranges::ArrayUse;
use docc_opt::{Refusal, Variables, describe, liveness};
use docc_plugin::Options;
use docc_sdfg::printf::{self, Conversion};
use docc_sdfg::{
    BinaryOp, ContainerId, Effects, FloatKind, LibraryNode, Node, Operand, Operation,
    OperationKind, Sdfg, Storage, Tasklet, Type, visit,
};

/// A device sets this much aside for each of its threads.
const MAX_STACK_BYTES: u64 = 4096;
/// A kernel's parameters may take up 4 KiB.
const MAX_PARAMETERS: usize = 200;
/// CUDA prints no more arguments.
const MAX_PRINTED: usize = 32;

pub fn check(sdfg: &Sdfg, vendor: &dyn Vendor, options: &Options) -> Result<(), Refusal> {
    let (operations, read) = (visit::operations(&sdfg.body), visit::read(&sdfg.body));
    let has = |effects| operations.iter().any(|operation| operation.effects() == effects);
    if has(Effects::FloatFlags) {
        return Err(unsuitable(
            "it is compiled to keep floating-point flags and modes, which a device does not have",
        ));
    } else if has(Effects::Output) && has(Effects::Errno) {
        return Err(unsuitable(
            "it prints, so it cannot be run again to set `errno`; try -fno-math-errno",
        ));
    } else if has(Effects::Output) && !has_known_length(sdfg) {
        return Err(unsuitable(
            "how much it prints is not known on entry, and a device's buffer may not hold it",
        ));
    } else if liveness::exposed(&sdfg.body).len() > MAX_PARAMETERS {
        return Err(Refusal::TooComplex);
    }
    let stack = |&id: &ContainerId| match sdfg.storage(id) {
        Storage::Stack { bytes, .. } => *bytes,
        _ => 0,
    };
    if read.iter().map(stack).sum::<u64>() > MAX_STACK_BYTES {
        return Err(unsuitable(format!(
            "its local arrays take over {MAX_STACK_BYTES} bytes for each thread"
        )));
    }
    vendor.check_installed(options, Needs::Nothing).map_err(unsuitable)?;
    for operation in operations {
        check_edges(sdfg, operation)?;
        let is_count_used = operation.assigned().is_some_and(|id| read.contains(&id));
        let needs = needs(sdfg, operation, options, is_count_used)?;
        if needs != Needs::Nothing {
            vendor.check_installed(options, needs).map_err(unsuitable)?;
        }
    }
    Ok(())
}

fn has_known_length(sdfg: &Sdfg) -> bool {
    let data: Variables =
        visit::operations(&sdfg.body).into_iter().filter_map(Operation::assigned).collect();
    !visit::any_node(&sdfg.body, &|node| match node {
        Node::Loop(counted) => counted.bounds_mention(&|id| data.contains(&id)),
        other => matches!(other, Node::While { .. }),
    })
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

fn check_edges(sdfg: &Sdfg, operation: &Operation) -> Result<(), Refusal> {
    let inputs = operation.inputs.iter().map(|input| sdfg.operand_type(input));
    let mut types =
        inputs.chain(operation.output.iter().map(|place| sdfg.place_type(place).clone()));
    if let Some(ty) = types.find(|ty| !is_allowed(ty)) {
        return Err(unsuitable(format!(
            "it computes with the type {ty}, which a device does not have"
        )));
    }
    let mut values = Vec::new();
    let scalars = operation.inputs.iter().filter(|input| !matches!(input, Operand::Memory(_)));
    scalars.for_each(|input| input.for_each_read(&mut |id| values.push(id)));
    if let Some(&array) = values.iter().find(|&&id| sdfg.storage(id).is_transient()) {
        return Err(unsuitable(format!(
            "it keeps a pointer into {}",
            describe(sdfg, array, "a local array")
        )));
    }
    // A kernel reads a copy, which LLVM cannot fold as it would the table.
    let folded = operation.loaded().find(|memlet| {
        let facts = sdfg.containers[memlet.base].object;
        (facts.constant || facts.may_fold) && memlet.subset.start().as_constant().is_some()
    });
    folded.map_or(Ok(()), |_| Err(Refusal::FoldedConstants))
}

fn needs(
    sdfg: &Sdfg,
    operation: &Operation,
    options: &Options,
    is_used: bool,
) -> Result<Needs, Refusal> {
    let unknown = |name: &str| unsuitable(format!("a device has no `{name}`"));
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
            printf::CODE if is_used => Err(unsuitable("it uses what `printf` returns")),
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

/// Each table's rows get memory of their own, so they must be apart from all that could share it.
pub fn check_rows(sdfg: &Sdfg, uses: &[ArrayUse]) -> Result<(), Refusal> {
    let operations = visit::operations(&sdfg.body);
    let has_rows = |base| uses.iter().any(|array| array.base == base && array.rows.is_some());
    for store in operations.iter().filter_map(|operation| operation.written()) {
        let mut others = operations.iter().flat_map(|operation| operation.memlets());
        let clash = others.find(|other| {
            other.base != store.base
                && (has_rows(store.base) || has_rows(other.base))
                && [store, other].iter().all(|one| !sdfg.storage(one.base).is_transient())
                && !sdfg.classes_differ(store, other)
        });
        if let Some(other) = clash {
            let [written, other] = [store, other].map(|one| describe(sdfg, one.base, "an array"));
            return Err(Refusal::MayOverlap { written, other });
        }
    }
    Ok(())
}
