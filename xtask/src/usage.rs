//! The time and the peak memory that a command takes.

use std::process::Command;
use std::time::Instant;
use std::{io, mem};

use anyhow::{Context, Result, ensure};

pub struct Cost {
    pub seconds: f64,
    /// On all processors, in the user's code and the kernel's.
    pub cpu_seconds: f64,
    /// Resident in the largest process, in millions of bytes.
    pub megabytes: f64,
}

/// Fails if the command does. It has no deadline.
pub fn measure(command: &mut Command) -> Result<Cost> {
    let start = Instant::now();
    let child = command.spawn()?.id().try_into()?;
    let mut status = 0;
    // SAFETY: `rusage` holds only integers.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: both pointers are to live locals, and nothing else waits for this child.
    if unsafe { libc::wait4(child, &mut status, 0, &mut usage) } != child {
        return Err(io::Error::last_os_error()).context("cannot wait for a command");
    }
    ensure!(status == 0, "it failed: {command:?}");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    // The usage covers the processes that the child waited for in turn. Its memory is in KiB.
    Ok(Cost {
        seconds: start.elapsed().as_secs_f64(),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    })
}
