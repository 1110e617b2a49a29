//! The stages that a lifted region goes through. The runner alone verifies and dumps.

mod allocations;
mod calls;
mod reference;

pub use reference::reference;

use crate::dump::Dumper;
use crate::machine::machine;
use crate::remarks::Verdict;
use crate::schedule::{schedule, schedule_as_declared, schedule_fused};
use crate::session::Session;
use crate::settings::Settings;
use docc_codegen::MIN_CONSTANT_WORK;
use docc_llvm::{Function, Host};
use docc_opt::transform::fuse_nests;
use docc_opt::{Refusal, exits, work};
use docc_plugin::{Context, Failure, Machine, Target, rewrite_for_target};
use docc_sdfg::{Assumption, CoefficientOverflow, Node, Sdfg, Storage, visit};
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

pub struct Environment<'a> {
    pub context: &'a Context,
    pub settings: &'a Settings,
    pub machine: Machine,
    pub has_fma: bool,
    pub dumper: Dumper<'a>,
    /// The latest region, as it was before its last stage.
    pub analysed: Cell<Option<Sdfg>>,
}

impl<'a> Environment<'a> {
    pub fn new(host: &'a Host, session: &'a Session, function: Function, region: &str) -> Self {
        let Session { context, settings, .. } = session;
        let dumper = Dumper::new(host, session, region);
        Environment {
            context,
            settings,
            machine: machine(host, function),
            has_fma: docc_builtins::host_fuses(host.module(), function),
            dumper,
            analysed: Cell::default(),
        }
    }

    /// Only where loops are scheduled.
    pub fn target(&self) -> &'a Target {
        self.context.schedulers.targets.get(&self.settings.target).expect("it was a choice")
    }
}

pub enum Stop {
    Refused(Verdict),
    Failed(Failure),
}

impl<T: Into<Verdict>> From<T> for Stop {
    fn from(reason: T) -> Stop {
        Stop::Refused(reason.into())
    }
}

/// A region that is worth having.
pub struct Scheduled {
    pub verdict: Verdict,
    /// As in `docc_codegen::Request`.
    pub offloaded: Option<Sdfg>,
}

impl From<Verdict> for Scheduled {
    fn from(verdict: Verdict) -> Scheduled {
        Scheduled { verdict, offloaded: None }
    }
}

type Step = fn(&mut Sdfg) -> Result<(), Refusal>;
type Stage = (&'static str, Step);

/// For a region that runs on the target's own processors.
fn analysis(target: &Target) -> Vec<Stage> {
    let overlap = match target.takes_rows {
        true => docc_opt::separate_looking_ahead,
        false => docc_opt::separate_objects,
    };
    analysis_with(docc_opt::require_known_effects, overlap)
}

pub fn analysis_with(effects: Step, overlap: Step) -> Vec<Stage> {
    vec![
        ("effects", effects),
        ("selections", |sdfg| infallibly(docc_opt::select_values, sdfg)),
        // Before raising, so that `i < min(a, b)` is a bound.
        ("extrema", |sdfg| infallibly(docc_opt::recognise_extrema, sdfg)),
        ("tests", |sdfg| infallibly(exits::spell_out_tests, sdfg)),
        ("raise", raise),
        ("calls", |sdfg| calls::refuse_repeated_writes(sdfg)),
        ("allocations", allocations::bound_sizes),
        ("exits", exits::settle_by_conditions),
        ("size", estimate_work),
        ("folding", docc_opt::follow_and_pin_folding),
        // After folding, so that a test rounds as the original's does.
        ("exits-by-data", exits::settle_by_inspection),
        // After folding, whose questions are about the loops as clang has them.
        ("rotation", |sdfg| infallibly(docc_opt::unroll_rotation, sdfg)),
        ("promise", |sdfg| infallibly(drop_misplaced_promise, sdfg)),
        ("overlap", overlap),
        // After overlap, which may let two pointers be one array.
        ("delinearise", |sdfg| infallibly(docc_opt::delinearise, sdfg)),
    ]
}

fn raise(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    docc_opt::require_countable_shape(&sdfg.body)?;
    docc_opt::raise_hopefully(sdfg)
}

/// An author vouches for one loop. With an iteration peeled off, its inner loops would pass for it.
fn drop_misplaced_promise(sdfg: &mut Sdfg) {
    let nests = sdfg.body.iter().filter(|&node| visit::has_loop(std::slice::from_ref(node)));
    sdfg.is_vouched_for &= matches!(nests.collect::<Vec<_>>()[..], [Node::Loop(_)]);
}

/// For a nest whose author has said which loops are maps.
pub const DECLARED: &[Stage] = &[("size", estimate_work)];

const ROUNDTRIP: &[Stage] = &[("folding", follow_folding_if_needed)];

/// A round trip keeps the literal form, which needs no guard. But constants may reach clang's loop
/// through memory, or leave it as results, and only a raised region can ask about those.
fn follow_folding_if_needed(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    use docc_opt::{follow_constant_folding, raise, require_known_effects, separate_objects};
    let mut raised = sdfg.clone();
    let stages = [require_known_effects, raise, follow_constant_folding, separate_objects];
    let outcome = stages.iter().try_for_each(|stage| stage(&mut raised));
    let has_foldable_results = !sdfg.original.foldable_results.is_empty();
    let asks_about_memory = raised.assumptions.iter().any(|assumption| {
        matches!(assumption, Assumption::Known { values, .. }
            if values.iter().any(|&id| *raised.storage(id) == Storage::Variable))
    });
    if has_foldable_results || outcome.is_ok() && asks_about_memory {
        *sdfg = raised;
        return outcome;
    }
    follow_constant_folding(sdfg)
}

fn infallibly(stage: fn(&mut Sdfg), sdfg: &mut Sdfg) -> Result<(), Refusal> {
    stage(sdfg);
    Ok(())
}

/// The last stage, which also says what was done.
pub type Finish<T> = fn(&mut Sdfg, &Environment) -> Result<T, Stop>;

pub fn run(sdfg: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    match environment.settings.roundtrip {
        true => run_catching(sdfg, environment, ROUNDTRIP, round_trip),
        false => run_catching(sdfg, environment, &analysis(environment.target()), schedule_marked),
    }
}

/// For a region that was lifted with marks.
fn schedule_marked(sdfg: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    let mut verdict = schedule(sdfg, environment)?;
    exits::stop_at_the_first(sdfg);
    if let Some(callee) = calls::lower(sdfg)? {
        let callee = docc_lift::demangle(&callee);
        verdict.sentence += &format!("; what `{callee}` reads and writes is known");
    }
    if allocations::check_owners(sdfg)? {
        verdict.sentence += "; each thread reuses its own memory for what the body allocates";
    }
    if exits::are_ruled_out(sdfg) {
        verdict.sentence += "; it first makes sure that no iteration will exit or throw";
    }
    Ok(verdict)
}

/// For several loops in a row, which are worth a region of their own only as one loop.
pub fn run_fused(sdfg: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    // A buffer that one loop has read may be reused by the next, with another type.
    sdfg.disjoint_classes = Default::default();
    let stages = [analysis(environment.target()).as_slice(), &[("fusion", fuse_nests)]].concat();
    run_catching(sdfg, environment, &stages, schedule_fused)
}

/// Schedules a region's maps and reductions without analysing or moving any loop.
pub fn run_as_declared(sdfg: &mut Sdfg, environment: &Environment) -> Result<Verdict, Stop> {
    run_catching(sdfg, environment, DECLARED, schedule_as_declared)
}

pub fn run_catching<T>(
    sdfg: &mut Sdfg,
    environment: &Environment,
    stages: &[Stage],
    finish: Finish<T>,
) -> Result<T, Stop> {
    match panic::catch_unwind(AssertUnwindSafe(|| run_stages(sdfg, environment, stages, finish))) {
        Ok(outcome) => outcome,
        Err(cause) if cause.is::<CoefficientOverflow>() => Err(Refusal::TooComplex.into()),
        Err(cause) => panic::resume_unwind(cause),
    }
}

fn run_stages<T>(
    sdfg: &mut Sdfg,
    environment: &Environment,
    stages: &[Stage],
    finish: Finish<T>,
) -> Result<T, Stop> {
    sdfg.original.lacks_fma = !environment.has_fma;
    let mut position = 0;
    let mut finished = |stage: &str, sdfg: &Sdfg| {
        environment.dumper.dump(position, stage, sdfg);
        position += 1;
        docc_sdfg::verify(sdfg).map_err(|error| match error {
            _ if error.is_past_a_limit() => Refusal::TooComplex.into(),
            _ => Stop::Failed(Failure::Internal(format!("after `{stage}`: {error}"))),
        })
    };
    finished("lift", sdfg)?;
    for (name, stage) in stages {
        stage(sdfg)?;
        finished(name, sdfg)?;
    }
    environment.analysed.set(Some(sdfg.clone()));
    let verdict = finish(sdfg, environment)?;
    finished("schedule", sdfg)?;
    rewrite_for_target(environment.context, &environment.settings.target, sdfg)
        .map_err(Stop::Failed)?;
    Ok(verdict)
}

fn round_trip(sdfg: &mut Sdfg, Environment { context, .. }: &Environment) -> Result<Verdict, Stop> {
    let read_back = context.write_sdfg(sdfg).and_then(|stored| context.read_sdfg(&stored));
    *sdfg = read_back.map_err(|problem| Stop::Failed(Failure::Internal(problem)))?;
    let sentence = "loop lifted, stored, read back and lowered".into();
    Ok(Verdict::optimised("Roundtrip", sentence))
}

/// Also refuses a region whose own loop could not be counted.
fn estimate_work(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    match sdfg.body.iter().find(|node| visit::has_loop(std::slice::from_ref(node))) {
        Some(Node::Loop(_)) => {}
        Some(Node::While { body, .. }) => return Err(docc_opt::why_uncounted(body)),
        Some(_) => return Err(Refusal::EarlyExit),
        None => return Err(Refusal::TooSmall),
    }
    let whole = calls::with_callees_work(sdfg);
    let work = work::estimate(&whole, &whole.body);
    if work.as_constant().is_some_and(|work| work < MIN_CONSTANT_WORK) {
        return Err(Refusal::TooSmall);
    }
    sdfg.work = Some(work);
    Ok(())
}
