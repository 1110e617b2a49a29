//! The kernels' code, as the vendors' own tools and a race checker see it.

use std::fs;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use docc_integration::programs::{self, Suite};
use docc_integration::standins::{StandIn, Vendor};
use docc_integration::{Compiler, Language, Source, gpu, process, toolkits};
use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::support::{LEVELS, build, forced, trial};

const AMD: [&str; 3] = ["gfx90a", "gfx942", "gfx1100"];

pub fn trials() -> Vec<Trial> {
    let is_full = std::env::var_os("DOCC_TEST_FULL").is_some_and(|value| value == "1");
    let all = programs::all().expect("the programs are checked in").into_iter();
    let chosen = all.filter(|program| is_full || program.suite == Suite::Kernels);
    let mut sources: Vec<_> = chosen.map(|program| (program.name, program.source)).collect();
    sources.extend(gpu::features().expect("the programs are checked in"));
    let assembling = sources
        .into_iter()
        .map(|(name, source)| trial(format!("assembles::{name}"), move || assembles(&source)));
    assembling.chain([trial("tiles_and_reductions_have_no_races", have_no_races)]).collect()
}

fn object(source: &Source, flags: Vec<String>) -> Result<Vec<u8>> {
    let folder = TempDir::new()?;
    let mut command = Compiler::Docc.command(source.language());
    command.args(LEVELS[1]).args(flags).args(source.flags()).args([gpu::FEATURE_FLAG, "-c"]);
    command.arg(source.path()).arg("-o").arg(folder.path().join("unit.o"));
    process::capture(&mut command, Duration::from_secs(300))?.succeeded()?;
    Ok(fs::read(folder.path().join("unit.o"))?)
}

fn positions(bytes: &[u8], wanted: &[u8]) -> Vec<usize> {
    bytes
        .windows(wanted.len())
        .enumerate()
        .filter(|(_, one)| *one == wanted)
        .map(|(at, _)| at)
        .collect()
}

/// docc links each code object with `--no-undefined`, and `-docc-strict` makes a failure an error.
fn assembles(source: &Source) -> Result<()> {
    let for_cuda = object(source, gpu::flags(Vendor::Cuda)?)?;
    let modules = positions(&for_cuda, b"\n.version ");
    for &start in &modules {
        let folder = TempDir::new()?;
        let ptx = for_cuda[start..].split(|&byte| byte == 0).next().context("no PTX")?;
        fs::write(folder.path().join("unit.ptx"), ptx)?;
        let mut ptxas = Command::new(toolkits::ptxas()?);
        ptxas.current_dir(folder.path()).args(["-arch=sm_90", "unit.ptx"]);
        process::capture(&mut ptxas, Duration::from_secs(300))?.succeeded()?;
    }
    let mut flags = gpu::flags(Vendor::Rocm)?;
    flags.push(format!("-docc-rocm-arch={}", AMD.join(",")));
    let for_rocm = object(source, flags)?;
    for architecture in AMD {
        let codes = positions(&for_rocm, format!("amdgcn-amd-amdhsa--{architecture}").as_bytes());
        ensure!(
            codes.len() == modules.len(),
            "{} codes for {architecture}, {} for CUDA",
            codes.len(),
            modules.len()
        );
    }
    Ok(())
}

fn have_no_races() -> Result<()> {
    let text = r#"
        #include "check.h"
        __attribute__((noinline)) void product(int n, const float *a, const float *b, float *c) {
          for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
              for (int k = 0; k < n; k++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
        }
        __attribute__((noinline)) uint32_t sum(int n, const uint32_t *a) {
          uint32_t total = 0;
          for (int i = 0; i < n; i++) total += a[i];
          return total;
        }
        int main(void) {
          int n = opaque(18);
          product(n, new_floats(n * n), new_floats(n * n), new_floats(n * n));
          printf("%u\n", sum(opaque(600), new_words(600)));
        }"#;
    let built = build(Vendor::Cuda, &Source::new(Language::C, text)?, LEVELS[1])?;
    let (_, launches) = StandIn::new(Vendor::Cuda)?.launches(forced(&built))?;
    ensure!(launches.len() == 2, "{} kernels ran", launches.len());
    ensure!(
        launches[0].ptx.matches("bar.sync").count() >= 10,
        "the kernels have no barriers to check"
    );
    launches.iter().try_for_each(|launch| launch.race_free())
}
