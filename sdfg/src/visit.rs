//! Walks over the tree.

use crate::{Builder, ContainerId, Label, Loop, Node, Operation, Sdfg};
use std::collections::BTreeSet;

/// Visits every node, parents first.
pub fn nodes<'a>(body: &'a [Node], visit: &mut impl FnMut(&'a Node)) {
    for node in body {
        visit(node);
        node.bodies().for_each(|inner| nodes(inner, visit));
    }
}

pub fn nodes_mut(body: &mut [Node], visit: &mut impl FnMut(&mut Node)) {
    for node in body {
        visit(node);
        node.bodies_mut().for_each(|inner| nodes_mut(inner, visit));
    }
}

pub fn any_node(body: &[Node], wanted: &impl Fn(&Node) -> bool) -> bool {
    body.iter().any(|node| wanted(node) || node.bodies().any(|inner| any_node(inner, wanted)))
}

/// Every operation, in the order of the text.
pub fn operations(body: &[Node]) -> Vec<&Operation> {
    let mut found = Vec::new();
    nodes(body, &mut |node| {
        if let Node::Block(operations) = node {
            found.extend(operations);
        }
    });
    found
}

pub fn operations_mut(body: &mut [Node], visit: &mut impl FnMut(&mut Operation)) {
    nodes_mut(body, &mut |node| {
        if let Node::Block(operations) = node {
            operations.iter_mut().for_each(&mut *visit);
        }
    });
}

/// Puts in the place of each operation what `replace` builds from it.
pub fn replace_operations(
    sdfg: &mut Sdfg,
    body: &mut Vec<Node>,
    replace: &mut impl FnMut(&mut Builder, Operation),
) {
    *body = Builder::nodes(sdfg, |builder| {
        for mut node in std::mem::take(body) {
            if let Node::Block(operations) = node {
                operations.into_iter().for_each(|operation| replace(builder, operation));
            } else {
                node.bodies_mut()
                    .for_each(|inner| replace_operations(builder.sdfg(), inner, replace));
                builder.push(node);
            }
        }
    });
}

/// Every counted loop, parents first.
pub fn loops(body: &[Node]) -> Vec<&Loop> {
    let mut found = Vec::new();
    nodes(body, &mut |node| found.extend(node.as_loop()));
    found
}

pub fn has_loop(body: &[Node]) -> bool {
    any_node(body, &|node| matches!(node, Node::Loop(_) | Node::While { .. }))
}

/// How deep loops of any kind are nested.
pub fn depth(body: &[Node]) -> usize {
    let of_node = |node: &Node| {
        let inner = node.bodies().map(|inner| depth(inner)).max().unwrap_or(0);
        inner + usize::from(matches!(node, Node::While { .. } | Node::Loop(_)))
    };
    body.iter().map(of_node).max().unwrap_or(0)
}

/// The variables that are set anywhere inside, counters included.
pub fn assigned(body: &[Node]) -> BTreeSet<ContainerId> {
    let mut found = BTreeSet::new();
    nodes(body, &mut |node| match node {
        Node::Block(operations) => found.extend(operations.iter().filter_map(Operation::assigned)),
        Node::Loop(counted) => found.extend([counted.counter]),
        _ => {}
    });
    found
}

/// The variables that exactly one operation sets.
pub fn assigned_once(body: &[Node]) -> BTreeSet<ContainerId> {
    let (mut seen, mut repeated) = (BTreeSet::new(), BTreeSet::new());
    for id in operations(body).into_iter().filter_map(Operation::assigned) {
        if !seen.insert(id) {
            repeated.insert(id);
        }
    }
    &seen - &repeated
}

/// The containers that are read anywhere inside.
pub fn read(body: &[Node]) -> BTreeSet<ContainerId> {
    let mut found = BTreeSet::new();
    nodes(body, &mut |node| node.for_each_own_read(&mut |id| found.extend([id])));
    found
}

pub fn jumps_to(body: &[Node], label: Label) -> bool {
    any_node(body, &|node| matches!(node, Node::Break(to) | Node::Continue(to) if *to == label))
}

/// Whether a jump inside can leave `body`.
pub fn escapes(body: &[Node]) -> bool {
    fn escapes_from(body: &[Node], inside: &mut Vec<Label>) -> bool {
        body.iter().any(|node| match node {
            Node::Return(_) => true,
            Node::Break(label) | Node::Continue(label) => !inside.contains(label),
            Node::Sequence { label, body } | Node::While { label, body, .. } => {
                inside.push(*label);
                let found = escapes_from(body, inside);
                inside.pop();
                found
            }
            other => other.bodies().any(|inner| escapes_from(inner, inside)),
        })
    }
    escapes_from(body, &mut Vec::new())
}

/// The nodes of `body` with each operation in a block of its own.
pub fn split_blocks(body: &[Node]) -> Vec<Node> {
    let pieces = |node: &Node| match node {
        Node::Block(operations) => operations.iter().cloned().map(Node::from).collect(),
        other => vec![other.clone()],
    };
    body.iter().flat_map(pieces).collect()
}

/// The nodes with neighbouring blocks joined, and empty ones dropped.
pub fn join_blocks(body: impl IntoIterator<Item = Node>) -> Vec<Node> {
    let mut joined = Vec::new();
    for node in body {
        match (joined.last_mut(), node) {
            (_, Node::Block(operations)) if operations.is_empty() => {}
            (Some(Node::Block(earlier)), Node::Block(operations)) => earlier.extend(operations),
            (_, node) => joined.push(node),
        }
    }
    joined
}
