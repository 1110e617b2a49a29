//! `cargo xtask`: the commands that take a fresh machine to a built, tested and measured docc.
//!
//! This crate installs LLVM, so nothing it depends on may need LLVM to build.

mod bench;
mod demo;
mod fuzz;
mod gpu_bundle;
mod install;
mod package;
mod progress;
mod projects;
mod setup;
mod shell;
mod table;
mod test;
mod usage;

use std::path::{self, Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use docc_integration::layout;

/// Builds, tests and measures docc. Every command first installs any missing Debian packages.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
struct Cli {
    /// Install nothing: the tools are already there
    #[arg(long, global = true)]
    no_setup: bool,
    #[command(subcommand)]
    task: Task,
}

#[derive(Subcommand)]
enum Task {
    /// Install the missing packages, and do nothing else
    Setup,
    /// Build an example with clang and with docc, and compare the two
    Demo,
    /// Run rustfmt, clippy, shellcheck and every test
    Test(test::Options),
    /// Time docc against clang, Polly and gcc
    Bench(bench::Options),
    /// Compare docc with clang on random programs
    Fuzz(fuzz::Options),
    /// Build real projects from Debian's sources with docc, and run their tests
    Projects(projects::Options),
    /// Make a folder that checks and times the CUDA target on a machine with a GPU
    GpuBundle(gpu_bundle::Options),
    /// Make a Debian package and a tarball in target/package
    Package,
    /// Build docc, and install it with its headers and its CMake package
    Install {
        /// The folder that gets bin, include, lib and share. It can be moved afterwards
        #[arg(long, value_name = "DIR")]
        prefix: PathBuf,
    },
}

fn build_and_install(prefix: &Path) -> Result<()> {
    let prefix = path::absolute(prefix)?;
    shell::build_docc()?;
    install::install(&layout::release_dir(), &prefix)?;
    eprintln!("Installed docc. Its commands are in {}", prefix.join("bin").display());
    Ok(())
}

fn build_and_package() -> Result<()> {
    shell::build_docc()?;
    for file in package::package(&layout::release_dir(), &layout::target_dir().join("package"))? {
        println!("{}", file.display());
    }
    Ok(())
}

fn run(cli: Cli) -> Result<()> {
    if !cli.no_setup {
        setup::install_missing_packages()?;
    }
    match cli.task {
        Task::Setup => Ok(()),
        Task::Demo => demo::run(),
        Task::Test(options) => test::run(&options),
        Task::Bench(options) => bench::run(&options),
        Task::Fuzz(options) => fuzz::run(&options),
        Task::Projects(options) => {
            shell::build_docc().and_then(|()| projects::run(&options, !cli.no_setup))
        }
        Task::GpuBundle(options) => gpu_bundle::run(&options),
        Task::Package => build_and_package(),
        Task::Install { prefix } => build_and_install(&prefix),
    }
}

fn main() -> ExitCode {
    match run(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
