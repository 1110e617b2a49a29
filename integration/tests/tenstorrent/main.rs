//! The Tenstorrent target: on a simulated Wormhole with the real toolchain, and on a stand-in.

mod faults;
mod interface;
mod releases;
mod simulator;
mod standin;
mod support;

use std::process::ExitCode;

use anyhow::Result;
use libtest_mimic::Arguments;

fn main() -> Result<ExitCode> {
    let trials = [simulator::trials(), standin::trials()?, faults::trials(), interface::trials()];
    Ok(libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect())
        .exit_code())
}
