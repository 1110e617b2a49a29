//! Whether splitting a nest could show LLVM new constants that change its bits.
//!
//! An edge of one iteration has a constant counter, and a decided test may choose a literal. LLVM
//! rounds a product of two constants before adding to it, and evaluates calls in its own way.

use crate::folding::foldable_operands;
use docc_sdfg::{
    BinaryOp, Constant, ContainerId, MathFn, Node, Operand, Operation, Sdfg, Tasklet, visit,
};
use std::collections::BTreeMap;

const MAX_STEPS: usize = 50_000;

/// The most that a value may turn out to be, on some path.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Known {
    Never,
    /// As padding is. A product with it is exact.
    Zero,
    Constant,
}

/// An array stands for all its elements.
type State = BTreeMap<ContainerId, Known>;

pub fn may_fold(sdfg: &Sdfg, nest: &[Node]) -> bool {
    may_fold_given(sdfg, nest, &sdfg.parameters())
}

/// The same, where LLVM knows nothing of the values that are `given`.
pub(crate) fn may_fold_given(sdfg: &Sdfg, nest: &[Node], given: &crate::Variables) -> bool {
    let tables = sdfg.containers.iter().filter(|(_, it)| it.object.constant || it.object.may_fold);
    let stores = visit::operations(nest).into_iter().filter_map(Operation::written);
    let written: crate::Variables = stores.map(|to| to.base).collect();
    // What is set before the nest may be a literal.
    let earlier = crate::liveness::exposed(nest)
        .into_iter()
        .filter(|id| !given.contains(id) && !sdfg.storage(*id).is_transient());
    let known = tables.map(|(id, _)| id).filter(|id| !written.contains(id)).chain(earlier);
    let mut flow = Flow { sdfg, jumped: State::new(), steps: 0, folds: false };
    flow.body(nest, &mut known.map(|id| (id, Known::Constant)).collect());
    flow.folds
}

struct Flow<'a> {
    sdfg: &'a Sdfg,
    /// Joins the states at the jumps that have not arrived yet.
    jumped: State,
    steps: usize,
    folds: bool,
}

fn join(state: &mut State, other: &State) {
    for (&id, &known) in other {
        let own = state.entry(id).or_insert(known);
        *own = known.max(*own);
    }
}

impl Flow<'_> {
    fn body(&mut self, body: &[Node], state: &mut State) {
        for node in body {
            self.folds |= self.steps > MAX_STEPS;
            match node {
                _ if self.folds => return,
                Node::Block(all) => all.iter().for_each(|one| self.operation(one, state)),
                Node::IfElse { then, otherwise, .. } => {
                    let mut taken = state.clone();
                    self.body(then, &mut taken);
                    self.body(otherwise, state);
                    join(state, &taken);
                }
                Node::Loop(counted) => {
                    state.insert(counted.counter, Known::Constant);
                    let skipped = state.clone();
                    self.repeat(&counted.body, state);
                    if counted.extent().as_constant().is_none_or(|length| length < 1) {
                        join(state, &skipped);
                    }
                }
                Node::While { body, .. } => self.repeat(body, state),
                Node::Sequence { body, .. } => self.labelled(body, state),
                Node::Break(_) | Node::Continue(_) | Node::Return(_) => {
                    join(&mut self.jumped, state)
                }
            }
        }
    }

    fn labelled(&mut self, body: &[Node], state: &mut State) {
        let outer = std::mem::take(&mut self.jumped);
        self.body(body, state);
        join(state, &self.jumped);
        join(&mut self.jumped, &outer);
    }

    fn repeat(&mut self, body: &[Node], state: &mut State) {
        let mut on_entry = state.clone();
        loop {
            self.labelled(body, state);
            let before = on_entry.clone();
            join(&mut on_entry, state);
            if on_entry == before {
                return;
            }
            *state = on_entry.clone();
        }
    }

    fn operation(&mut self, operation: &Operation, state: &mut State) {
        self.steps += 1;
        let of = |id| state.get(&id).copied().unwrap_or(Known::Never);
        let known = |operand: &Operand| match operand {
            Operand::Constant(Constant::Zero(_) | Constant::Bits(_, 0)) => Known::Zero,
            Operand::Constant(_) => Known::Constant,
            Operand::Scalar(id) => of(*id),
            Operand::Memory(from) => of(from.base),
            // A counter's bounds may cancel the rest.
            Operand::Symbolic(expr, _) if expr.mentions(&|id| of(id) > Known::Never) => {
                Known::Constant
            }
            Operand::Symbolic(expr, _) if expr.degree() == 0 => Known::Constant,
            Operand::Symbolic(..) => Known::Never,
        };
        let is_product = operation.as_tasklet().is_some();
        let least = if is_product { Known::Constant } else { Known::Zero };
        self.folds |= foldable_operands(operation).into_iter().any(|set| {
            set.iter().all(|operand| known(operand) >= least)
                && !set.iter().all(|operand| matches!(operand, Operand::Constant(_)))
        });
        let inputs: Vec<Known> = operation.inputs.iter().map(known).collect();
        let result = match (operation.as_tasklet(), inputs.as_slice()) {
            (Some(Tasklet::Select), [_, a, b]) => *a.max(b),
            (_, all) if all.contains(&Known::Never) || all.is_empty() => Known::Never,
            (Some(Tasklet::Binary(BinaryOp::Mul | BinaryOp::FMul)), [a, b]) => *a.min(b),
            (Some(Tasklet::Math(MathFn::FMulAdd)), [a, b, c]) => *a.min(b).max(c),
            (Some(Tasklet::Copy | Tasklet::Cast(_) | Tasklet::FNeg), [only]) => *only,
            (
                Some(Tasklet::Binary(
                    BinaryOp::Add | BinaryOp::Sub | BinaryOp::FAdd | BinaryOp::FSub,
                )),
                [a, b],
            ) => *a.max(b),
            _ => Known::Constant,
        };
        if let Some(id) = operation.assigned() {
            state.insert(id, result);
        } else if let Some(to) =
            operation.written().filter(|to| self.sdfg.storage(to.base).is_transient())
        {
            join(state, &[(to.base, result)].into());
        }
    }
}
