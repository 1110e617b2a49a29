//! Where each lane goes over a row of its own again and again, as a point is compared with every
//! centre, the rows are first copied side by side. Each step then needs one load for all lanes.

use super::invariants::{are_apart, writes};
use super::memory::is_contiguous;
use super::private::PrivateArrays;
use super::vectors::has_lanes;
use crate::Variables;
use crate::rewrite::substituted;
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Builder, Condition, ContainerId, Expr, Label, LibraryNode, Loop, Memlet, Node, Operand,
    Operation, OperationKind, Place, Sdfg, Type,
};
use std::slice::from_ref;

/// Gives the value that all active lanes have, or makes the group retreat. It is gone after widening.
const AGREE: &str = "masks.agree";
const MAX_STEPS: i128 = 1024;
const MAX_ROWS: usize = 4;
/// Fewer sweeps do not repay the copy.
const MIN_SWEEPS: i128 = 3;

pub fn is_agreement(operation: &Operation) -> bool {
    operation.as_library_node().is_some_and(|node| node.code == AGREE)
}

/// Returns whether it staged anything.
pub fn stage(
    sdfg: &mut Sdfg,
    body: &mut Vec<Node>,
    lane: ContainerId,
    varying: &Variables,
    retreat: Label,
    private: &mut PrivateArrays,
) -> bool {
    let mut stager = Stager { lane, varying, retreat, private, rows: 0 };
    stager.body(sdfg, body);
    stager.rows > 0
}

struct Stager<'a> {
    lane: ContainerId,
    varying: &'a Variables,
    retreat: Label,
    private: &'a mut PrivateArrays,
    rows: usize,
}

impl Stager<'_> {
    /// A group can retreat only as long as it has stored nothing.
    fn body(&mut self, sdfg: &mut Sdfg, body: &mut Vec<Node>) {
        let (mut done, mut can_retreat) = (Vec::new(), true);
        for mut node in std::mem::take(body) {
            match &mut node {
                Node::Loop(outer) if can_retreat => done.extend(self.nest(sdfg, outer)),
                Node::IfElse { then, otherwise, .. } if can_retreat => {
                    self.body(sdfg, then);
                    if writes(then).is_empty() {
                        self.body(sdfg, otherwise);
                    }
                }
                _ => {}
            }
            can_retreat &= writes(from_ref(&node)).is_empty();
            done.push(node);
        }
        *body = join_blocks(done);
    }

    /// Returns what must come before the nest.
    fn nest(&mut self, sdfg: &mut Sdfg, outer: &mut Loop) -> Vec<Node> {
        if outer.bounds_mention(&|id| self.varying.contains(&id))
            || outer.extent().as_constant().is_some_and(|sweeps| sweeps < MIN_SWEEPS)
        {
            return Vec::new();
        }
        let mut changing = visit::assigned(&outer.body);
        changing.insert(outer.counter);
        let (written, sweeps) = (writes(&outer.body), outer.extent());
        Builder::nodes(sdfg, |builder| {
            for node in &mut outer.body {
                let Node::Loop(inner) = node else { continue };
                if inner.start.mentions(&|id| self.varying.contains(&id))
                    || inner.bounds_mention(&|id| changing.contains(&id))
                    || inner.extent().as_constant().is_some_and(|steps| steps > MAX_STEPS)
                {
                    continue;
                }
                let copies = self.divert_loads(builder.sdfg(), inner, &changing, &written);
                if !copies.is_empty() {
                    self.retreat_if(builder, Condition::less(&sweeps, &MIN_SWEEPS.into()));
                    self.copy_rows(builder, inner, copies);
                }
            }
        })
    }

    /// Returns the operations that fill the copies, for one step.
    fn divert_loads(
        &mut self,
        sdfg: &mut Sdfg,
        inner: &mut Loop,
        changing: &Variables,
        written: &[Memlet],
    ) -> Vec<Operation> {
        let (counter, mut copies) = (inner.counter, Vec::new());
        let step = Expr::symbol(counter) - &inner.start;
        let blocks = inner.body.iter_mut().filter_map(|node| match node {
            Node::Block(operations) => Some(operations),
            _ => None,
        });
        for operation in blocks.flatten() {
            let Some((result, from)) = operation.as_load() else { continue };
            let is_row = operation.reads(&|id| self.varying.contains(&id))
                && operation.reads(&|id| id == counter)
                && !operation.reads(&|id| id != counter && changing.contains(&id))
                && !is_contiguous(from, self.lane, self.varying)
                && !self.private.arrays().contains(&from.base)
                && written.iter().all(|store| are_apart(sdfg, from, store));
            if !is_row || self.rows == MAX_ROWS || !has_lanes(&from.ty) {
                continue;
            }
            let element = from.ty.bytes().map_or(1, i128::from);
            let copy = self.private.add_on_heap(sdfg, element, MAX_STEPS);
            let slot = Memlet::plain(copy, &step * element, from.ty.clone());
            let value = sdfg.add_twin(result);
            copies.push(Operation::load(value, from.clone()));
            copies.push(Operation::store(slot.clone(), value));
            operation.inputs = vec![Operand::Memory(slot)];
            self.rows += 1;
        }
        copies
    }

    fn copy_rows(&self, builder: &mut Builder, inner: &mut Loop, copies: Vec<Operation>) {
        if inner.end.mentions(&|id| self.varying.contains(&id)) {
            let end = builder.sdfg().add_variable("end", Type::INDEX);
            builder.push(Operation::new(
                OperationKind::Library(LibraryNode::plain(AGREE)),
                vec![Operand::index(inner.end.clone())],
                Some(Place::Scalar(end)),
            ));
            inner.end = end.into();
        }
        self.retreat_if(builder, Condition::less(&MAX_STEPS.into(), &inner.extent()));
        let counter = builder.sdfg().add_twin(inner.counter);
        let body = substituted(&[Node::Block(copies)], inner.counter, &counter.into());
        builder.push(Loop::new(counter, inner.start.clone(), inner.end.clone(), body));
    }

    fn retreat_if(&self, builder: &mut Builder, condition: Condition) {
        builder.push(Node::when(condition, vec![Node::Break(self.retreat)]));
    }
}
