//! Unrolling shows LLVM constants that the original hides, as in `(t % 2 ? 0.7 : 1.3) * 0.1 + x`.
//! Folding those would round differently.

use crate::Variables;
use crate::folding::foldable_operands;
use docc_sdfg::{
    BinaryOp, CastOp, Constant, ContainerId, Memlet, Node, Operand, Operation, Sdfg, Tasklet, Type,
    visit,
};
use std::collections::BTreeMap;

/// The most that LLVM may know of a value in any step.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Knowledge {
    Nothing,
    /// It follows from the round's counter, so some of its bits may be known.
    LowBits,
    /// A floating-point zero, as a sum starts with. A product with it rounds the same, folded or not.
    Zero,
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

    let inner = &known.keys().copied().collect::<Variables>() - &sdfg.parameters();
    let moves_with = |memlet: &Memlet| {
        let symbols = memlet.subset.start().symbols().into_iter();
        (
            memlet.base,
            symbols.filter(|&id| inner.contains(&id) && Some(id) != round).collect::<Variables>(),
        )
    };

    let (mut sources, mut by_step) = (BTreeMap::new(), Variables::new());
    loop {
        let before = (known.clone(), by_step.len());
        // With the step fixed, LLVM may see that a load gets what such a store has left.
        let constant_stores = operations.iter().filter(|store| {
            store.written().is_some() && knowledge(sdfg, &known, store) >= Knowledge::Zero
        });
        let forwarded: Vec<_> =
            constant_stores.filter_map(|store| store.written().map(moves_with)).collect();
        for operation in &operations {
            let array = operation.written().map(|to| to.base);
            let array = array.filter(|&base| sdfg.storage(base).is_transient());
            let Some(output) = operation.assigned().or(array) else { continue };
            let first: &Operation = sources.entry(output).or_insert(*operation);
            let is_forwarded = operation.loaded().any(|from| forwarded.contains(&moves_with(from)));
            let reads_by_step = operation.reads(&|id| by_step.contains(&id));
            if first != *operation || reads_by_step || is_forwarded {
                by_step.insert(output);
            }
            let found = match knowledge(sdfg, &known, operation) {
                _ if is_forwarded => Knowledge::Constant,
                Knowledge::Nothing if reads_by_step && may_absorb(sdfg, &known, operation) => {
                    Knowledge::Constant
                }
                other => other,
            };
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

/// Whether it can be constant although an input is not, as `0 * k` and `k - k` are.
fn may_absorb(
    sdfg: &Sdfg,
    known: &BTreeMap<ContainerId, Knowledge>,
    operation: &Operation,
) -> bool {
    let is_constant = |input: &Operand| {
        input.as_scalar().is_none_or(|id| known.get(&id) >= Some(&Knowledge::Zero))
    };
    match (operation.as_tasklet(), operation.inputs.as_slice()) {
        (Some(Tasklet::Copy | Tasklet::Cast(_)), _) => false,
        (Some(Tasklet::Select), [flag, ways @ ..]) => {
            is_constant(flag) && ways.iter().any(is_constant)
        }
        _ => operation.assigned().is_some_and(|id| matches!(sdfg.ty(id), Type::Int(_))),
    }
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
    let is_copy = operation.as_tasklet() == Some(&Tasklet::Copy);
    match least {
        _ if is_copy && is_float_zero(&operation.inputs[0]) => Knowledge::Zero,
        Knowledge::Zero if !is_copy || operation.loaded().next().is_some() => Knowledge::Constant,
        Knowledge::LowBits if is_integer && !keeps_varying => Knowledge::Constant,
        other => other,
    }
}

fn is_float_zero(operand: &Operand) -> bool {
    use Constant::{Bits, Zero};
    matches!(operand, Operand::Constant(Bits(Type::Float(_), 0) | Zero(Type::Float(_))))
}
