//! Csmith's programs: small loops, but every odd corner of C for the lifter.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use tempfile::TempDir;

use crate::process;

/// About one of its programs in ten runs for ever, and the rest take milliseconds.
pub const PATIENCE: Duration = Duration::from_millis(500);
/// This one excuses a difference, so it is long.
pub const UNOPTIMISED_PATIENCE: Duration = Duration::from_secs(15);

pub fn program(seed: u64) -> Result<String> {
    // It leaves a file where it runs.
    let folder = TempDir::with_prefix("docc-csmith-")?;
    let mut command = Command::new("csmith");
    command.current_dir(folder.path()).args(["--seed", &seed.to_string()]);
    let text = process::capture(&mut command, Duration::from_secs(300))?.succeeded()?.stdout_text();
    Ok(format!("// flags: -w -Wno-incompatible-pointer-types -I/usr/include/csmith\n{text}"))
}
