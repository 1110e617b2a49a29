//! Code generation as dispatchers see it.

use crate::{Context, Outcome, Rewriter};
use docc_llvm::{Builder, Function, Ty, Value};
use docc_sdfg::{
    ContainerId, Expr, LibraryNode, Loop, LoopKind, Memlet, Node, Operand, Operation, Place, Sdfg,
    Type,
};

/// Inside an outlined loop: the iterations to run, and who runs them.
pub struct Piece {
    pub begin: Value,
    pub end: Value,
    pub worker: Value,
    /// The values that were passed to `outline`, as they are here.
    pub passed: Vec<Value>,
}

/// A function `(context, begin, end, worker)`, and the context to call it with.
pub struct Outlined {
    pub function: Function,
    pub context: Value,
    /// The struct that the context points to.
    pub layout: Ty,
    pub context_bytes: u64,
}

/// Appends the code of an SDFG to one function.
pub trait Emitter {
    fn sdfg(&self) -> &Sdfg;
    fn builder(&self) -> &Builder;
    fn llvm_type(&self, ty: &Type) -> Ty;

    /// The address of the region's descriptor, which the runtime's functions take.
    fn region(&self) -> Value;
    /// How many workers this call of the region has.
    fn workers(&self) -> Value;

    fn expr(&mut self, expr: &Expr) -> Value;
    fn read(&mut self, operand: &Operand) -> Value;
    fn assign(&mut self, variable: ContainerId, value: Value);
    fn write(&mut self, place: &Place, value: Value);
    fn address(&mut self, memlet: &Memlet) -> Value;
    fn nodes(&mut self, nodes: &[Node]) -> Outcome;

    /// One node as if it had no dispatcher, and so a map in order. Those inside it are dispatched.
    fn lower_plainly(&mut self, node: &Node) -> Outcome;
    /// Says whom to blame should the code turn out invalid.
    fn note_plugin(&mut self, name: &str);

    /// Unless `reason`, a C string, is null, gives up the region, and the original runs. It is for
    /// offloaded regions, while they have changed nothing.
    fn refuse_for(&mut self, reason: Value) -> Outcome;

    /// A loop from `begin` up to `end` around what `body` emits for each index.
    fn count(
        &mut self,
        begin: Value,
        end: Value,
        body: &mut dyn FnMut(&mut dyn Emitter, Value) -> Outcome,
    ) -> Outcome;

    /// A new function in which `body` can emit iterations of `counted`. It has the values that
    /// those need, and its own transients.
    fn outline(
        &mut self,
        counted: &Loop,
        passed: &[Value],
        body: &mut dyn FnMut(&mut dyn Emitter, Piece) -> Outcome,
    ) -> Outcome<Outlined>;

    /// Some iterations of a loop, in order.
    fn iterations(&mut self, counted: &Loop, begin: Value, end: Value) -> Outcome {
        self.count(begin, end, &mut |emitter, index| {
            emitter.assign(counted.counter, index);
            emitter.nodes(&counted.body)
        })
    }
}

/// Like the other dispatchers, it emits only the nodes that its rewriter, if any, has left.
pub trait LibraryDispatcher {
    fn rewriter(&self) -> Option<&dyn Rewriter> {
        None
    }

    fn emit(&self, emitter: &mut dyn Emitter, node: &LibraryNode, edges: &Operation) -> Outcome;
}

/// Lowers a `Map` or a `Reduce` that has a certain kind of schedule.
pub trait LoopDispatcher {
    fn rewriter(&self) -> Option<&dyn Rewriter> {
        None
    }

    fn emit(&self, emitter: &mut dyn Emitter, counted: &Loop) -> Outcome;
}

pub trait NodeDispatcher {
    fn rewriter(&self) -> Option<&dyn Rewriter> {
        None
    }

    fn emit(&self, emitter: &mut dyn Emitter, node: &Node) -> Outcome;
}

/// The nodes whose lowering a target can replace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeKind {
    Block,
    For,
    IfElse,
    While,
    Sequence,
}

impl NodeKind {
    pub fn of(node: &Node) -> Option<NodeKind> {
        match node {
            Node::Block(_) => Some(NodeKind::Block),
            Node::Loop(counted) => (counted.kind == LoopKind::For).then_some(NodeKind::For),
            Node::IfElse { .. } => Some(NodeKind::IfElse),
            Node::While { .. } => Some(NodeKind::While),
            Node::Sequence { .. } => Some(NodeKind::Sequence),
            Node::Break(_) | Node::Continue(_) | Node::Return(_) => None,
        }
    }
}

impl Context {
    pub fn loop_dispatcher(&self, counted: &Loop) -> Option<&dyn LoopDispatcher> {
        let registry =
            if counted.is_map() { &self.map_dispatchers } else { &self.reduce_dispatchers };
        registry.get(&counted.schedule()?.kind)
    }
}
