//! Which types and orderings atomic accesses may have.

use super::tasklets::bits;
use crate::{Atomic, Memlet, Operand, Operation, OperationKind, Ordering, Type};

const INTEGER_UPDATES: &[&str] = &[
    "add", "sub", "and", "nand", "or", "xor", "max", "min", "umax", "umin", "uincwrap", "udecwrap",
    "usubcond", "usubsat",
];
const FLOAT_UPDATES: &[&str] = &["fadd", "fsub", "fmax", "fmin", "fmaximum", "fminimum"];

type Rule = Result<(), &'static str>;

fn rule(holds: bool, broken: &'static str) -> Rule {
    holds.then_some(()).ok_or(broken)
}

fn releases(ordering: Ordering) -> bool {
    matches!(ordering, Ordering::Release | Ordering::AcquireRelease)
}

/// Checks the memlets of any operation.
pub fn accesses(operation: &Operation) -> Rule {
    for memlet in operation.memlets().filter(|memlet| memlet.ordering.is_some()) {
        let is_word = bits(&memlet.ty).is_some_and(|bits| bits >= 8 && bits.is_power_of_two());
        let is_scalar = *memlet.ty.lane() == memlet.ty;
        rule(is_word && is_scalar, "an atomic access moves a scalar of 1, 2, 4, 8 or 16 bytes")?;
    }
    let updated = usize::from(matches!(operation.kind, OperationKind::Atomic(_)));
    let mut loads = operation.loaded().skip(updated).filter_map(|memlet| memlet.ordering);
    rule(!loads.any(releases), "a load cannot release")?;
    let stored = operation.written().and_then(|memlet| memlet.ordering);
    let acquires = matches!(stored, Some(Ordering::Acquire | Ordering::AcquireRelease));
    rule(!acquires, "a store cannot acquire")
}

pub fn node(atomic: &Atomic, edges: &Operation, inputs: &[&Type], output: Option<&Type>) -> Rule {
    match atomic {
        Atomic::Fence(ordering) => {
            rule(inputs.is_empty() && output.is_none(), "a fence has no edges")?;
            rule(*ordering > Ordering::Relaxed, "a fence must acquire or release")
        }
        Atomic::Update(name) => {
            let ty = &updated(edges)?.ty;
            let is_uniform = inputs == [ty, ty] && output.is_none_or(|output| output == ty);
            rule(is_uniform, "an update takes one value and gives one, of its memlet's type")?;
            let known = match ty {
                Type::Int(_) => INTEGER_UPDATES,
                Type::Float(_) => FLOAT_UPDATES,
                _ => &[],
            };
            rule(name == "xchg" || known.contains(&name.as_str()), "its type has no such update")
        }
        Atomic::CompareExchange { on_failure, .. } => {
            let ty = &updated(edges)?.ty;
            let pair = Type::Struct { fields: vec![ty.clone(), Type::BOOL], packed: false };
            let is_comparable = matches!(ty, Type::Int(_) | Type::Pointer);
            rule(is_comparable && inputs == [ty; 3], "it takes two integers or two pointers")?;
            rule(output.is_none_or(|output| *output == pair), "it gives the old value and a flag")?;
            let is_load = *on_failure != Ordering::Unordered && !releases(*on_failure);
            rule(is_load, "on failure it can neither release nor be unordered")
        }
    }
}

fn updated(edges: &Operation) -> Result<&Memlet, &'static str> {
    match edges.inputs.first() {
        Some(Operand::Memory(memlet)) if memlet.ordering > Some(Ordering::Unordered) => Ok(memlet),
        _ => Err("its first input must be a memlet that is relaxed or stronger"),
    }
}
