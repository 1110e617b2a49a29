//! Moves operations that yield one value throughout into the guard, where they become parameters.
//! That is how bounds and base pointers in memory, such as a `std::vector`'s, become symbols.

use super::Raiser;
use super::value::Needs;
use docc_sdfg::{
    Assumption, Condition, ContainerId, Expr, Memlet, Node, Operand, Operation, Place, Tasklet,
    visit,
};
use std::collections::HashMap;

struct Invariant {
    operation: Operation,
    /// The variables that the body's own copies of it set.
    sites: Vec<ContainerId>,
    is_placed: bool,
}

#[derive(Default)]
pub struct Invariants {
    all: Vec<Invariant>,
    by_text: HashMap<String, usize>,
    /// Those known to be safe in the guard, in an order that works there.
    placed: Vec<(usize, Condition)>,
}

impl Invariants {
    pub fn into_assumptions(self) -> Vec<Assumption> {
        let operation = |index: usize| self.all[index].operation.clone();
        let placed = self.placed.iter().cloned();
        placed
            .map(|(index, when)| Assumption::Invariant { when, operation: operation(index) })
            .collect()
    }
}

impl Raiser<'_> {
    pub(super) fn twin(&self, operand: &Operand) -> Option<Operand> {
        match operand {
            Operand::Constant(_) => Some(operand.clone()),
            Operand::Scalar(id) if self.is_parameter(*id) => Some(operand.clone()),
            Operand::Scalar(id) => self.environment.twin(*id).cloned(),
            Operand::Memory(_) | Operand::Symbolic(..) => None,
        }
    }

    /// A constant or a parameter with the operation's result. `needs` are those of its address.
    pub(super) fn hoist(&mut self, operation: &Operation, needs: &Needs) -> Option<Operand> {
        let output = operation.assigned()?;
        let inputs = match operation.as_load() {
            Some(_) if self.struck_off.invariant_loads.contains(&output) => return None,
            Some(_) if operation.reads(&|id| !self.is_invariant(id)) => return None,
            Some(_) => operation.inputs.clone(),
            None => operation.inputs.iter().map(|input| self.twin(input)).collect::<Option<_>>()?,
        };
        if *operation.as_tasklet()? == Tasklet::Copy && operation.as_load().is_none() {
            return inputs.into_iter().next();
        }
        let mut hoisted = Operation { inputs, output: None, ..operation.clone() };
        let class = hoisted.loaded().next().and_then(|memlet| memlet.class);
        let text = format!("{} {hoisted} {class:?}", self.sdfg.ty(output));
        let index = *self.invariants.by_text.entry(text).or_insert_with(|| {
            hoisted.output = Some(Place::Scalar(self.sdfg.add_twin(output)));
            self.invariants.all.push(Invariant {
                operation: hoisted,
                sites: vec![],
                is_placed: false,
            });
            self.invariants.all.len() - 1
        });
        let parameter = self.invariants.all[index].operation.assigned()?;
        if !self.guessing && !self.invariants.all[index].is_placed {
            let when = self.safe_when(&self.invariants.all[index].operation, needs)?;
            self.invariants.placed.push((index, when));
            self.invariants.all[index].is_placed = true;
            self.parameters.insert(parameter);
        }
        self.invariants.all[index].sites.push(output);
        Some(Operand::Scalar(parameter))
    }

    /// A parameter, or while guessing, one that is hoped for.
    pub(super) fn is_invariant(&self, id: ContainerId) -> bool {
        let is_hoped_for =
            || self.invariants.all.iter().any(|i| i.operation.assigned() == Some(id));
        self.is_parameter(id) || self.guessing && is_hoped_for()
    }

    /// When the guard may run an operation that stands here.
    fn safe_when(&self, operation: &Operation, needs: &Needs) -> Option<Condition> {
        let is_harmless = match (operation.as_tasklet()?, operation.inputs.as_slice()) {
            (_, [Operand::Memory(memlet)]) => self.sdfg.is_readable(memlet),
            (Tasklet::Binary(op), [_, divisor]) if op.is_integer_division() => {
                matches!(divisor, Operand::Constant(value) if value.signed().is_some_and(|n| n > 0))
            }
            _ => true,
        };
        let reached = if is_harmless { Condition::TRUE } else { self.reached_when()? };
        let when = Condition::all(needs.iter().map(|(_, need)| need.clone()).chain([reached]));
        let is_checkable = when != Condition::FALSE && !when.mentions(&|id| !self.is_parameter(id));
        is_checkable.then_some(when)
    }

    /// A condition under which some iteration certainly gets here. It names one such iteration:
    /// each loop's first, or its last where that gives an inner loop more to do.
    fn reached_when(&self) -> Option<Condition> {
        if self.conditional {
            return None;
        }
        let mut spare: Vec<Expr> = Vec::new();
        for (range, frame) in self.scope.loops.iter().zip(&self.frames).rev() {
            let slope = spare.iter().filter_map(|s| s.slope(range.counter)).find(|s| !s.is_zero());
            let is_rising = slope.and_then(|slope| slope.as_constant()).is_some_and(|s| s > 0);
            let chosen =
                if is_rising && !frame.is_test { &range.end - 1 } else { range.start.clone() };
            spare = spare.iter().map(|expr| expr.substitute(range.counter, &chosen)).collect();
            spare.extend((!frame.is_test).then(|| &range.end - &range.start - 1));
            if !spare.iter().all(Expr::is_small) {
                return None;
            }
        }
        let unwrapped = self.frames.iter().flat_map(|frame| &frame.needs).map(|(_, c)| c.clone());
        Some(Condition::all(unwrapped.chain(spare.into_iter().rev().map(Condition::non_negative))))
    }

    /// A load from an array that the body writes is left to dependence analysis, which sees
    /// elements. The guard sees only ranges, so it would mostly fail. Fields of one struct stay.
    pub(super) fn strike_off_overwritten_loads(&mut self, body: &[Node]) {
        let stores: Vec<_> =
            visit::operations(body).into_iter().filter_map(Operation::written).collect();
        for invariant in &self.invariants.all {
            let Some((_, load)) = invariant.operation.as_load() else { continue };
            let is_apart = |store: &&Memlet| {
                let classes = load.class.zip(store.class);
                let is_field = load.subset.offset.as_constant().is_some();
                let after =
                    store.subset.offset.constant_term() - load.subset.offset.constant_term();
                store.base != load.base
                    || classes.is_some_and(|(a, b)| self.sdfg.disjoint_classes.contains(a, b))
                    || is_field
                        && load.subset.bytes.as_constant().is_some_and(|bytes| after >= bytes)
                    || is_field && load.class != store.class && after < 0
            };
            if !stores.iter().all(is_apart) {
                self.struck_off.invariant_loads.extend(&invariant.sites);
            }
        }
    }
}
