//! Takes out of inner loops what each lane would load again and again. LLVM cannot do that for a
//! load under a mask, and putting a vector together from several places is slow.

use super::operations::cannot_trap;
use crate::{Variables, liveness};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Condition, Constant, Memlet, Node, Operand, Operation, Place, Sdfg, Storage, Type,
};
use num_integer::Integer;
use std::slice::from_ref;

/// Whether two accesses never meet, whatever the values of the symbols in them.
pub fn are_apart(sdfg: &Sdfg, a: &Memlet, b: &Memlet) -> bool {
    let fields_differ = || {
        let [x, y] = [a, b].map(|memlet| memlet.subset.start());
        let steps = x.terms().iter().chain(y.terms()).filter(|term| !term.0.is_empty());
        let period = steps.fold(0, |period: i128, term| period.gcd(&term.1));
        let distance = (y.constant_term() - x.constant_term()).checked_rem_euclid(period)?;
        let (before, after) = (a.subset.bytes.as_constant()?, b.subset.bytes.as_constant()?);
        Some(before <= distance && distance + after <= period)
    };
    let is_given = |id| *sdfg.storage(id) != Storage::Variable;
    let is_fixed = |id| is_given(id) || sdfg.parameters().contains(&id);
    if a.base != b.base {
        let is_transient = |id| sdfg.storage(id).is_transient();
        let is_own = is_transient(a.base) || is_transient(b.base);
        return sdfg.classes_differ(a, b) || is_own && is_fixed(a.base) && is_fixed(b.base);
    }
    sdfg.classes_differ(a, b) || fields_differ() == Some(true) && is_fixed(a.base)
}

pub fn writes(body: &[Node]) -> Vec<Memlet> {
    visit::operations(body).into_iter().filter_map(|op| op.written().cloned()).collect()
}

/// Returns the flags that say whether a lane has made a load that it may never get to.
pub fn hoist(sdfg: &mut Sdfg, body: &mut Vec<Node>, varying: &Variables) -> Variables {
    fn visit_loops(hoister: &mut Hoister, body: &mut Vec<Node>) {
        let mut done = Vec::new();
        for mut node in std::mem::take(body) {
            done.extend(hoister.empty(&mut node));
            let sunk = std::mem::take(&mut hoister.sunk);
            node.bodies_mut().for_each(|inner| visit_loops(hoister, inner));
            done.push(node);
            done.extend(sunk);
        }
        *body = join_blocks(done);
    }
    let movable = &visit::assigned_once(body) - &liveness::exposed(body);
    let (changing, written, touched, hoisted, sunk, flags) = Default::default();
    let mut hoister =
        Hoister { sdfg, varying, movable, changing, written, touched, hoisted, sunk, flags };
    visit_loops(&mut hoister, body);
    hoister.flags
}

struct Hoister<'a> {
    sdfg: &'a mut Sdfg,
    varying: &'a Variables,
    /// Set in one place, which comes before all that read them.
    movable: Variables,
    /// Of the loop in hand.
    changing: Variables,
    written: Vec<Memlet>,
    /// All its accesses, if it is counted and so has one way out.
    touched: Vec<Memlet>,
    hoisted: Vec<Node>,
    sunk: Vec<Node>,
    flags: Variables,
}

impl Hoister<'_> {
    /// Takes what it can out of a loop.
    fn empty(&mut self, node: &mut Node) -> Vec<Node> {
        let runs = match node {
            Node::Loop(counted) => Condition::less(&counted.start, &counted.end),
            Node::While { .. } => Condition::TRUE,
            _ => return Vec::new(),
        };
        (self.changing, self.written) = (visit::assigned(from_ref(node)), writes(from_ref(node)));
        let operations = node.as_loop().into_iter().flat_map(|own| visit::operations(&own.body));
        self.touched = operations.flat_map(Operation::memlets).cloned().collect();
        node.bodies_mut().for_each(|body| self.body(body, Some(runs.clone())));
        std::mem::take(&mut self.hoisted)
    }

    /// The first iteration gets here if `reached` holds. It is `None` if that cannot be told beforehand.
    fn body(&mut self, body: &mut Vec<Node>, mut reached: Option<Condition>) {
        let mut done = Vec::new();
        for mut node in std::mem::take(body) {
            let given = |hoister: &Self, condition: Condition| {
                let is_known = !condition.mentions(&|id| hoister.changing.contains(&id));
                Some(Condition::all([reached.clone().filter(|_| is_known)?, condition]))
            };
            match &mut node {
                Node::Block(operations) => done.extend(self.block(operations, &reached)),
                Node::IfElse { condition, then, otherwise } => {
                    self.body(then, given(self, condition.clone()));
                    self.body(otherwise, given(self, condition.clone().negate()));
                }
                Node::Loop(inner) => {
                    let runs = given(self, Condition::less(&inner.start, &inner.end));
                    self.body(&mut inner.body, runs);
                }
                other => other.bodies_mut().for_each(|inner| self.body(inner, reached.clone())),
            }
            reached = reached.filter(|_| !visit::escapes(from_ref(&node)));
            done.push(node);
        }
        *body = join_blocks(done);
    }

    fn is_invariant(&self, operation: &Operation) -> bool {
        let stays = |load| self.written.iter().all(|store| are_apart(self.sdfg, load, store));
        operation.as_tasklet().is_some()
            && operation.assigned().is_some_and(|id| self.movable.contains(&id))
            && !operation.reads(&|id| self.changing.contains(&id))
            && operation.loaded().all(stays)
    }

    /// Keeps in a variable a cell that the block loads and then stores, as in `p[i].x += ...`.
    /// Returns the load and the store that take their place.
    fn promote(&mut self, operations: &mut [Operation], at: usize) -> Option<[Operation; 2]> {
        let cell = operations[at].as_load()?.1.clone();
        let is_same = |other: &Memlet| {
            (other.base, &other.subset, &other.ty) == (cell.base, &cell.subset, &cell.ty)
        };
        let stores = |op: &Operation| op.as_store().is_some_and(|(to, _)| is_same(to));
        let later = at + operations[at..].iter().position(stores)?;
        let meeting = self.touched.iter().filter(|other| !are_apart(self.sdfg, &cell, other));
        let is_alone = meeting.count() == 2
            && operations[at].reads(&|id| self.varying.contains(&id))
            && !operations[at].reads(&|id| self.changing.contains(&id));
        is_alone.then(|| {
            let kept = self.sdfg.add_variable("", cell.ty.clone());
            self.changing.insert(kept);
            operations[at].inputs = vec![kept.into()];
            let place = operations[later].output.replace(Place::Scalar(kept));
            [
                Operation::load(kept, cell.clone()),
                Operation { output: place, ..Operation::store(cell, kept) },
            ]
        })
    }

    /// Returns what must come before the rest of the block.
    fn block(
        &mut self,
        operations: &mut Vec<Operation>,
        reached: &Option<Condition>,
    ) -> Option<Node> {
        let (mut on_arrival, mut on_leaving) = (Vec::new(), Vec::new());
        for at in 0..operations.len() {
            let Some([load, store]) = self.promote(operations, at) else { continue };
            self.clear(&load);
            if let Some(when) = reached {
                self.hoisted.push(Node::when(when.clone(), vec![load.into()]));
                self.sunk.push(Node::when(when.clone(), vec![store.into()]));
            } else {
                on_arrival.push(load);
                on_leaving.push(store);
            }
        }
        for operation in std::mem::take(operations) {
            let Some(result) = operation.assigned().filter(|_| self.is_invariant(&operation))
            else {
                operations.push(operation);
                continue;
            };
            let varies = self.varying.contains(&result);
            match if cannot_trap(&operation) { Some(Condition::TRUE) } else { reached.clone() } {
                Some(always) if always == Condition::TRUE => self.hoisted.push(operation.into()),
                Some(when) if varies || !when.mentions(&|id| self.varying.contains(&id)) => {
                    self.clear(&operation);
                    self.hoisted.push(Node::when(when, vec![operation.into()]));
                }
                _ if varies => {
                    self.clear(&operation);
                    self.movable.remove(&result);
                    on_arrival.push(operation);
                    continue;
                }
                _ => {
                    operations.push(operation);
                    continue;
                }
            }
            self.changing.remove(&result);
        }
        (!on_arrival.is_empty()).then(|| {
            let flag = self.sdfg.add_variable("", Type::BOOL);
            let set = |value| Operation::copy(flag, Operand::Constant(Constant::int(1, value)));
            self.flags.insert(flag);
            self.hoisted.push(set(0).into());
            on_arrival.push(set(1));
            self.sunk.push(Node::when(Condition::Flag(flag), vec![Node::Block(on_leaving)]));
            Node::when(Condition::Flag(flag).negate(), vec![Node::Block(on_arrival)])
        })
    }

    /// So that its result does not seem to come from an earlier iteration.
    fn clear(&mut self, operation: &Operation) {
        self.hoisted.extend(operation.assigned().map(|result| {
            let zero = Constant::Zero(self.sdfg.ty(result).clone());
            Operation::copy(result, Operand::Constant(zero)).into()
        }));
    }
}
