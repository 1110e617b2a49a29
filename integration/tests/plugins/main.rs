//! Plugins as the compiler treats them, written against the bare C ABI.

mod generated;
mod loading;
mod lookup;
mod modules;
mod printing;
mod scheduling;
mod sketch;
mod support;
