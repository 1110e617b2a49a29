//! `cargo xtask gpu-bundle`: programs and a script, for a machine that has only an NVIDIA driver.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Context, Result, ensure};
use docc_integration::programs::{self, Program};
use docc_integration::standins::Vendor;
use docc_integration::{Compiler, Executable, Language, Source, fuzz, gpu, layout};

use crate::{progress, shell};

const MAX_BYTES: u64 = 60_000_000;
/// Any processor beside a recent GPU has these instructions.
const FLAGS: [&str; 2] = ["-O3", "-march=x86-64-v3"];
const SCRIPT: &str = "integration/gpu/run";

#[derive(clap::Args)]
pub struct Options {
    /// Where to put it, in place of `gpu-bundle` in cargo's output folder. Its programs are replaced
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// How many of the fuzzer's programs to add
    #[arg(long, value_name = "N", default_value_t = 200)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    random: u32,
    /// The first one's seed
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u32,
    /// Rebuild only these programs
    names: Vec<String>,
}

pub fn run(options: &Options) -> Result<()> {
    shell::build_docc()?;
    let out = options.out.clone().unwrap_or_else(|| layout::target_dir().join("gpu-bundle"));
    let of_suite = |Program { suite, name, source }| (suite.name(), name, source, gpu::EXACT_FLAG);
    let features = gpu::features()?
        .into_iter()
        .map(|(name, source)| ("features", name, source, gpu::FEATURE_FLAG));
    let mut programs: Vec<_> = programs::all()?.into_iter().map(of_suite).chain(features).collect();
    for seed in (options.seed.into()..).take(options.random as usize) {
        let source = Source::new(Language::C, &fuzz::program(seed))?;
        programs.push(("random", seed.to_string(), source, gpu::EXACT_FLAG));
    }
    for name in &options.names {
        ensure!(programs.iter().any(|one| one.1 == *name), "no program is called `{name}`");
    }
    programs.retain(|one| options.names.is_empty() || options.names.contains(&one.1));
    let bar = progress::bar(programs.len() as u64);
    let add_all = &|core, cores| {
        programs.iter().skip(core).step_by(cores).try_for_each(|(suite, name, source, flag)| {
            bar.inc(1);
            add(&out.join(suite).join(name), source, flag)
                .with_context(|| format!("cannot add {name}"))
        })
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism()?.get();
        let workers: Vec<_> =
            (0..cores).map(|core| scope.spawn(move || add_all(core, cores))).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a build does not panic"))
    })?;
    drop(bar);

    fs::create_dir_all(out.join("lib"))?;
    let libomp = shell::read(Command::new("gcc").arg("-print-file-name=libomp.so.5"));
    fs::copy(libomp.context("gcc does not run")?, out.join("lib/libomp.so.5"))
        .context("cannot copy libomp")?;
    fs::copy(layout::lib_dir().join("libdocc_rt.so"), out.join("lib/libdocc_rt.so.1"))?;
    fs::copy(layout::checkout().join(SCRIPT), out.join("run"))?;
    let bytes = size(&out)?;
    ensure!(
        bytes < MAX_BYTES,
        "{} holds {bytes} bytes, over the limit of {MAX_BYTES}",
        out.display()
    );
    println!(
        "Copy {} ({} MB) to the machine, and start `run` in it.",
        out.display(),
        bytes / 1_000_000
    );
    Ok(())
}

fn add(folder: &Path, source: &Source, flag: &str) -> Result<()> {
    fs::create_dir_all(folder)?;
    let common = FLAGS.map(String::from).to_vec();
    // Not through the wrappers, which would give each program its own copy of the runtime.
    let mut on_device =
        [common.clone(), vec![format!("-fpass-plugin={}", layout::plugin().display())]].concat();
    for own in gpu::flags(Vendor::Cuda)?.into_iter().chain([flag.into(), "-docc-strict".into()]) {
        on_device.extend(["-mllvm".into(), own]);
    }
    let keep = |name: &str, built: Executable| {
        let stripped =
            Command::new("strip").arg(built.path()).arg("-o").arg(folder.join(name)).status();
        ensure!(stripped.context("cannot run strip")?.success(), "strip failed");
        Ok(())
    };
    keep("clang", Compiler::Clang.build(source, &common)?)?;
    keep("docc", Compiler::Clang.build_with_remarks(source, &on_device)?)
}

fn size(path: &Path) -> Result<u64> {
    match path.is_dir() {
        true => fs::read_dir(path)?.map(|entry| size(&entry?.path())).sum(),
        false => Ok(path.metadata()?.len()),
    }
}
