//! Raises literal code to counted loops and symbolic subsets, by evaluating it over polynomials.
//!
//! Machine integers wrap and polynomials do not. So a value carries the conditions under which
//! the two agree, and those become assumptions when a bound or a subset uses it. A loop's
//! counters are first guessed, with no care for wrapping, and then checked while its body is
//! rewritten. A guess that fails is struck off, and the whole region is raised again.

mod clamps;
mod environment;
mod evaluate;
mod invariants;
mod lengths;
mod loops;
mod trip_count;
mod turns;
mod value;
pub(crate) mod witnesses;

use crate::bounds::Scope;
use crate::rounds::{Cell, Turns};
use crate::{Refusal, Variables, liveness, remove_dead_code};
use clamps::Clamp;
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Condition, ContainerId, Label, Loop, Node, Operand, Operation, Sdfg, Subset};
use environment::Environment;
use invariants::Invariants;
use lengths::RowPointers;
pub use loops::{require_countable_shape, why_uncounted};
use std::collections::{BTreeMap, BTreeSet};
use value::{Needs, Value};

const MAX_ATTEMPTS: usize = 8;
/// In operations evaluated.
const MAX_STEPS: usize = 400_000;

/// Guesses that turned out wrong.
#[derive(Clone, Default, PartialEq)]
struct StruckOff {
    loops: BTreeSet<Label>,
    counters: BTreeSet<(Label, ContainerId)>,
    /// By the variable that they set.
    invariants: Variables,
}

/// What is tried only where the plain form would gain nothing.
#[derive(Clone, Copy, Default)]
pub(crate) struct Hopes<'a> {
    /// With these, the region's one loop is rewritten in rounds.
    pub turns: Option<&'a Turns>,
    /// With these variables, which may hold a row's end, a table's rows have one length.
    pub row_limits: Option<&'a Variables>,
    /// For the variables of some loads under branches, a flag that the original is sure to get there.
    pub reached: Option<&'a BTreeMap<ContainerId, ContainerId>>,
}

/// A counted loop that is being rewritten.
struct Frame {
    /// This is its exit test, which runs even if its body does not.
    is_test: bool,
    /// Without these, its bounds say nothing of whether its body runs.
    needs: Needs,
}

struct Raiser<'a> {
    sdfg: &'a mut Sdfg,
    struck_off: StruckOff,
    environment: Environment,
    invariants: Invariants,
    parameters: Variables,
    /// Set in one place, and read only after that. Wherever one is read, its definition holds.
    single_valued: &'a Variables,
    scope: Scope,
    frames: Vec<Frame>,
    /// Set while guessing: nothing wraps, and nothing is recorded.
    guessing: bool,
    /// Set where a branch may have skipped this point.
    conditional: bool,
    /// For a variable of a loop: a symbol for its value on entry, and one at an iteration's start.
    stand_ins: BTreeMap<(Label, ContainerId), [ContainerId; 2]>,
    needs: Needs,
    steps: usize,
    hopes: Hopes<'a>,
    row_pointers: RowPointers,
    /// By the variable that they set.
    clamps: BTreeMap<ContainerId, Clamp>,
    is_in_rounds: bool,
    /// Without these, a step may take other branches and addresses than it has been given.
    settled_on: Needs,
}

pub fn raise(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    *sdfg = raise_hoping(sdfg, Hopes::default()).ok_or(Refusal::TooComplex)?;
    Ok(())
}

pub(crate) fn single_valued(body: &[Node]) -> Variables {
    &visit::assigned_once(body) - &liveness::exposed(body)
}

/// With turns, it fails unless the loop could be rewritten in rounds.
pub(crate) fn raise_hoping(sdfg: &Sdfg, hopes: Hopes) -> Option<Sdfg> {
    let single_valued = single_valued(&sdfg.body);
    let mut struck_off = StruckOff::default();
    for _ in 0..MAX_ATTEMPTS {
        let mut raised = sdfg.clone();
        let mut raiser = Raiser {
            parameters: raised.parameters(),
            single_valued: &single_valued,
            sdfg: &mut raised,
            struck_off: struck_off.clone(),
            environment: Environment::default(),
            invariants: Invariants::default(),
            scope: Scope::default(),
            frames: Vec::new(),
            guessing: false,
            conditional: false,
            stand_ins: BTreeMap::new(),
            needs: Needs::default(),
            steps: 0,
            hopes,
            row_pointers: RowPointers::default(),
            clamps: BTreeMap::new(),
            is_in_rounds: false,
            settled_on: Needs::default(),
        };
        let mut body = raiser.rewrite(&sdfg.body);
        if raiser.steps > MAX_STEPS || hopes.turns.is_some() && !raiser.is_in_rounds {
            break;
        }
        raiser.place_clamps(&mut body);
        raiser.sdfg.assumptions.extend(raiser.invariants.assumptions());
        raiser.strike_off_overwritten_loads();
        raiser.strike_off_unsafe_operations(&body);
        let Raiser { struck_off: now_struck_off, needs, .. } = raiser;
        if now_struck_off == struck_off {
            if let Some(turns) = hopes.turns.filter(|turns| !turns.cells.is_empty()) {
                let exit = body.pop().filter(|last| matches!(last, Node::Return(_)))?;
                let stores = turns.cells.iter().map(Cell::store).collect();
                body = Some(body).filter(|body| !visit::escapes(body))?;
                body = join_blocks(body.into_iter().chain([Node::Block(stores), exit]));
            }
            raised.body = body;
            needs.into_iter().for_each(|(reason, condition)| raised.assume(reason, condition));
            remove_dead_code(&mut raised);
            return Some(raised);
        }
        struck_off = now_struck_off;
    }
    None
}

impl Raiser<'_> {
    fn is_parameter(&self, id: ContainerId) -> bool {
        self.parameters.contains(&id)
    }

    fn record(&mut self, needs: &Needs) {
        if !self.guessing {
            self.needs.extend(needs.iter().cloned());
        }
    }

    fn rewrite(&mut self, body: &[Node]) -> Vec<Node> {
        let was_conditional = self.conditional;
        let mut rewritten = Vec::new();
        for node in body {
            if self.steps > MAX_STEPS {
                break;
            }
            rewritten.extend(self.rewrite_node(node));
            self.conditional |= visit::escapes(std::slice::from_ref(node));
        }
        self.conditional = was_conditional;
        join_blocks(rewritten)
    }

    /// Rewrites code that may not run to its end, so that what it sets may be unknown afterwards.
    fn rewrite_and_forget(&mut self, body: &[Node]) -> Vec<Node> {
        let rewritten = self.rewrite(body);
        self.environment.forget(&(&visit::assigned(body) - self.single_valued));
        rewritten
    }

    fn rewrite_conditional(&mut self, body: &[Node], scope: Scope) -> Vec<Node> {
        let outer = std::mem::replace(&mut self.scope, scope);
        let was_conditional = std::mem::replace(&mut self.conditional, true);
        let rewritten = self.rewrite_and_forget(body);
        (self.scope, self.conditional) = (outer, was_conditional);
        rewritten
    }

    fn rewrite_node(&mut self, node: &Node) -> Vec<Node> {
        vec![match node {
            Node::Block(operations) => {
                self.row_pointers.latest = None;
                Node::Block(operations.iter().map(|op| self.rewrite_operation(op)).collect())
            }
            Node::Sequence { label, body } => {
                Node::Sequence { label: *label, body: self.rewrite_and_forget(body) }
            }
            Node::While { label, body, location } => {
                if let Some(counted) = self.as_counted(*label, body, *location) {
                    return counted;
                }
                self.environment.forget(&visit::assigned(body));
                let body = self.rewrite_conditional(body, self.scope.clone());
                Node::While { label: *label, body, location: *location }
            }
            Node::Loop(counted) => {
                let (start, end) = (self.resolve(&counted.start), self.resolve(&counted.end));
                let bounded = Loop { start, end, ..counted.around(Vec::new()) };
                self.environment.forget(&visit::assigned(std::slice::from_ref(node)));
                let body = self.rewrite_conditional(&counted.body, self.scope.inside(&bounded));
                self.environment.forget(&[counted.counter].into());
                Node::Loop(bounded.around(body))
            }
            Node::IfElse { condition, then, otherwise } => {
                let symbolic = self.symbolic_condition(condition);
                match symbolic.as_ref().filter(|_| self.hopes.turns.is_some()) {
                    Some(holds) if *holds == Condition::TRUE => return self.rewrite(then),
                    Some(holds) if *holds == Condition::FALSE => return self.rewrite(otherwise),
                    _ => {}
                }
                let known =
                    |holds: Option<Condition>| self.scope.given(holds.unwrap_or(Condition::TRUE));
                let scopes =
                    [known(symbolic.clone()), known(symbolic.clone().map(Condition::negate))];
                let [if_taken, if_not] = scopes;
                Node::IfElse {
                    condition: symbolic.unwrap_or_else(|| condition.clone()),
                    then: self.rewrite_conditional(then, if_taken),
                    otherwise: self.rewrite_conditional(otherwise, if_not),
                }
            }
            Node::Break(_) | Node::Continue(_) | Node::Return(_) => node.clone(),
        }]
    }

    /// A branch's condition in terms of counters and parameters, if it cannot wrap.
    fn symbolic_condition(&mut self, condition: &Condition) -> Option<Condition> {
        let (symbolic, mut needs) = self.test(condition)?;
        let mut compared = Vec::new();
        symbolic.for_each_leaf(&mut |leaf| {
            if let Condition::NonNegative(expr) | Condition::Zero(expr) = leaf {
                compared.push(expr);
            }
        });
        let is_variant = |id| !self.is_parameter(id) && !self.scope.is_counter(id);
        if !needs.is_empty() || compared.iter().any(|expr| expr.mentions(&is_variant)) {
            return None;
        }
        for expr in compared {
            needs.extend(self.fits(expr, 64)?);
        }
        self.record(&needs);
        Some(symbolic)
    }

    fn rewrite_operation(&mut self, original: &Operation) -> Operation {
        self.steps += 1;
        let mut operation = original.clone();
        let mut needs = Needs::default();
        for memlet in operation.memlets_mut() {
            let Some(Value::Address(at)) = self.value(&Operand::Scalar(memlet.base)) else {
                continue;
            };
            let offset = at.offset + self.resolve(&memlet.subset.start());
            memlet.subset = Subset::flat(offset, self.resolve(&memlet.subset.bytes));
            memlet.base = at.base;
            memlet.in_bounds &= at.in_bounds;
            needs.extend(at.needs);
        }
        self.record(&needs);
        if !self.guessing {
            self.invariants.stores.extend(operation.written().cloned());
        }
        let Some(output) = operation.assigned() else { return operation };

        if let Some(even) = self.hopes.row_limits.and_then(|_| self.measure(&operation, &needs)) {
            operation = even.at(operation.location);
        }
        if let Some(settled) = self.hopes.turns.and_then(|_| self.settle(&operation)) {
            operation = Operation::copy(output, settled).at(operation.location);
        }
        self.note_clamp(&operation, output);
        let twin = self.hoist(&operation, &needs);
        let value = self.evaluate(&operation, output).or_else(|| self.opaque(twin.as_ref()?));
        let value = value.or_else(|| self.remainder_in_step(&operation).map(Value::Integer));
        self.environment.set(output, value, twin.clone());
        match twin {
            Some(twin) if operation.as_load().is_some() => Operation::copy(output, twin),
            _ => operation,
        }
    }
}
