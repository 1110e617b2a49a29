//! The exact path at large sizes, on the stand-in.
//!
//! With `DOCC_TEST_FULL=1`, every benchmark and hazard runs on it too.

use std::env;

use anyhow::{Context, Result, ensure};
use docc_integration::profile::Entry;
use docc_integration::programs::{self, Suite};
use docc_integration::tenstorrent::Card;
use docc_integration::{Compiler, Source, claims, gpu, layout};
use libtest_mimic::Trial;

use crate::support::{NATIVE, PLAIN, build, expected, forced, library_dir, program, trial};

/// Those of the GPUs' programs that need no maths library.
const SHARED: [&str; 3] = ["memory", "reductions", "steps"];

pub fn trials() -> Result<Vec<Trial>> {
    let mut trials = vec![trial("standin::floats", floats)];
    for (name, level) in [("patterns", NATIVE), ("exact", PLAIN), ("printing", PLAIN)] {
        trials.push(trial(format!("standin::{name}"), move || {
            let source = program(name)?;
            let (remarks, profile) = run(&source, level, &[], &["-docc-tt-printf"])?;
            claims::check(&source, &remarks, &profile)
        }));
    }
    for (name, source) in
        gpu::features()?.into_iter().filter(|one| SHARED.contains(&one.0.as_str()))
    {
        trials.push(trial(format!("standin::{name}"), move || {
            let (remarks, profile) = run(&source, NATIVE, &[], &[])?;
            claims::check(&source, &remarks, &profile)
        }));
    }
    let is_full = env::var_os("DOCC_TEST_FULL").is_some_and(|value| value == "1");
    for program in programs::all()?.into_iter().filter(|_| is_full) {
        trials.push(trial(
            format!("standin::{}::{}", program.suite.name(), program.name),
            move || {
                let args: &[&str] = if program.suite.is_benchmark() { &["small"] } else { &[] };
                let (_, profile) =
                    run(&program.source, [PLAIN, NATIVE][program.name.len() % 2], args, &[])?;
                ensure!(
                    program.suite != Suite::Kernels || profile.iter().any(Entry::is_on_device),
                    "{profile:#?}"
                );
                Ok(())
            },
        ));
    }
    Ok(trials)
}

type Said = (Vec<docc_integration::remarks::Remark>, Vec<Entry>);

fn run(source: &Source, level: &[&str], args: &[&str], flags: &[&str]) -> Result<Said> {
    let (built, card) = (build(source, level, flags)?, Card::stand_in()?);
    let output = card.output(forced(&built).args(args))?;
    output.same_as(&expected(source, level, args)?).with_context(|| card.log_tail())?;
    let profile = output.profile()?;
    let has_failed = profile.iter().any(|entry| entry.route.is_driver_fault());
    ensure!(!has_failed, "the card failed:\n{}\n{}", output.stderr, card.log_tail());
    Ok((built.remarks()?, profile))
}

fn floats() -> Result<()> {
    let source = Source::file(layout::integration_dir().join("tests/tenstorrent/floats.cpp"))?;
    let folders = [library_dir(), layout::integration_dir().join("standins/metalium")];
    let includes = folders.map(|folder| format!("-iquote{}", folder.display()));
    let flags = ["-O2", "-std=c++20", "-ffp-contract=off", &includes[0], &includes[1]];
    let output = Compiler::Clang.build(&source, &flags)?.run().output()?;
    ensure!(
        output.status.success() && output.stdout.starts_with(b"0 of 2"),
        "{}",
        output.stdout_text()
    );
    Ok(())
}
