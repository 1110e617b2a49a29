//! One seed: builds its program with both compilers, and keeps it if the two runs differ.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};

use super::dice::Dice;
use super::{Target, csmith, techniques};
use crate::profile::Entry;
use crate::remarks::Remark;
use crate::standins::{StandIn, Vendor};
use crate::tenstorrent::{self, Card};
use crate::{Compiler, Language, Output, Source, Status, gpu};

/// A healthy run takes milliseconds, or seconds when threads outnumber the free cores.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A run that tries a tiny loop on threads a million times can be that slow beside other work, and
/// only a second, longer try tells it from one that hangs.
const LAST_TIMEOUT: Duration = Duration::from_secs(600);

/// A seed on which docc and clang did not agree.
#[derive(Clone, Debug)]
pub struct Failure {
    pub seed: u64,
    /// What went wrong, and in which kernel.
    pub reason: String,
    /// The program, which ends with the commands that reproduce the failure.
    pub path: PathBuf,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let headline = self.reason.lines().next().unwrap_or_default();
        write!(f, "seed {}: {headline}\n  kept as {}", self.seed, self.path.display())
    }
}

pub enum Outcome {
    Agreed {
        remarks: Vec<Remark>,
        profile: Vec<Entry>,
        techniques: BTreeSet<&'static str>,
        verified: [u64; 2],
    },
    Failed(Failure),
    /// The outputs differ, but docc's is the one that clang gives when it does not vectorise.
    ClangErred(Failure),
    /// The outputs differ in rounding that clang itself changes with inlining.
    Exempt(Failure),
    /// clang's build of one of Csmith's programs did not end.
    Endless,
}

/// How one program is built and run, beyond the flags on its first line.
#[derive(Clone)]
struct Settings {
    flags: Vec<&'static str>,
    /// For docc alone.
    own_flags: Vec<String>,
    target: Target,
    vendor: Option<Vendor>,
    threads: usize,
    is_verified: bool,
    /// Small loops take the optimised path too.
    is_forced: bool,
}

impl Settings {
    fn new(seed: u64, target: Target) -> Result<Self> {
        // Not the program's own sequence, or the flags would follow its first choices.
        let dice = Dice::new(!seed);
        let mut flags = dice.pick(&[&["-O2"][..], &["-O3", "-march=native"]]).to_vec();
        flags.extend(dice.percent(25).then_some("-fno-math-errno"));
        flags.extend(dice.percent(15).then_some("-g"));
        let docc_flag = dice.weighted(&[
            (7, None),
            (2, Some("-docc-roundtrip")),
            (1, Some("-docc-tune=sequential")),
        ]);
        let threads = dice.pick(&[1, 2, 3, 5]);
        let vendor =
            (target == Target::Gpu).then(|| dice.weighted(&[(3, Vendor::Cuda), (1, Vendor::Rocm)]));
        let own_flags = match vendor {
            Some(vendor) => [gpu::flags(vendor)?, vec![gpu::EXACT_FLAG.into()]].concat(),
            None if target == Target::Tenstorrent => vec![tenstorrent::TUNE.into()],
            // It has few loops that are worth scheduling.
            None if target == Target::Csmith && dice.percent(50) => vec!["-docc-roundtrip".into()],
            None => docc_flag.map(String::from).into_iter().collect(),
        };
        let is_verified = dice.percent(50);
        // What LLVM knows in a simulation's original loops is at stake too.
        let is_forced = target != Target::Simulations || dice.percent(70);
        Ok(Self { flags, own_flags, target, vendor, threads, is_verified, is_forced })
    }

    fn docc_flags(&self) -> Vec<&str> {
        self.flags.iter().copied().chain(self.own_flags.iter().map(String::as_str)).collect()
    }
}

pub fn run(seed: u64, target: Target, keep_dir: &Path) -> Result<Outcome> {
    let settings = Settings::new(seed, target)?;
    let text = match target {
        Target::Csmith => csmith::program(seed)?,
        Target::Simulations => super::simulation(seed),
        _ => super::program(seed),
    };
    let source = Source::new(Language::C, &text)?;
    let failure =
        |error: anyhow::Error| keep(seed, &source, &settings, format!("{error:#}"), keep_dir);
    let unless_endless = |error| match target == Target::Csmith && is_endless(&source) {
        true => Ok(Outcome::Endless),
        false => failure(error).map(Outcome::Failed),
    };
    let patience = if target == Target::Csmith { csmith::PATIENCE } else { TIMEOUT };
    let expected = match reference(&source, &settings.flags, patience) {
        Ok(output) if target == Target::Csmith && output.status == Status::TimedOut => {
            return Ok(Outcome::Endless);
        }
        other => other.context("with clang"),
    };
    let observed = expected.and_then(|expected| Ok((expected, observe(&source, &settings)?)));
    let (expected, (found, agreed)) = match observed {
        Ok(observed) => observed,
        Err(error) => return unless_endless(error),
    };
    let compare = |expected: Output| {
        let expected = expected.succeeded().context("with clang")?;
        found.same_as(&expected).with_context(|| first_difference(&expected, &found))
    };
    let Err(error) = compare(expected.clone()) else { return Ok(agreed) };

    if target == Target::Simulations && is_exempt(&source, &settings, &expected) {
        return failure(error.context("clang's own rounding changes with inlining"))
            .map(Outcome::Exempt);
    }

    // clang 22 vectorises some loops over an `unsigned char` wrongly, such as
    // `a[(i + 1) % 8] += b[i]`. Its program may then crash.
    let scalar = [&settings.flags[..], &["-fno-vectorize", "-fno-slp-vectorize"]].concat();
    if reference(&source, &scalar, TIMEOUT).and_then(compare).is_ok() {
        failure(error.context("clang's program does something else when vectorised"))
            .map(Outcome::ClangErred)
    } else {
        unless_endless(error)
    }
}

/// Whether clang's result changes without inlining, and docc agrees with it both there and where
/// it inlines but has no product or maths function to fold.
fn is_exempt(source: &Source, settings: &Settings, expected: &Output) -> bool {
    let agreed_with = |more: &[&'static str]| {
        let settings = Settings { flags: [&settings.flags, more].concat(), ..settings.clone() };
        let expected = reference(source, &settings.flags, TIMEOUT)?.succeeded()?;
        observe(source, &settings)?.0.same_as(&expected).map(|()| expected)
    };
    agreed_with(&["-fno-inline"]).is_ok_and(|output| output.same_as(expected).is_err())
        && agreed_with(&["-ffp-contract=off", "-fno-builtin"]).is_ok()
}

/// C lets a compiler assume that a loop without side effects ends. If one does not, an optimised
/// build may do anything, so only one that is not optimised shows it.
fn is_endless(source: &Source) -> bool {
    reference(source, &["-O0"], csmith::UNOPTIMISED_PATIENCE)
        .is_ok_and(|output| output.status == Status::TimedOut)
}

fn keep(
    seed: u64,
    source: &Source,
    settings: &Settings,
    reason: String,
    keep_dir: &Path,
) -> Result<Failure> {
    let path = std::path::absolute(keep_dir.join(format!("seed-{seed}.c")))?;
    let text = fs::read_to_string(source.path())?;
    let notes = format!("{reason}\n\n{}", commands(&path, source, settings));
    // At the end, so that line numbers stay as they were. A final backslash would splice lines.
    let notes: String =
        notes.lines().map(|line| format!("// {}\n", line.trim_end_matches('\\'))).collect();
    fs::create_dir_all(keep_dir)
        .and_then(|()| fs::write(&path, format!("{text}\n{notes}")))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(Failure { seed, reason, path })
}

fn reference(source: &Source, flags: &[&str], patience: Duration) -> Result<Output> {
    Compiler::Clang.build(source, flags)?.run().timeout(patience).output()
}

/// What docc's build does, and the outcome should clang's agree.
fn observe(source: &Source, settings: &Settings) -> Result<(Output, Outcome)> {
    let executable =
        Compiler::Docc.build_with_remarks(source, &settings.docc_flags()).context("with docc")?;
    let attempt = |timeout| {
        let run = executable.run().threads(settings.threads).profiled();
        let run = if settings.is_forced { run.any_size() } else { run };
        let run = if settings.is_verified { run.verified() } else { run };
        match settings.vendor {
            Some(vendor) => Ok(StandIn::new(vendor)?.output(run.timeout(timeout))?.0),
            None if settings.target == Target::Tenstorrent => Card::stand_in()?.output(run),
            None => run.timeout(timeout).output(),
        }
    };
    let mut found = attempt(TIMEOUT)?;
    if found.status == Status::TimedOut && settings.target == Target::Host {
        found = attempt(LAST_TIMEOUT)?;
    }
    let (remarks, profile) = (executable.remarks()?, found.profile()?);
    let fault = profile.iter().find(|entry| entry.route.is_driver_fault());
    ensure!(fault.is_none(), "the device failed: {fault:?}");
    let alarm = found.stderr.lines().find(|line| line.contains(": DIFFERENCE "));
    ensure!(alarm.is_none(), "DOCC_VERIFY says: {}", alarm.unwrap_or_default());
    let verified = found.stderr.lines().filter(|line| line.contains(": verified, ")).count() as u64;
    let is_skipped =
        |line: &&str| line.contains(": not verified (") && !line.contains(": Roundtrip: ");
    let unverified = found.stderr.lines().filter(is_skipped).count() as u64;
    let techniques = techniques::that_ran(&remarks, &profile);
    Ok((found, Outcome::Agreed { remarks, profile, techniques, verified: [verified, unverified] }))
}

/// The kernel and call whose line is the first to differ or to be missing.
fn first_difference(expected: &Output, found: &Output) -> String {
    let (expected, found) = (expected.stdout_text(), found.stdout_text());
    let mut found = found.lines();
    let line = expected.lines().find(|line| found.next() != Some(line));
    line.and_then(|line| line.split_once(':'))
        .map_or("after the last kernel".into(), |(call, _)| format!("in {call}"))
}

/// Shell commands that build and compare the program kept at `path`.
fn commands(path: &Path, source: &Source, settings: &Settings) -> String {
    let build = |compiler: Compiler, flags: &[&str], output: &str| {
        let command = compiler.command(Language::C);
        let variables = command.get_envs().map(|(name, value)| {
            format!("{}='{}'", name.display(), value.unwrap_or_default().display())
        });
        let mut words: Vec<_> = variables.collect();
        words.push(format!("'{}'", command.get_program().display()));
        words.extend(command.get_args().map(|word| word.display().to_string()));
        words.extend(flags.iter().copied().chain(source.flags()).map(String::from));
        format!("{} '{}' -lm -o {output}", words.join(" "), path.display())
    };
    format!(
        "{}\n{}\n./by-clang > expected.txt\n\
         OMP_NUM_THREADS={}{} DOCC_PROFILE=1 DOCC_VERIFY={} ./by-docc | diff expected.txt -",
        build(Compiler::Clang, &settings.flags, "by-clang"),
        build(
            Compiler::Docc,
            &[&settings.docc_flags()[..], &crate::remarks::FLAGS].concat(),
            "by-docc"
        ),
        settings.threads,
        if settings.is_forced { " DOCC_MIN_WORK=0" } else { "" },
        u8::from(settings.is_verified),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printing(text: &str) -> Output {
        let (stdout, stderr) = (text.into(), String::new());
        Output { status: Status::TimedOut, stdout, stderr, elapsed: Duration::ZERO }
    }

    #[test]
    fn blames_the_first_call_that_differs_or_is_missing() {
        let lines = "kernel0 call 0: 1\nkernel1 call 0: 2\nkernel1 call 1: 3\n";
        let blame = |found: &str| first_difference(&printing(lines), &printing(found));
        assert_eq!(blame(&lines.replace(": 2", ": 9")), "in kernel1 call 0");
        assert_eq!(blame(""), "in kernel0 call 0");
        assert_eq!(blame(lines), "after the last kernel");
    }
}
