//! Keeps LLVM from folding in a region what it does not fold in the original.
//!
//! A schedule copies and reorders loops, which can make a counter or a recurrence's start a constant.
//! By now the guard leaves to the original every call in which clang might see one. So the region
//! spells out how the original rounds, and no schedule has to care.

use super::{Folding, candidates, foldable_operands, is_power_of_two};
use docc_sdfg::{
    Attribute, AttributePosition, AttributeValue, BinaryOp, Builder, Constant, Effects, Flags,
    FloatKind, MathFn, Operand, Operation, OperationKind, Sdfg, Tasklet, Type, visit,
};

pub(super) fn pin(sdfg: &mut Sdfg, folding: &Folding, lacks_fma: bool) {
    let data = candidates::data(sdfg, folding);
    let may_fold = |operands: &[Operand]| super::reads(operands).is_disjoint(&data);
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
