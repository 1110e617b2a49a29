//! Keeps the bits that constant folding gives the original.
//!
//! Once clang has inlined a function and knows its arguments, it rounds a constant `a * b` before
//! adding to it, and turns `pow(x, 2)` into a product. An outlined region never sees those
//! constants. So the guard asks whether they are known, and the region then does the same, or
//! leaves the call to the original.

mod candidates;
mod closed_forms;
mod definitions;
mod passing;
mod peeling;
mod pinning;
mod positions;
mod unrolling;
mod ways;

use crate::bounds::{Range, Scope};
use crate::{Refusal, Variables};
use docc_sdfg::{
    Assumption, BinaryOp, Callee, Condition, Constant, ContainerId, Effects, FloatKind, Loop,
    MathFn, Node, Operand, Operation, OperationKind, Original, Reason, Sdfg, Storage, Tasklet,
    Type, visit,
};
use passing::Hazards;
use std::collections::BTreeMap;
use ways::Way;

/// A value that is a constant if some parameters are.
#[derive(Clone, Default, PartialEq)]
struct Foldable {
    parameters: Variables,
    /// It also takes these loops, by their counters, to be unrolled.
    unrolled: Variables,
    /// Whether clang sees that depends on its heuristics.
    is_doubtful: bool,
}

impl Foldable {
    fn and(mut self, other: &Foldable) -> Foldable {
        self.parameters.extend(&other.parameters);
        self.unrolled.extend(&other.unrolled);
        Foldable { is_doubtful: self.is_doubtful || other.is_doubtful, ..self }
    }
}

#[derive(Default)]
struct Folding {
    /// A variable with no entry is never a constant.
    values: BTreeMap<ContainerId, Foldable>,
    /// By counter, the condition under which a loop is too long to unroll.
    too_long: BTreeMap<ContainerId, Condition>,
    /// By counter, the condition under which a loop is entered.
    entered: BTreeMap<ContainerId, Condition>,
    /// By counter, the longest that a loop may be and yet be unrolled.
    limits: BTreeMap<ContainerId, i128>,
    always_short: Variables,
}

/// For a region that keeps its loops as they are.
pub fn follow_constant_folding(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    follow(sdfg).map(drop)
}

/// For a region that is to be scheduled.
pub fn follow_and_pin_folding(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let lacks_fma = sdfg.original.lacks_fma;
    let folding = follow(sdfg)?;
    pinning::pin(sdfg, &folding, lacks_fma);
    Ok(())
}

fn follow(sdfg: &mut Sdfg) -> Result<Folding, Refusal> {
    let seen = positions::as_unrolling_sees(sdfg);
    let folding = Folding::new(&seen);
    let Hazards { inside, results } = passing::hazards(&seen, &folding)?;
    inside.into_iter().try_for_each(|way| folding.leave_to_original(sdfg, &way))?;
    results.into_iter().try_for_each(|way| folding.leave_results_to_original(sdfg, &way))?;
    sdfg.original = Original::default();
    let mut body = std::mem::take(&mut sdfg.body);
    let mut outcome = Ok(());
    visit::nodes_mut(&mut body, &mut |node| {
        let Node::Block(operations) = node else { return };
        for mut operation in std::mem::take(operations) {
            for folded in folding.hazards(&operation) {
                if folding.certainly_unfuses(sdfg, &operation, &folded) {
                    operations.extend(unfuse_when_known(sdfg, &mut operation, &folded));
                } else if let Err(refusal) = folding.leave_to_original(sdfg, &(&folded).into()) {
                    outcome = Err(refusal);
                }
            }
            operations.push(operation);
        }
    });
    sdfg.body = body;
    outcome.map(|()| folding)
}

/// Whether the guard has a question about constants.
pub fn depends_on_folding(sdfg: &Sdfg) -> bool {
    sdfg.assumptions.iter().any(|assumption| {
        matches!(
            assumption,
            Assumption::Known { .. }
                | Assumption::Holds { reason: Reason::NotFolded | Reason::ResultsNotFolded, .. }
        )
    })
}

/// Whether its bits rest on LLVM folding literals in the region as it does in the original.
pub fn leaves_literals_to_fold(sdfg: &Sdfg) -> bool {
    let folding = Folding::new(sdfg);
    let operations = visit::operations(&sdfg.body).into_iter();
    operations.flat_map(foldable_operands).any(|set| folding.is_literal(set))
}

fn reads(operands: &[Operand]) -> Variables {
    let mut reads = Variables::new();
    operands.iter().for_each(|operand| operand.for_each_read(&mut |id| reads.extend([id])));
    reads
}

impl Folding {
    fn new(sdfg: &Sdfg) -> Folding {
        let limit = |counted: &Loop| (counted.counter, unrolling::limit(sdfg, counted));
        let limits = visit::loops(&sdfg.body).into_iter().map(limit).collect();
        let always_short = unrolling::always_short(sdfg);
        let mut folding = Folding { limits, always_short, ..Folding::default() };
        let operations = visit::operations(&sdfg.body);
        let is_written =
            |id| operations.iter().any(|op| op.written().is_some_and(|to| to.base == id));
        for id in sdfg.parameters() {
            let container = &sdfg.containers[id];
            if container.object.constant {
                folding.values.insert(id, Foldable::default());
            } else if container.object.may_fold && !is_written(id) {
                folding.values.insert(id, Foldable { is_doubtful: true, ..Foldable::default() });
            } else if container.ty != Type::Pointer {
                folding
                    .values
                    .insert(id, Foldable { parameters: [id].into(), ..Foldable::default() });
            }
        }
        let mut sources = BTreeMap::<ContainerId, Vec<&Operation>>::new();
        for &operation in &operations {
            let array = operation.as_store().map(|(memlet, _)| memlet.base);
            let array = array.filter(|&base| matches!(sdfg.storage(base), Storage::Stack { .. }));
            if let Some(id) = operation.assigned().or(array) {
                sources.entry(id).or_default().push(operation);
            }
        }
        // Start from the hope that all are constant, so that `x = 2 * x` in a short loop is.
        let counters = visit::loops(&sdfg.body).into_iter().map(|counted| counted.counter);
        folding
            .values
            .extend(sources.keys().copied().chain(counters).map(|id| (id, Foldable::default())));
        loop {
            let before = folding.values.clone();
            folding.refine(&sdfg.body, &Scope::default(), &sources);
            if folding.values == before {
                return folding;
            }
        }
    }

    fn refine(
        &mut self,
        body: &[Node],
        scope: &Scope,
        sources: &BTreeMap<ContainerId, Vec<&Operation>>,
    ) {
        for node in body {
            let Node::Loop(counted) = node else {
                for operation in
                    if let Node::Block(operations) = node { operations.as_slice() } else { &[] }
                {
                    self.refine_operation(operation, scope, sources);
                }
                node.bodies().for_each(|inner| self.refine(inner, scope, sources));
                continue;
            };
            let limit = self.limits[&counted.counter];
            let longest = scope.upper_bound(&counted.extent(), &mut Vec::new());
            let is_capped = unrolling::cap(&counted.extent()).is_some_and(|cap| cap <= limit);
            let is_short = is_capped || self.always_short.contains(&counted.counter);
            let longest = longest.filter(|_| !is_capped);
            let too_long = longest.map_or(Condition::FALSE, |n| Condition::less(&limit.into(), &n));
            let own = Foldable {
                unrolled: [counted.counter].into(),
                is_doubtful: true,
                ..Foldable::default()
            };
            let bounds = self.all(&counted.start.symbols() | &counted.end.symbols());
            let bounds = if is_short { Some(Foldable::default()) } else { bounds };
            self.update(
                counted.counter,
                bounds.filter(|_| too_long != Condition::TRUE).map(|b| b.and(&own)),
            );
            self.too_long.insert(counted.counter, too_long);
            self.entered.insert(counted.counter, Condition::less(&counted.start, &counted.end));
            self.refine(&counted.body, &scope.inside(counted), sources);
        }
    }

    fn refine_operation(
        &mut self,
        operation: &Operation,
        scope: &Scope,
        sources: &BTreeMap<ContainerId, Vec<&Operation>>,
    ) {
        let stored_to = operation.as_store().map(|(memlet, _)| memlet.base);
        let Some(id) = operation.assigned().or(stored_to).filter(|id| sources.contains_key(id))
        else {
            return;
        };
        let mut value = self.all(reads(&operation.inputs));
        if sources[&id].len() > 1 || stored_to.is_some() {
            // Which assignment counts is known only once the innermost loop around is unrolled.
            let counter = scope
                .loops
                .last()
                .map(|Range { counter, .. }| *counter)
                .filter(|_| stored_to.is_none());
            let doubt = Foldable { is_doubtful: true, ..Foldable::default() };
            let is_carried = value.as_ref().is_some_and(|value| value.is_doubtful);
            let place = self.all(counter.filter(|_| is_carried).into_iter().collect());
            value = value.zip(place).map(|(value, place)| value.and(&place).and(&doubt));
        }
        self.update(id, value);
    }

    fn update(&mut self, id: ContainerId, value: Option<Foldable>) {
        if let Some((known, value)) = self.values.remove(&id).zip(value) {
            self.values.insert(id, known.and(&value));
        }
    }

    fn all(&self, ids: Variables) -> Option<Foldable> {
        ids.iter().try_fold(Foldable::default(), |all, id| Some(all.and(self.values.get(id)?)))
    }

    fn of(&self, operands: &[Operand]) -> Option<Foldable> {
        // The region sees what the original does of plain literals.
        self.all(reads(operands)).filter(|found| *found != Foldable::default())
    }

    /// Whether they are constants whatever the arguments, and however the loops are compiled.
    fn is_literal(&self, operands: &[Operand]) -> bool {
        let found = self.all(reads(operands));
        found.is_some_and(|found| found.parameters.is_empty() && found.unrolled.is_empty())
    }

    fn hazards(&self, operation: &Operation) -> Vec<Foldable> {
        foldable_operands(operation).into_iter().filter_map(|set| self.of(set)).collect()
    }

    /// With a constant addend too, clang would fold all three at once, and fuse after all.
    fn certainly_unfuses(&self, sdfg: &Sdfg, operation: &Operation, folded: &Foldable) -> bool {
        let (Some(_), [.., addend]) = (operation.as_tasklet(), operation.inputs.as_slice()) else {
            return false;
        };
        let varies = addend.as_scalar().is_some_and(|id| !self.values.contains_key(&id));
        !folded.is_doubtful && varies && matches!(sdfg.operand_type(addend), Type::Float(_))
    }

    /// The condition under which it does not come about, in terms of `parameters`.
    fn ruling_out(&self, sdfg: &mut Sdfg, folded: &Way, parameters: &Variables) -> Condition {
        let too_long = folded.unrolled.iter().map(|counter| self.too_long[counter].clone());
        let entered = folded.skipped.iter().map(|counter| self.entered[counter].clone());
        let mut escapes: Vec<_> = too_long
            .chain(entered)
            .filter(|c| !c.mentions(&|id| !parameters.contains(&id)))
            .collect();
        if !folded.parameters.is_empty() {
            escapes.push(Condition::Flag(known_flag(sdfg, &folded.parameters)).negate());
        }
        Condition::any(escapes)
    }

    fn leave_results_to_original(&self, sdfg: &mut Sdfg, folded: &Way) -> Result<(), Refusal> {
        // Of constants alone, so that it is settled at compile time.
        match self.ruling_out(sdfg, folded, &folded.parameters) {
            never if never == Condition::FALSE => return Err(Refusal::FoldedConstants),
            condition => sdfg.assume(Reason::ResultsNotFolded, condition),
        }
        Ok(())
    }

    fn leave_to_original(&self, sdfg: &mut Sdfg, folded: &Way) -> Result<(), Refusal> {
        let parameters = sdfg.parameters();
        // A choice between literals, which the region sees as the original does.
        let is_seen_alike = folded.unrolled.is_empty() && !folded.is_passing;
        match self.ruling_out(sdfg, folded, &parameters) {
            never if never == Condition::FALSE && is_seen_alike => {}
            never if never == Condition::FALSE => return Err(Refusal::FoldedConstants),
            condition => sdfg.assume(Reason::NotFolded, condition),
        }
        Ok(())
    }
}

/// Each set of operands whose being constant would change the operation's result.
pub(crate) fn foldable_operands(operation: &Operation) -> Vec<&[Operand]> {
    let inputs = operation.inputs.as_slice();
    match &operation.kind {
        OperationKind::Tasklet(Tasklet::Math(MathFn::FMulAdd))
            if !inputs[..2].iter().any(scales_exactly) =>
        {
            vec![&inputs[..2]]
        }
        OperationKind::Call(call) if call.effects != Effects::FloatFlags => match &call.callee {
            Callee::Symbol(name) if name.trim_start_matches("llvm.").starts_with("pow") => {
                inputs.chunks(1).collect()
            }
            Callee::Symbol(name)
                if name.starts_with("sqrt") || name.starts_with("llvm.") && is_exact(name) =>
            {
                vec![]
            }
            _ => vec![inputs],
        },
        _ => vec![],
    }
}

/// Whether multiplying by it never rounds, short of leaving the normal range.
fn scales_exactly(operand: &Operand) -> bool {
    matches!(operand, Operand::Constant(constant) if is_power_of_two(constant))
}

fn is_power_of_two(float: &Constant) -> bool {
    match float {
        Constant::Bits(Type::Float(FloatKind::Single), bits) => bits.trailing_zeros() >= 23,
        Constant::Bits(Type::Float(FloatKind::Double), bits) => bits.trailing_zeros() >= 52,
        _ => false,
    }
}

/// Only the transcendental intrinsics can fold to other bits than the library computes.
fn is_exact(intrinsic: &str) -> bool {
    let families = ["sin", "cos", "tan", "asin", "acos", "atan", "exp", "log"];
    !families.iter().any(|family| intrinsic.trim_start_matches("llvm.").starts_with(family))
}

fn known_flag(sdfg: &mut Sdfg, parameters: &Variables) -> ContainerId {
    let values: Vec<ContainerId> = parameters.iter().copied().collect();
    let existing = sdfg.assumptions.iter().find_map(|assumption| match assumption {
        Assumption::Known { flag, values: tested } if *tested == values => Some(*flag),
        _ => None,
    });
    existing.unwrap_or_else(|| {
        let flag = sdfg.add_variable("known", Type::BOOL);
        sdfg.assumptions.push(Assumption::Known { flag, values });
        flag
    })
}

/// `(a * b) * 1 + c` is `a * b + c` rounded twice. Returns what must come before the operation.
fn unfuse_when_known(
    sdfg: &mut Sdfg,
    operation: &mut Operation,
    folded: &Foldable,
) -> Vec<Operation> {
    let flag = Operand::Scalar(known_flag(sdfg, &folded.parameters));
    let ty = sdfg.operand_type(&operation.inputs[0]);
    let Type::Float(kind) = ty else { unreachable!("the caller checked the type") };
    let [product, left, right] = [(); 3].map(|()| sdfg.add_variable("", ty.clone()));
    let a = std::mem::replace(&mut operation.inputs[0], left.into());
    let b = std::mem::replace(&mut operation.inputs[1], right.into());
    let one = Operand::Constant(Constant::Bits(ty, kind.one()));
    let steps = [
        Operation::tasklet(product, Tasklet::Binary(BinaryOp::FMul), vec![a.clone(), b.clone()]),
        Operation::tasklet(left, Tasklet::Select, vec![flag.clone(), product.into(), a]),
        Operation::tasklet(right, Tasklet::Select, vec![flag, one, b]),
    ];
    steps.into_iter().map(|step| step.at(operation.location)).collect()
}
