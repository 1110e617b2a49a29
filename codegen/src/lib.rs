//! From SDFGs to LLVM IR, through the dispatchers. This crate knows no target.

mod attributes;
mod control;
mod debug;
mod emitter;
mod entry;
mod exprs;
mod guard;
mod operations;
mod outline;
mod stub;
mod types;

pub use entry::{Description, Request};
pub use guard::{Call, MIN_CONSTANT_WORK, emit_region};
pub use stub::link_stub;
