//! `cargo xtask fuzz`: the long run of the random programs that the tests only sample.

use anyhow::{Result, ensure};
use docc_integration::{fuzz, layout};

use crate::{progress, shell};

#[derive(clap::Args)]
pub struct Options {
    /// How many programs to try
    #[arg(long, value_name = "N", default_value_t = 5000)]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    count: u64,
    /// The first program's seed; the others follow on from it
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Offload their loops to the stand-ins for CUDA and ROCm
    #[arg(long)]
    gpu: bool,
    /// Offload their loops to the stand-in for a Tenstorrent card
    #[arg(long, conflicts_with = "gpu")]
    tenstorrent: bool,
    /// Take Csmith's programs in place of our own
    #[arg(long, conflicts_with_all = ["gpu", "tenstorrent"])]
    csmith: bool,
    /// Take whole programs, in which `main` chooses settings for the loops that it calls
    #[arg(long, conflicts_with_all = ["gpu", "tenstorrent", "csmith"])]
    simulations: bool,
}

pub fn run(options: &Options) -> Result<()> {
    ensure!(options.seed.checked_add(options.count).is_some(), "--seed plus --count is too large");
    match options.gpu {
        true => {
            shell::run(&mut shell::cargo(&["build", "--release", "--workspace", "--all-targets"]))?
        }
        false => shell::build_docc()?,
    }
    let target = match (options.gpu, options.tenstorrent) {
        (true, _) => fuzz::Target::Gpu,
        (_, true) => fuzz::Target::Tenstorrent,
        _ if options.csmith => fuzz::Target::Csmith,
        _ if options.simulations => fuzz::Target::Simulations,
        _ => fuzz::Target::Host,
    };
    let keep_dir = layout::target_dir().join("fuzz");
    let bar = progress::bar(options.count);
    let summary = fuzz::run(options.seed, options.count, target, &keep_dir, &|| bar.inc(1))?;
    drop(bar);
    println!("{summary}");
    ensure!(summary.failures.is_empty(), "the failing programs are kept in {}", keep_dir.display());
    Ok(())
}
