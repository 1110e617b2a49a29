//! Builds programs with clang and with docc, runs them, and reads what docc says about them.
//!
//! The end-to-end tests and `cargo xtask` share this harness. It sees docc only as a user does,
//! through the wrappers, and must not depend on LLVM: `xtask` builds before LLVM is installed.
//!
//! A short test starts from [`check_c`] or [`check_cpp`]; anything else from [`Source`].

mod check;
pub mod claims;
mod compile;
pub mod fuzz;
pub mod gpu;
pub mod layout;
mod listing;
mod location;
pub mod process;
pub mod profile;
pub mod programs;
pub mod remarks;
mod run;
mod source;
pub mod standins;
pub mod tenstorrent;
pub mod toolkits;
pub mod verdicts;

pub use check::{Checked, check_c, check_cpp};
pub use compile::{Compiler, Executable};
pub use listing::Listing;
pub use location::Location;
pub use process::{Output, Status};
pub use profile::Taken;
pub use run::Run;
pub use source::{Language, Source};
