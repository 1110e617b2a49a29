//! Real kernels, through Metalium's own compiler, on the simulator.

use std::{env, fs};

use anyhow::{Context, Result, ensure};
use docc_integration::tenstorrent::Card;
use docc_integration::{claims, toolkits};
use libtest_mimic::Trial;

use crate::support::{NATIVE, PLAIN, build, expected, forced, program, trial};

pub fn trials() -> Vec<Trial> {
    let trials = [
        trial("simulator::relaxed", || check("relaxed", PLAIN, &["-docc-tt-precision=relaxed"])),
        trial("simulator::exact", || check("exact", NATIVE, &[])),
        trial("simulator::printing", || check("printing", PLAIN, &["-docc-tt-printf"])),
        trial("simulator::a_kernel_fails_to_compile", a_kernel_fails_to_compile),
        trial("simulator::the_current_release", crate::releases::check),
    ];
    let is_required = env::var_os("DOCC_TEST_SIMULATOR").is_some_and(|value| value == "required");
    let is_skipped = !is_required && !toolkits::can_have_tenstorrent();
    if is_skipped {
        let names: String =
            trials.iter().map(|trial| format!("\n!!!     {}", trial.name())).collect();
        eprintln!(
            "!!! SKIPPED, for lack of TT-Metalium and its simulator:{names}\n\
             !!! {}. The next run then installs them, about 1.2 GB.",
            toolkits::MICROMAMBA_ADVICE
        );
    }
    trials.into_iter().map(|trial| trial.with_ignored_flag(is_skipped)).collect()
}

fn check(name: &str, level: &[&str], flags: &[&str]) -> Result<()> {
    let (source, card) = (program(name)?, Card::simulator()?);
    let built = build(&source, level, flags)?;
    let output = card.output(forced(&built))?;
    output.same_as(&expected(&source, level, &[])?)?;
    claims::check(&source, &built.remarks()?, &output.profile()?)
        .with_context(|| card.log_tail())?;
    ensure!(output.stderr.contains("simulated Wormhole"), "{}", output.stderr);
    ensure!(name == "printing" || card.most_cores()? >= 2, "no launch had several cores");
    Ok(())
}

/// The binary is damaged in the text of its kernel.
fn a_kernel_fails_to_compile() -> Result<()> {
    let source = program("faults")?;
    let built = build(&source, PLAIN, &[])?;
    let (mut bytes, call) = (fs::read(built.path())?, b"run_in_workspace(31");
    let at = bytes.windows(call.len()).position(|one| one == call).context("no kernel")?;
    bytes[at] = b'f';
    fs::write(built.path(), bytes)?;
    let card = Card::simulator()?;
    crate::faults::check(&built, |run| card.output(run), "a kernel failed to compile")?;
    ensure!(card.log()?.contains("fun_in_workspace"), "the log lacks the compiler's message");
    Ok(())
}
