//! The dataflow graph inside a block.
//!
//! The graph is stored as its computing nodes in a topological order, each with its edges. The far
//! end of an edge is an access node, named by its container, or a constant. So there are no node
//! ids to keep consistent, and the order settles which write a read sees.

use crate::tasklet::plain_enum;
use crate::{Call, Callee, Constant, ContainerId, Effects, Expr, Flags, LocationId, Tasklet, Type};
use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};

/// Accesses whose classes are in `Sdfg::disjoint_classes` never touch the same byte.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AliasClass(u32);
entity_impl!(AliasClass, "class");

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Dimension {
    pub index: Expr,
    /// In bytes.
    pub stride: Expr,
}

/// The bytes that a memlet touches, relative to its base.
///
/// Two subsets of one base with the same strides are disjoint when any index differs. A subset
/// that mentions a variable other than a loop counter is unknown to analysis.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Subset {
    /// Outermost first.
    pub dimensions: Vec<Dimension>,
    /// Bytes into the innermost row.
    pub offset: Expr,
    pub bytes: Expr,
}

impl Subset {
    pub fn flat(offset: Expr, bytes: Expr) -> Subset {
        Subset { dimensions: Vec::new(), offset, bytes }
    }

    /// The distance in bytes from the base to the first byte.
    pub fn start(&self) -> Expr {
        self.dimensions.iter().fold(self.offset.clone(), |sum, d| sum + &d.index * &d.stride)
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let dimensions = self.dimensions.iter().flat_map(|d| [&d.index, &d.stride]);
        dimensions.chain([&self.offset, &self.bytes])
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let dimensions = self.dimensions.iter_mut().flat_map(|d| [&mut d.index, &mut d.stride]);
        dimensions.chain([&mut self.offset, &mut self.bytes])
    }

    pub fn mentions(&self, wanted: &impl Fn(ContainerId) -> bool) -> bool {
        self.exprs().any(|expr| expr.mentions(wanted))
    }
}

plain_enum!(Ordering { Unordered, Relaxed, Acquire, Release, AcquireRelease, Sequential });

/// An edge to or from memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Memlet {
    /// A pointer container.
    pub base: ContainerId,
    pub subset: Subset,
    /// The type of the value moved; a byte for a range that a library node moves.
    pub ty: Type,
    pub align: u32,
    /// The base points into the object that is accessed.
    pub in_bounds: bool,
    pub class: Option<AliasClass>,
    pub volatile: bool,
    pub ordering: Option<Ordering>,
}

impl Memlet {
    /// An ordinary access, of a type whose size needs no target layout, aligned as one lane is.
    pub fn plain(base: ContainerId, offset: Expr, ty: Type) -> Memlet {
        let size = |ty: &Type| ty.bytes().expect("an aggregate needs an explicit size");
        Memlet {
            base,
            subset: Subset::flat(offset, Expr::constant(size(&ty).into())),
            align: size(ty.lane()) as u32,
            ty,
            in_bounds: true,
            class: None,
            volatile: false,
            ordering: None,
        }
    }

    /// Neither volatile nor atomic.
    pub fn is_ordinary(&self) -> bool {
        !self.volatile && self.ordering.is_none()
    }

    pub fn for_each_read(&self, visit: &mut impl FnMut(ContainerId)) {
        visit(self.base);
        self.subset.exprs().for_each(|expr| expr.for_each_symbol(visit));
    }
}

/// Where an incoming edge starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Operand {
    Scalar(ContainerId),
    Memory(Memlet),
    Constant(Constant),
    /// An expression, wrapped to an integer of this many bits.
    Symbolic(Expr, u32),
}

impl Operand {
    pub fn index(expr: Expr) -> Operand {
        Operand::Symbolic(expr, 64)
    }

    pub fn as_scalar(&self) -> Option<ContainerId> {
        match self {
            Operand::Scalar(id) => Some(*id),
            _ => None,
        }
    }

    pub fn for_each_read(&self, visit: &mut impl FnMut(ContainerId)) {
        match self {
            Operand::Scalar(id) => visit(*id),
            Operand::Memory(memlet) => memlet.for_each_read(visit),
            Operand::Constant(_) => {}
            Operand::Symbolic(expr, _) => expr.for_each_symbol(visit),
        }
    }
}

impl From<ContainerId> for Operand {
    fn from(id: ContainerId) -> Operand {
        Operand::Scalar(id)
    }
}

/// Where an outgoing edge ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Place {
    Scalar(ContainerId),
    Memory(Memlet),
}

/// A node that a plugin defines. It touches nothing but its memlets unless `effects` says so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct LibraryNode {
    /// The key of its serializer and dispatchers.
    pub code: String,
    pub payload: serde_json::Value,
    pub effects: Effects,
}

impl LibraryNode {
    /// Copies its input memlet to its output memlet; they may overlap.
    pub const COPY: &str = "memory.copy";
    /// Fills its output memlet with its input byte.
    pub const FILL: &str = "memory.fill";

    pub fn plain(code: &str) -> LibraryNode {
        LibraryNode { code: code.into(), payload: serde_json::Value::Null, effects: Effects::None }
    }
}

/// The first input of an update or exchange is the memlet that it reads and writes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub enum Atomic {
    /// Applies the named operator, such as `add`, and yields the old value.
    Update(String),
    /// Yields the old value and whether it was replaced.
    CompareExchange {
        on_failure: Ordering,
        weak: bool,
    },
    Fence(Ordering),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum OperationKind {
    Tasklet(Tasklet),
    Call(Call),
    Library(LibraryNode),
    Atomic(Atomic),
    /// The transient array at the output starts a new life, with undefined contents.
    Fresh,
}

/// A computing node with its edges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Operation {
    pub kind: OperationKind,
    pub inputs: Vec<Operand>,
    pub output: Option<Place>,
    pub flags: Flags,
    pub location: Option<LocationId>,
}

impl Operation {
    pub fn new(kind: OperationKind, inputs: Vec<Operand>, output: Option<Place>) -> Operation {
        Operation { kind, inputs, output, flags: Flags::empty(), location: None }
    }

    pub fn tasklet(output: ContainerId, tasklet: Tasklet, inputs: Vec<Operand>) -> Operation {
        Operation::new(OperationKind::Tasklet(tasklet), inputs, Some(Place::Scalar(output)))
    }

    pub fn copy(output: ContainerId, input: impl Into<Operand>) -> Operation {
        Operation::tasklet(output, Tasklet::Copy, vec![input.into()])
    }

    pub fn load(output: ContainerId, from: Memlet) -> Operation {
        Operation::copy(output, Operand::Memory(from))
    }

    pub fn store(to: Memlet, input: impl Into<Operand>) -> Operation {
        let copy = OperationKind::Tasklet(Tasklet::Copy);
        Operation::new(copy, vec![input.into()], Some(Place::Memory(to)))
    }

    pub fn fresh(array: ContainerId, bytes: Expr) -> Operation {
        let subset = Subset::flat(Expr::default(), bytes);
        let whole = Memlet { subset, ..Memlet::plain(array, Expr::default(), Type::BYTE) };
        Operation::new(OperationKind::Fresh, Vec::new(), Some(Place::Memory(whole)))
    }

    pub fn at(self, location: Option<LocationId>) -> Operation {
        Operation { location, ..self }
    }

    pub fn as_tasklet(&self) -> Option<&Tasklet> {
        match &self.kind {
            OperationKind::Tasklet(tasklet) => Some(tasklet),
            _ => None,
        }
    }

    pub fn as_library_node(&self) -> Option<&LibraryNode> {
        match &self.kind {
            OperationKind::Library(node) => Some(node),
            _ => None,
        }
    }

    /// The symbol that it calls.
    pub fn callee(&self) -> Option<&String> {
        match &self.kind {
            OperationKind::Call(Call { callee: Callee::Symbol(symbol), .. }) => Some(symbol),
            _ => None,
        }
    }

    pub fn as_load(&self) -> Option<(ContainerId, &Memlet)> {
        match (self.as_tasklet()?, self.inputs.as_slice()) {
            (Tasklet::Copy, [Operand::Memory(memlet)]) => Some((self.assigned()?, memlet)),
            _ => None,
        }
    }

    pub fn as_store(&self) -> Option<(&Memlet, &Operand)> {
        match (self.as_tasklet()?, self.inputs.as_slice()) {
            (Tasklet::Copy, [Operand::Memory(_)]) => None,
            (Tasklet::Copy, [value]) => Some((self.written()?, value)),
            _ => None,
        }
    }

    /// The variable that it sets.
    pub fn assigned(&self) -> Option<ContainerId> {
        match self.output {
            Some(Place::Scalar(id)) => Some(id),
            _ => None,
        }
    }

    pub fn written(&self) -> Option<&Memlet> {
        match &self.output {
            Some(Place::Memory(memlet)) => Some(memlet),
            _ => None,
        }
    }

    pub fn loaded(&self) -> impl Iterator<Item = &Memlet> {
        self.inputs.iter().filter_map(|input| match input {
            Operand::Memory(memlet) => Some(memlet),
            _ => None,
        })
    }

    pub fn memlets(&self) -> impl Iterator<Item = &Memlet> {
        self.loaded().chain(self.written())
    }

    pub fn memlets_mut(&mut self) -> impl Iterator<Item = &mut Memlet> {
        let inputs = self.inputs.iter_mut().filter_map(|input| match input {
            Operand::Memory(memlet) => Some(memlet),
            _ => None,
        });
        inputs.chain(match &mut self.output {
            Some(Place::Memory(memlet)) => Some(memlet),
            _ => None,
        })
    }

    /// What it does besides reading and writing along its edges.
    pub fn effects(&self) -> Effects {
        if !self.memlets().all(Memlet::is_ordinary) {
            return Effects::Unknown;
        }
        match &self.kind {
            OperationKind::Tasklet(_) | OperationKind::Fresh => Effects::None,
            OperationKind::Call(call) => call.effects,
            OperationKind::Library(node) => node.effects,
            OperationKind::Atomic(_) => Effects::Unknown,
        }
    }

    /// Whether it only sets a variable, so that it can go when nothing reads that.
    pub fn is_pure(&self) -> bool {
        self.written().is_none() && self.effects() == Effects::None
    }

    /// Visits every container whose value it needs, those in addresses included.
    pub fn for_each_read(&self, visit: &mut impl FnMut(ContainerId)) {
        self.inputs.iter().for_each(|input| input.for_each_read(visit));
        if let Some(memlet) = self.written() {
            memlet.for_each_read(visit);
        }
    }

    pub fn reads(&self, wanted: &impl Fn(ContainerId) -> bool) -> bool {
        let mut found = false;
        self.for_each_read(&mut |id| found |= wanted(id));
        found
    }
}
