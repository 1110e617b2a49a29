//! An installed docc, in the place of clang: under build systems, from packages, and with its tools.

mod build_systems;
#[path = "../plugin_apis/cmake.rs"]
mod cmake;
mod flags;
#[path = "../../../xtask/src/install.rs"]
mod install;
#[path = "../../../xtask/src/package.rs"]
mod package;
mod packages;
#[allow(dead_code, reason = "the tests of plugins use the rest")]
#[path = "../plugin_apis/prefix.rs"]
mod prefix;
mod report;
mod support;
mod tracing;
