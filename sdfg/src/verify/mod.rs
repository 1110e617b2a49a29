//! Checks the invariants that every consumer of an SDFG relies on:
//!
//! - every container, location, label and class that is mentioned exists, and inline chains end;
//! - integers have 1 to 128 bits, vectors have scalar lanes, and constants suit their types;
//! - alignments are powers of two, and symbols are neither empty nor reserved, and have no NUL;
//! - nothing is distinct or disjoint from itself;
//! - only variables are assigned, and never a running loop's counter or a value of the guard;
//! - the guard only sets variables, and it and the work estimate read only what is known by then;
//! - an inspection writes only transient arrays, calls nothing unknown, and no jump leaves it;
//! - symbols are integers or pointers, flags are one bit, bases are pointers, counters are indices;
//! - a tasklet or atomic has the edges that it needs, and an access an ordering that it can have;
//! - a call's fixed arguments and attributes are about arguments that it has;
//! - a loop reduces each variable once, with a reducer of its type or with an index as its stamp;
//! - no label is inside itself;
//! - a jump names an enclosing label, continues only a `While`, and leaves no counted loop;
//! - a `Return` matches the results, and a body with results ends in one;
//! - everything is within `limits`.
//!
//! A library node is for its serializer to check.

mod atomics;
mod calls;
mod dataflow;
mod error;
mod module;
mod tasklets;
mod values;

pub use error::{Named, VerifyError};
pub use module::{ModuleError, verify_module};

use crate::limits::{MAX_HEAP_BYTES, MAX_IDS, MAX_OBJECT_BYTES, MAX_STACK_ALIGN};
use crate::{
    AliasClass, Assumption, Condition, ContainerId, Label, LocationId, Loop, Memlet, Node, Reducer,
    Reduction, Sdfg, Storage, Type, visit,
};
use error::{Checked, at_most, require};
use std::collections::BTreeSet;

#[derive(PartialEq)]
enum Enclosing {
    Sequence(Label),
    While(Label),
    Counted,
    Branch,
}

impl Enclosing {
    fn has(&self, wanted: Label) -> bool {
        matches!(self, Enclosing::Sequence(label) | Enclosing::While(label) if *label == wanted)
    }
}

struct Verifier<'a> {
    sdfg: &'a Sdfg,
    /// Whether there may be more around the body, for its jumps to name.
    is_view: bool,
    enclosing: Vec<Enclosing>,
    /// Values of the guard, and the counters of the enclosing loops.
    fixed: BTreeSet<ContainerId>,
}

pub fn verify(sdfg: &Sdfg) -> Result<(), VerifyError> {
    Verifier::new(sdfg).all()?;
    require(sdfg.results.is_empty() || !falls_through(&sdfg.body), || VerifyError::BadReturn)
}

/// Checks an SDFG whose body is part of another: jumps may leave it, and it need not return.
pub fn verify_view(view: &Sdfg) -> Result<(), VerifyError> {
    Verifier { is_view: true, ..Verifier::new(view) }.all()
}

fn falls_through(body: &[Node]) -> bool {
    let is_left = |body: &[Node], label: Label| {
        crate::visit::any_node(body, &|node| *node == Node::Break(label))
    };
    body.iter().all(|node| match node {
        Node::IfElse { then, otherwise, .. } => falls_through(then) || falls_through(otherwise),
        Node::Sequence { label, body } => falls_through(body) || is_left(body, *label),
        Node::While { label, body, .. } => is_left(body, *label),
        other => !other.is_jump(),
    })
}

impl Verifier<'_> {
    fn new(sdfg: &Sdfg) -> Verifier<'_> {
        Verifier { sdfg, is_view: false, enclosing: Vec::new(), fixed: BTreeSet::new() }
    }

    fn all(&mut self) -> Checked {
        self.locations()?;
        self.containers()?;
        self.relations()?;
        self.guard()?;
        self.body(&self.sdfg.body)
    }

    fn depth(&self) -> usize {
        self.enclosing.len()
    }

    fn named(&self, id: ContainerId) -> Named {
        Named::of(self.sdfg, id)
    }

    fn locations(&self) -> Checked {
        let mut depths = Vec::with_capacity(self.sdfg.locations.len());
        for (id, location) in &self.sdfg.locations {
            require(location.inlined_at.is_none_or(|at| at < id), || VerifyError::BadLocation(id))?;
            let depth = location.inlined_at.map_or(0, |at| depths[at.as_u32() as usize] + 1);
            values::shallow(depth)?;
            depths.push(depth);
        }
        self.location(self.sdfg.location)
    }

    fn containers(&self) -> Checked {
        let (sdfg, mut stack, mut heap) = (self.sdfg, 0u64, 0u64);
        for (id, container) in &sdfg.containers {
            values::value_type(&container.ty, 0)?;
            match container.storage {
                Storage::Argument | Storage::Variable => continue,
                Storage::Workers => {
                    self.index(id)?;
                    continue;
                }
                Storage::Global { ref symbol } => values::ordinary_symbol(symbol)?,
                Storage::Stack { bytes, align } => {
                    self.typed(id, "aligned to a power of two", |_| align.is_power_of_two())?;
                    let what = || format!("the alignment of {}", self.named(id));
                    at_most(align.into(), MAX_STACK_ALIGN.into(), "bytes", what)?;
                    stack = stack.saturating_add(bytes.max(align.into()));
                    let what = || format!("with {}, the stack", self.named(id));
                    at_most(stack, MAX_OBJECT_BYTES, "bytes", what)?;
                }
                // Its size is checked with the guard, and limited at run time.
                Storage::Scratch { .. } => {}
                Storage::Heap { bytes } => {
                    heap = heap.saturating_add(bytes);
                    let what = || format!("with {}, the heap", self.named(id));
                    at_most(heap, MAX_HEAP_BYTES, "bytes", what)?;
                }
            }
            self.pointer(id)?;
        }
        values::value_types(sdfg.arguments().map(|id| sdfg.ty(id)), "the list of arguments")?;
        values::value_types(&sdfg.results, "the list of results")
    }

    fn relations(&self) -> Checked {
        let ids = MAX_IDS.into();
        at_most(self.sdfg.label_count().into(), ids, "labels", || "`next_label`".into())?;
        at_most(self.sdfg.class_count().into(), ids, "classes", || "`next_class`".into())?;
        for (a, b) in self.sdfg.distinct_objects.iter() {
            self.declared(a.max(b))?;
            require(a != b, || VerifyError::SelfDistinct(self.named(a)))?;
        }
        self.sdfg.disjoint_classes.iter().try_for_each(|(a, b)| {
            self.class(a.max(b))?;
            require(a != b, || VerifyError::BadClass(a))
        })
    }

    fn guard(&mut self) -> Checked {
        let mut found = BTreeSet::new();
        for assumption in &self.sdfg.assumptions {
            self.assumption(assumption)?;
            let mut reads = Vec::new();
            assumption.for_each_read(&mut |id| reads.push(id));
            let is_inspection = matches!(assumption, Assumption::Inspection { .. });
            for id in reads.into_iter().filter(|id| !found.contains(id)) {
                self.declared(id)?;
                match self.sdfg.storage(id) {
                    Storage::Workers => {}
                    storage if is_inspection && storage.is_transient() => {
                        let size = storage.on_heap().map(|(bytes, _)| bytes.symbols());
                        size.into_iter().flatten().try_for_each(|id| self.parameter(id))?;
                    }
                    _ => self.parameter(id)?,
                }
            }
            found.extend(visit::assigned(assumption.inspection()));
            self.fixed.extend(assumption.assigned());
        }
        let sizes = self.sdfg.containers.values().filter_map(|one| Some(one.storage.on_heap()?.0));
        sizes.chain(self.sdfg.work.clone()).try_for_each(|expr| {
            self.expr(&expr)?;
            expr.symbols().into_iter().try_for_each(|id| self.parameter(id))
        })
    }

    fn assumption(&mut self, assumption: &Assumption) -> Checked {
        match assumption {
            Assumption::Holds { condition, .. } => self.condition(condition),
            Assumption::Invariant { when, operation } => {
                self.condition(when)?;
                self.operation(operation)?;
                require(operation.assigned().is_some(), || {
                    let why = "an operation of the guard must set a variable";
                    VerifyError::Malformed(self.describe(operation), why.into())
                })
            }
            Assumption::Disjoint { first, second, .. } => {
                [first, second].into_iter().try_for_each(|extent| {
                    self.pointer(extent.base)?;
                    self.expr(&extent.begin)?;
                    self.expr(&extent.end)
                })
            }
            Assumption::Known { flag, .. } => {
                self.condition(&Condition::Flag(*flag))?;
                self.assignable(*flag)
            }
            Assumption::Inspection { body } => self.inspection(body),
        }
    }

    fn inspection(&mut self, body: &[Node]) -> Checked {
        self.inside(Enclosing::Counted, body)?;
        visit::operations(body).into_iter().try_for_each(|operation| {
            let is_its_own = |to: &Memlet| self.sdfg.storage(to.base).is_transient();
            let is_move = operation.as_tasklet().is_some();
            let only_looks = (is_move || !operation.effects().is_opaque())
                && operation.written().is_none_or(is_its_own);
            require(only_looks, || {
                let why = "an inspection must leave the program's memory as it is";
                VerifyError::Malformed(self.describe(operation), why.into())
            })
        })
    }

    fn parameter(&self, id: ContainerId) -> Checked {
        self.declared(id)?;
        let given = matches!(self.sdfg.storage(id), Storage::Argument | Storage::Global { .. });
        require(given || self.fixed.contains(&id), || VerifyError::NotAParameter(self.named(id)))
    }

    fn declared(&self, id: ContainerId) -> Checked {
        require(self.sdfg.containers.is_valid(id), || VerifyError::UnknownContainer(id))
    }

    fn typed(&self, id: ContainerId, what: &'static str, fits: impl Fn(&Type) -> bool) -> Checked {
        self.declared(id)?;
        require(fits(self.sdfg.ty(id)), || VerifyError::WrongType(self.named(id), what))
    }

    fn pointer(&self, id: ContainerId) -> Checked {
        self.typed(id, "a pointer", |ty| *ty == Type::Pointer)
    }

    fn index(&self, id: ContainerId) -> Checked {
        self.typed(id, "an index", |ty| *ty == Type::INDEX)
    }

    fn assignable(&self, id: ContainerId) -> Checked {
        self.declared(id)?;
        let free = *self.sdfg.storage(id) == Storage::Variable && !self.fixed.contains(&id);
        require(free, || VerifyError::NotAssignable(self.named(id)))
    }

    fn class(&self, class: AliasClass) -> Checked {
        require(class.as_u32() < self.sdfg.class_count(), || VerifyError::BadClass(class))
    }

    fn location(&self, location: Option<LocationId>) -> Checked {
        location.map_or(Ok(()), |id| {
            require(self.sdfg.locations.is_valid(id), || VerifyError::BadLocation(id))
        })
    }

    fn body(&mut self, body: &[Node]) -> Checked {
        values::shallow(self.depth())?;
        body.iter().try_for_each(|node| self.node(node))
    }

    fn inside(&mut self, enclosing: Enclosing, body: &[Node]) -> Checked {
        if let Enclosing::Sequence(label) | Enclosing::While(label) = enclosing {
            let is_new = !self.enclosing.iter().any(|outer| outer.has(label));
            require(is_new && self.is_given_out(label), || VerifyError::BadLabel(label))?;
        }
        self.enclosing.push(enclosing);
        self.body(body)?;
        self.enclosing.pop();
        Ok(())
    }

    fn is_given_out(&self, label: Label) -> bool {
        label.as_u32() < self.sdfg.label_count()
    }

    fn counted(&mut self, counted: &Loop) -> Checked {
        self.location(counted.location)?;
        self.index(counted.counter)?;
        self.assignable(counted.counter)?;
        self.expr(&counted.start)?;
        self.expr(&counted.end)?;
        let mut settings = counted.schedule().into_iter().flat_map(|one| one.settings.values());
        settings.try_for_each(|setting| values::payload(setting, self.depth()))?;
        self.fixed.insert(counted.counter);
        self.reductions(counted.reductions())?;
        self.inside(Enclosing::Counted, &counted.body)?;
        self.fixed.remove(&counted.counter);
        Ok(())
    }

    fn reductions(&self, reductions: &[Reduction]) -> Checked {
        let mut seen = BTreeSet::new();
        for id in reductions.iter().flat_map(Reduction::variables) {
            self.assignable(id)?;
            let is_new = seen.insert(id);
            self.typed(id, "reduced only once by a loop", |_| is_new)?;
        }
        reductions.iter().try_for_each(|reduction| match *reduction {
            Reduction::Latest { stamp, .. } => self.index(stamp),
            Reduction::Fold {
                variable,
                reducer: Reducer::FAdd | Reducer::FMul | Reducer::FMin | Reducer::FMax,
            } => self.typed(variable, "a floating-point number, for its reducer", |ty| {
                matches!(ty, Type::Float(_))
            }),
            Reduction::Fold { variable, .. } => {
                self.typed(variable, "an integer, for its reducer", |ty| ty.int_bits().is_some())
            }
        })
    }

    fn jump(&self, label: Label, accepts: impl Fn(&Enclosing) -> bool) -> Checked {
        let ends_search = |outer: &&Enclosing| outer.has(label) || **outer == Enclosing::Counted;
        let is_sound = match self.enclosing.iter().rev().find(ends_search) {
            Some(found) => found.has(label) && accepts(found),
            None => self.is_view && self.is_given_out(label),
        };
        require(is_sound, || VerifyError::BadJump(label))
    }

    fn node(&mut self, node: &Node) -> Checked {
        match node {
            Node::Block(operations) => operations.iter().try_for_each(|op| self.operation(op)),
            Node::Sequence { label, body } => self.inside(Enclosing::Sequence(*label), body),
            Node::While { label, body, location } => {
                self.location(*location)?;
                self.inside(Enclosing::While(*label), body)
            }
            Node::Loop(counted) => self.counted(counted),
            Node::IfElse { condition, then, otherwise } => {
                self.condition(condition)?;
                self.inside(Enclosing::Branch, then)?;
                self.inside(Enclosing::Branch, otherwise)
            }
            Node::Break(to) => self.jump(*to, |_| true),
            Node::Continue(to) => self.jump(*to, |found| matches!(found, Enclosing::While(_))),
            Node::Return(values) => {
                let types: Vec<_> =
                    values.iter().map(|value| self.operand(value)).collect::<Checked<_>>()?;
                let matches = types.iter().map(AsRef::as_ref).eq(&self.sdfg.results);
                let is_free = !self.enclosing.contains(&Enclosing::Counted);
                require(is_free && matches, || VerifyError::BadReturn)
            }
        }
    }
}
