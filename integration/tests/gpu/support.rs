use std::time::Duration;

use anyhow::Result;
use docc_integration::standins::{Counts, StandIn, Vendor};
use docc_integration::{Compiler, Executable, Output, Run, Source, gpu};
use libtest_mimic::Trial;

pub const VENDORS: [Vendor; 2] = [Vendor::Cuda, Vendor::Rocm];
/// With and without fused multiply-adds, on a processor that has them.
pub const LEVELS: [&[&str]; 2] = [&["-O2"], &["-O3", "-march=native"]];

pub fn trial(name: impl Into<String>, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

pub fn build(vendor: Vendor, source: &Source, flags: &[&str]) -> Result<Executable> {
    let own = flags.iter().map(|&flag| flag.to_owned());
    Compiler::Docc
        .build_with_remarks(source, &gpu::flags(vendor)?.into_iter().chain(own).collect::<Vec<_>>())
}

pub fn expected(source: &Source, level: &[&str], args: &[&str]) -> Result<Output> {
    Compiler::Clang.build(source, level)?.run().args(args).output()
}

/// On the device whatever the size, and profiled.
pub fn forced(built: &Executable) -> Run {
    built.run().any_size().profiled().threads(2).timeout(Duration::from_secs(600))
}

pub fn run_on(vendor: Vendor, run: Run) -> Result<(Output, Counts)> {
    StandIn::new(vendor)?.output(run)
}
