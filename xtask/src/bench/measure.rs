//! Times one program under every compiler. They take turns, so that a change in the machine's
//! load or clock falls on all alike, and the fastest run counts, since noise only ever adds time.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use docc_integration::programs::{Program, Suite};
use docc_integration::{Executable, Output, Status};
use indicatif::ProgressBar;

use super::contender::Contender;
use super::machine;

/// A run is abandoned at this multiple of clang's time, plus [`GRACE`].
const PATIENCE: u32 = 20;
const GRACE: Duration = Duration::from_secs(10);
/// A peer that takes this multiple of the best peer's time will not overtake it, and is retired.
const OUTCLASSED: f64 = 1.5;

pub struct Measured {
    pub name: String,
    pub suite: Suite,
    pub clang: Timing,
    /// In the order they were given.
    pub peers: Vec<Timing>,
    pub docc: Timing,
    /// The same build, on one thread.
    pub docc_alone: Timing,
}

impl Measured {
    /// The time of the fastest peer.
    pub fn best_peer(&self) -> Option<f64> {
        fastest(&self.peers)
    }

    /// How many times faster than clang a run of `seconds` is.
    pub fn over_clang(&self, seconds: Option<f64>) -> Option<f64> {
        Some(self.clang.run? / seconds?)
    }

    pub fn docc_over_best_peer(&self) -> Option<f64> {
        Some(self.best_peer()? / self.docc.run?)
    }
}

fn fastest<'a>(timings: impl IntoIterator<Item = &'a Timing>) -> Option<f64> {
    timings.into_iter().filter_map(|timing| timing.run).reduce(f64::min)
}

/// One compiler's results on one program, in seconds.
#[derive(Default)]
pub struct Timing {
    pub compile: Option<f64>,
    /// The peak memory of the build, for clang and docc.
    pub megabytes: Option<f64>,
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
    executable: Option<Arc<Executable>>,
    /// By default, as many as the program chooses.
    threads: Option<usize>,
    timing: Timing,
}

impl Entrant {
    fn build(contender: &Contender, program: &Program, flags: &[&str]) -> Self {
        let mut entrant = Self {
            name: contender.name,
            executable: None,
            threads: None,
            timing: Timing::default(),
        };
        match contender.build(&program.source, flags) {
            Ok(executable) => {
                entrant.timing.compile = Some(executable.compile_time().as_secs_f64());
                entrant.executable = Some(executable.into());
            }
            Err(error) => entrant.withdraw("no build", &error),
        }
        entrant
    }

    fn on_one_thread(&self) -> Self {
        let executable = self.executable.clone();
        Self { name: "docc, 1 thread", executable, threads: Some(1), timing: Timing::default() }
    }

    fn run_once(&mut self, suite: Suite, expected: &Output) -> Result<()> {
        let Some(executable) = &self.executable else { return Ok(()) };
        let mut run = executable.run().timeout(expected.elapsed * PATIENCE + GRACE);
        if let Some(threads) = self.threads {
            run = run.threads(threads);
        }
        let output = run.output()?;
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
    /// The first build may have read the compiler from disk, so the faster of the two counts.
    fn build_again(
        &mut self,
        contender: &Contender,
        program: &Program,
        flags: &[&str],
    ) -> Result<()> {
        let Some(first) = self.compile else { return Ok(()) };
        let cost = contender.cost(&program.source, flags)?;
        self.compile = Some(first.min(cost.seconds));
        self.megabytes = Some(cost.megabytes);
        Ok(())
    }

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
    flags: &[&str],
    rounds: usize,
    bar: &ProgressBar,
) -> Result<Measured> {
    let Program { name, suite, source } = program;
    bar.set_message(format!("{name}: building"));
    let reference = Contender::CLANG.build(source, flags)?;
    let compile = Some(reference.compile_time().as_secs_f64());
    let mut clang = Timing { compile, ..Timing::default() };
    let mut peers = build_peers(peers, program, flags)?;
    let mut docc = Entrant::build(&Contender::DOCC, program, flags);
    let mut alone = docc.on_one_thread();
    clang.build_again(&Contender::CLANG, program, flags)?;
    docc.timing.build_again(&Contender::DOCC, program, flags)?;

    for round in 1..=rounds {
        let announce = |who| bar.set_message(format!("{name}: round {round} of {rounds}, {who}"));
        announce(Contender::CLANG.name);
        let expected = reference.run().output()?.succeeded();
        let expected = expected.with_context(|| format!("clang's build of {name} failed"))?;
        clang.record(*suite, &expected)?;
        for entrant in peers.iter_mut().chain([&mut docc, &mut alone]) {
            announce(entrant.name);
            entrant.run_once(*suite, &expected)?;
        }
        retire_outclassed(&mut peers);
    }
    let peers = peers.into_iter().map(|peer| peer.timing).collect();
    Ok(Measured {
        name: name.clone(),
        suite: *suite,
        clang,
        peers,
        docc: docc.timing,
        docc_alone: alone.timing,
    })
}

/// One on each core, because Polly can take many times longer to build a program than to run it.
fn build_peers(peers: &[Contender], program: &Program, flags: &[&str]) -> Result<Vec<Entrant>> {
    let batches = peers.chunks(machine::threads()?).flat_map(|batch| {
        thread::scope(|scope| {
            let start = |peer| scope.spawn(move || Entrant::build(peer, program, flags));
            let builds: Vec<_> = batch.iter().map(start).collect();
            builds
                .into_iter()
                .map(|build| build.join().expect("a build panicked"))
                .collect::<Vec<_>>()
        })
    });
    Ok(batches.collect())
}

fn retire_outclassed(peers: &mut [Entrant]) {
    let Some(best) = fastest(peers.iter().map(|peer| &peer.timing)) else { return };
    for peer in peers {
        if peer.timing.run.is_some_and(|seconds| seconds > OUTCLASSED * best) {
            peer.executable = None;
        }
    }
}
