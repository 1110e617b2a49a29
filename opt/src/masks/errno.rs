//! Which calls may leave their serial order without changing what ends up in `errno`.

use docc_sdfg::{Effects, Node, Operation, OperationKind, visit};
use std::slice::from_ref;

const ONLY_EDOM: &[&str] = &["sqrt", "sin", "cos", "asin", "acos"];
const ONLY_ERANGE: &[&str] = &["exp", "exp2", "expm1", "sinh", "cosh", "hypot"];

fn calls_one_of(operation: &Operation, names: &[&str]) -> bool {
    operation.callee().is_some_and(|name| names.contains(&name.strip_suffix('f').unwrap_or(name)))
}

/// A call that is the processor's instruction, but for `errno`.
pub fn is_square_root(operation: &Operation) -> bool {
    calls_one_of(operation, &["sqrt"])
}

fn setters(body: &[Node]) -> Vec<&Operation> {
    visit::operations(body).into_iter().filter(|op| op.effects() == Effects::Errno).collect()
}

/// Either all calls can leave only one and the same value, or each iteration makes at most one,
/// which the lanes then make in their order.
pub fn allows_lanes(body: &[Node]) -> bool {
    let is_known = |operation: &Operation| match operation.effects() {
        Effects::Errno => matches!(operation.kind, OperationKind::Call(_)),
        effects => effects == Effects::None,
    };
    let is_repeated = |node: &Node| {
        matches!(node, Node::Loop(_) | Node::While { .. }) && !setters(from_ref(node)).is_empty()
    };
    let calls = setters(body);
    let agree = |names| calls.iter().all(|call| calls_one_of(call, names));
    visit::operations(body).into_iter().all(is_known)
        && (agree(ONLY_EDOM)
            || agree(ONLY_ERANGE)
            || calls.len() == 1 && !visit::any_node(body, &is_repeated))
}
