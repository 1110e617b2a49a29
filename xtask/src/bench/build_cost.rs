//! The time and the peak memory of one build.

use std::process::Stdio;
use std::time::Instant;
use std::{io, mem};

use anyhow::{Context, Result, ensure};
use docc_integration::{Compiler, Source};
use tempfile::TempDir;

pub struct Cost {
    pub seconds: f64,
    /// Resident in the largest process, in millions of bytes.
    pub megabytes: f64,
}

/// Has no deadline and keeps no diagnostics, so it is for a build that has already succeeded.
pub fn measure(compiler: Compiler, source: &Source, flags: &[&str]) -> Result<Cost> {
    let folder = TempDir::with_prefix("docc-build-")?;
    let mut command = compiler.command(source.language());
    command.args(flags).arg(source.path()).args(source.flags());
    command.args(["-lm", "-pthread", "-o"]).arg(folder.path().join("program"));
    let start = Instant::now();
    let child = command.stderr(Stdio::null()).spawn()?.id().try_into()?;
    let mut status = 0;
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    if unsafe { libc::wait4(child, &mut status, 0, &mut usage) } != child {
        return Err(io::Error::last_os_error()).context("cannot wait for the compiler");
    }
    let seconds = start.elapsed().as_secs_f64();
    ensure!(status == 0, "the build failed: {command:?}");
    // In KiB, and it covers the processes that the child waited for in turn.
    Ok(Cost { seconds, megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6 })
}
