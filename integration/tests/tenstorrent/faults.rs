//! Whatever goes wrong, the host gives the right result, and no worker is left behind.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use docc_integration::profile::{Entry, Route};
use docc_integration::tenstorrent::Card;
use docc_integration::{Executable, Output, Run, Status};
use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::support::{PLAIN, build, expected, forced, program, trial};

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![
        trial("faults::no_metalium", || without_card(|_, run| Ok(run), "TT_METAL_HOME is not set")),
        trial("faults::an_empty_installation", || {
            without_card(|home, run| Ok(run.env("TT_METAL_HOME", home)), "no lib/libtt_metal.so")
        }),
        trial("faults::no_card", || without_card(with_later_metalium, "no card"))
            .with_ignored_flag(Path::new("/dev/tenstorrent").exists()),
        trial("faults::an_unsupported_version", || {
            let simulated = |home: &Path, run: Run| {
                with_later_metalium(home, run.env("TT_METAL_SIMULATOR", home))
            };
            without_card(simulated, "unsupported TT-Metalium")
        }),
        trial("faults::a_worker_that_talks_nonsense", || {
            let babbler = |home: &Path, run: Run| {
                let script = home.join("babbler");
                docc_integration::tenstorrent::write_script(&script, "yes >&3")?;
                Ok(run.env("DOCC_TT_WORKER", script))
            };
            without_card(babbler, "garbled")
        }),
        trial("faults::a_killed_program_takes_its_worker_with_it", killed),
        trial("faults::none_without_a_cause", none_without_a_cause),
    ];
    for (fault, cause) in [
        ("no-card", "no card"),
        ("no-memory", "out of memory"),
        ("dies", "the worker died with status 137"),
        ("hangs", "did not answer within 8 s"),
    ] {
        trials.push(trial(format!("faults::metalium_reports::{fault}"), move || {
            let (built, card) = (built()?, Card::stand_in()?);
            let limit = if fault == "hangs" { "8" } else { "" };
            check(
                &built,
                |run| {
                    card.output(run.env("DOCC_STANDIN_FAULT", fault).env("DOCC_TT_TIMEOUT", limit))
                },
                cause,
            )
        }));
    }
    trials
}

fn built() -> Result<Executable> {
    build(&program("faults")?, PLAIN, &[])
}

/// Both calls go to the host for that cause, which ends the program if the card is mandatory.
pub fn check(built: &Executable, run: impl Fn(Run) -> Result<Output>, cause: &str) -> Result<()> {
    let output = run(forced(built))?;
    output.same_as(&expected(&program("faults")?, PLAIN, &[])?)?;
    let is_explained = |entry: &Entry| {
        entry.calls == 2 && matches!(&entry.route, Route::Host { reason } if reason.contains(cause))
    };
    ensure!(output.profile()?.iter().any(is_explained), "{}", output.stderr);

    let ended = run(built.run().env("DOCC_OFFLOAD", "mandatory"))?;
    let is_named =
        ended.stderr.lines().any(|line| line.contains("mandatory") && line.contains(cause));
    ensure!(
        matches!(ended.status, Status::Ended(status) if status.code() == Some(1))
            && is_named
            && ended.stdout.is_empty(),
        "{ended:?}"
    );
    Ok(())
}

fn without_card(arrange: impl Fn(&Path, Run) -> Result<Run>, cause: &str) -> Result<()> {
    let (home, card) = (TempDir::new()?, Card::none()?);
    check(&built()?, |run| card.output(arrange(home.path(), run)?), cause)
}

/// An installation whose host API has no `CreateDevice`.
fn with_later_metalium(home: &Path, run: Run) -> Result<Run> {
    let headers =
        ["device", "host_api", "tt_metal"].map(|name| format!("include/tt-metalium/{name}.hpp"));
    for file in headers.iter().map(String::as_str).chain(["lib/libtt_metal.so"]) {
        let path = home.join("build").join(file);
        fs::create_dir_all(path.parent().context("no folder")?)?;
        fs::write(path, "namespace tt::tt_metal::distributed { class MeshDevice; }\n")?;
    }
    Ok(run.env("TT_METAL_HOME", home))
}

fn none_without_a_cause() -> Result<()> {
    let output =
        Card::stand_in()?.output(built()?.run().profiled().env("DOCC_OFFLOAD", "mandatory"))?;
    output.same_as(&expected(&program("faults")?, PLAIN, &[])?)?;
    let ran = |entry: &Entry| matches!(&entry.route, Route::Device(device) if device.launches == 8);
    ensure!(output.profile()?.iter().any(ran), "{}", output.stderr);
    Ok(())
}

/// Even while a child that it has forked lives on.
fn killed() -> Result<()> {
    let (built, card) = (built()?, Card::stand_in()?);
    let mut command = card.arrange(forced(&built).args(&["wait"])).into_command();
    let mut program =
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let _keeps_the_child = program.stdin.take();
    BufReader::new(program.stderr.take().context("no pipe")?).read_line(&mut String::new())?;
    let names = card.processes();
    program.kill()?;
    program.wait()?;
    ensure!(names.iter().any(|name| name == "worker"), "no worker among {names:?}");
    let deadline = Instant::now() + Duration::from_secs(60);
    while card.processes().len() > 1 && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(10));
    }
    ensure!(card.processes().len() == 1, "these are left: {:?}", card.processes());
    Ok(())
}
