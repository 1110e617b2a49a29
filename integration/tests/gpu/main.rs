//! The CUDA and ROCm targets, on the stand-ins for their drivers.

mod code;
mod faults;
mod features;
mod interface;
mod programs;
mod support;

use std::process::ExitCode;

use anyhow::Result;
use libtest_mimic::Arguments;

fn main() -> Result<ExitCode> {
    let trials = [
        programs::trials()?,
        features::trials()?,
        code::trials(),
        faults::trials(),
        interface::trials(),
    ];
    Ok(libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect())
        .exit_code())
}
