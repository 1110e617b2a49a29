//! Finds products and calls whose operands are constants only in some iterations or on some paths,
//! as in the first step of `s = 0.3; for (j = 0; j < 16; j++) s = s * 0.7 + a[j];`.
//!
//! LLVM folds them wherever it gives that case code of its own: by unrolling, peeling, vectorising
//! or unswitching a loop, or threading a jump. Its heuristics decide that, and would decide otherwise
//! for a region's loops. So this follows the cases that could get such code, whether or not they will.

mod choices;
mod values;

use super::definitions::Definitions;
use super::peeling::{Peel, Peeling};
use super::ways::{Digits, Way, Ways};
use super::{Foldable, Folding, candidates, closed_forms, unrolling};
use crate::{Refusal, Variables};
use choices::{Choice, confirm_retested, tested};
use docc_sdfg::{ContainerId, Label, Loop, Node, Operand, Sdfg, Type, visit};
use std::collections::BTreeMap;
use values::{all_known, value};

const MAX_STEPS: usize = 200_000;

/// The variables that may be constants. An array on the stack stands for all its elements.
type State = BTreeMap<ContainerId, Ways>;

/// The ways in which folding may change the bits.
#[derive(Default)]
pub(super) struct Hazards {
    pub inside: Ways,
    /// In the code that takes the region's results.
    pub results: Ways,
}

pub(super) fn hazards(sdfg: &Sdfg, folding: &Folding) -> Result<Hazards, Refusal> {
    if sdfg.original.foldable_results.is_empty() && !candidates::exist(sdfg, folding) {
        return Ok(Hazards::default());
    }
    let mut flow = Flow {
        sdfg,
        folding,
        definitions: Definitions::new(&sdfg.body),
        tested: tested(&sdfg.body),
        loops: Vec::new(),
        targets: Vec::new(),
        hazards: Hazards::default(),
        suspects: Vec::new(),
        steps: 0,
    };
    let known = |id| Some((id, Way::from(folding.values.get(&id)?).into()));
    flow.body(&sdfg.body, sdfg.parameters().into_iter().filter_map(known).collect());
    if flow.steps > MAX_STEPS { Err(Refusal::TooComplex) } else { Ok(flow.hazards) }
}

impl From<&Foldable> for Way {
    fn from(foldable: &Foldable) -> Way {
        let Foldable { parameters, unrolled, .. } = foldable.clone();
        Way { parameters, unrolled, ..Way::default() }
    }
}

struct Flow<'a> {
    sdfg: &'a Sdfg,
    folding: &'a Folding,
    definitions: Definitions<'a>,
    /// What any test reads.
    tested: Variables,
    loops: Vec<Around<'a>>,
    targets: Vec<Target>,
    hazards: Hazards,
    /// Hazards that wait for a later test in this iteration.
    suspects: Vec<Way>,
    steps: usize,
}

struct Around<'a> {
    counted: Option<&'a Loop>,
    peeling: Peeling,
    /// The ways in which LLVM may decide a test of its counter.
    deciding: Ways,
}

/// The states at the jumps to a label, and what decides whether they are taken.
struct Target {
    label: Label,
    breaks: Option<State>,
    continues: Option<State>,
    choice: Choice,
}

fn join(a: Option<State>, b: Option<State>) -> Option<State> {
    let (mut a, b) = match (a, b) {
        (Some(a), Some(b)) => (a, b),
        (a, b) => return a.or(b),
    };
    b.into_iter().for_each(|(id, ways)| _ = a.entry(id).or_default().add(ways));
    Some(a)
}

fn set(state: &mut State, id: ContainerId, ways: Ways) {
    if ways.is_empty() {
        state.remove(&id)
    } else {
        state.insert(id, ways)
    };
}

impl<'a> Flow<'a> {
    /// `None` if its end is not reached.
    fn body(&mut self, body: &'a [Node], state: State) -> Option<State> {
        body.iter().try_fold(state, |state, node| self.node(node, state))
    }

    fn node(&mut self, node: &'a Node, mut state: State) -> Option<State> {
        self.steps += 1 + state.len() / 8;
        match node {
            _ if self.steps > MAX_STEPS => None,
            Node::Block(operations) => {
                operations.iter().for_each(|operation| self.operation(operation, &mut state));
                Some(state)
            }
            Node::IfElse { condition, then, otherwise } => {
                let choice = self.choice(condition, &state);
                if visit::escapes(std::slice::from_ref(node)) {
                    self.targets
                        .iter_mut()
                        .for_each(|target| target.choice.include(choice.clone()));
                }
                confirm_retested(self.sdfg, &mut state, &choice);
                let ends = [self.body(then, state.clone()), self.body(otherwise, state)];
                self.merge(node, ends, choice)
            }
            Node::Sequence { label, body } => {
                let (end, target) = self.labelled(*label, body, state);
                match target.breaks {
                    // They may have been several.
                    Some(breaks) => {
                        Some(self.chosen(node, join(end, Some(breaks))?, target.choice))
                    }
                    None => end,
                }
            }
            Node::Loop(counted) => self.repeat(Some(counted), None, &counted.body, state),
            Node::While { label, body, .. } => self.repeat(None, Some(*label), body, state),
            Node::Break(label) | Node::Continue(label) => {
                let target = self.targets.iter_mut().rfind(|target| target.label == *label)?;
                let is_break = matches!(node, Node::Break(_));
                let arrived = if is_break { &mut target.breaks } else { &mut target.continues };
                *arrived = join(arrived.take(), Some(state));
                None
            }
            Node::Return(results) => {
                for &position in &self.sdfg.original.foldable_results {
                    let ways = self.returned(&results[position], &state);
                    // The lifter looks for tests that later code repeats.
                    let is_lasting = |way: &Way| way.retested.is_empty() && way.skipped.is_empty();
                    self.hazards.results.add(ways.filter(is_lasting));
                }
                None
            }
        }
    }

    fn returned(&self, result: &Operand, state: &State) -> Ways {
        let ty = self.sdfg.operand_type(result);
        let ways = match (&ty, visit::loops(&self.sdfg.body).first()) {
            // How far it has moved may be a constant.
            (Type::Pointer, Some(root)) => all_known(state, &root.extent().symbols()),
            _ => value(state, result),
        };
        // LLVM may sum it over the loops around, although it is no constant in any of their iterations.
        let may_be_summed = self.sdfg.original.is_nested && ty.is_symbolic();
        let summed = ways.clone().filter(|way| may_be_summed && way.unrolled.is_empty());
        ways.or(summed.into_iter().map(|way| Way { parameters: Variables::new(), ..way }).collect())
    }

    fn labelled(
        &mut self,
        label: Label,
        body: &'a [Node],
        state: State,
    ) -> (Option<State>, Target) {
        self.targets.push(Target {
            label,
            breaks: None,
            continues: None,
            choice: Choice::default(),
        });
        let end = self.body(body, state);
        (end, self.targets.pop().expect("it was pushed above"))
    }

    fn repeat(
        &mut self,
        counted: Option<&'a Loop>,
        label: Option<Label>,
        body: &'a [Node],
        before: State,
    ) -> Option<State> {
        let peeling = Peeling::new(&self.definitions, counted, body);
        let (assigned, carried) = (peeling.assigned.clone(), peeling.carried.clone());
        let innermost = self.innermost(body);
        let unrolled = match counted {
            Some(counted) => self.unrolled(counted),
            None => innermost.clone().filter(|_| peeling.is_window),
        };
        let early: Vec<Peel> =
            peeling.peels.iter().filter(|&one| *one != Peel::Last).cloned().collect();
        let later = unrolled.clone().or(happening(&early, &before).given(&innermost)).passing();
        let is_plain =
            counted.is_some_and(|one| self.sdfg.original.plain_loops.contains(&one.counter));
        let first =
            if is_plain { later.clone() } else { later.clone().or(innermost.clone().passing()) };

        let mut head = before.clone();
        for &id in &assigned {
            let entering = head.remove(&id).filter(|_| carried.contains(&id)).unwrap_or_default();
            set(&mut head, id, entering.given(&first));
        }
        let at_end =
            counted.map(|one| self.last_iterations(one, &before, &innermost)).unwrap_or_default();
        if let Some(counted) = counted {
            let peeled =
                peeling.peels.iter().flat_map(|peel| peeled_counter(counted, peel, &before));
            let copied = peeled.collect::<Ways>().given(&innermost);
            set(&mut head, counted.counter, unrolled.clone().or(copied).or(at_end.clone()));
        }

        let arrays = peeling.written.clone();
        let deciding = if peeling.has_one_sided_test { Ways::always() } else { innermost };
        self.loops.push(Around { counted, peeling, deciding });
        let waiting = std::mem::take(&mut self.suspects);
        let last = loop {
            let (end, last) = match label {
                Some(label) => {
                    let (end, target) = self.labelled(label, body, head.clone());
                    (join(end, target.continues), target.breaks)
                }
                None => {
                    let end = self.body(body, head.clone());
                    (end.clone(), end)
                }
            };
            self.suspects.clear();
            let mut has_grown = false;
            for (id, ways) in end.into_iter().flatten() {
                let again = match carried.contains(&id) {
                    true => ways.filter(|way| way.retested.is_empty()).given(&later),
                    false if arrays.contains(&id) => ways,
                    false => continue,
                };
                has_grown |= !again.is_empty() && head.entry(id).or_default().add(again);
            }
            if !has_grown {
                break last;
            }
        };
        self.suspects = waiting;
        self.loops.pop();

        let (mut after, skipped) = (last?, self.skipped(counted));
        let seen_last = unrolled.clone().or(at_end);
        for id in assigned {
            let ways = after.remove(&id).unwrap_or_default().filter(|way| way.retested.is_empty());
            let lasting = ways.clone().filter(|way| !way.is_passing).passing();
            let untouched = before.get(&id).cloned().unwrap_or_default();
            let untouched = untouched.filter(|way| way.digits > Digits::Zero).given(&skipped);
            let copied = ways.given(if carried.contains(&id) { &unrolled } else { &seen_last });
            let summed =
                counted.filter(|_| carried.contains(&id)).map(|one| self.summed(one, id, &before));
            set(&mut after, id, lasting.or(copied).or(untouched).or(summed.unwrap_or_default()));
        }
        Some(after)
    }

    fn summed(&self, counted: &Loop, id: ContainerId, before: &State) -> Ways {
        let is_known = matches!(self.sdfg.ty(id), Type::Int(_)) && before.contains_key(&id);
        let inputs = is_known.then(|| closed_forms::inputs(counted, id)).flatten();
        inputs.map(|inputs| all_known(before, &inputs).passing()).unwrap_or_default()
    }

    fn unrolled(&self, counted: &Loop) -> Ways {
        self.folding.values.get(&counted.counter).map(Way::from).into_iter().collect()
    }

    /// These can get code of their own however long the loop is.
    fn last_iterations(&self, counted: &Loop, state: &State, innermost: &Ways) -> Ways {
        let bounds = all_known(state, &counted.extent().symbols()).passing();
        if bounds.is_empty() || unrolling::may_be_sunk(self.sdfg, counted) {
            return bounds;
        }
        bounds.given(innermost).filter(|_| unrolling::may_be_vectorised(self.sdfg, counted))
    }

    fn innermost(&self, body: &[Node]) -> Ways {
        let stays = |body: &[Node]| !Peeling::new(&self.definitions, None, body).is_window;
        if visit::any_node(body, &|node| matches!(node, Node::While { body, .. } if stays(body))) {
            return Ways::default();
        }
        visit::loops(body)
            .into_iter()
            .fold(Ways::always(), |all, one| all.given(&self.unrolled(one)))
    }

    /// The loop around may be unswitched on whether this one is entered, or a later test may repeat that.
    fn skipped(&self, counted: Option<&Loop>) -> Ways {
        let parameters = self.sdfg.parameters();
        let way = match counted.filter(|one| one.extent().symbols().is_subset(&parameters)) {
            Some(counted) => Way { skipped: [counted.counter].into(), ..Way::passing() },
            None => Way { retested: self.tested.clone(), ..Way::passing() },
        };
        way.into()
    }
}

/// The ways in which one of `peels` may come about.
fn happening(peels: &[Peel], state: &State) -> Ways {
    let ways = peels.iter().flat_map(|peel| match peel {
        Peel::Given(needed) => all_known(state, needed),
        Peel::First(_) | Peel::Last => Ways::always(),
    });
    ways.collect::<Ways>().passing()
}

fn peeled_counter(counted: &Loop, peel: &Peel, state: &State) -> Ways {
    let position = if *peel == Peel::Last { &counted.end } else { &counted.start };
    let ways = happening(std::slice::from_ref(peel), state);
    ways.given(&all_known(state, &position.symbols())).with_digits(peel.digits(&counted.start))
}
