//! Walks the tree, and moves, copies and removes its nodes.

use crate::boundary::exports;
use crate::tree::{Item, NodeId};
use docc_sdfg::{LoopKind, Node, OperationKind, Sdfg, visit};
use std::collections::BTreeMap;

/// Its `DOCC_KIND_*`.
fn kind(item: &Item) -> u32 {
    match item {
        Item::Body => 1,
        Item::Control(Node::Block(_)) => 2,
        Item::Control(Node::Sequence { .. }) => 3,
        Item::Control(Node::Loop(counted)) => match counted.kind {
            LoopKind::For => 4,
            LoopKind::Map(_) => 5,
            LoopKind::Reduce(..) => 6,
        },
        Item::Control(Node::While { .. }) => 7,
        Item::Control(Node::IfElse { .. }) => 8,
        Item::Control(Node::Break(_)) => 9,
        Item::Control(Node::Continue(_)) => 10,
        Item::Control(Node::Return(_)) => 11,
        Item::Operation(operation) => match operation.kind {
            OperationKind::Tasklet(_) => 12,
            OperationKind::Call(_) => 13,
            OperationKind::Library(_) => 14,
            OperationKind::Atomic(_) => 15,
            OperationKind::Fresh => 16,
        },
    }
}

/// Gives a copy labels of its own, so that no jump is captured if one ends up inside the other.
fn relabel(sdfg: &mut Sdfg, copy: &mut Node) {
    let mut renamed = BTreeMap::new();
    visit::nodes_mut(std::slice::from_mut(copy), &mut |node| match node {
        Node::Sequence { label, .. } | Node::While { label, .. } => {
            *label = *renamed.entry(*label).or_insert_with(|| sdfg.add_label());
        }
        Node::Break(label) | Node::Continue(label) => *label = *renamed.get(label).unwrap_or(label),
        _ => {}
    });
}

exports! {
    fn docc_sdfg_root(graph) -> NodeId {
        Ok(graph.tree.root())
    }

    fn docc_sdfg_kind(graph, node: NodeId) -> u32 {
        graph.tree.item(node).map(kind)
    }

    fn docc_sdfg_parent(graph, node: NodeId) -> NodeId {
        Ok(graph.tree.parent(node)?.unwrap_or_default())
    }

    fn docc_sdfg_position(graph, node: NodeId) -> usize {
        graph.tree.position(node)
    }

    fn docc_sdfg_child_count(graph, node: NodeId) -> usize {
        Ok(graph.tree.children(node)?.len())
    }

    fn docc_sdfg_child(graph, node: NodeId, position: usize) -> NodeId {
        let child = graph.tree.children(node)?.get(position).copied();
        child.ok_or_else(|| format!("the node has no child {position}").into())
    }

    fn docc_sdfg_move(graph, node: NodeId, parent: NodeId, position: usize) {
        graph.tree.relocate(node, parent, position)
    }

    fn docc_sdfg_copy(graph, node: NodeId, parent: NodeId, position: usize) -> NodeId {
        if let Item::Operation(operation) = graph.tree.item(node)? {
            return graph.tree.insert_operation(operation.clone(), parent, position);
        }
        let mut copy = graph.tree.node(node)?;
        relabel(&mut graph.sdfg, &mut copy);
        graph.tree.insert(copy, parent, position)
    }

    fn docc_sdfg_remove(graph, node: NodeId) {
        graph.tree.remove(node)
    }
}
