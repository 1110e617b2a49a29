//! The variables that only one iteration of a loop uses. Each copy of its body gets its own, so that
//! one may be scalar, or invariant, where another is not.

use crate::rewrite::{renamed, twins};
use crate::{Variables, liveness};
use docc_sdfg::{ContainerId, Loop, Node, Sdfg, visit};
use std::collections::BTreeMap;

/// How often each container is read.
pub struct Reads(BTreeMap<ContainerId, usize>);

impl Reads {
    pub fn of(body: &[Node]) -> Reads {
        let mut counts = BTreeMap::new();
        visit::nodes(body, &mut |node| {
            node.for_each_own_read(&mut |id| *counts.entry(id).or_default() += 1)
        });
        Reads(counts)
    }

    /// Of a loop among the nodes that were counted.
    pub fn locals(&self, counted: &Loop) -> Locals {
        let Reads(inside) = Reads::of(&counted.body);
        let mut own = &visit::assigned(&counted.body) - &liveness::exposed(&counted.body);
        own.retain(|id| inside.get(id) == self.0.get(id));
        Locals(own)
    }
}

pub struct Locals(Variables);

impl Locals {
    pub fn renewed(&self, sdfg: &mut Sdfg, body: &[Node]) -> Vec<Node> {
        renamed(body, &twins(sdfg, self.0.iter().copied()))
    }
}
