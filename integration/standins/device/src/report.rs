//! What the stand-in tells tests: counts of all that was asked of it, and a record of launches.

use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use serde_json::json;

use crate::memory::Memory;
use crate::module::Kernel;
use crate::{Shape, fatal};

#[derive(Default)]
pub struct Counts(BTreeMap<String, u64>);

impl Counts {
    /// Returns the new total.
    pub fn add(&mut self, name: &str, amount: u64) -> u64 {
        let total = self.0.entry(name.into()).or_default();
        *total += amount;
        *total
    }

    /// Appends a line of a number and a name for each count, so that processes can share a file.
    pub fn append_to(&self, path: &Path) {
        let text: String = self.0.iter().map(|(name, total)| format!("{total} {name}\n")).collect();
        let file = OpenOptions::new().create(true).append(true).open(path);
        if let Err(error) = file.and_then(|mut file| file.write_all(text.as_bytes())) {
            fatal(format!("cannot write {}: {error}", path.display()));
        }
    }
}

/// Writes `STEM.ptx` and `STEM.json`.
pub fn record_launch(
    stem: &Path,
    kernel: &Kernel,
    shape: Shape,
    arguments: &[Vec<u8>],
    memory: &Memory,
) {
    let parameters = kernel.parameters.iter().zip(arguments).map(|(parameter, bytes)| {
        let pointer = bytes[..].try_into().map(u64::from_le_bytes).ok();
        let allocation = pointer.and_then(|pointer| memory.nearest_global(pointer));
        let allocation =
            allocation.map(|(address, size)| json!({"address": address, "size": size}));
        json!({"type": parameter.type_name, "bytes": bytes, "allocation": allocation})
    });
    let launch = json!({
        "kernel": kernel.name,
        "grid": shape.grid,
        "block": shape.block,
        "parameters": parameters.collect::<Vec<_>>(),
    });
    for (extension, text) in [("ptx", &*kernel.ptx), ("json", &launch.to_string())] {
        if let Err(error) = fs::write(stem.with_extension(extension), text) {
            fatal(format!("cannot record a launch in {}: {error}", stem.display()));
        }
    }
}
