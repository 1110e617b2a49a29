//! From SDFGs to LLVM IR, through the dispatchers. This crate knows no target.

mod attributes;
mod control;
mod debug;
mod emitter;
mod entry;
mod exprs;
mod function;
mod globals;
mod guard;
mod operations;
mod outline;
mod stub;
mod types;
mod verification;

pub use entry::{Description, Request};
pub use function::{can_refuse, declare_function, emit_attempt, emit_function, forget_body};
pub use globals::{binding_symbol, define_constant, define_global};
pub use guard::{Call, MIN_CONSTANT_WORK, emit_region};
pub use stub::link_stub;
