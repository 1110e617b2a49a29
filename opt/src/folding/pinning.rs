//! Keeps LLVM from folding in a region what it does not fold in the original.
//!
//! A schedule copies and reorders loops. Where a loop's bounds are constants, that can make its counter
//! one, although the loop is too long for clang to unroll. So the region spells out how the original
//! rounds what it computes from such counters alone, and no schedule has to care.
//!
//! All else stays open to LLVM, which may see through more than docc does, in the region as in the
//! original.

use super::{Folding, candidates, foldable_operands, is_power_of_two, reads};
use crate::{Variables, liveness};
use docc_sdfg::{
    Attribute, AttributePosition, AttributeValue, BinaryOp, Builder, Constant, ContainerId,
    Effects, Flags, FloatKind, Loop, MathFn, Node, Operand, Operation, OperationKind, Sdfg,
    Tasklet, Type, visit,
};

pub(super) fn pin(sdfg: &mut Sdfg, folding: &Folding, lacks_fma: bool) {
    let constants = constant_in_copies(sdfg, folding);
    if constants.is_empty() {
        return;
    }
    let may_fold = |operands: &[Operand]| reads(operands).is_subset(&constants);
    let mut body = std::mem::take(&mut sdfg.body);
    visit::replace_operations(sdfg, &mut body, &mut |builder, mut operation| {
        let sets = foldable_operands(&operation);
        let is_open = sets.iter().any(|set| may_fold(set) && !folding.is_literal(set))
            && !operation.flags.contains(Flags::REASSOCIATE)
            && operation.effects() <= Effects::Errno;
        let is_rewritten = sets.iter().any(|set| folding.is_literal(set) && may_rewrite_power(set));
        match &mut operation.kind {
            _ if !is_open || is_rewritten => {}
            OperationKind::Call(call) => call.attributes.push(Attribute {
                position: AttributePosition::Function,
                name: "nobuiltin".into(),
                value: AttributeValue::Number(0),
            }),
            _ => match builder.sdfg().operand_type(&operation.inputs[0]).lane() {
                Type::Float(FloatKind::Single | FloatKind::Double) if !lacks_fma => {
                    operation.kind = OperationKind::Tasklet(Tasklet::Math(MathFn::Fma));
                }
                // Whether these are fused takes more than FMA to tell.
                Type::Float(FloatKind::Half | FloatKind::BFloat) => {}
                // Rounding twice is what folding does too, unless it takes the addend as well.
                _ if may_fold(&operation.inputs[2..]) => unfuse(builder, &mut operation),
                _ => {}
            },
        }
        builder.push(operation);
    });
    sdfg.body = body;
}

/// What would be a constant if each loop with constant bounds were unrolled, recurrences aside.
fn constant_in_copies(sdfg: &Sdfg, folding: &Folding) -> Variables {
    let mut found = Variables::new();
    for counted in visit::loops(&sdfg.body) {
        let is_fixed = !counted.bounds_mention(&|id| !found.contains(&id));
        found.extend(is_fixed.then_some(counted.counter));
    }
    if found.is_empty() || !candidates::exist(sdfg, folding) {
        return Variables::new();
    }
    let is_table = |id: &ContainerId| folding.is_literal(&[Operand::Scalar(*id)]);
    found.extend(sdfg.parameters().into_iter().filter(is_table));
    let mut carried = Variables::new();
    visit::nodes(&sdfg.body, &mut |node| {
        if let Node::Loop(Loop { body, .. }) | Node::While { body, .. } = node {
            carried.extend(&visit::assigned(body) & &liveness::exposed(body));
        }
    });
    for operation in visit::operations(&sdfg.body) {
        let is_found = |operands: &[Operand]| reads(operands).is_subset(&found);
        let follows = match (operation.as_tasklet(), operation.inputs.split_at_checked(1)) {
            (Some(Tasklet::Select), Some((flag, arms))) => {
                is_found(flag) && arms.chunks(1).any(is_found)
            }
            _ => is_found(&operation.inputs),
        };
        found.extend(operation.assigned().filter(|id| follows && !carried.contains(id)));
    }
    found
}

/// Whether LLVM may turn a `pow` with this operand into something else, as it does in the original.
fn may_rewrite_power(literal: &[Operand]) -> bool {
    let [Operand::Constant(constant @ Constant::Bits(_, bits))] = literal else { return true };
    is_power_of_two(constant) || [10_f32.to_bits().into(), 10_f64.to_bits().into()].contains(bits)
}

/// Pushes the product, and leaves the sum.
fn unfuse(builder: &mut Builder, operation: &mut Operation) {
    let factors: Vec<Operand> = operation.inputs.drain(..2).collect();
    let ty = builder.sdfg().operand_type(&factors[0]);
    let product = builder.sdfg().add_variable("", ty);
    let multiply = Operation::tasklet(product, Tasklet::Binary(BinaryOp::FMul), factors);
    builder.push(multiply.at(operation.location));
    operation.inputs.insert(0, product.into());
    operation.kind = OperationKind::Tasklet(Tasklet::Binary(BinaryOp::FAdd));
}
