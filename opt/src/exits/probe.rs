//! The first test of an exit on data, made by the guard. If that passes, the original goes on to
//! what follows it in the same iteration.

use super::spelling::Spelt;
use crate::Variables;
use crate::origins::Origins;
use crate::rewrite::{class_apart_from, renamed, substituted};
use docc_sdfg::{Assumption, Condition, ContainerId, Memlet, Node, Operation, Place, Sdfg, visit};
use std::collections::BTreeMap;
use std::slice::from_ref;

const MAX_OPERATIONS: usize = 32;

/// The way to an exit through the first iteration of each loop.
#[derive(Default)]
struct Trace {
    /// Operations one by one, and the nodes that it passes by.
    steps: Vec<Node>,
    /// It is taken if these hold.
    entered: Vec<Condition>,
    /// What the innermost loop around the exit reads.
    around: Variables,
}

/// Adds the test to the guard. Returns the condition that it passes, and what the loop around the
/// exit reads.
pub fn probe(
    sdfg: &mut Sdfg,
    original: &Sdfg,
    place: ContainerId,
    cleared: &[Condition],
) -> Option<(Condition, Variables)> {
    let is_it = |one: &Operation| Spelt::of(one).is_some_and(|mark| mark.place.uses(place));
    let copies = visit::operations(&original.body).into_iter().filter(|one| is_it(one)).count();
    let mut trace = Trace::default();
    let flag = trace.follow(&original.body, &is_it).filter(|_| copies == 1)?;
    let (parameters, operations) = (sdfg.parameters(), trace.computing(original, flag)?);

    let when = Condition::all(cleared.iter().cloned().chain(trace.entered));
    (!when.mentions(&|id| !parameters.contains(&id))).then_some(())?;
    // These loads come before any store to them, so the loop may go on to overwrite them.
    let class = Some(class_apart_from(sdfg, &original.body));
    let mut latest = BTreeMap::new();
    for operation in operations {
        let is_unknown = |id| !parameters.contains(&id) && !latest.contains_key(&id);
        let output = operation.assigned().filter(|_| !operation.reads(&is_unknown))?;
        let rewritten = renamed(&[operation.clone().into()], &latest);
        let mut operation = visit::operations(&rewritten)[0].clone();
        latest.insert(output, sdfg.add_twin(output));
        operation.output = Some(Place::Scalar(latest[&output]));
        operation.memlets_mut().for_each(|memlet| memlet.class = class);
        sdfg.assumptions.push(Assumption::Invariant { when: when.clone(), operation });
    }
    Some((Condition::Flag(*latest.get(&flag)?).negate(), trace.around))
}

impl Trace {
    /// Returns the exit's flag, if no branch can skip it.
    fn follow(
        &mut self,
        body: &[Node],
        is_it: &impl Fn(&Operation) -> bool,
    ) -> Option<ContainerId> {
        for node in visit::split_blocks(body) {
            if !visit::operations(from_ref(&node)).into_iter().any(is_it) {
                (!visit::escapes(from_ref(&node))).then_some(())?;
                self.steps.push(node);
                continue;
            }
            return match &node {
                Node::Block(mark) => Spelt::of(&mark[0])?.flag.as_scalar(),
                Node::Loop(counted) => {
                    self.entered.push(Condition::less(&counted.start, &counted.end));
                    self.around = visit::read(&counted.body);
                    self.follow(&substituted(&counted.body, counted.counter, &counted.start), is_it)
                }
                _ => None,
            };
        }
        None
    }

    /// The operations that give `flag` its value, if they load only what is not yet overwritten.
    fn computing(&self, sdfg: &Sdfg, flag: ContainerId) -> Option<Vec<Operation>> {
        let origins = Origins::new(sdfg, &sdfg.body);
        let (mut needed, mut kept) = (Variables::from([flag]), Vec::<Operation>::new());
        for step in self.steps.iter().rev() {
            let mut stores =
                visit::operations(from_ref(step)).into_iter().filter_map(Operation::written);
            let is_harmless = |store: &Memlet| {
                kept.iter().flat_map(Operation::loaded).all(|load| {
                    sdfg.classes_differ(load, store) || origins.are_apart(load.base, store.base)
                })
            };
            stores.all(is_harmless).then_some(())?;
            if !visit::assigned(from_ref(step)).is_disjoint(&needed) {
                let Node::Block(only) = step else { return None };
                only[0].as_tasklet().filter(|_| kept.len() < MAX_OPERATIONS)?;
                needed.remove(&only[0].assigned()?);
                only[0].for_each_read(&mut |id| needed.extend([id]));
                kept.insert(0, only[0].clone());
            }
        }
        Some(kept)
    }
}
