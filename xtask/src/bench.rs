//! `cargo xtask bench`: how fast docc's programs run, and how long they take to compile.

mod compile_times;
mod contender;
mod measure;
mod report;
mod select;

use std::num::NonZeroUsize;
use std::thread;

use anyhow::{Result, bail};
use docc_integration::programs::{self, Suite};

use crate::{progress, shell};
use contender::Contender;

/// What every compiler is given.
pub const FLAGS: [&str; 2] = ["-O3", "-march=native"];

#[derive(clap::Args)]
pub struct Options {
    /// Programs, or the suites `kernels`, `apps` and `hazards` [default: kernels apps]
    ///
    /// A benchmark times its own kernel. A hazard, such as tiny-loop-called-often, is timed as a
    /// whole process.
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Interleaved rounds, of which each compiler's fastest counts
    #[arg(long, value_name = "N", default_value = "3")]
    rounds: NonZeroUsize,
    /// Measure clang and docc only
    #[arg(long)]
    no_peers: bool,
    /// Run nothing, and list docc's extra compile time; by default, of the hazards too
    #[arg(long)]
    compile_times: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let default =
        Suite::ALL.into_iter().filter(|suite| options.compile_times || suite.is_benchmark());
    let names = match &options.names[..] {
        [] => default.map(|suite| suite.name().into()).collect(),
        names => names.to_vec(),
    };
    let programs = select::by_names(programs::all()?, &names)?;
    shell::build_docc()?;
    let rounds = options.rounds.get();
    if options.compile_times {
        return compile_times::run(&programs, rounds);
    }

    let cores = thread::available_parallelism()?.get();
    let peers = if options.no_peers { Vec::new() } else { Contender::peers(cores) };
    let bar = progress::bar(programs.len() as u64);
    let measure = |program| measure::program(program, &peers, rounds, &bar);
    let results = bar.wrap_iter(programs.iter()).map(measure).collect::<Result<Vec<_>>>()?;
    drop(bar);

    println!("\n{}, {cores} cores, the fastest of {rounds} interleaved runs.", FLAGS.join(" "));
    print!("{}", report::render(&results, &peers));
    let failures = results.iter().filter_map(|result| {
        Some(format!("\n{}: {}", result.name, result.docc.problem.as_ref()?.details))
    });
    match failures.collect::<String>() {
        failures if failures.is_empty() => {
            println!("\ndocc's output matched clang's in every run.")
        }
        failures => bail!("docc did not match clang:{failures}"),
    }
    Ok(())
}
