//! Sets aside, at a glance, the bookkeeping loops that make up most of a real code base: decoders,
//! list walks, small tables and calls of services. Lifting them would cost build time and gain nothing.
//!
//! These are guesses. A wrong one loses an optimisation, and cannot change a result. Loops with
//! floating-point values are never set aside, since users check those on small data.

mod callees;
mod counters;
mod effects;
mod lengths;
mod moves;

use crate::refusal::Unliftable;
use crate::region::MAX_BLOCKS;
use callees::Callees;
use counters::Counters;
use docc_llvm::{ControlFlow, Function, Host, NaturalLoop, Opcode, Value};
use effects::{Effects, surviving_code};
use std::collections::HashSet;

/// So many iterations of so many instructions stay below the default `DOCC_MIN_WORK`.
const MAX_ITERATIONS: u64 = 512;
const MAX_INSTRUCTIONS: usize = 100;

#[derive(Clone, Debug, PartialEq)]
pub enum Dismissal {
    /// It leads to a call whose effects cannot be known.
    Opaque(Unliftable),
    /// No exit depends on a counter.
    Uncounted,
    /// It has a few hundred light iterations at most, and the unit has no `main`.
    Short,
    /// It only copies or fills, for a length that an uncounted loop around it decides.
    Run,
}

/// For one translation unit, before any copies are added to it.
pub struct Triage<'a> {
    host: &'a Host,
    effects: Effects,
    originals: HashSet<Function>,
    callees: Callees,
    /// Users try docc out on such units, with small arrays and `DOCC_MIN_WORK=0`.
    has_main: bool,
}

impl<'a> Triage<'a> {
    pub fn new(host: &'a Host) -> Triage<'a> {
        let module = host.module();
        let main = module.symbol("main").and_then(Value::as_function);
        Triage {
            host,
            effects: Effects::default(),
            originals: module.functions().into_iter().collect(),
            callees: Callees::default(),
            has_main: main.is_some_and(|main| !main.value().is_declaration()),
        }
    }

    /// `flow` is that of `original`, or of a copy of it.
    pub fn dismiss(
        &self,
        original: Function,
        flow: &ControlFlow,
        candidate: &NaturalLoop,
    ) -> Option<Dismissal> {
        let body: Vec<Value> = candidate.blocks.iter().flat_map(|at| at.instructions()).collect();
        let counters = Counters { flow, of: candidate };
        let is_light = || {
            flow.children(Some(candidate.header)).next().is_none()
                && self.callees.straight_size(&body).is_some_and(|size| size <= MAX_INSTRUCTIONS)
        };
        let is_short = || {
            let sizes = lengths::Sizes { originals: &self.originals, original };
            sizes.most_iterations(&counters).is_some_and(|most| most <= MAX_ITERATIONS)
        };
        let is_run = || {
            let around = flow.loops_around(candidate.header).nth(1);
            around.is_some_and(|around| {
                moves::only_moves(&counters, &body)
                    && counters.length_varies_in(around)
                    && !Counters { flow, of: around }.may_be_counted()
            })
        };
        let obstacle = || self.effects.obstacle(self.host, &surviving_code(&candidate.blocks));
        // Lifting has more to say about these.
        let is_odd = candidate.blocks.len() > MAX_BLOCKS
            || body.iter().any(|one| one.is(Opcode::LLVMAlloca));
        if is_odd || self.callees.have_floats(&body) {
            None
        } else if let Some(obstacle) = obstacle() {
            Some(Dismissal::Opaque(obstacle))
        } else if !counters.may_be_counted() {
            Some(Dismissal::Uncounted)
        } else if !is_light() {
            None
        } else if !self.has_main && is_short() {
            Some(Dismissal::Short)
        } else {
            is_run().then_some(Dismissal::Run)
        }
    }
}

/// The callee's loops can be optimised only where it is inlined, whatever the loop around the call.
pub fn passes_callback(call: Value) -> bool {
    call.called_function().is_some_and(|callee| {
        call.call_arguments().iter().any(|one| one.as_function().is_some()) && callee.has_loop()
    })
}

pub fn has_callback(around: &NaturalLoop) -> bool {
    around.blocks.iter().flat_map(|block| block.instructions()).any(passes_callback)
}
