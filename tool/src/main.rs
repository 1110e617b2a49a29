//! `docc-tool`: checks an installation, reports on a build, and works on stored SDFGs.

mod doctor;
mod files;
mod report;
mod sdfgs;
mod terminal;

use clap::{Parser, Subcommand};
use sdfgs::Inputs;
use std::panic;
use std::path::PathBuf;
use std::process::ExitCode;
use terminal::{Outcome, complain, print};

/// Checks an installation of docc, and reports on a build. Shows, verifies and combines stored SDFGs.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the targets that work on this machine, and how to get the rest
    Doctor,
    /// Sum up what became of a build's loops, and write that as a web page
    Report(report::Options),
    /// Print SDFGs and modules as text
    Show(Inputs),
    /// Check SDFGs and modules as the compiler does when it reads them
    Verify(Inputs),
    /// Merge SDFGs and modules into one module, and list each rename on standard error
    Combine {
        #[command(flatten)]
        inputs: Inputs,
        /// Where the module goes; `-` is standard output
        #[arg(short, long, value_name = "OUT", default_value = files::STANDARD)]
        output: PathBuf,
    },
    /// Print the JSON Schema of SDFGs and modules
    Schema,
}

fn run(command: &Command) -> Outcome {
    match command {
        Command::Doctor => doctor::run(),
        Command::Report(options) => report::run(options),
        Command::Show(inputs) => sdfgs::show(inputs),
        Command::Verify(inputs) => sdfgs::verify(inputs),
        Command::Combine { inputs, output } => sdfgs::combine(inputs, output),
        Command::Schema => print(docc_sdfg::json::SCHEMA),
    }
}

fn main() -> ExitCode {
    let Arguments { command } = Arguments::parse();
    panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|at| format!(" ({}:{})", at.file(), at.line()));
        let message = panic.payload_as_str().unwrap_or("panic");
        complain(format!("internal error: {message}{}", place.unwrap_or_default()));
    }));
    match panic::catch_unwind(|| run(&command)) {
        Ok(Ok(())) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}
