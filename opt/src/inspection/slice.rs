//! The part of some code that certain variables depend on.

use crate::{Variables, without_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Label, Node, Operation, Sdfg};
use std::collections::BTreeSet;

/// Code that leaves in `wanted` what `body` would, provided that `body` writes nothing that it loads.
/// Whatever remains runs under its original conditions. Of the stores, it keeps only those that name
/// a transient array which it reads. A `Return` just ends it.
pub fn slice(sdfg: &mut Sdfg, body: &[Node], wanted: &Variables) -> Vec<Node> {
    let (label, mut body) = (sdfg.add_label(), body.to_vec());
    visit::nodes_mut(&mut body, &mut |node| {
        if matches!(node, Node::Return(_)) {
            *node = Node::Break(label);
        }
    });
    let whole = [Node::Sequence { label, body }];
    let mut slicer = Slicer {
        sdfg,
        needed: wanted.clone(),
        loops: BTreeSet::new(),
        around: Vec::new(),
        kept: 0,
    };
    loop {
        let known = (slicer.needed.len(), slicer.loops.len());
        let sliced = slicer.body(&whole);
        if known == (slicer.needed.len(), slicer.loops.len()) {
            return without_dead_code(sliced, wanted);
        }
    }
}

struct Slicer<'a> {
    sdfg: &'a Sdfg,
    needed: Variables,
    /// The `While` loops that have anything left in them.
    loops: BTreeSet<Label>,
    /// Each enclosing label, with what `kept` was at its end.
    around: Vec<(Label, usize)>,
    /// How many nodes have been kept, going backwards.
    kept: usize,
}

impl Slicer<'_> {
    fn body(&mut self, body: &[Node]) -> Vec<Node> {
        let backwards: Vec<Vec<Node>> = body.iter().rev().map(|node| self.node(node)).collect();
        join_blocks(backwards.into_iter().rev().flatten())
    }

    fn node(&mut self, node: &Node) -> Vec<Node> {
        let sliced = match node {
            Node::Block(operations) => {
                let mut kept: Vec<Operation> =
                    operations.iter().rev().filter(|one| self.keeps(one)).cloned().collect();
                kept.reverse();
                Some(kept).filter(|kept| !kept.is_empty()).map(Node::Block)
            }
            Node::Sequence { label, body } => match self.labelled(*label, body) {
                body if visit::jumps_to(&body, *label) => {
                    Some(Node::Sequence { label: *label, body })
                }
                body => return body,
            },
            Node::While { label, body, location } => {
                let body = Some(self.labelled(*label, body)).filter(|body| !body.is_empty());
                self.loops.extend(body.is_some().then_some(*label));
                body.map(|body| Node::While { label: *label, body, location: *location })
            }
            Node::Loop(counted) => Some(self.body(&counted.body))
                .filter(|body| !body.is_empty())
                .map(|body| counted.around(body).into()),
            Node::IfElse { condition, then, otherwise } => {
                let (then, otherwise) = (self.body(then), self.body(otherwise));
                let is_empty = then.is_empty() && otherwise.is_empty();
                (!is_empty).then(|| Node::IfElse { condition: condition.clone(), then, otherwise })
            }
            Node::Break(label) | Node::Continue(label) => {
                self.matters(*label).then(|| node.clone())
            }
            Node::Return(_) => unreachable!("it has become a break"),
        };
        if let Some(node) = &sliced {
            node.for_each_own_read(&mut |id| self.needed.extend([id]));
            self.kept += 1;
        }
        sliced.into_iter().collect()
    }

    fn labelled(&mut self, label: Label, body: &[Node]) -> Vec<Node> {
        self.around.push((label, self.kept));
        let body = self.body(body);
        self.around.pop();
        body
    }

    fn keeps(&mut self, operation: &Operation) -> bool {
        let array = operation.written().map(|to| to.base);
        let array = array.filter(|&base| self.sdfg.storage(base).is_transient());
        let is_needed = operation.assigned().or(array).is_some_and(|id| self.needed.contains(&id));
        if is_needed {
            operation.for_each_read(&mut |id| self.needed.extend([id]));
        }
        is_needed
    }

    /// Whether a jump from here skips anything that is kept, or steers a loop that is.
    fn matters(&self, target: Label) -> bool {
        let Some(depth) = self.around.iter().rposition(|(label, _)| *label == target) else {
            return true;
        };
        let left = &self.around[depth..];
        self.kept > left[0].1 || left.iter().any(|(label, _)| self.loops.contains(label))
    }
}
