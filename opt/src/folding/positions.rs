//! Shows the analysis what LLVM sees of a loop such as `for (j = i - 4; j <= i + 4; j++)`: unrolled,
//! it has a constant `j - i`, though `j` is none.

use super::definitions::{Definitions, may_cancel};
use super::{foldable_operands, unrolling};
use crate::Variables;
use crate::rewrite::substituted;
use docc_sdfg::{
    BinaryOp, CastOp, ContainerId, Expr, Node, Operand, Operation, Sdfg, Tasklet, Type, visit,
};
use std::borrow::Cow;

/// A copy in which such loops count from zero, and such differences are spelt out. It is only for
/// the analysis, and computes something else.
pub(super) fn as_unrolling_sees(sdfg: &Sdfg) -> Cow<'_, Sdfg> {
    if visit::operations(&sdfg.body).into_iter().all(|one| foldable_operands(one).is_empty()) {
        return Cow::Borrowed(sdfg);
    }
    let mut copy = sdfg.clone();
    visit::nodes_mut(&mut copy.body, &mut |node| {
        if let Node::Loop(counted) = node
            && counted.start.as_constant().is_none()
        {
            let value = &counted.start + &Expr::symbol(counted.counter);
            counted.body = substituted(&counted.body, counted.counter, &value);
            (counted.start, counted.end) = (Expr::default(), counted.extent());
        }
    });
    let shifted = copy.body.clone();
    let (definitions, loops) = (Definitions::new(&shifted), visit::loops(&shifted));
    let mut plain = sdfg.parameters();
    plain.retain(|&id| !matches!(sdfg.ty(id), Type::Float(_)));
    plain.extend(loops.iter().map(|counted| counted.counter));
    let windows = loops.iter().filter(|counted| unrolling::cap(&counted.extent()).is_some());
    let windows: Variables = windows.map(|counted| counted.counter).collect();
    visit::operations_mut(&mut copy.body, &mut |operation| {
        if may_cancel(operation)
            && let Some(id) = operation.assigned()
            && let Some(value) = Some(definitions.value(id))
                .filter(|value| value.symbols().is_subset(&plain))
                .or_else(|| place_in_window(operation, &definitions, &windows).map(Expr::symbol))
        {
            match *sdfg.ty(id) {
                Type::Int(bits) => *operation = Operation::copy(id, Operand::Symbolic(value, bits)),
                // Unless something cancels, how it rounds is still a question.
                Type::Float(_) if cancels(operation, &value, &definitions) => {
                    let converted = vec![Operand::index(value)];
                    *operation = Operation::tasklet(id, Tasklet::Cast(CastOp::SiToFp), converted);
                }
                _ => {}
            }
        }
    });
    Cow::Owned(copy)
}

fn cancels(operation: &Operation, value: &Expr, definitions: &Definitions) -> bool {
    let mut inputs = operation.inputs.iter().filter_map(Operand::as_scalar);
    inputs.any(|id| !definitions.value(id).symbols().is_subset(&value.symbols()))
}

/// The counter that may be all that is left of a difference which is not evident, as one of
/// pointers is. One side moves through the window from some start, and the other may be that start.
fn place_in_window(
    operation: &Operation,
    definitions: &Definitions,
    windows: &Variables,
) -> Option<ContainerId> {
    let (Tasklet::Binary(BinaryOp::Sub), [Operand::Scalar(a), Operand::Scalar(b)]) =
        (operation.as_tasklet()?, operation.inputs.as_slice())
    else {
        return None;
    };
    windows.iter().copied().find(|&counter| {
        [(*a, *b), (*b, *a)].into_iter().any(|(moving, start)| {
            definitions.follows(moving, counter)
                && !definitions.follows(start, counter)
                && definitions.value(moving).mentions(&|id| id != counter)
        })
    })
}
