//! Plugins written in Rust: the two examples, and a probe that uses and misuses the rest.

mod kernel;
mod probe;
mod scratchpad;

use docc_integration::layout;
use std::path::PathBuf;

const KERNEL: &str = "docc_example_kernel";
const SCRATCHPAD: &str = "docc_example_scratchpad";
const PROBE: &str = "docc_test_probe";

/// The flag that loads these libraries, which `cargo build --release --workspace` makes.
fn load(libraries: &[&str]) -> String {
    let path = |name| layout::release_dir().join(format!("lib{name}.so")).display().to_string();
    format!("-docc-plugins={}", libraries.iter().map(path).collect::<Vec<_>>().join(","))
}

fn plugin_file(path: &str) -> PathBuf {
    layout::integration_dir().join("plugins").join(path)
}
