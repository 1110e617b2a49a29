//! When LLVM may know which way a branch or a selection goes.

use super::values::all_known;
use super::{Around, Flow, State, join, set};
use crate::Variables;
use crate::folding::reads;
use crate::folding::ways::{Way, Ways};
use docc_sdfg::{Condition, ContainerId, Node, Sdfg, Tasklet, Type, visit};

/// What LLVM would have to know to tell which way some code goes.
#[derive(Clone, Default)]
pub(super) struct Choice {
    decided: Ways,
    /// It may give each way a copy of the loop.
    is_steady: bool,
    subjects: Variables,
}

impl Choice {
    pub(super) fn include(&mut self, other: Choice) {
        self.decided.add(other.decided);
        self.is_steady |= other.is_steady;
        self.subjects.extend(other.subjects);
    }
}

pub(super) fn tested(body: &[Node]) -> Variables {
    let selects = visit::operations(body)
        .into_iter()
        .filter(|one| one.as_tasklet() == Some(&Tasklet::Select));
    let mut tested: Variables = selects.filter_map(|one| one.inputs[0].as_scalar()).collect();
    visit::nodes(body, &mut |node| {
        if let Node::IfElse { condition, .. } = node {
            condition.for_each_read(&mut |id| tested.extend([id]));
        }
    });
    tested
}

/// Inside a branch, LLVM knows how an earlier choice on the same test went.
pub(super) fn confirm_retested(sdfg: &Sdfg, state: &mut State, choice: &Choice) {
    let is_shared =
        |id: &ContainerId| choice.subjects.contains(id) && !matches!(sdfg.ty(*id), Type::Float(_));
    for ways in state.values_mut() {
        let confirmed = ways.clone().filter(|way| way.retested.iter().any(is_shared));
        ways.add(confirmed.into_iter().map(|way| Way { retested: Variables::new(), ..way }));
    }
}

impl Flow<'_> {
    pub(super) fn merge(
        &self,
        node: &Node,
        ends: [Option<State>; 2],
        choice: Choice,
    ) -> Option<State> {
        match ends {
            [a @ Some(_), b @ Some(_)] => Some(self.chosen(node, join(a, b)?, choice)),
            [a, b] => a.or(b),
        }
    }

    /// Where the paths through `node` meet.
    pub(super) fn chosen(&self, node: &Node, mut state: State, mut choice: Choice) -> State {
        let mut merged = visit::assigned(std::slice::from_ref(node));
        merged.retain(|&id| self.definitions.get(id).is_none());
        choice.subjects.extend(&merged);
        for id in merged {
            let either = state.remove(&id).unwrap_or_default();
            set(&mut state, id, self.one_of(id, either, &choice));
        }
        state
    }

    pub(super) fn one_of(&self, id: ContainerId, either: Ways, choice: &Choice) -> Ways {
        let threaded = Way { retested: &choice.subjects | &[id].into(), ..Way::passing() };
        // A steady choice among constants is made in front of the loop, which stays one.
        let is_unswitched = choice.is_steady && !self.folding.values.contains_key(&id);
        let copied = if is_unswitched { Way::passing() } else { threaded };
        either.given(&choice.decided.clone().passing().or(copied.into()))
    }

    /// Meets a test.
    pub(super) fn choice(&mut self, condition: &Condition, state: &State) -> Choice {
        let mut choice = Choice::default();
        // One part can decide the whole.
        condition.for_each_leaf(&mut |leaf| {
            let mut read = Variables::new();
            leaf.for_each_read(&mut |id| read.extend([id]));
            choice.decided.add(all_known(state, &read));
            let inner = self.loops.last();
            choice.is_steady |= inner.is_some_and(|inner| inner.peeling.varying.is_disjoint(&read));
            read.into_iter().for_each(|id| self.add_subjects(id, &mut choice.subjects));
        });
        choice.decided.add(self.by_counters(&choice.subjects));
        let confirmed =
            self.suspects.extract_if(.., |way| !way.retested.is_disjoint(&choice.subjects));
        self.hazards.inside.add(confirmed);
        choice
    }

    /// A flag, and the values that it is about.
    fn add_subjects(&self, id: ContainerId, subjects: &mut Variables) {
        let is_flag = subjects.insert(id) && *self.sdfg.ty(id) == Type::BOOL;
        if let Some(definition) = self.definitions.get(id).filter(|_| is_flag) {
            reads(&definition.inputs).into_iter().for_each(|id| self.add_subjects(id, subjects));
        }
    }

    /// Peeling or partial unrolling may decide any test of an innermost loop's counter, and a
    /// counter's range some tests of any.
    fn by_counters(&self, subjects: &Variables) -> Ways {
        let is_number = |id: &&ContainerId| matches!(self.sdfg.ty(**id), Type::Int(2..));
        let is_tested = |around: &&Around| {
            let counters: Vec<_> = match around.counted {
                Some(counted) => vec![counted.counter],
                None => around.peeling.carried.iter().filter(is_number).copied().collect(),
            };
            let follows = |&id| counters.iter().any(|&one| self.definitions.follows(id, one));
            subjects.iter().filter(is_number).any(follows)
        };
        self.loops.iter().filter(is_tested).flat_map(|around| around.deciding.clone()).collect()
    }
}
