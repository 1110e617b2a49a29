//! Every benchmark and hazard prints clang's output on the stand-ins, and the kernels run there.
//!
//! By default each meets one vendor and one level, and with `DOCC_TEST_FULL=1` both of both.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use docc_integration::gpu;
use docc_integration::profile::{Entry, Route};
use docc_integration::programs::{self, Program, Suite};
use docc_integration::standins::Vendor;
use libtest_mimic::Trial;

use crate::support::{LEVELS, VENDORS, build, expected, forced, run_on, trial};

pub fn trials() -> Result<Vec<Trial>> {
    let is_full = env::var_os("DOCC_TEST_FULL").is_some_and(|value| value == "1");
    let mut trials = Vec::new();
    for program in programs::all()? {
        // By name, so that a new program does not change what the others run.
        let own = [program.name.len() % 2, program.name.len() / 2 % 2];
        for [vendor, level] in [[0, 0], [0, 1], [1, 0], [1, 1]] {
            if is_full || [vendor, level] == own {
                let (vendor, level, program) = (VENDORS[vendor], LEVELS[level], program.clone());
                let name =
                    format!("{}::{}::{vendor:?}{}", program.suite.name(), program.name, level[0]);
                trials.push(trial(name, move || check(&program, vendor, level)));
            }
        }
    }
    for (name, vendor) in
        ["heat-2d", "maxwell-2d"].into_iter().flat_map(|name| VENDORS.map(|one| (name, one)))
    {
        let test = move || traffic_ignores_the_steps(name, vendor);
        trials.push(trial(format!("traffic_ignores_the_steps::{name}::{vendor:?}"), test));
    }
    Ok(trials)
}

fn check(program: &Program, vendor: Vendor, level: &[&str]) -> Result<()> {
    let args: &[&str] = if program.suite.is_benchmark() { &["small"] } else { &[] };
    let built = build(vendor, &program.source, &[level, &[gpu::EXACT_FLAG]].concat())?;
    let (output, _) = run_on(vendor, forced(&built).args(args))?;
    output.same_as(&expected(&program.source, level, args)?)?;
    let profile = output.profile()?;
    ensure!(
        !profile.iter().any(|entry| entry.route.is_driver_fault()),
        "the device failed:\n{}",
        output.stderr
    );
    if program.suite == Suite::Kernels {
        // Filling a vector, in a header, or an input, in `main`, or copying a result to `report` it, is not the kernel's work.
        let in_source = |entry: &&Entry| {
            entry.location.as_ref().is_some_and(|at| at.is_at(program.source.path(), at.line))
        };
        let (on_device, others): (Vec<_>, Vec<_>) =
            profile.iter().filter(in_source).partition(|one| one.is_on_device());
        let on_host = others.iter().any(|entry| {
            !["main", "report"].contains(&entry.function.as_str())
                && matches!(entry.route, Route::Optimised { .. })
        });
        ensure!(!on_device.is_empty() && !on_host, "a loop stayed on the host:\n{}", output.stderr);
    }
    Ok(())
}

/// The program's own `steps` is set, in a copy, while its other sizes stay small.
fn traffic_ignores_the_steps(name: &str, vendor: Vendor) -> Result<()> {
    let program = programs::named(name)?;
    let (path, mut traffic) = (program.source.path(), Vec::new());
    let header = path.parent().context("no folder")?.join("../bench.h");
    let text = fs::read_to_string(path)?.replace("../bench.h", &header.to_string_lossy());
    for steps in [5, 50] {
        let text = text.replace(
            "int steps = bench_size(",
            &format!("int steps = bench_size(1, argv, {steps}, 0) + 0 * bench_size("),
        );
        let source = docc_integration::Source::new(program.source.language(), &text)?;
        let (output, counts) =
            run_on(vendor, forced(&build(vendor, &source, LEVELS[0])?).args(&["small"]))?;
        output.same_as(&expected(&source, LEVELS[0], &["small"])?)?;
        ensure!(counts.launches >= 2 * steps && counts.launches < 4 * steps, "{counts:?}");
        traffic.push([counts.to_device, counts.to_host]);
    }
    ensure!(traffic[0] == traffic[1] && traffic[0][1].bytes > 0, "{traffic:?}");
    Ok(())
}
