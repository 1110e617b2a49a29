//! The programs of `integration/gpu/programs`, and what their comments claim.

use anyhow::{Result, ensure};
use docc_integration::standins::Vendor;
use docc_integration::{Output, Source, claims, gpu};
use libtest_mimic::Trial;

use crate::support::{LEVELS, VENDORS, build, expected, forced, run_on, trial};

pub fn trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::new();
    for (name, source) in gpu::features()? {
        for (vendor, level) in VENDORS.into_iter().flat_map(|one| LEVELS.map(|level| (one, level)))
        {
            let source = source.clone();
            trials.push(trial(format!("features::{name}::{vendor:?}{}", level[0]), move || {
                check(&source, vendor, level)
            }));
        }
    }
    Ok(trials)
}

/// Lines that start with `line` may come in any order among themselves.
fn lines(output: &Output) -> Vec<String> {
    let mut lines: Vec<String> = output.stdout_text().lines().map(String::from).collect();
    lines.chunk_by_mut(|a, b| a.starts_with("line") && b.starts_with("line")).for_each(<[_]>::sort);
    lines
}

fn check(source: &Source, vendor: Vendor, level: &[&str]) -> Result<()> {
    let built = build(vendor, source, &[level, &[gpu::FEATURE_FLAG]].concat())?;
    let (output, wanted) =
        (run_on(vendor, forced(&built))?.0.succeeded()?, expected(source, level, &[])?);
    let (found, wanted) = (lines(&output), lines(&wanted));
    let difference = found.iter().zip(&wanted).find(|(a, b)| a != b);
    ensure!(found == wanted, "docc and clang printed {difference:?}\n{}", output.stderr);

    claims::check(source, &built.remarks()?, &output.profile()?)
}
