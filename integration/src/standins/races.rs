//! Launches that a stand-in recorded, and what the race checker sentryward makes of them.

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{process, toolkits};

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// The checker's time grows with this, so a test may shrink it.
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub parameters: Vec<Parameter>,
    /// The kernel's whole module.
    #[serde(skip)]
    pub ptx: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Parameter {
    /// PTX's, such as `u32`, or `ptr`.
    #[serde(rename = "type")]
    pub type_name: String,
    pub bytes: Vec<u8>,
    /// The one that it points into or near.
    pub allocation: Option<Allocation>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Allocation {
    pub address: u64,
    pub size: u64,
}

pub(super) fn read_launches(folder: &Path) -> Result<Vec<Launch>> {
    let paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut paths = paths.collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.sort();
    let read = |path: &Path| {
        let ptx = fs::read_to_string(path.with_extension("ptx"))?;
        Ok(Launch { ptx, ..serde_json::from_slice(&fs::read(path)?)? })
    };
    paths.iter().map(|path| read(path)).collect()
}

impl Launch {
    /// Fails unless sentryward proves that this launch has no race, taking different pointers for
    /// different arrays. The error starts with its verdict, such as `potential_race`.
    pub fn race_free(&self) -> Result<()> {
        let folder = TempDir::with_prefix("docc-races-")?;
        let (ptx, input) = (folder.path().join("kernel.ptx"), folder.path().join("input.json"));
        fs::write(&ptx, &self.ptx)?;
        fs::write(&input, self.input()?.to_string())?;
        let output =
            process::capture(toolkits::sentryward()?.arg(ptx).arg("--input").arg(input), PATIENCE)?;
        let report: Value = serde_json::from_slice(&output.stdout).with_context(|| {
            format!("no report from sentryward: {}\n{}", output.status, output.stderr)
        })?;
        let verdict = report["result"].as_str().context("sentryward gave no verdict")?;
        ensure!(
            verdict == "race_free",
            "{verdict} in `{}`: {}",
            self.kernel,
            report["diagnostics"]
        );
        Ok(())
    }

    fn input(&self) -> Result<Value> {
        let mut arguments = Vec::new();
        for (index, parameter) in self.parameters.iter().enumerate() {
            if let Some(value) = parameter.scalar()? {
                arguments
                    .push(json!({"parameter": index, "type": parameter.type_name, "value": value}));
            }
        }
        Ok(json!({
            "schema": "spverify.kernel-input/v1",
            "entry": self.kernel,
            "launch": {"grid_dim": self.grid, "block_dim": self.block},
            "arguments": arguments,
        }))
    }
}

impl Parameter {
    /// `None` for what stays symbolic: pointers, and floats that JSON cannot spell.
    fn scalar(&self) -> Result<Option<Value>> {
        let bits = self.bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let value = match &*self.type_name {
            "ptr" => Value::Null,
            _ if self.allocation.is_some() => Value::Null,
            "u8" | "u16" | "u32" | "u64" | "b16" | "b32" | "b64" => json!(bits),
            "f32" => json!(f32::from_bits(bits as u32)),
            "f64" => json!(f64::from_bits(bits)),
            other => bail!("cannot describe a parameter of type `{other}`"),
        };
        Ok(Some(value).filter(|value| !value.is_null()))
    }
}
