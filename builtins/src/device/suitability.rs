//! What no device can run.

use super::unsuitable;
use docc_opt::ranges::ArrayUse;
use docc_opt::{Refusal, Variables, describe};
use docc_sdfg::{ContainerId, Effects, Node, Operand, Operation, Sdfg, Storage, Type, visit};

pub fn check(sdfg: &Sdfg) -> Result<(), Refusal> {
    let (operations, read) = (visit::operations(&sdfg.body), visit::read(&sdfg.body));
    let is_used = |one: &&Operation| one.assigned().is_some_and(|id| read.contains(&id));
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
    } else if operations.iter().filter(|one| one.effects() == Effects::Output).any(is_used) {
        return Err(unsuitable("it uses what `printf` returns"));
    }
    operations.into_iter().try_for_each(|operation| check_addresses(sdfg, operation))
}

fn has_known_length(sdfg: &Sdfg) -> bool {
    let data: Variables =
        visit::operations(&sdfg.body).into_iter().filter_map(Operation::assigned).collect();
    !visit::any_node(&sdfg.body, &|node| match node {
        Node::Loop(counted) => counted.bounds_mention(&|id| data.contains(&id)),
        other => matches!(other, Node::While { .. }),
    })
}

fn check_addresses(sdfg: &Sdfg, operation: &Operation) -> Result<(), Refusal> {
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

pub fn unknown(function: &str) -> Refusal {
    unsuitable(format!("a device has no `{function}`"))
}

pub fn check_types(
    sdfg: &Sdfg,
    operation: &Operation,
    is_allowed: fn(&Type) -> bool,
) -> Result<(), Refusal> {
    let inputs = operation.inputs.iter().map(|input| sdfg.operand_type(input));
    let mut types =
        inputs.chain(operation.output.iter().map(|place| sdfg.place_type(place).clone()));
    types.find(|ty| !is_allowed(ty)).map_or(Ok(()), |ty| {
        Err(unsuitable(format!("it computes with the type {ty}, which a device does not have")))
    })
}

pub fn limit_local_arrays(sdfg: &Sdfg, most: u64) -> Result<(), Refusal> {
    let stack = |&id: &ContainerId| match sdfg.storage(id) {
        Storage::Stack { bytes, .. } => *bytes,
        _ => 0,
    };
    match visit::read(&sdfg.body).iter().map(stack).sum::<u64>() > most {
        true => Err(unsuitable(format!("its local arrays take over {most} bytes for each thread"))),
        false => Ok(()),
    }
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
