//! Which parts of a loop's body must run in the order of its iterations.

use super::cost;
use super::memory::{Area, Memory};
use crate::Variables;
use crate::transform::Site;
use docc_sdfg::{
    AliasClass, ContainerId, Expr, Label, Loop, MathFn, Node, Operand, Operation, Sdfg, Tasklet,
    visit,
};
use std::collections::BTreeSet;
use std::slice::from_ref;

/// An inner loop that may be this long could be shared out itself.
const LONG: i128 = 256;

/// What is ordered. Whatever reads or sets any of it is, too.
#[derive(Clone)]
pub struct Sides<'a> {
    memory: &'a Memory,
    pub variables: Variables,
    areas: BTreeSet<Area>,
    labels: BTreeSet<Label>,
    /// Loads that nothing earlier can have stored for, even where their area is ordered.
    early: BTreeSet<AliasClass>,
}

impl<'a> Sides<'a> {
    /// `None` if the loops inside do better on their own, or a split could change a rounding.
    pub fn new(
        sdfg: &Sdfg,
        site: &Site,
        root: &Loop,
        memory: &'a Memory,
        variables: Variables,
    ) -> Option<Sides<'a>> {
        let (dependences, counter) = (site.dependences(sdfg, root), Expr::symbol(root.counter));
        let is_carried = |&area: &Area| {
            dependences.any_where(|a, _| {
                let earlier = || vec![[counter.clone(), counter.clone()]];
                (memory.area(&a.memlet) == Some(area)).then(earlier)
            })
        };
        let areas = memory.areas().into_iter().filter(is_carried).collect();
        let early = early_loads(&root.body, memory, &areas);
        let mut sides = Sides { memory, variables, areas, labels: BTreeSet::new(), early };
        sides.spread(&root.body);
        for inner in visit::loops(&root.body) {
            sides.take_if_cheap(inner, &root.body);
        }

        let is_better_alone = |inner: &&Loop| {
            !sides.variables.contains(&inner.counter)
                && inner.extent().as_constant().is_none_or(|extent| extent >= LONG)
                && !memory.touched_by(&inner.body).is_disjoint(&sides.areas)
                && site.dependences(sdfg, inner).independent().is_ok()
        };
        let operations = visit::operations(&root.body);
        let may_fold =
            |one: &&Operation| sides.orders(one) && multiplies_literals(one, &operations);
        (!operations.iter().any(may_fold) && !visit::loops(&root.body).iter().any(is_better_alone))
            .then_some(sides)
    }

    pub fn orders(&self, operation: &Operation) -> bool {
        let is_ordered = |id| self.variables.contains(&id);
        let late = operation
            .memlets()
            .filter(|one| one.class.is_none_or(|class| !self.early.contains(&class)));
        let mut areas = late.filter_map(|memlet| self.memory.area(memlet));
        operation.assigned().is_some_and(is_ordered)
            || operation.reads(&is_ordered)
            || areas.any(|area| self.areas.contains(&area))
    }

    /// Whether its control flow is ordered, and so everything inside it.
    pub fn orders_all(&self, node: &Node) -> bool {
        let is_ordered = |id| self.variables.contains(&id);
        match node {
            Node::IfElse { condition, .. } => condition.mentions(&is_ordered),
            Node::Loop(inner) => is_ordered(inner.counter) || inner.bounds_mention(&is_ordered),
            Node::Sequence { label, .. } | Node::While { label, .. } => self.labels.contains(label),
            _ => false,
        }
    }

    fn spread(&mut self, body: &[Node]) {
        let size = |sides: &Sides| sides.variables.len() + sides.areas.len() + sides.labels.len();
        loop {
            let known = size(self);
            visit::nodes(body, &mut |node| match node {
                Node::Block(all) => all.iter().for_each(|one| self.follow(one)),
                _ if self.orders_all(node) => self.take(node),
                _ => {}
            });
            if size(self) == known {
                return;
            }
        }
    }

    fn follow(&mut self, operation: &Operation) {
        if !self.orders(operation) {
            return;
        }
        self.variables.extend(operation.assigned());
        self.areas.extend(operation.memlets().filter_map(|memlet| self.memory.area(memlet)));
    }

    fn take(&mut self, node: &Node) {
        self.variables.extend(visit::assigned(from_ref(node)));
        self.areas.extend(self.memory.touched_by(from_ref(node)));
        visit::nodes(from_ref(node), &mut |inner| {
            if let Node::Break(label) | Node::Continue(label) = inner {
                self.labels.insert(*label);
            }
        });
    }

    /// Orders all of a loop that would do little else than record its operands.
    fn take_if_cheap(&mut self, inner: &Loop, body: &[Node]) {
        let (ordered, free): (Vec<_>, Vec<_>) =
            visit::operations(&inner.body).into_iter().partition(|one| self.orders(one));
        if ordered.is_empty() || visit::has_loop(&inner.body) || !cost::is_trifling(&free) {
            return;
        }
        let mut trial = self.clone();
        trial.variables.insert(inner.counter);
        trial.spread(body);
        let added = &(&trial.variables - &self.variables) - &visit::assigned(&inner.body);
        if added.len() == 1 && trial.areas == self.areas {
            *self = trial;
        }
    }
}

/// The classes that an iteration is done with before it stores to their area, if that is not `carried`.
fn early_loads(body: &[Node], memory: &Memory, carried: &BTreeSet<Area>) -> BTreeSet<AliasClass> {
    let (mut stored, mut early, mut late) = (carried.clone(), BTreeSet::new(), BTreeSet::new());
    for node in visit::split_blocks(body) {
        let operations = visit::operations(from_ref(&node));
        stored.extend(operations.iter().filter_map(|one| memory.area(one.written()?)));
        for memlet in operations.iter().flat_map(|one| one.memlets()) {
            let is_late = memory.area(memlet).is_some_and(|area| stored.contains(&area));
            if is_late { &mut late } else { &mut early }.extend(memlet.class);
        }
    }
    &early - &late
}

/// Where LLVM sees two constant factors, it rounds their product. It would not see them in a record.
fn multiplies_literals(operation: &Operation, all: &[&Operation]) -> bool {
    let is_literal = |operand: &Operand| matches!(operand, Operand::Constant(_));
    let is_chosen = |id: ContainerId| {
        all.iter().any(|one| {
            one.assigned() == Some(id)
                && matches!(one.as_tasklet(), Some(Tasklet::Copy | Tasklet::Select))
                && one.inputs.iter().any(is_literal)
        })
    };
    operation.as_tasklet() == Some(&Tasklet::Math(MathFn::FMulAdd))
        && operation.inputs[..2]
            .iter()
            .all(|factor| is_literal(factor) || factor.as_scalar().is_some_and(is_chosen))
}
