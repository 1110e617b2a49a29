//! What programs compiled by docc call: it runs loops on libomp's threads or a GPU, and keeps the
//! profile.
//!
//! Generated code calls `stub/stub.c`, which reaches this library through [`abi`] alone.
//!
//! Invariants:
//! - It knows nothing of the compiler, and has no link-time dependency on any OpenMP library or
//!   GPU driver.
//! - No entry point unwinds, or disturbs `errno` or the floating-point environment.
//! - It may be entered from any thread at any time from the first constructor to the last
//!   destructor, on either side of a `fork`. So one-time state is raced for instead of locked,
//!   and no thread-local has a destructor. [`device`] alone takes locks, which a forked child avoids.

mod abi;
mod affinity;
mod ambient;
mod backoff;
mod device;
mod errno;
mod float;
mod libgomp;
mod libomp;
mod libraries;
mod lifecycle;
mod lock;
mod message;
mod names;
mod objects;
mod offload;
mod openmp;
mod parallel;
mod per_process;
mod profile;
mod schedule;
mod signals;
mod team;
mod trace;
mod verify;
mod worker;
