//! The body of an SDFG in an arena, so that a node keeps its handle while others come and go.

use crate::boundary::Done;
use docc_sdfg::{MAX_DEPTH, Node, Operation, VerifyError};
use std::mem::take;

/// A `docc_node`. Its high half tells which tree it belongs to, and its low half is its slot.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(transparent)]
pub struct NodeId(u64);

/// As a position: after the last child.
pub const AT_END: usize = usize::MAX;
/// A branch takes two levels here. The verifier has the exact limit; this one bounds recursion.
const MAX_LEVELS: usize = 2 * MAX_DEPTH + 4;

pub enum Item {
    /// The root, or a branch.
    Body,
    /// Its own lists of nodes and operations are empty.
    Control(Node),
    Operation(Operation),
}

struct Slot {
    item: Item,
    parent: Option<NodeId>,
    children: Vec<NodeId>,
}

pub struct Tree {
    serial: u32,
    slots: Vec<Option<Slot>>,
}

impl NodeId {
    fn new(serial: u32, slot: usize) -> NodeId {
        NodeId(u64::from(serial) << 32 | slot as u64)
    }

    fn slot(self) -> usize {
        self.0 as u32 as usize
    }
}

impl Tree {
    pub fn new(serial: u32) -> Tree {
        let root = Slot { item: Item::Body, parent: None, children: Vec::new() };
        Tree { serial, slots: vec![Some(root)] }
    }

    pub fn root(&self) -> NodeId {
        NodeId::new(self.serial, 0)
    }

    fn slot(&self, id: NodeId) -> Done<&Slot> {
        match self.slots.get(id.slot()).filter(|_| id == NodeId::new(self.serial, id.slot())) {
            Some(Some(slot)) => Ok(slot),
            Some(None) => Err("the node has been removed".into()),
            None if id == NodeId::default() => Err("the node is null".into()),
            None => Err("the node is not one of this SDFG's".into()),
        }
    }

    fn slot_mut(&mut self, id: NodeId) -> Done<&mut Slot> {
        self.slot(id)?;
        Ok(self.slots[id.slot()].as_mut().expect("it was just found"))
    }

    pub fn item(&self, id: NodeId) -> Done<&Item> {
        Ok(&self.slot(id)?.item)
    }

    pub fn item_mut(&mut self, id: NodeId) -> Done<&mut Item> {
        Ok(&mut self.slot_mut(id)?.item)
    }

    pub fn parent(&self, id: NodeId) -> Done<Option<NodeId>> {
        Ok(self.slot(id)?.parent)
    }

    pub fn children(&self, id: NodeId) -> Done<&[NodeId]> {
        Ok(&self.slot(id)?.children)
    }

    /// The node, then its parent, and so on.
    pub fn lineage(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&inner| self.parent(inner).ok().flatten())
    }

    pub fn position(&self, id: NodeId) -> Done<usize> {
        let siblings = self.children(self.parent(id)?.ok_or("the root has no position")?)?;
        Ok(siblings.iter().position(|&sibling| sibling == id).expect("its parent lists it"))
    }

    /// A node that has no parent yet.
    fn add(&mut self, item: Item, children: Vec<NodeId>) -> NodeId {
        let id = NodeId::new(self.serial, self.slots.len());
        for child in &children {
            self.slots[child.slot()].as_mut().expect("it was just added").parent = Some(id);
        }
        self.slots.push(Some(Slot { item, parent: None, children }));
        id
    }

    fn add_all(&mut self, nodes: Vec<Node>) -> Vec<NodeId> {
        nodes.into_iter().map(|node| self.add_node(node)).collect()
    }

    fn add_node(&mut self, mut node: Node) -> NodeId {
        let children = match &mut node {
            Node::Block(operations) => {
                operations.drain(..).map(|one| self.add(Item::Operation(one), Vec::new())).collect()
            }
            Node::IfElse { then, otherwise, .. } => {
                let branches = [then, otherwise].map(|body| self.add_all(take(body)));
                branches.map(|children| self.add(Item::Body, children)).into()
            }
            other => self.add_all(other.bodies_mut().flat_map(take).collect()),
        };
        self.add(Item::Control(node), children)
    }

    pub fn insert(&mut self, node: Node, parent: NodeId, position: usize) -> Done<NodeId> {
        let id = self.add_node(node);
        self.attach(id, parent, position).map(|()| id)
    }

    pub fn insert_operation(
        &mut self,
        operation: Operation,
        parent: NodeId,
        position: usize,
    ) -> Done<NodeId> {
        let id = self.add(Item::Operation(operation), Vec::new());
        self.attach(id, parent, position).map(|()| id)
    }

    fn attach(&mut self, id: NodeId, parent: NodeId, position: usize) -> Done {
        let is_operation = matches!(self.item(id)?, Item::Operation(_));
        let id = match self.item(parent)? {
            Item::Control(Node::Block(_)) if is_operation => id,
            Item::Control(Node::Block(_)) => return Err("a block holds only operations".into()),
            Item::Control(Node::IfElse { .. }) => {
                return Err("an if-else holds only its two branches; add to one of them".into());
            }
            Item::Body
            | Item::Control(Node::Sequence { .. } | Node::While { .. } | Node::Loop(_)) => {
                match is_operation {
                    true => self.add(Item::Control(Node::Block(Vec::new())), vec![id]),
                    false => id,
                }
            }
            _ => return Err("the parent is of a kind that holds no nodes".into()),
        };
        if self.lineage(parent).count() + self.height(id)? > MAX_LEVELS {
            return Err(VerifyError::TooDeep.into());
        }
        let children = &mut self.slot_mut(parent)?.children;
        match position {
            AT_END => children.push(id),
            _ if position <= children.len() => children.insert(position, id),
            _ => return Err(format!("position {position} is past the parent's end").into()),
        }
        self.slot_mut(id)?.parent = Some(parent);
        Ok(())
    }

    fn height(&self, id: NodeId) -> Done<usize> {
        let mut children = self.children(id)?.iter();
        children.try_fold(1, |most, &child| Ok(most.max(1 + self.height(child)?)))
    }

    fn detach(&mut self, id: NodeId) -> Done {
        let is_body = matches!(self.item(id)?, Item::Body);
        let parent = self.parent(id)?.filter(|_| !is_body);
        let parent = parent.ok_or("the root and branches stay where they are")?;
        self.slot_mut(parent)?.children.retain(|&child| child != id);
        Ok(())
    }

    pub fn relocate(&mut self, id: NodeId, parent: NodeId, position: usize) -> Done {
        self.detach(id)?;
        if self.lineage(parent).any(|outer| outer == id) {
            return Err("a node cannot be moved into itself".into());
        }
        self.attach(id, parent, position)
    }

    pub fn remove(&mut self, id: NodeId) -> Done {
        self.detach(id)?;
        let mut doomed = vec![id];
        while let Some(next) = doomed.pop() {
            doomed.extend(self.slots[next.slot()].take().into_iter().flat_map(|it| it.children));
        }
        Ok(())
    }

    /// The children of a node, as an SDFG holds them.
    pub fn body(&self, id: NodeId) -> Done<Vec<Node>> {
        self.children(id)?.iter().map(|&child| self.node(child)).collect()
    }

    /// A control-flow node with all that is inside it.
    pub fn node(&self, id: NodeId) -> Done<Node> {
        let Slot { item: Item::Control(node), children, .. } = self.slot(id)? else {
            return Err("the root and branches cannot be copied".into());
        };
        let mut node = node.clone();
        match &mut node {
            Node::Block(operations) => {
                for &child in children {
                    operations.push(self.operation(child)?.clone());
                }
            }
            Node::IfElse { then, otherwise, .. } => {
                (*then, *otherwise) = (self.body(children[0])?, self.body(children[1])?);
            }
            other => {
                for body in other.bodies_mut() {
                    *body = self.body(id)?;
                }
            }
        }
        Ok(node)
    }

    pub fn operation(&self, id: NodeId) -> Done<&Operation> {
        match self.item(id)? {
            Item::Operation(operation) => Ok(operation),
            _ => Err("the node is no operation".into()),
        }
    }

    pub fn operation_mut(&mut self, id: NodeId) -> Done<&mut Operation> {
        match self.item_mut(id)? {
            Item::Operation(operation) => Ok(operation),
            _ => Err("the node is no operation".into()),
        }
    }
}
