//! Runs regions on a device, as `stub/device.h` specifies: through CUDA's driver API, HIP or
//! TT-Metalium.
//!
//! Invariants:
//! - The program's memory changes only in [`commit`], after the last call that can fail.
//! - Between entry points, a thread's current context or device is the program's own.
//! - A process that was forked after a driver was started takes no lock here.

mod abi;
mod admission;
mod card;
mod choice;
mod commit;
mod driver;
mod gpu;
mod modules;
mod plan;
mod pool;
mod process;
mod reading;
mod reason;
mod selection;
mod session;
mod spread;
mod staging;
mod started;
mod symbols;
mod transfer;
#[cfg(test)]
mod vendor_tests;

pub use abi::{TABLE, Table};
pub use process::{note_fork, unload};
