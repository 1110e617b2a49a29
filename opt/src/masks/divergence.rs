//! Finds what differs between lanes, and where they part.
//!
//! Lanes that are not active wait somewhere further on. An assignment must spare them only if they
//! will read the variable from there. Otherwise it needs no blend, and may even stay scalar, as the
//! counter of a loop that lanes leave one by one.

use super::staging::is_agreement;
use crate::Variables;
use crate::liveness::{Jumps, after_iteration};
use docc_sdfg::{Condition, ContainerId, Label, Loop, Node, Operation, visit};
use std::collections::BTreeSet;

pub enum Step {
    Do {
        operation: Operation,
        spares: bool,
    },
    Branch {
        condition: Condition,
        diverges: bool,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    /// A `Sequence`, or a `While`.
    Scope {
        label: Label,
        repeats: bool,
        source: Node,
        body: Vec<Step>,
    },
    Count {
        header: Loop,
        body: Vec<Step>,
    },
    /// If it `is_masked`, other lanes have work left inside the label, so it is no real jump.
    Leave {
        label: Label,
        is_masked: bool,
    },
}

pub fn any_step(steps: &[Step], wanted: &impl Fn(&Step) -> bool) -> bool {
    steps.iter().any(|step| {
        wanted(step)
            || match step {
                Step::Branch { then, otherwise, .. } => {
                    any_step(then, wanted) || any_step(otherwise, wanted)
                }
                Step::Scope { body, .. } | Step::Count { body, .. } => any_step(body, wanted),
                Step::Do { .. } | Step::Leave { .. } => false,
            }
    })
}

/// Whether fewer lanes may come out than went in.
pub fn loses_lanes(steps: &[Step]) -> bool {
    let is_inside = |target: Label| {
        any_step(steps, &|step| matches!(step, Step::Scope { label, .. } if *label == target))
    };
    any_step(
        steps,
        &|step| matches!(*step, Step::Leave { label, is_masked: true } if !is_inside(label)),
    )
}

pub struct Divergence {
    pub steps: Vec<Step>,
    pub varying: Variables,
}

impl Divergence {
    pub fn of(body: &[Node], lane: ContainerId, private_arrays: &Variables) -> Divergence {
        let varying = private_arrays.iter().copied().chain([lane]).collect();
        let mut walker = Walker { varying, left_apart: BTreeSet::new(), places: Vec::new() };
        loop {
            let known = walker.varying.len() + walker.left_apart.len();
            let steps = walker.body(body, Variables::new(), &mut Jumps::default());
            if walker.varying.len() + walker.left_apart.len() == known {
                return Divergence { steps, varying: walker.varying };
            }
        }
    }
}

/// Where lanes may wait, and what they need from there on.
struct Place {
    label: Option<Label>,
    live: Variables,
    is_occupied: bool,
}

struct Walker {
    varying: Variables,
    /// The labels that lanes leave at different times.
    left_apart: BTreeSet<Label>,
    places: Vec<Place>,
}

impl Walker {
    fn body(&mut self, body: &[Node], mut live: Variables, jumps: &mut Jumps) -> Vec<Step> {
        let mut live_after = Vec::new();
        for node in body.iter().rev() {
            live_after.push(live.clone());
            live = jumps.before_node(node, live);
        }
        let mut steps = Vec::new();
        for (node, after) in body.iter().zip(live_after.into_iter().rev()) {
            match node {
                Node::Block(all) => steps.extend(all.iter().map(|one| self.operation(one))),
                other => steps.push(self.control(other, after, jumps)),
            }
        }
        steps
    }

    fn operation(&mut self, operation: &Operation) -> Step {
        let is_awaited =
            |id| self.places.iter().any(|place| place.is_occupied && place.live.contains(&id));
        let spares = operation.assigned().is_some_and(is_awaited);
        if spares || operation.reads(&|id| self.varying.contains(&id)) && !is_agreement(operation) {
            self.varying.extend(operation.assigned());
        }
        Step::Do { operation: operation.clone(), spares }
    }

    fn within<T>(&mut self, place: Place, walk: impl FnOnce(&mut Walker) -> T) -> T {
        self.places.push(place);
        let result = walk(self);
        self.places.pop();
        result
    }

    fn control(&mut self, node: &Node, after: Variables, jumps: &mut Jumps) -> Step {
        match node {
            Node::IfElse { condition, then, otherwise } => {
                let diverges = condition.mentions(&|id| self.varying.contains(&id));
                let before_otherwise = jumps.before(otherwise, after.clone());
                let [then, otherwise] =
                    [(then, before_otherwise), (otherwise, after.clone())].map(|(arm, live)| {
                        let place = Place { label: None, live, is_occupied: diverges };
                        self.within(place, |walker| walker.body(arm, after.clone(), jumps))
                    });
                Step::Branch { condition: condition.clone(), diverges, then, otherwise }
            }
            Node::Sequence { label, body } | Node::While { label, body, .. } => {
                let repeats = matches!(node, Node::While { .. });
                let at_end =
                    if repeats { jumps.before_node(node, after.clone()) } else { after.clone() };
                let place = Place { label: Some(*label), live: after.clone(), is_occupied: false };
                let body = self.within(place, |walker| {
                    // Lanes may have left in an earlier iteration.
                    for place in walker.places.iter_mut().filter(|_| repeats) {
                        place.is_occupied |= place.label.is_some_and(|label| {
                            walker.left_apart.contains(&label) && visit::jumps_to(body, label)
                        });
                    }
                    jumps.inside(*label, after, Variables::new(), |jumps| {
                        walker.body(body, at_end, jumps)
                    })
                });
                Step::Scope { label: *label, repeats, source: node.clone(), body }
            }
            Node::Loop(counted) => {
                let body = self.body(&counted.body, after_iteration(counted, &after), jumps);
                Step::Count { header: counted.around(Vec::new()), body }
            }
            Node::Break(label) => {
                // The one label outside is the group's retreat, which all lanes make together.
                let target = self.places.iter().rposition(|place| place.label == Some(*label));
                let target =
                    target.filter(|&at| self.places[at + 1..].iter().any(|one| one.is_occupied));
                if let Some(at) = target {
                    self.places[at].is_occupied = true;
                    self.left_apart.insert(*label);
                }
                Step::Leave { label: *label, is_masked: target.is_some() }
            }
            Node::Block(_) | Node::Continue(_) | Node::Return(_) => {
                unreachable!("a map holds no return, and its flow was simplified")
            }
        }
    }
}
