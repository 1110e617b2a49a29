//! A running value has another variable in each loop and branch, with copies between them. This
//! gives it one, so that only the operations that change it are left.

use crate::Variables;
use crate::liveness::{Jumps, after_iteration, step_back};
use crate::rewrite::{Renaming, renamed};
use crate::scalars::derived;
use docc_sdfg::{ContainerId, Loop, Node, Operation, Tasklet, visit};
use std::collections::BTreeMap;

/// Merges the variables that derive from `seeds`. Those that are seen outside keep their names.
pub fn coalesce(root: &Loop, seeds: &Variables, live_after: &Variables) -> Loop {
    let (candidates, outside) = (derived(seeds, &root.body), after_iteration(root, live_after));
    let mut clashes = Clashes { candidates: &candidates, of: BTreeMap::new() };
    outside.iter().for_each(|&id| clashes.add(id, &outside, None));
    clashes.collect(&root.body, outside.clone(), &mut Jumps::default());

    let mut names: Renaming = candidates.iter().map(|&id| (id, id)).collect();
    for (to, from) in visit::operations(&root.body).into_iter().filter_map(as_copy) {
        let (Some(&a), Some(&b)) = (names.get(&to), names.get(&from)) else { continue };
        let mut of_a = clashes.of.iter().filter(|(id, _)| names[id] == a);
        if !of_a.any(|(_, others)| others.iter().any(|other| names[other] == b)) {
            let (kept, gone) = if outside.contains(&b) { (b, a) } else { (a, b) };
            names.values_mut().filter(|name| **name == gone).for_each(|name| *name = kept);
        }
    }
    let mut body = renamed(&root.body, &names);
    visit::nodes_mut(&mut body, &mut |node| {
        if let Node::Block(operations) = node {
            operations.retain(|operation| as_copy(operation).is_none_or(|(to, from)| to != from));
        }
    });
    root.around(without_empty_blocks(body))
}

fn without_empty_blocks(mut body: Vec<Node>) -> Vec<Node> {
    for inner in body.iter_mut().flat_map(Node::bodies_mut) {
        *inner = without_empty_blocks(std::mem::take(inner));
    }
    visit::join_blocks(body)
}

fn as_copy(operation: &Operation) -> Option<(ContainerId, ContainerId)> {
    (operation.as_tasklet() == Some(&Tasklet::Copy)).then_some(())?;
    operation.assigned().zip(operation.inputs[0].as_scalar())
}

/// Which variables may hold different values that are both still needed.
struct Clashes<'a> {
    candidates: &'a Variables,
    of: BTreeMap<ContainerId, Variables>,
}

impl Clashes<'_> {
    fn add(&mut self, set: ContainerId, live: &Variables, source: Option<ContainerId>) {
        if !self.candidates.contains(&set) {
            return;
        }
        for &other in live.intersection(self.candidates) {
            if other != set && Some(other) != source {
                self.of.entry(set).or_default().insert(other);
                self.of.entry(other).or_default().insert(set);
            }
        }
    }

    fn collect(&mut self, body: &[Node], mut live: Variables, jumps: &mut Jumps) {
        for node in body.iter().rev() {
            let before = jumps.before_node(node, live.clone());
            match node {
                Node::Block(operations) => {
                    for operation in operations.iter().rev() {
                        let source = as_copy(operation).map(|(_, from)| from);
                        operation.assigned().inspect(|&set| self.add(set, &live, source));
                        step_back(operation, &mut live);
                    }
                }
                Node::Sequence { label, body } => {
                    jumps.inside(*label, live.clone(), Variables::new(), |jumps| {
                        self.collect(body, live, jumps)
                    })
                }
                Node::While { label, body, .. } => {
                    jumps.inside(*label, live, before.clone(), |jumps| {
                        self.collect(body, before.clone(), jumps)
                    })
                }
                Node::Loop(counted) => {
                    self.collect(&counted.body, after_iteration(counted, &live), jumps)
                }
                other => other.bodies().for_each(|inner| self.collect(inner, live.clone(), jumps)),
            }
            live = before;
        }
    }
}
