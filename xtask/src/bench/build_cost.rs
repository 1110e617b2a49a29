//! The time and the peak memory of one build.

use std::process::Stdio;

use anyhow::Result;
use docc_integration::{Compiler, Source};
use tempfile::TempDir;

use crate::usage;
pub use crate::usage::Cost;

/// Has no deadline and keeps no diagnostics, so it is for a build that has already succeeded.
pub fn measure(compiler: Compiler, source: &Source, flags: &[&str]) -> Result<Cost> {
    let folder = TempDir::with_prefix("docc-build-")?;
    let mut command = compiler.command(source.language());
    command.args(flags).arg(source.path()).args(source.flags());
    command.args(["-lm", "-pthread", "-o"]).arg(folder.path().join("program"));
    usage::measure(command.stderr(Stdio::null()))
}
