//! The programs of `integration/gpu/programs`. A comment on a loop's line says what becomes of it:
//!
//! - `device: WORDS`: a remark says so, and it runs on the device;
//! - `refused: WORDS`: the runtime gives that reason for leaving it to the host;
//! - `host: WORDS`: a remark gives that reason for keeping it there;
//! - `never: WHY`: it is not offloaded.

use std::fs;

use anyhow::{Result, bail, ensure};
use docc_integration::profile::Route;
use docc_integration::standins::Vendor;
use docc_integration::{Location, Output, Source, gpu};
use libtest_mimic::Trial;

use crate::support::{LEVELS, VENDORS, build, expected, forced, is_on_device, run_on, trial};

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

    let (remarks, profile) = (built.remarks()?, output.profile()?);
    let text = fs::read_to_string(source.path())?;
    let loops = (1..).zip(text.lines()).filter(|(_, line)| line.trim_start().starts_with("for"));
    for (number, claim) in
        loops.filter_map(|(number, line)| Some((number, line.split_once("// ")?.1)))
    {
        let is_here =
            |at: &Option<Location>| at.as_ref().is_some_and(|at| at.is_at(source.path(), number));
        let remarks: Vec<_> = remarks.iter().filter(|remark| is_here(&remark.location)).collect();
        let entries: Vec<_> = profile.iter().filter(|entry| is_here(&entry.location)).collect();
        let says = |name: &str, words| {
            remarks.iter().any(|one| one.name.starts_with(name) && one.sentence.contains(words))
        };
        let reasons = || {
            entries.iter().filter_map(|one| {
                if let Route::Host { reason } = &one.route { Some(reason) } else { None }
            })
        };
        let holds = match claim.split_once(": ") {
            Some(("device", words)) => {
                says("Offloaded", words)
                    && entries.iter().any(|entry| is_on_device(entry))
                    && !entries.iter().any(|entry| entry.route.is_driver_fault())
            }
            Some(("refused", words)) => reasons().any(|reason| reason.contains(words)),
            Some(("host", words)) => says("NotOffloaded", words),
            Some(("never", _)) => !says("Offloaded", ""),
            _ => bail!("line {number} has an unknown claim"),
        };
        ensure!(holds, "line {number} is not `{claim}`:\n{remarks:#?}\n{entries:#?}");
    }
    Ok(())
}
