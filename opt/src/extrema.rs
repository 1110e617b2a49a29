//! Rewrites an integer compare and select as a minimum or maximum, which bounds and reductions
//! understand. C compares narrow integers after widening them, so this looks through that.

use docc_sdfg::{
    CastOp, ContainerId, IntPredicate, MathFn, Node, Operand, Operation, Sdfg, Tasklet, Type, visit,
};
use std::collections::BTreeMap;

/// The comparisons and extensions of one block whose inputs have not changed since.
type Definitions = BTreeMap<ContainerId, Operation>;

pub fn recognise_extrema(sdfg: &mut Sdfg) {
    let mut body = std::mem::take(&mut sdfg.body);
    visit::nodes_mut(&mut body, &mut |node| {
        let Node::Block(operations) = node else { return };
        let mut definitions = Definitions::new();
        for operation in std::mem::take(operations) {
            let rewritten = as_extremum(sdfg, &definitions, &operation);
            if let Some(output) = operation.assigned() {
                definitions.retain(|id, known| *id != output && !known.reads(&|id| id == output));
                let is_useful = matches!(
                    operation.as_tasklet(),
                    Some(Tasklet::Compare(_) | Tasklet::Cast(CastOp::SExt | CastOp::ZExt))
                );
                if is_useful
                    && operation.loaded().count() == 0
                    && !operation.reads(&|id| id == output)
                {
                    definitions.insert(output, operation.clone());
                }
            }
            operations.extend(rewritten.unwrap_or_else(|| vec![operation]));
        }
    });
    sdfg.body = body;
}

fn as_extremum(sdfg: &mut Sdfg, known: &Definitions, select: &Operation) -> Option<Vec<Operation>> {
    use IntPredicate::*;
    let (Tasklet::Select, [flag, arms @ ..]) = (select.as_tasklet()?, select.inputs.as_slice())
    else {
        return None;
    };
    let output = select.assigned().filter(|&id| matches!(sdfg.ty(id), Type::Int(_)))?;
    let compare = known.get(&flag.as_scalar()?)?;
    let (signed, less) = match compare.as_tasklet()? {
        Tasklet::Compare(Slt | Sle) => (true, true),
        Tasklet::Compare(Sgt | Sge) => (true, false),
        Tasklet::Compare(Ult | Ule) => (false, true),
        Tasklet::Compare(Ugt | Uge) => (false, false),
        _ => return None,
    };
    let extension = |operand: &Operand| {
        let definition = known.get(&operand.as_scalar()?)?;
        let Tasklet::Cast(cast) = definition.as_tasklet()? else { return None };
        Some((*cast, definition.inputs[0].clone()))
    };
    let narrowed = |pair: &[Operand]| match (extension(&pair[0]), extension(&pair[1])) {
        (Some((cast, a)), Some((other, b)))
            if cast == other && sdfg.operand_type(&a) == sdfg.operand_type(&b) =>
        {
            (Some(cast), vec![a, b])
        }
        _ => (None, pair.to_vec()),
    };
    let (compared_cast, compared) = narrowed(&compare.inputs);
    let (chosen_cast, chosen) =
        if arms.contains(&compared[0]) { (None, arms.to_vec()) } else { narrowed(arms) };
    let in_order = chosen == compared;
    if !in_order && !chosen.iter().rev().eq(&compared) {
        return None;
    }
    let function = match (signed && compared_cast != Some(CastOp::ZExt), less == in_order) {
        (true, true) => MathFn::SMin,
        (true, false) => MathFn::SMax,
        (false, true) => MathFn::UMin,
        (false, false) => MathFn::UMax,
    };
    let extremum = |output| Operation::tasklet(output, Tasklet::Math(function), chosen.clone());
    let operations = match chosen_cast {
        None => vec![extremum(output)],
        Some(cast) => {
            let narrow = sdfg.add_variable("", sdfg.operand_type(&chosen[0]));
            vec![
                extremum(narrow),
                Operation::tasklet(output, Tasklet::Cast(cast), vec![narrow.into()]),
            ]
        }
    };
    Some(operations.into_iter().map(|operation| operation.at(select.location)).collect())
}
