//! The structured SDFG: the one form in which code passes between lifting, analysis, plugins and
//! code generation. It knows nothing of LLVM, isl or any target.

mod assumption;
mod builder;
mod call;
mod combine;
mod condition;
mod container;
mod control;
mod dataflow;
mod expr;
mod graph;
pub mod json;
pub mod limits;
mod location;
mod module;
pub mod parse;
pub mod printf;
pub mod record;
pub mod spell;
mod tasklet;
mod text;
mod types;
mod verify;
pub mod visit;

pub use assumption::{Assumption, Extent, Reason};
pub use builder::Builder;
pub use call::{Attribute, AttributePosition, AttributeValue, Call, Callee, Effects};
pub use combine::{CombineError, Declaration, Identity, combine};
pub use condition::Condition;
pub use container::{Container, ContainerId, ObjectFacts, Storage};
pub use control::{Label, Loop, LoopKind, Node, Reducer, Reduction, Schedule};
pub use dataflow::{
    AliasClass, Atomic, Dimension, LibraryNode, Memlet, Operand, Operation, OperationKind,
    Ordering, Place, Subset,
};
pub use expr::{Atom, CoefficientOverflow, Expr, Monomial};
pub use graph::{Original, Pairs, Sdfg, Signature};
pub use limits::MAX_DEPTH;
pub use location::{Location, LocationId, SourceFunction};
pub use module::{Global, GlobalKind, Module, SpecConstant};
pub use tasklet::{BinaryOp, CastOp, Flags, FloatPredicate, IntPredicate, MathFn, Tasklet};
pub use text::Escaped;
pub use types::{Constant, FloatKind, Type};
pub use verify::{ModuleError, Named, VerifyError, verify, verify_module, verify_view};
