//! Raising has moved loads and divisions into the guard, as if no exit fired. Each of those must
//! wait for the exits that the original tests before it gets there.

use super::conditions::Exit;
use super::may_trap;
use super::probe::probe;
use super::spelling::Spelt;
use crate::origins::Origins;
use crate::{Refusal, Variables};
use docc_sdfg::{
    Assumption, Condition, ContainerId, Loop, Memlet, Node, Operation, Reason, Sdfg, visit,
};
use std::collections::BTreeMap;

pub fn order_guard(sdfg: &mut Sdfg, exits: &[Exit]) -> Result<(), Refusal> {
    let unforeseen = || Refusal::UnforeseenExit { what: "a value that its loads rest on".into() };
    let original = sdfg.clone();
    let mut guard = Guard {
        original: &original,
        exits,
        triangles: triangles(&original.body),
        early: needed_by(&original, read_before_triangles(&original.body)),
        known: &original.parameters()
            - &sdfg.assumptions.iter().filter_map(Assumption::assigned).collect(),
        cleared: Vec::new(),
        probed: BTreeMap::new(),
    };
    for mut assumption in std::mem::take(&mut sdfg.assumptions) {
        if let Assumption::Invariant { when, operation } = &mut assumption
            && may_trap(sdfg, operation)
        {
            guard.clear_for(sdfg, operation).ok_or_else(unforeseen)?;
            // The caller may make the load, and it checks nothing else.
            *when = Condition::all(guard.cleared.iter().cloned().chain([when.clone()]));
        }
        guard.known.extend(assumption.assigned());
        sdfg.assumptions.push(assumption);
    }
    for condition in exits.iter().filter_map(|exit| exit.condition.clone()) {
        sdfg.assume(Reason::NoExit, condition);
    }
    Ok(())
}

struct Guard<'a> {
    original: &'a Sdfg,
    exits: &'a [Exit],
    /// The counters of the loops whose length changes. Their first run may be empty.
    triangles: Variables,
    /// The parameters that the original needs before it enters any of those.
    early: Variables,
    /// The parameters so far.
    known: Variables,
    cleared: Vec<Condition>,
    /// For an exit on data, by its place: the parameters that may follow its first test.
    probed: BTreeMap<ContainerId, Variables>,
}

impl Guard<'_> {
    fn clear_for(&mut self, sdfg: &mut Sdfg, operation: &Operation) -> Option<()> {
        let parameter = operation.assigned()?;
        let is_late = !self.triangles.is_empty() && !self.early.contains(&parameter);
        // A library node reads what all the iterations do.
        let is_for_all = operation.as_tasklet().is_none();
        for exit in self.exits {
            if !self.known.contains(&exit.place) {
                let follows = self.triangles.iter().all(|&counter| exit.scope.is_counter(counter));
                (!is_for_all && (follows || !is_late)).then_some(())?;
            } else if let Some(condition) = &exit.condition {
                self.clear(sdfg, exit.place, condition)?;
            } else {
                (!is_for_all && !is_late).then_some(())?;
                if !self.probed.contains_key(&exit.place) {
                    let (condition, around) =
                        probe(sdfg, self.original, exit.place, &self.cleared)?;
                    self.known.extend(&sdfg.parameters());
                    self.clear(sdfg, exit.place, &condition)?;
                    self.probed.insert(exit.place, needed_by(self.original, around));
                }
                self.probed[&exit.place].contains(&parameter).then_some(())?;
            }
        }
        Some(())
    }

    fn clear(&mut self, sdfg: &mut Sdfg, place: ContainerId, condition: &Condition) -> Option<()> {
        if !self.cleared.contains(condition) {
            let mut read = Variables::new();
            condition.for_each_read(&mut |id| read.extend([id]));
            (read.is_subset(&self.known) && self.is_fresh(sdfg, place, read)).then_some(())?;
            sdfg.assume(Reason::NoExit, condition.clone());
            self.cleared.push(condition.clone());
        }
        Some(())
    }

    /// Whether no store before the exit can have changed what the guard loads for it.
    fn is_fresh(&self, sdfg: &Sdfg, place: ContainerId, read: Variables) -> bool {
        let (needed, original) = (needed_by(sdfg, read), self.original);
        let origins = Origins::new(sdfg, &original.body);
        let is_it = |one: &Operation| Spelt::of(one).is_some_and(|mark| mark.place.uses(place));
        let before = visit::operations(&original.body).into_iter().take_while(|one| !is_it(one));
        let stores: Vec<&Memlet> = before.filter_map(Operation::written).collect();
        let mut loads = sdfg.assumptions.iter().filter_map(|assumption| match assumption {
            Assumption::Invariant { operation, .. } => operation.as_load(),
            _ => None,
        });
        loads.all(|(id, load)| {
            let is_apart = |store: &&Memlet| {
                sdfg.classes_differ(load, store) || origins.are_apart(load.base, store.base)
            };
            !needed.contains(&id) || stores.iter().all(is_apart)
        })
    }
}

/// These, and what the guard computes them from.
fn needed_by(sdfg: &Sdfg, mut needed: Variables) -> Variables {
    for assumption in sdfg.assumptions.iter().rev() {
        if assumption.assigned().is_some_and(|id| needed.contains(&id)) {
            assumption.for_each_read(&mut |id| needed.extend([id]));
        }
    }
    needed
}

fn triangles(body: &[Node]) -> Variables {
    let loops = visit::loops(body);
    let counters: Variables = loops.iter().map(|counted| counted.counter).collect();
    let varies = |counted: &&Loop| counted.extent().mentions(&|id| counters.contains(&id));
    loops.into_iter().filter(varies).map(|counted| counted.counter).collect()
}

fn read_before_triangles(body: &[Node]) -> Variables {
    let (triangles, mut read, mut is_past) = (triangles(body), Variables::new(), false);
    visit::nodes(body, &mut |node| {
        if !is_past {
            node.for_each_own_read(&mut |id| read.extend([id]));
        }
        is_past |= node.as_loop().is_some_and(|counted| triangles.contains(&counted.counter));
    });
    read
}
