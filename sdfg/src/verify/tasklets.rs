//! Which types each tasklet takes and gives.

use crate::{CastOp, MathFn, Tasklet, Type};

/// Every type must be a valid one.
pub fn fits(tasklet: &Tasklet, inputs: &[&Type], output: &Type) -> bool {
    if inputs.len() != tasklet.arity() {
        return false;
    }
    let is_float = |ty: &Type| matches!(ty.lane(), Type::Float(_));
    let is_int = |ty: &Type| matches!(ty.lane(), Type::Int(_));
    let is_index = |ty: &Type| matches!(ty, Type::Int(_));
    let (first, uniform) = (inputs[0], inputs.iter().all(|input| *input == output));
    let compares =
        || first == inputs[1] && *output.lane() == Type::BOOL && lanes(first) == lanes(output);
    match tasklet {
        Tasklet::Copy | Tasklet::Freeze => uniform,
        Tasklet::Math(MathFn::SMin | MathFn::SMax | MathFn::UMin | MathFn::UMax) => {
            uniform && is_int(output)
        }
        Tasklet::Binary(op) if !op.is_float() => uniform && is_int(output),
        Tasklet::Math(_) | Tasklet::Binary(_) | Tasklet::FNeg => uniform && is_float(output),
        Tasklet::Compare(_) => compares() && (is_int(first) || *first.lane() == Type::Pointer),
        Tasklet::CompareFloat(_) => compares() && is_float(first),
        Tasklet::Cast(cast) => casts(*cast, first, output),
        Tasklet::Select => {
            let per_lane = *first.lane() == Type::BOOL && lanes(first) == lanes(output);
            (*first == Type::BOOL || per_lane) && inputs[1..].iter().all(|ty| *ty == output)
        }
        Tasklet::Offset { .. } => {
            *first == Type::Pointer
                && *output == Type::Pointer
                && inputs[1..].iter().all(|index| is_index(index))
        }
        Tasklet::Broadcast => lanes(output).is_some() && output.lane() == first,
        Tasklet::ExtractLane => {
            lanes(first).is_some() && first.lane() == output && is_index(inputs[1])
        }
        Tasklet::InsertLane => {
            lanes(first).is_some()
                && first == output
                && first.lane() == inputs[1]
                && is_index(inputs[2])
        }
        Tasklet::Shuffle(picked) => {
            lanes(first).is_some_and(|own| picked.iter().flatten().all(|lane| lane / 2 < own))
                && first == inputs[1]
                && first.lane() == output.lane()
                && lanes(output).is_some_and(|count| count as usize == picked.len())
        }
        Tasklet::ExtractField(index) => field(first, *index) == Some(output),
        Tasklet::InsertField(index) => first == output && field(first, *index) == Some(inputs[1]),
    }
}

fn lanes(ty: &Type) -> Option<u32> {
    match ty {
        Type::Vector(_, lanes) => Some(*lanes),
        _ => None,
    }
}

fn field(aggregate: &Type, index: u32) -> Option<&Type> {
    match aggregate {
        Type::Struct { fields, .. } => fields.get(index as usize),
        Type::Array(item, count) => (u64::from(index) < *count).then_some(item),
        _ => None,
    }
}

/// Of a scalar or a vector.
pub fn bits(ty: &Type) -> Option<u32> {
    match ty {
        Type::Int(bits) => Some(*bits),
        Type::Float(kind) => Some(kind.bits()),
        Type::Pointer => Some(64),
        Type::Vector(lane, lanes) => bits(lane)?.checked_mul(*lanes),
        Type::Array(..) | Type::Struct { .. } => None,
    }
}

fn casts(cast: CastOp, from: &Type, to: &Type) -> bool {
    if cast == CastOp::BitCast {
        let [from_pointer, to_pointer] = [from, to].map(|ty| *ty.lane() == Type::Pointer);
        return bits(from).is_some() && bits(from) == bits(to) && from_pointer == to_pointer;
    }
    lanes(from) == lanes(to)
        && match (cast, from.lane(), to.lane()) {
            (CastOp::Trunc, Type::Int(from), Type::Int(to)) => from > to,
            (CastOp::ZExt | CastOp::SExt, Type::Int(from), Type::Int(to)) => from < to,
            (CastOp::FpTrunc, Type::Float(from), Type::Float(to)) => from.bits() > to.bits(),
            (CastOp::FpExt, Type::Float(from), Type::Float(to)) => from.bits() < to.bits(),
            (CastOp::FpToSi | CastOp::FpToUi, Type::Float(_), Type::Int(_))
            | (CastOp::SiToFp | CastOp::UiToFp, Type::Int(_), Type::Float(_))
            | (CastOp::PtrToInt, Type::Pointer, Type::Int(_))
            | (CastOp::IntToPtr, Type::Int(_), Type::Pointer) => true,
            _ => false,
        }
}
