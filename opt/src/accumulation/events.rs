//! Takes the ordered parts out of a body, and leaves in their place a record of their operands.

use super::sides::Sides;
use crate::rewrite::{Renaming, renamed};
use crate::{Variables, liveness};
use docc_sdfg::visit::{self, join_blocks, split_blocks};
use docc_sdfg::{
    ContainerId, LibraryNode, Loop, Node, Operand, Operation, OperationKind, Place, Sdfg,
};
use std::collections::BTreeMap;
use std::slice::from_ref;

/// Stands for recording an event. Its payload is the event's position, and its inputs the fields.
const RECORD: &str = "accumulation.record";

/// Ordered code that always runs together.
#[derive(Default)]
pub struct Event {
    /// The variables in which the code expects the record.
    pub fields: Vec<ContainerId>,
    pub code: Vec<Node>,
}

/// The position of the event that an operation of the producer stands for recording.
pub fn recorded(operation: &Operation) -> Option<usize> {
    let node = operation.as_library_node().filter(|node| node.code == RECORD)?;
    Some(node.payload.as_u64()? as usize)
}

pub fn split(sdfg: &mut Sdfg, root: &Loop, sides: &Sides) -> (Vec<Node>, Vec<Event>) {
    let mut variant = visit::assigned(&root.body);
    variant.insert(root.counter);
    let once = &visit::assigned_once(&root.body) - &liveness::entering(root);
    let is_steady = |one: &&Operation| {
        one.as_tasklet().is_some()
            && one.memlets().next().is_none()
            && !one.reads(&|id| variant.contains(&id))
    };
    let steady = visit::operations(&root.body).into_iter().filter(is_steady);
    let steady =
        steady.filter_map(|one| Some((one.assigned().filter(|id| once.contains(id))?, one)));
    let (steady, produced) = (steady.collect(), &variant - &sides.variables);
    let mut splitter = Splitter { sdfg, sides, produced, steady, events: Vec::new() };
    (splitter.body(&root.body), splitter.events)
}

struct Splitter<'a> {
    sdfg: &'a mut Sdfg,
    sides: &'a Sides<'a>,
    produced: Variables,
    /// Those that are the same in every iteration, and so need no field.
    steady: BTreeMap<ContainerId, &'a Operation>,
    events: Vec<Event>,
}

/// An event that has yet to be recorded.
#[derive(Default)]
struct Pending {
    event: Event,
    values: Vec<Operand>,
    /// What its code calls the present values of the producer's variables.
    names: Renaming,
}

impl Splitter<'_> {
    fn body(&mut self, body: &[Node]) -> Vec<Node> {
        let (mut producer, mut pending) = (Vec::new(), Pending::default());
        for mut node in split_blocks(body) {
            if self.is_ordered(&node) {
                self.defer(&node, &mut pending, &mut producer);
                continue;
            }
            let known = self.events.len();
            node.bodies_mut().for_each(|inner| *inner = self.body(inner));
            if self.events.len() > known || visit::escapes(from_ref(&node)) {
                producer.extend(self.record(std::mem::take(&mut pending)));
            }
            let assigned = visit::assigned(from_ref(&node));
            pending.names.retain(|id, _| !assigned.contains(id));
            producer.push(node);
        }
        producer.extend(self.record(pending));
        join_blocks(producer)
    }

    fn is_ordered(&self, node: &Node) -> bool {
        match node {
            Node::Block(operations) => operations.iter().any(|one| self.sides.orders(one)),
            other => self.sides.orders_all(other),
        }
    }

    fn defer(&mut self, node: &Node, pending: &mut Pending, producer: &mut Vec<Node>) {
        for id in &visit::read(from_ref(node)) & &self.produced {
            if pending.names.contains_key(&id) {
                continue;
            }
            let field = self.sdfg.add_twin(id);
            pending.names.insert(id, field);
            if let Some(&definition) = self.steady.get(&id) {
                let output = Some(Place::Scalar(field));
                pending.event.code.push(Operation { output, ..definition.clone() }.into());
            } else {
                let kept = self.sdfg.add_twin(id);
                producer.push(Operation::copy(kept, id).into());
                pending.values.push(kept.into());
                pending.event.fields.push(field);
            }
        }
        pending.event.code.extend(renamed(from_ref(node), &pending.names));
    }

    fn record(&mut self, Pending { event, values, .. }: Pending) -> Option<Node> {
        event.code.first()?;
        let node = LibraryNode { payload: self.events.len().into(), ..LibraryNode::plain(RECORD) };
        self.events.push(Event { code: join_blocks(event.code), ..event });
        Some(Operation::new(OperationKind::Library(node), values, None).into())
    }
}
