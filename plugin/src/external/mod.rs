//! Plugins in shared libraries. Each entry that one registers is wrapped in the same trait that a
//! built-in implements. Nothing that a plugin hands over is trusted until it has been checked.

mod call;
mod emitting;
mod library;
mod registering;
mod scheduling;
mod views;

pub use library::{Library, load_libraries};
