//! A loop whose iterations would all see the same values needs only its first. That is how an
//! inspection leaves a time loop, or takes a grid's rows and columns apart.

use crate::rewrite::substituted;
use crate::{Variables, private_arrays, scalars};
use docc_sdfg::{Condition, Loop, Node, Operation, visit};

/// Taking a value into one of `results` twice, be it a variable or an array, is the same as once.
pub fn without_repeats(body: Vec<Node>, results: &Variables) -> Vec<Node> {
    let shorten = |mut node: Node| {
        node.bodies_mut()
            .for_each(|inner| *inner = without_repeats(std::mem::take(inner), results));
        match node {
            Node::Loop(counted) if repeats(&counted, results) => Node::when(
                Condition::less(&counted.start, &counted.end),
                substituted(&counted.body, counted.counter, &counted.start),
            ),
            other => other,
        }
    };
    body.into_iter().map(shorten).collect()
}

fn repeats(counted: &Loop, results: &Variables) -> bool {
    let own = &private_arrays(counted) | results;
    let mut stores = visit::operations(&counted.body).into_iter().filter_map(Operation::written);
    stores.all(|to| own.contains(&to.base))
        && scalars::carried(counted).is_subset(results)
        && counted
            .body
            .iter()
            .all(|node| !visit::read(stepless(counted, node, results)).contains(&counted.counter))
}

/// The node; or its body, if it is a step that only the last round may skip, and that sets nothing for others.
fn stepless<'a>(counted: &Loop, node: &'a Node, results: &Variables) -> &'a [Node] {
    let whole = std::slice::from_ref(node);
    let Node::IfElse { condition: Condition::NonNegative(left), then, otherwise } = node else {
        return whole;
    };
    let falls = left
        .slope(counted.counter)
        .and_then(|slope| slope.as_constant())
        .is_some_and(|slope| slope < 0);
    let own = &visit::assigned(then) - results;
    let mut others =
        counted.body.iter().filter(|other| !std::ptr::eq(*other, node)).map(std::slice::from_ref);
    let is_apart =
        others.all(|other| own.is_disjoint(&(&visit::read(other) | &visit::assigned(other))));
    let has_stores = visit::operations(then).iter().any(|operation| operation.written().is_some());
    if falls && otherwise.is_empty() && is_apart && !has_stores { then } else { whole }
}
