//! clang unrolls a loop with a small literal cap, such as Newton's method, and then folds what its
//! first iterations make of constants. Under masks the loop stays whole, and would round differently.

use crate::boundaries::constants::may_fold_given;
use docc_sdfg::{Loop, Node, Operand, Operation, Sdfg, Tasklet, visit};

/// More iterations than LLVM's threshold allows of the shortest body.
const MAX_UNROLLED: i128 = 128;

pub fn may_fold(sdfg: &Sdfg, map: &Loop) -> bool {
    let is_cap = |operation: &&Operation| {
        let is_small = |input: &Operand| matches!(input, Operand::Constant(value) if value.signed().is_some_and(|n| n.abs() <= MAX_UNROLLED));
        matches!(operation.as_tasklet(), Some(Tasklet::Compare(_)))
            && operation.inputs.iter().any(is_small)
    };
    let is_capped = |node: &Node| matches!(node, Node::While { body, .. } if visit::operations(body).iter().any(is_cap));
    let given = &sdfg.parameters() | &[map.counter].into();
    visit::any_node(&map.body, &is_capped) && may_fold_given(sdfg, &map.body, &given)
}
