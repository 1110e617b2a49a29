//! Every benchmark and hazard prints clang's output, and its hot loops get their verdicts.
//!
//! The combinations are two levels, three thread counts, `DOCC_MIN_WORK=0` or not, and
//! `-docc-roundtrip` or not. By default each program meets one level and every value of the others.
//! It meets every combination, with benchmarks at both sizes, when `DOCC_TEST_FULL=1`.

use std::env;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use docc_integration::programs::{self, Program};
use docc_integration::remarks::Kind;
use docc_integration::verdicts::{Evidence, Table};
use docc_integration::{Compiler, Executable, Output, Run};
use libtest_mimic::{Arguments, Trial};

const LEVELS: [&[&str]; 2] = [&["-O2"], &["-O3", "-march=native"]];

/// The only reasons for which a loop may not be lifted.
const LIFTER_REFUSALS: [&str; 6] =
    ["MayThrow", "DynamicStack", "Irreducible", "ReturnsTwice", "InlineAssembly", "Unsupported"];

/// Generous: under `DOCC_MIN_WORK=0` a program may start more threads than cores millions of times.
const TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug)]
struct Setting {
    threads: usize,
    any_size: bool,
}

const SETTINGS: [Setting; 6] = [
    Setting { threads: 1, any_size: true },
    Setting { threads: 2, any_size: false },
    Setting { threads: 5, any_size: true },
    Setting { threads: 1, any_size: false },
    Setting { threads: 2, any_size: true },
    Setting { threads: 5, any_size: false },
];

/// The setting for verdicts, which also makes sure that round-tripped code runs.
const FORCED: Setting = Setting { threads: 2, any_size: true };

/// What to run at one level.
struct Plan {
    level: &'static [&'static str],
    roundtrip: &'static [Setting],
    /// Argument lists. The verdicts describe the first.
    sizes: &'static [&'static [&'static str]],
}

fn full_plans(program: &Program) -> Vec<Plan> {
    let sizes: &[&[&str]] = if program.suite.is_benchmark() { &[&["small"], &[]] } else { &[&[]] };
    LEVELS.map(|level| Plan { level, roundtrip: &SETTINGS, sizes }).into()
}

fn covering_plans(program: &Program) -> Vec<Plan> {
    let sizes: &[&[&str]] = if program.suite.is_benchmark() { &[&["small"]] } else { &[&[]] };
    // By name, so that a new program does not change what the others run.
    let level = LEVELS[program.name.len() % 2];
    vec![Plan { level, roundtrip: &[FORCED], sizes }]
}

/// What clang's build does with some arguments.
struct Expected {
    args: &'static [&'static str],
    output: Output,
}

impl Expected {
    fn run(&self, executable: &Executable, setting: Setting) -> Run {
        let run = executable.run().args(self.args).timeout(TIMEOUT).threads(setting.threads);
        if setting.any_size { run.any_size() } else { run }
    }
}

fn check_outputs(built: &Executable, settings: &[Setting], expected: &[Expected]) -> Result<()> {
    for size in expected {
        for &setting in settings {
            let output = size.run(built, setting).output()?;
            let context = || format!("with arguments {:?} and {setting:?}", size.args);
            output.same_as(&size.output).with_context(context)?;
        }
    }
    Ok(())
}

fn check_verdicts(
    program: &Program,
    built: &Executable,
    expected: &Expected,
    table: &Table,
) -> Result<()> {
    let output = expected.run(built, FORCED).profiled().output()?;
    output.same_as(&expected.output).context("with DOCC_PROFILE=1")?;
    table.check(&Evidence {
        program: &program.name,
        source: program.source.path(),
        remarks: &built.remarks()?,
        profile: &output.profile()?,
    })
}

fn check_roundtrip(program: &Program, plan: &Plan, expected: &[Expected]) -> Result<()> {
    let flags = [plan.level, &["-docc-roundtrip"]].concat();
    let built = Compiler::Docc.build_with_remarks(&program.source, &flags)?;
    check_outputs(&built, plan.roundtrip, expected)?;
    let remarks = built.remarks()?;
    for remark in &remarks {
        let allowed = match remark.kind {
            Kind::Passed => remark.name == "Roundtrip",
            Kind::Missed => LIFTER_REFUSALS.contains(&remark.name.as_str()),
        };
        ensure!(allowed, "unexpected remark: {remark}");
    }
    ensure!(remarks.iter().any(|remark| remark.kind == Kind::Passed), "no loop was lifted");
    Ok(())
}

/// Returns the verdicts' outcome apart, so that a stale row never hides a wrong output.
fn check_level(program: &Program, plan: &Plan, table: &Table) -> Result<Result<()>> {
    let reference = Compiler::Clang.build(&program.source, plan.level)?;
    let mut expected = Vec::new();
    for &args in plan.sizes {
        let output = reference.run().args(args).timeout(TIMEOUT).output()?;
        ensure!(!output.stdout.is_empty(), "clang's build printed nothing ({})", output.status);
        expected.push(Expected { args, output });
    }

    let built = Compiler::Docc.build_with_remarks(&program.source, plan.level)?;
    check_outputs(&built, &SETTINGS, &expected)?;
    check_roundtrip(program, plan, &expected).context("under -docc-roundtrip")?;
    Ok(check_verdicts(program, &built, &expected[0], table))
}

fn check_program(program: &Program, plans: &[Plan], table: &Table) -> Result<()> {
    let mut verdicts = Ok(());
    for plan in plans {
        let context = || format!("at {}", plan.level.join(" "));
        let outcome = check_level(program, plan, table).with_context(context)?;
        verdicts = verdicts.and(outcome.with_context(context));
    }
    verdicts
}

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

fn main() -> Result<ExitCode> {
    let full = env::var_os("DOCC_TEST_FULL").is_some_and(|value| value == "1");
    let plans = if full { full_plans } else { covering_plans };
    let table = Arc::new(Table::load()?);

    let mut trials = Vec::new();
    for program in programs::all()? {
        let table = Arc::clone(&table);
        let name = format!("{}::{}", program.suite.name(), program.name);
        trials.push(trial(name, move || check_program(&program, &plans(&program), &table)));
    }
    trials.push(trial("every_verdict_names_a_program".into(), move || {
        table.programs().try_for_each(|name| programs::named(name).map(drop))
    }));
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}
