//! Which iterations LLVM may peel off an innermost loop: those after which a test of the counter
//! always goes one way, or a variable stops changing.

use super::definitions::Definitions;
use super::ways::Digits;
use crate::{Variables, liveness};
use docc_sdfg::{
    Atom, BinaryOp, Condition, Constant, ContainerId, Expr, Loop, MathFn, Node, Operand, Operation,
    Tasklet, Type, visit,
};

/// LLVM peels at most 7 iterations, and unrolls a loop of unknown length at most 8 times.
const MAX_COPIES: i128 = 8;

#[derive(Clone, PartialEq)]
pub(super) enum Peel {
    /// At most so many.
    First(i128),
    Last,
    /// Any, if these turn out to be constants.
    Given(Variables),
}

impl Peel {
    /// Of the counter in the peeled iterations.
    pub fn digits(&self, start: &Expr) -> Digits {
        let (Peel::First(count), Some(start)) = (self, start.as_constant()) else {
            return Digits::Any;
        };
        (start..start + count).map(Digits::of_integer).max().unwrap_or(Digits::Zero)
    }
}

impl Definitions<'_> {
    /// What an integer comparison, minimum or maximum compares with zero.
    fn difference(&self, operation: &Operation) -> Option<Expr> {
        use MathFn::*;
        let (Tasklet::Compare(_) | Tasklet::Math(SMin | SMax | UMin | UMax), [a, b]) =
            (operation.as_tasklet()?, operation.inputs.as_slice())
        else {
            return None;
        };
        Some(&self.expr(a)? - &self.expr(b)?)
    }

    /// Whether it takes bits of `counter` that are constant in each copy of a partly unrolled loop.
    pub fn takes_low_bits(&self, operation: &Operation, counter: ContainerId) -> bool {
        let (Some(Tasklet::Binary(op)), [value, Operand::Constant(limit)]) =
            (operation.as_tasklet(), operation.inputs.as_slice())
        else {
            return false;
        };
        let is_low = limit.signed().is_some_and(|limit| match op {
            BinaryOp::And => (1..MAX_COPIES).contains(&limit),
            BinaryOp::SRem | BinaryOp::URem => limit > 0 && MAX_COPIES % limit == 0,
            _ => false,
        });
        is_low && self.expr(value).is_some_and(|expr| expr.uses(counter))
    }

    /// Each is `NonNegative` or `Zero`.
    fn tests(&self, body: &[Node]) -> Vec<Condition> {
        let mut tests = Vec::new();
        visit::nodes(body, &mut |node| {
            if let Node::IfElse { condition, .. } = node {
                condition.for_each_leaf(&mut |leaf| tests.push(leaf.clone()));
            }
        });
        for operation in visit::operations(body) {
            tests.extend(self.difference(operation).map(Condition::Zero));
            let subsets = operation.memlets().flat_map(|memlet| memlet.subset.exprs());
            let symbolic = operation.inputs.iter().filter_map(|input| match input {
                Operand::Symbolic(expr, _) => Some(expr),
                _ => None,
            });
            subsets.chain(symbolic).for_each(|expr| extrema(expr, &mut tests));
        }
        tests
    }
}

fn extrema(expr: &Expr, tests: &mut Vec<Condition>) {
    for atom in expr.terms().iter().flat_map(|(monomial, _)| monomial.iter()) {
        if let Atom::Min(a, b) | Atom::Max(a, b) = atom {
            tests.push(Condition::Zero(a - b));
        }
        if let Some((a, b)) = atom.operands() {
            [a, b].into_iter().for_each(|inner| extrema(inner, tests));
        }
    }
}

/// What `test` compares with zero: in any iteration, in the first and in the last.
fn compared(definitions: &Definitions, counted: &Loop, test: &Condition) -> Option<[Expr; 3]> {
    let (Condition::NonNegative(expr) | Condition::Zero(expr)) = test else { return None };
    let expand = |one| definitions.expand(one);
    let expr = Some(expand(expr)).filter(|expr| expr.uses(counted.counter))?;
    let ends = [expand(&counted.start), expand(&counted.end) - 1];
    let [first, last] = ends.map(|at| expr.substitute(counted.counter, &at));
    Some([expr, first, last])
}

/// The peelings that would decide `test`.
fn deciding(definitions: &Definitions, counted: &Loop, test: &Condition) -> Vec<Peel> {
    let Some([expr, first, last]) = compared(definitions, counted, test) else { return Vec::new() };
    let step = expr
        .slope(counted.counter)
        .and_then(|step| step.as_constant())
        .map_or(1, |step| step.abs().max(1));
    // In iterations, rounded away from zero.
    let distance = |value: &Expr| {
        value.as_constant().map(|value| value.signum() * ((value.abs() + step - 1) / step))
    };
    let near = |value: &Expr| distance(value).filter(|value| value.abs() <= MAX_COPIES);
    let from_start = match (near(&first), test) {
        (Some(value @ ..0), Condition::NonNegative(_)) => Some(Peel::First(-value)),
        (Some(value), _) => Some(Peel::First(value.abs() + 1)),
        (None, _) => first.as_constant().is_none().then(|| Peel::Given(first.symbols())),
    };
    let from_end = match distance(&last) {
        Some(value) => (value.abs() <= 1).then_some(Peel::Last),
        None => near(&first).is_none().then(|| Peel::Given(last.symbols())),
    };
    from_start.into_iter().chain(from_end).collect()
}

/// Whether what `test` compares with zero evidently never crosses it.
fn is_one_sided(definitions: &Definitions, counted: &Loop, test: &Condition) -> bool {
    let Some([expr, first, last]) = compared(definitions, counted, test) else { return false };
    let Some(slope) = expr.slope(counted.counter).and_then(|slope| slope.as_constant()) else {
        return false;
    };
    let [least, most] = [first, last].map(|end| Some(end.as_constant()? * slope.signum()));
    slope != 0 && (least.is_some_and(|least| least >= 0) || most.is_some_and(|most| most <= 0))
}

/// Variables that only take turns, as a sign or two swapped values do. Partial unrolling stills them.
fn periodic(operations: &[&Operation], assigned: &Variables, counted: Option<&Loop>) -> Variables {
    use BinaryOp::*;
    let takes_turns =
        |operation: &Operation| match (operation.as_tasklet(), operation.inputs.as_slice()) {
            _ if operation.loaded().next().is_some() => false,
            (Some(Tasklet::Binary(Sub | FSub)), [Operand::Constant(_), _]) => true,
            (Some(Tasklet::Binary(Mul | FMul)), [_, Operand::Constant(factor)]) => {
                is_minus_one(factor)
            }
            (Some(Tasklet::Binary(op)), _) => matches!(op, And | Or | Xor),
            (Some(Tasklet::Math(_)) | None, _) => false,
            _ => true,
        };
    let mut found: Variables = operations.iter().filter_map(|one| one.assigned()).collect();
    loop {
        let is_counter = |id| counted.is_some_and(|counted| counted.counter == id);
        let drifts = |id| is_counter(id) || assigned.contains(&id) && !found.contains(&id);
        let others = operations.iter().filter(|one| !takes_turns(one) || one.reads(&drifts));
        let kept = &found - &others.filter_map(|one| one.assigned()).collect();
        if kept == found {
            return found;
        }
        found = kept;
    }
}

fn is_minus_one(constant: &Constant) -> bool {
    match *constant {
        Constant::Bits(Type::Float(kind), bits) => bits == kind.one() | 1 << (kind.bits() - 1),
        _ => constant.signed() == Some(-1),
    }
}

/// What may happen to one loop, counted or not.
pub(super) struct Peeling {
    /// What it sets.
    pub assigned: Variables,
    /// Of those, what an iteration takes from the one before.
    pub carried: Variables,
    /// Of those, what keeps changing after a few iterations are peeled or unrolled.
    pub varying: Variables,
    pub written: Variables,
    pub peels: Vec<Peel>,
    /// The counter's range may decide a test of it, with no peeling.
    pub has_one_sided_test: bool,
    /// In a loop that is not counted, how far what it steps is from a variable bound.
    distances: Vec<Expr>,
    /// One of those starts as a constant, as in `for (j = first[i]; j < first[i] + 6; j++)`.
    pub is_window: bool,
}

impl Peeling {
    pub fn new(definitions: &Definitions, counted: Option<&Loop>, body: &[Node]) -> Peeling {
        let operations = visit::operations(body);
        let written: Variables =
            operations.iter().filter_map(|one| Some(one.written()?.base)).collect();
        let assigned = visit::assigned(body);
        let carried = &assigned & &liveness::exposed(body);
        let mut varying = &assigned - &periodic(&operations, &assigned, counted);
        varying.extend(counted.map(|counted| counted.counter));
        loop {
            let changes = |operation: &&&Operation| {
                operation.reads(&|id| varying.contains(&id))
                    || operation.loaded().any(|from| written.contains(&from.base))
            };
            let set = |operation: &&Operation| operation.assigned();
            let mut still: Variables = operations.iter().filter(changes).filter_map(set).collect();
            still.extend(visit::loops(body).into_iter().chain(counted).map(|one| one.counter));
            if still == varying {
                break;
            }
            varying = still;
        }

        let settling = (&carried - &varying).len() as i128;
        let mut peels = Vec::from_iter((settling > 0).then_some(Peel::First(settling)));
        let is_small_step = |test: &Condition| {
            matches!(test, Condition::NonNegative(expr) | Condition::Zero(expr)
                if expr.constant_term().abs() <= MAX_COPIES && expr.symbols().is_subset(&carried))
        };
        let tests = definitions.tests(body);
        let has_one_sided_test = counted.is_some_and(|counted| {
            tests.iter().any(|test| is_one_sided(definitions, counted, test))
        });
        let distances = tests.iter().filter_map(|test| match test {
            Condition::NonNegative(expr) | Condition::Zero(expr) if counted.is_none() => Some(expr),
            _ => None,
        });
        let is_distance = |expr: &&Expr| {
            let symbols = expr.symbols();
            !symbols.is_disjoint(&carried) && !symbols.is_subset(&carried)
        };
        let distances: Vec<Expr> = distances.filter(is_distance).cloned().collect();
        let is_window =
            distances.iter().any(|one| definitions.at_start(one, &carried).as_constant().is_some());
        for test in tests {
            let found = match counted {
                Some(counted) => deciding(definitions, counted, &test),
                // Any carried integer may be its counter.
                None => Vec::from_iter(is_small_step(&test).then_some(Peel::First(MAX_COPIES))),
            };
            for peel in found {
                if !peels.contains(&peel) {
                    peels.push(peel);
                }
            }
        }
        Peeling {
            assigned,
            carried,
            varying,
            written,
            peels,
            has_one_sided_test,
            distances,
            is_window,
        }
    }

    /// Whether `value` only says how far the loop has come, as `j - lo` does up to `lo + 8`.
    pub fn measures_progress(&self, value: &Expr) -> bool {
        self.distances.iter().any(|distance| {
            let stepped = &distance.symbols() & &self.carried;
            let slopes = |id| value.slope(id)?.as_constant().zip(distance.slope(id)?.as_constant());
            stepped.into_iter().filter_map(slopes).any(|(own, other)| {
                own != 0 && (value.clone() * other - distance.clone() * own).as_constant().is_some()
            })
        })
    }
}
