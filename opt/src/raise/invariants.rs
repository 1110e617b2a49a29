//! Moves operations that yield one value throughout into the guard, where they become parameters.
//! That is how bounds and base pointers in memory, such as a `std::vector`'s, become symbols.

use super::Raiser;
use super::value::Needs;
use crate::origins::Origins;
use docc_sdfg::{
    Assumption, Condition, ContainerId, Expr, Memlet, Node, Operand, Operation, Place, Tasklet,
    Type,
};
use std::collections::{BTreeMap, HashMap};

/// Past this, operations stay in the body.
const MAX_INVARIANTS: usize = 256;

struct Invariant {
    operation: Operation,
    /// The variables that the body's own copies of it set.
    sites: Vec<ContainerId>,
    is_placed: bool,
    /// How many of the body's stores come before the latest of its sites.
    stores_before: usize,
    /// The loads that its operands, or its being reached, depend on. With each, how many stores
    /// the original may have made before it loaded that value.
    rests_on: BTreeMap<usize, usize>,
}

/// When the guard may run an operation.
struct Safety {
    when: Condition,
    /// That is so because the original gets there in the first iteration of every loop, or has been
    /// seen to get there before any store that matters.
    is_first: bool,
}

#[derive(Default)]
pub struct Invariants {
    all: Vec<Invariant>,
    by_text: HashMap<String, usize>,
    /// Those known to be safe in the guard, in an order that works there.
    placed: Vec<(usize, Condition)>,
    /// The body's stores so far, in the order of the text.
    pub stores: Vec<Memlet>,
    /// The variables that stand in for memory which the body writes.
    cells: Vec<ContainerId>,
}

impl Invariants {
    pub fn assumptions(&self) -> Vec<Assumption> {
        let assumption = |(index, when): &(usize, Condition)| Assumption::Invariant {
            when: when.clone(),
            operation: self.all[*index].operation.clone(),
        };
        self.placed.iter().map(assumption).collect()
    }

    /// The original may load a cell anywhere in the body, so after any of its stores.
    pub fn note_cell(&mut self, variable: ContainerId) {
        self.cells.push(variable);
        let loads = self.all.iter_mut().filter(|invariant| invariant.sites.contains(&variable));
        loads.for_each(|load| load.stores_before = usize::MAX);
    }

    fn defining(&self, parameter: ContainerId) -> Option<usize> {
        self.all.iter().position(|invariant| invariant.operation.assigned() == Some(parameter))
    }

    fn place(&mut self, index: usize, Safety { when, is_first }: Safety) {
        let mut inputs = Vec::new();
        when.for_each_read(&mut |id| inputs.extend(self.defining(id)));
        self.all[index].operation.for_each_read(&mut |id| inputs.extend(self.defining(id)));
        let mut loads = Vec::new();
        for input in inputs {
            loads.extend(self.all[input].rests_on.keys());
            loads.extend(self.all[input].operation.as_load().map(|_| input));
        }
        let stores = |load: usize| if is_first { self.all[load].stores_before } else { usize::MAX };
        self.all[index].rests_on = loads.into_iter().map(|load| (load, stores(load))).collect();
        self.all[index].is_placed = true;
        self.placed.push((index, when));
    }
}

impl Raiser<'_> {
    pub(super) fn twin(&self, operand: &Operand) -> Option<Operand> {
        match operand {
            Operand::Constant(_) => Some(operand.clone()),
            Operand::Scalar(id) if self.is_invariant(*id) => Some(operand.clone()),
            Operand::Scalar(id) => self.environment.twin(*id).cloned(),
            Operand::Memory(_) | Operand::Symbolic(..) => None,
        }
    }

    /// A constant or a parameter with the operation's result. `needs` are those of its address.
    pub(super) fn hoist(&mut self, operation: &Operation, needs: &Needs) -> Option<Operand> {
        let output = operation.assigned()?;
        let inputs = match operation.as_load() {
            _ if self.struck_off.invariants.contains(&output) => return None,
            Some(_) if operation.reads(&|id| !self.is_invariant(id)) => return None,
            Some(_) => operation.inputs.clone(),
            None => operation.inputs.iter().map(|input| self.twin(input)).collect::<Option<_>>()?,
        };
        if *operation.as_tasklet()? == Tasklet::Copy && operation.as_load().is_none() {
            return inputs.into_iter().next();
        }
        let hoisted = Operation { inputs, output: None, ..operation.clone() };
        self.hoist_for(output, &self.sdfg.ty(output).clone(), hoisted, needs)
    }

    /// A parameter with the result of an operation on parameters, for the one that sets `site`.
    pub(super) fn hoist_for(
        &mut self,
        site: ContainerId,
        ty: &Type,
        mut hoisted: Operation,
        needs: &Needs,
    ) -> Option<Operand> {
        if self.struck_off.invariants.contains(&site) {
            return None;
        }
        let class = hoisted.loaded().next().and_then(|memlet| memlet.class);
        let text = format!("{ty} {hoisted} {class:?}");
        if self.invariants.all.len() >= MAX_INVARIANTS
            && !self.invariants.by_text.contains_key(&text)
        {
            return None;
        }
        let index = *self.invariants.by_text.entry(text).or_insert_with(|| {
            let name = self.sdfg.containers[site].name.clone();
            hoisted.output = Some(Place::Scalar(self.sdfg.add_variable(&name, ty.clone())));
            self.invariants.all.push(Invariant {
                operation: hoisted,
                sites: vec![],
                is_placed: false,
                stores_before: 0,
                rests_on: BTreeMap::new(),
            });
            self.invariants.all.len() - 1
        });
        let parameter = self.invariants.all[index].operation.assigned()?;
        if !self.guessing && !self.invariants.all[index].is_placed {
            let operation = &self.invariants.all[index].operation;
            let mut safety = self.safety(site, operation, needs)?;
            // A library node reads what all the iterations do.
            safety.is_first &= operation.as_tasklet().is_some();
            if !safety.is_first {
                let even = self.row_pointers.checks.iter().copied().map(Condition::Flag);
                safety.when = Condition::all(even.chain([safety.when]));
            }
            self.invariants.place(index, safety);
            self.parameters.insert(parameter);
        }
        self.invariants.all[index].sites.push(site);
        self.invariants.all[index].stores_before = self.invariants.stores.len();
        Some(Operand::Scalar(parameter))
    }

    /// A parameter, or while guessing, one that is hoped for.
    pub(super) fn is_invariant(&self, id: ContainerId) -> bool {
        self.is_parameter(id) || self.guessing && self.invariants.defining(id).is_some()
    }

    fn may_trap(&self, operation: &Operation) -> bool {
        match (operation.as_tasklet(), operation.inputs.as_slice()) {
            (None, _) => true,
            (_, [Operand::Memory(memlet)]) => !self.sdfg.is_readable(memlet),
            (Some(Tasklet::Binary(op)), [_, divisor]) if op.is_integer_division() => {
                !matches!(divisor, Operand::Constant(value) if value.signed().is_some_and(|n| n > 0))
            }
            _ => false,
        }
    }

    /// For an operation that stands here.
    fn safety(&self, site: ContainerId, operation: &Operation, needs: &Needs) -> Option<Safety> {
        let always = Safety { when: Condition::TRUE, is_first: true };
        let seen = || {
            let flag = self.hopes.reached?.get(&site)?;
            Some(Safety { when: Condition::Flag(*flag), is_first: true })
        };
        let reached = if self.may_trap(operation) { self.reached().or_else(seen)? } else { always };
        let when = Condition::all(needs.iter().map(|(_, need)| need.clone()).chain([reached.when]));
        let is_checkable = when != Condition::FALSE && !when.mentions(&|id| !self.is_parameter(id));
        is_checkable.then_some(Safety { when, ..reached })
    }

    /// A condition under which some iteration certainly gets here. It names one such iteration:
    /// each loop's first, or its last where that gives an inner loop more to do.
    fn reached(&self) -> Option<Safety> {
        if self.conditional {
            return None;
        }
        let (mut spare, mut is_first) = (Vec::<Expr>::new(), true);
        for (range, frame) in self.scope.loops.iter().zip(&self.frames).rev() {
            let slope = spare.iter().filter_map(|s| s.slope(range.counter)).find(|s| !s.is_zero());
            let is_rising = slope.and_then(|slope| slope.as_constant()).is_some_and(|s| s > 0);
            let chosen =
                if is_rising && !frame.is_test { &range.end - 1 } else { range.start.clone() };
            is_first &= chosen == range.start;
            spare = spare.iter().map(|expr| expr.substitute(range.counter, &chosen)).collect();
            spare.extend((!frame.is_test).then(|| &range.end - &range.start - 1));
            if !spare.iter().all(Expr::is_small) {
                return None;
            }
        }
        let needs = self.frames.iter().flat_map(|frame| &frame.needs).chain(&self.settled_on);
        let unwrapped = needs.map(|(_, need)| need.clone());
        let when =
            Condition::all(unwrapped.chain(spare.into_iter().rev().map(Condition::non_negative)));
        Some(Safety { when, is_first })
    }

    /// The guard checks that loads are invariant only after it has used them. So whatever could
    /// trap must not rest on a load that the original may have overwritten by then.
    pub(super) fn strike_off_unsafe_operations(&mut self, body: &[Node]) {
        let origins = Origins::new(self.sdfg, body);
        let Invariants { all, stores, .. } = &self.invariants;
        let is_intact = |(&load, &count): (&usize, &usize)| {
            let apart = |load: &Memlet, store: &Memlet| {
                self.sdfg.classes_differ(load, store) || origins.are_apart(load.base, store.base)
            };
            all[load]
                .operation
                .loaded()
                .all(|load| stores.iter().take(count).all(|store| apart(load, store)))
        };
        let is_unsafe =
            |one: &&Invariant| self.may_trap(&one.operation) && !one.rests_on.iter().all(is_intact);
        let sites: Vec<ContainerId> =
            all.iter().filter(is_unsafe).flat_map(|one| one.sites.clone()).collect();
        self.struck_off.invariants.extend(sites);
    }

    /// A load from an array that the body writes is left to dependence analysis, which sees
    /// elements. The guard sees only ranges, so it would mostly fail. Fields of one struct stay.
    pub(super) fn strike_off_overwritten_loads(&mut self) {
        for invariant in &self.invariants.all {
            let Some((_, load)) = invariant.operation.as_load() else { continue };
            let is_apart = |store: &Memlet| {
                let is_field = load.subset.offset.as_constant().is_some();
                let after =
                    store.subset.offset.constant_term() - load.subset.offset.constant_term();
                store.base != load.base
                    || self.sdfg.classes_differ(load, store)
                    || is_field
                        && load.subset.bytes.as_constant().is_some_and(|bytes| after >= bytes)
                    || is_field && load.class != store.class && after < 0
            };
            if !self.invariants.stores.iter().all(is_apart) {
                let sites = invariant.sites.iter();
                self.struck_off
                    .invariants
                    .extend(sites.filter(|id| !self.invariants.cells.contains(id)));
            }
        }
    }
}
