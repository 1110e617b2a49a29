//! `cargo xtask bench`: how fast docc's programs run, and how long they take to compile.

mod blas;
mod build_cost;
mod chart;
mod compile_times;
mod contender;
mod limits;
mod loaded;
mod machine;
mod measure;
mod report;
mod scaling;
mod select;
mod sizes;
mod statistics;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use docc_integration::programs::{self, Program, Suite};
use docc_integration::{Source, layout};

use crate::{progress, shell};
use contender::Contender;

/// What every compiler is given by default.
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
    #[arg(long, group = "mode")]
    compile_times: bool,
    /// Compare docc with clang at sizes from 4 to 256; by default, on the kernels
    #[arg(long, group = "mode", conflicts_with = "rounds")]
    sizes: bool,
    /// Compare docc with clang while another process keeps every core busy
    #[arg(long, group = "mode")]
    loaded: bool,
    /// Compare docc's square products with those of OpenBLAS, which pip fetches
    #[arg(long, group = "mode", conflicts_with_all = ["names", "level"])]
    blas: bool,
    /// Run nothing, and show how docc's compile time and memory grow with the number of functions
    #[arg(long, group = "mode", conflicts_with = "names")]
    scaling: bool,
    /// The flags that every compiler gets
    #[arg(long, value_enum, default_value = "3")]
    level: Level,
    /// Draw the kernels' speed-ups in this SVG file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["mode", "level", "no_peers"])]
    chart: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Level {
    /// Plain -O2
    #[value(name = "2")]
    Plain,
    /// -O3 -march=native
    #[value(name = "3")]
    Native,
}

impl Level {
    fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["-O2"],
            Self::Native => &FLAGS,
        }
    }
}

pub fn run(options: &Options) -> Result<()> {
    let programs = chosen_programs(options)?;
    // A build that the user points to is the one measured, so ours would go unused.
    if env::var_os("DOCC_LIB_DIR").is_none_or(|dir| dir.is_empty()) {
        shell::build_docc()?;
    }
    let (flags, rounds) = (options.level.flags(), options.rounds.get());
    if options.compile_times {
        compile_times::run(&programs, flags, rounds)
    } else if options.sizes {
        sizes::run(&programs, flags)
    } else if options.loaded {
        loaded::run(&programs, flags, rounds)
    } else if options.scaling {
        scaling::run(flags, rounds)
    } else if options.blas {
        blas::run(rounds)
    } else {
        compare(&programs, options)
    }
}

fn chosen_programs(options: &Options) -> Result<Vec<Program>> {
    let default: &[Suite] = match options {
        Options { compile_times: true, .. } => &Suite::ALL,
        Options { sizes: true, .. } => &[Suite::Kernels],
        _ => &[Suite::Kernels, Suite::Apps],
    };
    let names = match &options.names[..] {
        [] => default.iter().map(|suite| suite.name().into()).collect(),
        names => names.to_vec(),
    };
    let programs = select::by_names(programs::all()?, &names)?;
    let has = |suite| programs.iter().any(|program| program.suite == suite);
    ensure!(
        !(options.sizes || options.loaded) || !has(Suite::Hazards),
        "--sizes and --loaded need benchmarks: a hazard has no size, and does not time itself"
    );
    ensure!(options.chart.is_none() || has(Suite::Kernels), "--chart needs at least one kernel");
    Ok(programs)
}

/// The default run: every compiler on every program, at its full size.
fn compare(programs: &[Program], options: &Options) -> Result<()> {
    let (flags, rounds) = (options.level.flags(), options.rounds.get());
    let threads = machine::threads()?;
    let peers = if options.no_peers { Vec::new() } else { Contender::peers(threads) };
    let bar = progress::bar(programs.len() as u64);
    let measure = |program| measure::program(program, &peers, flags, rounds, &bar);
    let results = bar.wrap_iter(programs.iter()).map(measure).collect::<Result<Vec<_>>>()?;
    drop(bar);

    let setting = machine::describe(flags)?;
    println!("\n{setting}, the fastest of {rounds} interleaved runs.");
    print!("{}", report::render(&results, &peers));
    // The limits are those of the whole instruction set, which plain -O2 may not use.
    if options.level == Level::Native {
        match limits::render(programs, &results) {
            Ok(text) => print!("{text}"),
            Err(error) => eprintln!("warning: cannot estimate the limits: {error:#}"),
        }
    }
    let failures = results.iter().flat_map(|result| {
        let runs = [("", &result.docc), (", on one thread", &result.docc_alone)];
        runs.into_iter().filter_map(|(how, timing)| {
            Some(format!("{}{how}: {}", result.name, timing.problem.as_ref()?.details))
        })
    });
    conclude(&failures.collect::<Vec<_>>())?;
    if let Some(path) = &options.chart {
        fs::write(path, chart::draw(&results, &setting))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Ends a report. No figure counts unless docc's output was clang's.
fn conclude(failures: &[String]) -> Result<()> {
    if !failures.is_empty() {
        bail!("docc did not match clang:\n{}", failures.join("\n"));
    }
    println!("\ndocc's output matched clang's in every run.");
    Ok(())
}

/// A program that gives the benchmarks something to be held against.
fn yardstick(file: &str) -> Result<Source> {
    Source::file(layout::integration_dir().join("benchmarks/yardsticks").join(file))
}
