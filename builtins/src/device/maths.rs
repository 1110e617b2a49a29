//! Maths functions on the device.

use super::Device;
use docc_sdfg::{
    BinaryOp, Builder, Call, Condition, Constant, ContainerId, Effects, FloatKind, FloatPredicate,
    MathFn, Memlet, Node, Operand, Operation, OperationKind, Sdfg, Tasklet, Type, visit,
};

/// The functions that the GPUs' libraries have, but for `sqrt`.
const EXACT: &[&str] = &["fmod", "remainder"];
/// A result near zero is an underflow, unless the first argument is zero too.
const MAY_UNDERFLOW: &[&str] = &["atan2", "erfc", "exp", "exp10", "exp2", "hypot", "pow", "tgamma"];
const OTHERS: &[&str] = &[
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "cos", "cosh", "erf", "expm1",
    "log", "log10", "log1p", "log2", "sin", "sinh", "tan", "tanh",
];

/// How a device computes an operation that the host leaves to the C library.
pub enum Maths {
    /// With tasklets, as clang does.
    Tasklet(Tasklet, Vec<Operand>),
    Library {
        name: &'static str,
        is_exact: bool,
    },
}

fn literal(ty: &Type, value: f64) -> Operand {
    let bits = match ty {
        Type::Float(FloatKind::Single) => (value as f32).to_bits().into(),
        _ => value.to_bits().into(),
    };
    Operand::Constant(Constant::Bits(ty.clone(), bits))
}

pub fn classify(sdfg: &Sdfg, operation: &Operation) -> Option<Maths> {
    let callee = match operation.as_tasklet() {
        Some(Tasklet::Binary(BinaryOp::FRem)) => "fmod",
        _ => operation.callee()?,
    };
    let (ty, inputs) = (sdfg.ty(operation.assigned()?), &operation.inputs);
    if !matches!(ty, Type::Float(FloatKind::Single | FloatKind::Double))
        || inputs.iter().any(|input| sdfg.operand_type(input) != *ty)
    {
        return None;
    }
    let stem =
        callee.strip_prefix("llvm.").and_then(|rest| rest.split('.').next()).unwrap_or(callee);
    let is_called = |name: &str| stem == name || stem.strip_suffix('f') == Some(name);
    let name =
        *[&["sqrt"], EXACT, MAY_UNDERFLOW, OTHERS].concat().iter().find(|name| is_called(name))?;
    let arity = if ["atan2", "fmod", "hypot", "pow", "remainder"].contains(&name) { 2 } else { 1 };
    Some(match (name, inputs.as_slice()) {
        _ if inputs.len() != arity => return None,
        ("sqrt", _) => Maths::Tasklet(Tasklet::Math(MathFn::Sqrt), inputs.clone()),
        ("pow", [base, power]) if *power == literal(ty, 2.0) => {
            Maths::Tasklet(Tasklet::Binary(BinaryOp::FMul), vec![base.clone(), base.clone()])
        }
        ("pow", [base, power]) if *power == literal(ty, -1.0) => {
            Maths::Tasklet(Tasklet::Binary(BinaryOp::FDiv), vec![literal(ty, 1.0), base.clone()])
        }
        _ => Maths::Library { name, is_exact: EXACT.contains(&name) },
    })
}

/// Puts the device's functions in the place of the host's. Wherever one of those might have set
/// `errno`, the kernel sets the `i32` at `failed`.
pub fn lower(sdfg: &mut Sdfg, body: &mut Vec<Node>, device: &dyn Device, failed: ContainerId) {
    visit::replace_operations(sdfg, body, &mut |builder, operation| match classify(
        builder.sdfg(),
        &operation,
    ) {
        Some(maths) => replace(builder, operation, maths, device, failed),
        None => builder.push(operation),
    });
}

fn replace(
    builder: &mut Builder,
    original: Operation,
    maths: Maths,
    device: &dyn Device,
    failed: ContainerId,
) {
    let output = original.assigned().expect("it was classified");
    let (ty, result) = (builder.sdfg().ty(output).clone(), builder.sdfg().add_twin(output));
    let is_single = ty == Type::Float(FloatKind::Single);
    let mut may_underflow = false;
    builder.push(match maths {
        Maths::Tasklet(tasklet, inputs) => Operation::tasklet(result, tasklet, inputs),
        Maths::Library { name, .. } => {
            may_underflow = MAY_UNDERFLOW.contains(&name);
            let call = Call::plain(
                &device.maths_symbol(name, if is_single { 32 } else { 64 }),
                Effects::None,
            );
            Operation {
                kind: OperationKind::Call(call),
                ..Operation::tasklet(result, Tasklet::Copy, original.inputs.clone())
            }
        }
    });
    if original.effects() == Effects::Errno {
        // The margins allow for the host's function rounding the other way.
        let (largest, least) = match is_single {
            true => (f32::MAX.into(), f32::MIN_POSITIVE.into()),
            false => (f64::MAX, f64::MIN_POSITIVE),
        };
        let size = builder.compute(ty.clone(), Tasklet::Math(MathFn::FAbs), vec![result.into()]);
        let mut test = |value: Operand, predicate, limit: f64| {
            let inputs = vec![value, literal(&ty, limit)];
            Condition::Flag(builder.compute(Type::BOOL, Tasklet::CompareFloat(predicate), inputs))
        };
        let mut signs = vec![test(size.into(), FloatPredicate::Ugt, largest / 2.0)];
        if may_underflow {
            let is_tiny = test(size.into(), FloatPredicate::Olt, least * 2.0);
            signs.push(Condition::all([
                is_tiny,
                test(original.inputs[0].clone(), FloatPredicate::Une, 0.0),
            ]));
        }
        builder.when(Condition::any(signs), |builder| {
            builder.store(
                Memlet::plain(failed, 0.into(), Type::Int(32)),
                Operand::Constant(Constant::int(32, 1)),
            );
        });
    }
    builder.push(Operation::copy(output, result));
}
