//! Removes the jumps that structuring adds, until the tree reads like the source again.

use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Label, Node};
use std::iter::once;

pub fn tidy(body: Vec<Node>) -> Vec<Node> {
    tidy_before(body, &[])
}

/// `implied` are the jumps that do the same as running off the end of `body`.
fn tidy_before(body: Vec<Node>, implied: &[Node]) -> Vec<Node> {
    let mut body = join_blocks(body);
    if body.last().is_some_and(|last| implied.contains(last)) {
        body.pop();
    }
    let count = body.len();
    let tidied = body
        .into_iter()
        .enumerate()
        .flat_map(|(index, node)| tidy_node(node, if index + 1 == count { implied } else { &[] }));
    join_blocks(tidied)
}

fn tidy_node(node: Node, implied: &[Node]) -> Vec<Node> {
    match node {
        Node::Sequence { label, body } => {
            let body = tidy_before(body, &[implied, &[Node::Break(label)]].concat());
            if visit::jumps_to(&body, label) { vec![Node::Sequence { label, body }] } else { body }
        }
        Node::While { label, mut body, location } => {
            break_here_instead(&mut body, label, implied);
            let mut body = tidy_before(body, &[Node::Continue(label)]);
            let after = take_parting_block(&mut body, label);
            [Node::While { label, body, location }].into_iter().chain(after).collect()
        }
        Node::IfElse { condition, then, otherwise } => {
            let (then, otherwise) = (tidy_before(then, implied), tidy_before(otherwise, implied));
            let leaves = |branch: &[Node]| branch.last().is_some_and(Node::is_jump);
            if leaves(&otherwise) && (!leaves(&then) || otherwise.len() <= then.len()) {
                once(Node::when(condition.negate(), otherwise)).chain(then).collect()
            } else if leaves(&then) {
                once(Node::when(condition, then)).chain(otherwise).collect()
            } else if then.is_empty() {
                vec![Node::when(condition.negate(), otherwise)]
            } else {
                vec![Node::IfElse { condition, then, otherwise }]
            }
        }
        other => vec![other],
    }
}

/// What a loop does just before its only `break` can as well follow it.
fn take_parting_block(body: &mut [Node], label: Label) -> Option<Node> {
    let mut breaks = 0;
    visit::nodes(body, &mut |node| breaks += usize::from(*node == Node::Break(label)));
    body.iter_mut().filter(|_| breaks == 1).find_map(|node| match node {
        Node::IfElse { then, .. } if matches!(then[..], [Node::Block(_), Node::Break(to)] if to == label) => {
            Some(then.remove(0))
        }
        _ => None,
    })
}

fn break_here_instead(body: &mut [Node], here: Label, implied: &[Node]) {
    visit::nodes_mut(body, &mut |node| {
        if node.is_jump() && implied.contains(node) {
            *node = Node::Break(here);
        }
    });
}
