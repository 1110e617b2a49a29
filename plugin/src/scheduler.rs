//! Schedulers, and the targets that are made of them.

use crate::{Context, Machine, Outcome};
use docc_opt::Refusal;
use docc_opt::transform::Site;
use docc_sdfg::{Expr, Loop, Node, Sdfg};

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
    /// The first thing that stood in a scheduler's way.
    pub obstacle: Option<Refusal>,
    /// Its loops are in their final shape. Only their schedules may still change.
    pub is_tuned: bool,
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
            obstacle: None,
            is_tuned: false,
        }
    }

    pub fn improved(&mut self, name: &str, description: impl Into<String>, gain: f64) {
        let description = description.into();
        if !self.improvements.iter().any(|known| known.description == description) {
            self.improvements.push(Improvement { name: name.into(), description, gain });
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
}
