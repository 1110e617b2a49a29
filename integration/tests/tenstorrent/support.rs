use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use docc_integration::{Compiler, Executable, Output, Run, Source, layout, tenstorrent};
use libtest_mimic::Trial;

pub const PLAIN: &[&str] = &["-O2"];
/// With fused multiply-adds, on a processor that has them.
pub const NATIVE: &[&str] = &["-O3", "-march=native"];

pub fn trial(name: impl Into<String>, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

pub fn program(name: &str) -> Result<Source> {
    Source::file(layout::integration_dir().join(format!("tenstorrent/programs/{name}.c")))
}

pub fn library_dir() -> PathBuf {
    layout::checkout().join("builtins/src/tenstorrent/library")
}

pub fn build(source: &Source, level: &[&str], own: &[&str]) -> Result<Executable> {
    Compiler::Docc.build_with_remarks(source, &[level, &[tenstorrent::TUNE], own].concat())
}

pub fn expected(source: &Source, level: &[&str], args: &[&str]) -> Result<Output> {
    Compiler::Clang.build(source, level)?.run().args(args).output()
}

/// On the card whatever the size, and profiled.
pub fn forced(built: &Executable) -> Run {
    built.run().any_size().profiled().threads(2).timeout(Duration::from_secs(900))
}
