//! Unrolling shows LLVM constants that the original hides, as in `(t % 2 ? 0.7 : 1.3) * 0.1 + x`.
//! Folding those would round differently.

use crate::Variables;
use crate::folding::foldable_operands;
use docc_sdfg::{BinaryOp, CastOp, ContainerId, Node, Operation, Sdfg, Tasklet, Type, visit};
use std::collections::BTreeMap;

/// The most that LLVM may know of a value in any step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Knowledge {
    Nothing,
    /// It follows from the round's counter, so some of its bits may be known.
    LowBits,
    Constant,
}

/// For an unrolled loop whose steps still share their variables.
pub(super) fn may_fold_by_step(sdfg: &Sdfg) -> bool {
    let operations = visit::operations(&sdfg.body);
    let counters = visit::loops(&sdfg.body).into_iter().map(|counted| counted.counter);
    let numbers = sdfg.parameters().into_iter().filter(|&id| *sdfg.ty(id) != Type::Pointer);
    let mut known: BTreeMap<_, _> =
        counters.chain(numbers).map(|id| (id, Knowledge::Constant)).collect();
    let round = sdfg.body.iter().find_map(Node::as_loop).map(|rounds| rounds.counter);
    known.extend(round.map(|id| (id, Knowledge::LowBits)));

    let (mut sources, mut by_step) = (BTreeMap::new(), Variables::new());
    loop {
        let before = (known.clone(), by_step.len());
        for operation in &operations {
            let array = operation.written().map(|to| to.base);
            let array = array.filter(|&base| sdfg.storage(base).is_transient());
            let Some(output) = operation.assigned().or(array) else { continue };
            let first: &Operation = sources.entry(output).or_insert(*operation);
            if first != *operation || operation.reads(&|id| by_step.contains(&id)) {
                by_step.insert(output);
            }
            let found = knowledge(sdfg, &known, operation);
            known.entry(output).and_modify(|most| *most = found.max(*most)).or_insert(found);
        }
        if (&known, by_step.len()) == (&before.0, before.1) {
            break;
        }
    }
    operations.into_iter().flat_map(foldable_operands).any(|operands| {
        let mut reads = Variables::new();
        operands.iter().for_each(|operand| operand.for_each_read(&mut |id| reads.extend([id])));
        !reads.is_disjoint(&by_step)
            && reads.iter().all(|id| known.get(id) == Some(&Knowledge::Constant))
    })
}

fn knowledge(
    sdfg: &Sdfg,
    known: &BTreeMap<ContainerId, Knowledge>,
    operation: &Operation,
) -> Knowledge {
    use {BinaryOp::*, CastOp::*};
    let is_table = |id: ContainerId| {
        let object = sdfg.containers[id].object;
        object.constant || object.may_fold && operation.loaded().next().is_some()
    };
    let mut least = Knowledge::Constant;
    for input in &operation.inputs {
        input.for_each_read(&mut |id| {
            if !is_table(id) {
                least = least.min(known.get(&id).copied().unwrap_or(Knowledge::Nothing));
            }
        });
    }
    let keeps_varying = matches!(
        operation.as_tasklet(),
        Some(Tasklet::Copy | Tasklet::Binary(Add | Sub | Mul) | Tasklet::Cast(SExt | ZExt))
    );
    let is_integer = operation.assigned().is_some_and(|id| matches!(sdfg.ty(id), Type::Int(_)));
    match least {
        Knowledge::LowBits if is_integer && !keeps_varying => Knowledge::Constant,
        other => other,
    }
}
