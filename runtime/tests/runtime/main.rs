//! Tests of the stub, the runtime and the wrappers, through C programs that call the stub as
//! generated code does. The programs are in `tests/programs`, and check themselves.

mod device;
mod loading;
mod loops;
mod names;
mod profile;
mod support;
mod threads;
mod wrappers;
