//! `libdocc_sdfg`: the library behind `<docc/sdfg.h>`, which documents each function. It knows
//! nothing of LLVM or of a `Context`, so any program can link it.
//!
//! Plugins link it dynamically: a change that breaks one raises the soname in `build.rs`.

mod boundary;
mod control;
mod declarations;
mod documents;
mod edges;
mod editing;
mod graph;
mod guard;
mod locations;
mod operations;
mod operators;
mod payloads;
mod tree;
