//! Schedulers, and the targets that are made of them.

use crate::{Context, Machine, Offloader, Outcome};
use docc_opt::Refusal;
use docc_opt::transform::{Site, sink_recomputable};
use docc_sdfg::{Condition, ContainerId, Expr, Loop, Node, Reason, Sdfg};

/// As a target: schedule nothing.
pub const NO_TARGET: &str = "none";

/// Something that a scheduler did, for the remark and for choosing between schedules.
#[derive(Clone, Debug, PartialEq)]
pub struct Improvement {
    /// The remark's name. Scripts match on it: never rename one.
    pub name: String,
    /// A phrase such as "runs on threads".
    pub description: String,
    /// Roughly how many times faster the nest gets.
    pub gain: f64,
}

impl Improvement {
    /// The name for a map on threads. A region that goes by it may be fused with its neighbours.
    pub const PARALLEL: &str = "Parallel";
}

/// One outermost loop of a region, on its way through a target's schedulers.
pub struct Nest<'a> {
    pub context: &'a Context,
    pub target: &'a Target,
    pub machine: Machine,
    /// For declarations and assumptions. Its body is not this nest.
    pub sdfg: &'a mut Sdfg,
    pub site: Site<'a>,
    /// As it was before any scheduler.
    pub original: Loop,
    pub before: Vec<Node>,
    pub root: Loop,
    pub after: Vec<Node>,
    pub improvements: Vec<Improvement>,
    /// How many times faster one worker is sure enough to be that fewer of them are needed.
    pub gain_alone: f64,
    /// The first thing that stood in a scheduler's way.
    pub obstacle: Option<Refusal>,
    /// Its loops are in their final shape. Only their schedules may still change.
    pub is_tuned: bool,
    /// No later scheduler is to run.
    pub is_finished: bool,
    /// It is one of several that a scheduler has made of a larger nest. So it cannot ask the guard
    /// for anything that the others could do without.
    pub is_part: bool,
    /// The counters whose loops have been cut down to one block.
    pub blocked: Vec<ContainerId>,
    /// Otherwise the nest does nothing, and so is skipped with all that is before and after it.
    pub runs: Condition,
}

impl<'a> Nest<'a> {
    pub fn new(
        context: &'a Context,
        target: &'a Target,
        machine: Machine,
        sdfg: &'a mut Sdfg,
        site: Site<'a>,
        root: Loop,
    ) -> Nest<'a> {
        let (before, after, improvements) = Default::default();
        Nest {
            context,
            target,
            machine,
            sdfg,
            site,
            original: root.clone(),
            before,
            root,
            after,
            improvements,
            gain_alone: 1.0,
            obstacle: None,
            is_tuned: false,
            is_finished: false,
            is_part: false,
            blocked: Vec::new(),
            runs: Condition::TRUE,
        }
    }

    /// A nest for one of the loops that this one has been made into.
    pub fn part<'b>(&self, sdfg: &'b mut Sdfg, site: Site<'b>, mut root: Loop) -> Nest<'b>
    where
        'a: 'b,
    {
        sink_recomputable(sdfg, &site, &mut root);
        let whole = Nest::new(self.context, self.target, self.machine, sdfg, site, root);
        Nest { is_part: true, blocked: self.blocked.clone(), ..whole }
    }

    pub fn run_schedulers(&mut self) -> Outcome {
        for name in &self.target.schedulers {
            let scheduler = self.context.schedulers.schedulers.get(name);
            scheduler.expect("targets are checked on loading").schedule(self)?;
            if self.is_finished {
                break;
            }
        }
        Ok(())
    }

    pub fn into_nodes(self) -> Vec<Node> {
        let nodes = [self.before, vec![self.root.into()], self.after].concat();
        if self.runs == Condition::TRUE { nodes } else { vec![Node::when(self.runs, nodes)] }
    }

    /// Takes a root whose parts have been scheduled, and what was done to those for the remark.
    pub fn finish(&mut self, root: Loop, of_parts: Vec<Improvement>) {
        (self.root, self.is_tuned, self.is_finished) = (root, true, true);
        of_parts.into_iter().for_each(|part| self.improved(&part.name, part.description, 1.0));
    }

    fn can_assume(&self, condition: &Condition) -> bool {
        let parameters = self.sdfg.parameters();
        !self.is_part && !condition.mentions(&|id| !parameters.contains(&id))
    }

    /// Leaves the other calls to the original, if the guard can tell.
    pub fn pays_when(&mut self, condition: Condition) {
        if self.can_assume(&condition) {
            self.sdfg.assume(Reason::Profitable, condition);
        }
    }

    /// Says that the nest does nothing otherwise, and that its new form must not run then.
    pub fn runs_when(&mut self, condition: Condition) {
        match self.can_assume(&condition) {
            true => self.sdfg.assume(Reason::NotEmpty, condition),
            false => self.runs = Condition::all([self.runs.clone(), condition]),
        }
    }

    pub fn improved(&mut self, name: &str, description: impl Into<String>, gain: f64) {
        let description = description.into();
        match self.improvements.iter_mut().find(|known| known.description == description) {
            Some(known) => known.gain = known.gain.max(gain),
            None => self.improvements.push(Improvement { name: name.into(), description, gain }),
        }
    }

    /// How many workers will share the outermost map.
    pub fn workers(&mut self) -> Expr {
        if self.target.is_parallel { self.sdfg.workers().into() } else { 1.into() }
    }
}

pub trait Scheduler {
    /// Improves the nest, or leaves it as it is.
    fn schedule(&self, nest: &mut Nest) -> Outcome;
}

/// What `-docc-tune` selects.
pub struct Target {
    /// By name, in the order in which they run.
    pub schedulers: Vec<String>,
    /// The name of its tile target.
    pub tiles: String,
    /// Several workers will share the outermost map.
    pub is_parallel: bool,
    /// Its schedulers know arrays of row pointers in the form that `docc_opt::rows` gives them,
    /// and can share out the loops of an inspection.
    pub takes_rows: bool,
    pub offloader: Option<Box<dyn Offloader>>,
}
