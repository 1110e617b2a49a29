//! Code generation as dispatchers see it.

use docc_llvm::{Builder, Function, Ty, Value};
use docc_sdfg::{
    ContainerId, Expr, LibraryNode, Loop, Memlet, Node, Operand, Operation, Sdfg, Type,
};

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EmitError(pub String);

pub type Emitted<T = ()> = Result<T, EmitError>;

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
    fn address(&mut self, memlet: &Memlet) -> Value;
    fn nodes(&mut self, nodes: &[Node]) -> Emitted;

    /// A loop from `begin` up to `end` around what `body` emits for each index.
    fn count(
        &mut self,
        begin: Value,
        end: Value,
        body: &mut dyn FnMut(&mut dyn Emitter, Value) -> Emitted,
    ) -> Emitted;

    /// A new function in which `body` can emit iterations of `counted`. It has the values that
    /// those need, and its own transients.
    fn outline(
        &mut self,
        counted: &Loop,
        passed: &[Value],
        body: &mut dyn FnMut(&mut dyn Emitter, Piece) -> Emitted,
    ) -> Emitted<Outlined>;

    /// Some iterations of a loop, in order.
    fn iterations(&mut self, counted: &Loop, begin: Value, end: Value) -> Emitted {
        self.count(begin, end, &mut |emitter, index| {
            emitter.assign(counted.counter, index);
            emitter.nodes(&counted.body)
        })
    }
}

/// A library node's payload is JSON already. Its serializer says whether one that was read is valid.
pub trait LibrarySerializer {
    fn check(&self, node: &LibraryNode, edges: &Operation) -> Result<(), String>;
}

pub trait LibraryDispatcher {
    fn emit(&self, emitter: &mut dyn Emitter, node: &LibraryNode, edges: &Operation) -> Emitted;
}

/// Emits a `Map` or a `Reduce` that has a certain kind of schedule.
pub trait LoopDispatcher {
    fn emit(&self, emitter: &mut dyn Emitter, counted: &Loop) -> Emitted;
}

/// The nodes whose lowering a target can replace.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeKind {
    Block,
    For,
    IfElse,
}

pub trait NodeDispatcher {
    fn emit(&self, emitter: &mut dyn Emitter, node: &Node) -> Emitted;
}
