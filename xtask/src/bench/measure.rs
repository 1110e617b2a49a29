//! Times one program under every compiler. They take turns, so that a change in the machine's
//! load or clock falls on all alike, and the fastest run counts, since noise only ever adds time.

use std::time::Duration;

use anyhow::{Context, Result};
use docc_integration::programs::{Program, Suite};
use docc_integration::{Executable, Output, Status};
use indicatif::ProgressBar;

use super::contender::Contender;

/// A run is abandoned at this multiple of clang's time, plus [`GRACE`].
const PATIENCE: u32 = 20;
const GRACE: Duration = Duration::from_secs(10);

pub struct Measured {
    pub name: String,
    pub suite: Suite,
    pub clang: Timing,
    /// In the order they were given.
    pub peers: Vec<Timing>,
    pub docc: Timing,
}

/// One compiler's results on one program, in seconds.
#[derive(Default)]
pub struct Timing {
    pub compile: Option<f64>,
    /// Kept when the output merely differs: gcc fuses multiply-adds by rules of its own.
    pub run: Option<f64>,
    pub problem: Option<Problem>,
}

pub struct Problem {
    /// A word or two for the table.
    pub mark: &'static str,
    pub details: String,
}

/// A compiler's build, while it is still in the running.
struct Entrant {
    name: &'static str,
    executable: Option<Executable>,
    timing: Timing,
}

impl Entrant {
    fn build(contender: &Contender, program: &Program) -> Self {
        let mut entrant =
            Self { name: contender.name, executable: None, timing: Timing::default() };
        match contender.build(&program.source) {
            Ok(executable) => {
                entrant.timing.compile = Some(executable.compile_time().as_secs_f64());
                entrant.executable = Some(executable);
            }
            Err(error) => entrant.withdraw("no build", &error),
        }
        entrant
    }

    fn run_once(&mut self, suite: Suite, expected: &Output) -> Result<()> {
        let Some(executable) = &self.executable else { return Ok(()) };
        let output = executable.run().timeout(expected.elapsed * PATIENCE + GRACE).output()?;
        match output.same_as(expected) {
            Ok(()) => self.timing.record(suite, &output)?,
            Err(error) if output.status == Status::TimedOut => self.withdraw("timed out", &error),
            Err(error) if !output.status.success() => self.withdraw("crashed", &error),
            Err(error) => {
                self.timing.record(suite, &output)?;
                self.timing.problem = Some(Problem::new("differs", &error));
            }
        }
        Ok(())
    }

    fn withdraw(&mut self, mark: &'static str, error: &anyhow::Error) {
        self.executable = None;
        self.timing.run = None;
        self.timing.problem = Some(Problem::new(mark, error));
    }
}

impl Timing {
    fn record(&mut self, suite: Suite, output: &Output) -> Result<()> {
        let seconds =
            if suite.is_benchmark() { output.seconds()? } else { output.elapsed.as_secs_f64() };
        self.run = Some(self.run.map_or(seconds, |fastest| fastest.min(seconds)));
        Ok(())
    }
}

impl Problem {
    fn new(mark: &'static str, error: &anyhow::Error) -> Self {
        Self { mark, details: format!("{error:#}") }
    }
}

/// Fails only if clang does: what goes wrong with the others is part of the result.
pub fn program(
    program: &Program,
    peers: &[Contender],
    rounds: usize,
    bar: &ProgressBar,
) -> Result<Measured> {
    let Program { name, suite, source } = program;
    bar.set_message(format!("{name}: building"));
    let reference = Contender::CLANG.build(source)?;
    let compile = Some(reference.compile_time().as_secs_f64());
    let mut clang = Timing { compile, ..Timing::default() };
    let mut peers: Vec<_> = peers.iter().map(|peer| Entrant::build(peer, program)).collect();
    let mut docc = Entrant::build(&Contender::DOCC, program);

    for round in 1..=rounds {
        let announce = |who| bar.set_message(format!("{name}: round {round} of {rounds}, {who}"));
        announce(Contender::CLANG.name);
        let expected = reference.run().output()?.succeeded();
        let expected = expected.with_context(|| format!("clang's build of {name} failed"))?;
        clang.record(*suite, &expected)?;
        for entrant in peers.iter_mut().chain([&mut docc]) {
            announce(entrant.name);
            entrant.run_once(*suite, &expected)?;
        }
    }
    let peers = peers.into_iter().map(|peer| peer.timing).collect();
    Ok(Measured { name: name.clone(), suite: *suite, clang, peers, docc: docc.timing })
}
