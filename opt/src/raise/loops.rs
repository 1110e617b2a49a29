//! Turns `while { head; if done break; tail }` into `for { head; tail }; head`.

use super::evaluate::Reading;
use super::trip_count::solve;
use super::value::{Address, Integer, Needs, Value};
use super::{Frame, Raiser};
use crate::bounds::Range;
use crate::folding::foldable_operands;
use crate::rounds::Turns;
use crate::{Refusal, Variables, liveness};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Condition, ContainerId, Expr, Flags, Label, LocationId, Loop, Node, Operand, Operation,
    Tasklet, Type,
};

/// The head of a `do` loop is its whole body, so each level of those doubles the code.
const MAX_HEAD_DEPTH: usize = 2;

/// A loop with one way out.
pub(super) struct Shape<'a> {
    label: Label,
    pub head: &'a [Node],
    stays: Condition,
    pub tail: &'a [Node],
    pub assigned: Variables,
}

/// A variable that moves by the same amount in each iteration.
struct Induction {
    variable: ContainerId,
    /// Stands for its value at the start of an iteration.
    stand_in: ContainerId,
    first: Value,
    step: Expr,
}

pub(super) struct Guess {
    pub range: Range,
    inductions: Vec<Induction>,
    /// Saves first values that would otherwise be overwritten.
    snapshots: Vec<Operation>,
}

impl Induction {
    fn after(&self, iterations: &Expr) -> Value {
        let moved = &self.step * iterations;
        match self.first.clone() {
            Value::Address(first) => {
                Value::Address(Address { offset: first.offset + moved, ..first })
            }
            Value::Integer(first) => {
                Value::Integer(Integer { expr: first.expr + moved, exact: false, ..first })
            }
            test @ Value::Test(..) => test,
        }
    }
}

fn shape(label: Label, body: &[Node]) -> Option<Shape<'_>> {
    let position = body.iter().position(|node| visit::escapes(std::slice::from_ref(node)))?;
    let Node::IfElse { condition, then, otherwise } = &body[position] else { return None };
    let (head, tail) = (&body[..position], &body[position + 1..]);
    let has_one_exit =
        *then == [Node::Break(label)] && otherwise.is_empty() && !visit::escapes(tail);
    (has_one_exit && visit::depth(head) <= MAX_HEAD_DEPTH).then(|| Shape {
        label,
        head,
        stays: condition.clone().negate(),
        tail,
        assigned: visit::assigned(body),
    })
}

/// LLVM copies a first iteration's code in three more ways than by peeling: a partly unrolled loop gets
/// a prologue unless it counts from a literal, rotation copies what comes before the exit test, and a
/// loop with cold exits may be peeled for its loads' sake.
fn is_plain(shape: &Shape, guess: &Guess) -> bool {
    let mut integers =
        guess.inductions.iter().filter(|one| matches!(one.first, Value::Integer(_))).peekable();
    let is_literal =
        |one: &Induction| one.first.as_number().is_some_and(|first| first.as_constant().is_some());
    let [head, tail] = [shape.head, shape.tail].map(visit::operations);
    integers.peek().is_some()
        && integers.all(is_literal)
        && (head.iter().all(|one| foldable_operands(one).is_empty())
            || tail.iter().all(|one| one.as_tasklet() == Some(&Tasklet::Copy)))
        && head.iter().chain(&tail).all(|one| one.as_library_node().is_none())
}

/// Why a `While` around this body is no counted loop.
pub fn why_uncounted(body: &[Node]) -> Refusal {
    match body.iter().filter(|node| visit::escapes(std::slice::from_ref(node))).count() {
        ..2 => Refusal::NotCounted,
        _ => Refusal::EarlyExit,
    }
}

/// Spares the raising of all that is inside a loop whose very shape rules out counting it.
pub fn require_countable_shape(region: &[Node]) -> Result<(), Refusal> {
    match region.iter().find(|node| visit::has_loop(std::slice::from_ref(node))) {
        Some(Node::While { label, body, .. }) if shape(*label, body).is_none() => {
            Err(why_uncounted(body))
        }
        // Each further exit is a break from a sequence around the loop.
        Some(Node::Sequence { body, .. }) => {
            require_countable_shape(body).or(Err(Refusal::EarlyExit))
        }
        _ => Ok(()),
    }
}

impl<'a> Raiser<'a> {
    fn turns_here(&self) -> Option<&'a Turns> {
        self.hopes
            .turns
            .filter(|_| self.scope.loops.is_empty() && !self.conditional && !self.guessing)
    }

    pub(super) fn as_counted(
        &mut self,
        label: Label,
        body: &[Node],
        location: Option<LocationId>,
    ) -> Option<Vec<Node>> {
        let shape = shape(label, body).filter(|_| !self.struck_off.loops.contains(&label))?;
        let guess = self.guess(&shape, body)?;
        let Range { counter, start, end } = guess.range.clone();
        let mut nodes = vec![Node::Block(guess.snapshots.clone())];
        if !self.guessing {
            let Some(needs) = self.check_exit_test(&shape, &guess) else {
                self.struck_off.loops.insert(label);
                return None;
            };
            let (counted, after) = match self.turns_here() {
                Some(turns) => self.rewrite_rounds((&shape, &guess), needs, turns)?,
                None => {
                    let body = self.rewrite_iteration(&shape, &guess, needs);
                    (Loop::new(counter, start.clone(), end.clone(), body), Vec::new())
                }
            };
            if is_plain(&shape, &guess) {
                self.sdfg.original.plain_loops.insert(counter);
            }
            nodes.push(Node::Loop(Loop { location, ..counted }));
            nodes.extend(after);
        }

        self.environment.forget(&shape.assigned);
        let extent = end - start;
        nodes.push(self.bind(&guess, &extent.maximum(&Expr::default())));
        if !extent.mentions(&|id| !self.is_invariant(id)) && extent.as_constant().is_none() {
            self.prefer_plain_final_values(&guess, &extent);
        }
        nodes.extend(self.rewrite(shape.head));
        Some(nodes)
    }

    /// A pointer bumped through rows then has the stride `n`, not `max(n, 0)`.
    fn prefer_plain_final_values(&mut self, guess: &Guess, extent: &Expr) {
        let Some(non_empty) = self.within(extent, Some(0), None) else { return };
        for induction in &guess.inductions {
            let mut value = induction.after(extent);
            let (Value::Integer(Integer { needs, .. })
            | Value::Address(Address { needs, .. })
            | Value::Test(_, needs)) = &mut value;
            needs.extend(non_empty.iter().cloned());
            self.environment.set(induction.variable, Some(value), None);
        }
    }

    fn stand_ins(&mut self, label: Label, variable: ContainerId) -> [ContainerId; 2] {
        let make = || [self.sdfg.add_twin(variable), self.sdfg.add_twin(variable)];
        *self.stand_ins.entry((label, variable)).or_insert_with(make)
    }

    fn guess(&mut self, shape: &Shape, body: &[Node]) -> Option<Guess> {
        let (mut inductions, mut snapshots) = (Vec::new(), Vec::new());
        for &variable in liveness::exposed(body).intersection(&shape.assigned) {
            let is_struck_off = self.struck_off.counters.contains(&(shape.label, variable));
            let comes_round =
                self.turns_here().is_some_and(|all| all.variables.contains(&variable));
            if is_struck_off || comes_round || !self.sdfg.ty(variable).is_symbolic() {
                continue;
            }
            let [on_entry, stand_in] = self.stand_ins(shape.label, variable);
            let first = match self.sdfg.ty(variable) {
                Type::Pointer => self.value(&variable.into()),
                _ => self.read(&variable.into(), Reading::Signed).map(Value::Integer),
            };
            let first = match first.filter(|v| !v.mentions(&|id| shape.assigned.contains(&id))) {
                Some(first) => first,
                None => {
                    snapshots.push(Operation::copy(on_entry, variable));
                    self.opaque(&on_entry.into())?
                }
            };
            inductions.push(Induction { variable, stand_in, first, step: Expr::default() });
        }

        let saved = (self.environment.clone(), std::mem::replace(&mut self.guessing, true));
        let stays = self.guess_steps(shape, &mut inductions);
        (self.environment, self.guessing) = saved;
        let stays = stays?;

        // Counting as the source does keeps `j = i + 1; j < n` from mixing `i` into subscripts.
        let tested = inductions.iter().find(|induction| {
            matches!(induction.first, Value::Integer(_))
                && matches!(induction.step.as_constant(), Some(1 | -1))
                && stays.mentions(&|id| id == induction.stand_in)
        });
        let start = tested.and_then(|i| Some(i.first.as_number()? * &i.step)).unwrap_or_default();
        let name = tested.map_or(String::new(), |i| self.sdfg.containers[i.variable].name.clone());
        let counter = self.sdfg.add_variable(&name, Type::INDEX);
        let iterations = Expr::symbol(counter) - &start;
        let closed_form =
            |id| inductions.iter().find(|i| i.stand_in == id)?.after(&iterations).as_number();
        let stays = stays.map_exprs(&|expr| match expr.degree() {
            ..=3 => expr.substitute_with(&closed_form),
            _ => expr.clone(),
        });
        let end = solve(&stays, counter, &start)?.end;
        let varies = |id| id == counter || self.varies_in(shape, id);
        (!end.mentions(&varies)).then_some(Guess {
            range: Range { counter, start, end },
            inductions,
            snapshots,
        })
    }

    fn varies_in(&self, shape: &Shape, id: ContainerId) -> bool {
        let mut stand_ins =
            self.stand_ins.iter().filter(|((_, of), _)| shape.assigned.contains(of));
        shape.assigned.contains(&id)
            || stand_ins.any(|(&(label, _), &[on_entry, in_iteration])| {
                match label == shape.label {
                    true => id == in_iteration,
                    false => id == on_entry && self.is_nested_in(label, shape),
                }
            })
    }

    fn is_nested_in(&self, inner: Label, shape: &Shape) -> bool {
        let is_it = |node: &Node| matches!(node, Node::While { label, .. } if *label == inner);
        visit::any_node(shape.head, &is_it) || visit::any_node(shape.tail, &is_it)
    }

    /// Runs one iteration on stand-ins. Keeps the candidates that moved by a fixed step.
    fn guess_steps(&mut self, shape: &Shape, candidates: &mut Vec<Induction>) -> Option<Condition> {
        self.environment.forget(&shape.assigned);
        for candidate in candidates.iter() {
            let value = self.opaque(&candidate.stand_in.into());
            self.environment.set(candidate.variable, value, None);
        }
        self.rewrite(shape.head);
        let (stays, _) = self.test(&shape.stays)?;
        self.rewrite(shape.tail);
        candidates.retain_mut(|candidate| {
            let Some(next) = self.environment.value(candidate.variable) else { return false };
            if let (Value::Address(first), Value::Address(next)) = (&mut candidate.first, next) {
                first.in_bounds &= next.in_bounds;
            }
            candidate.step = next.as_number().unwrap_or_default() - candidate.stand_in;
            next.base().is_none_or(|base| base == candidate.stand_in)
                && !candidate.step.mentions(&|id| self.varies_in(shape, id))
                && candidate.step.terms().iter().all(|(_, coefficient)| coefficient.abs() < 1 << 40)
        });
        Some(stays)
    }

    /// Gives the induction variables their values after some iterations, here and in the code.
    fn bind(&mut self, guess: &Guess, iterations: &Expr) -> Node {
        let mut operations = Vec::new();
        for induction in &guess.inductions {
            let (variable, mut value) = (induction.variable, induction.after(iterations));
            let bits = self.sdfg.ty(variable).int_bits().unwrap_or(64);
            match &mut value {
                Value::Integer(integer) => {
                    integer.exact = self.fits(&integer.expr, bits).is_some_and(|n| n.is_empty());
                    operations.push(Operation::copy(
                        variable,
                        Operand::Symbolic(integer.expr.clone(), bits),
                    ));
                }
                Value::Address(address) => {
                    let offset = Tasklet::Offset { scales: vec![1], constant: 0 };
                    let inputs = vec![address.base.into(), Operand::index(address.offset.clone())];
                    let flags = if address.in_bounds { Flags::IN_BOUNDS } else { Flags::empty() };
                    operations
                        .push(Operation { flags, ..Operation::tasklet(variable, offset, inputs) });
                }
                Value::Test(..) => {}
            }
            self.record(value.needs());
            self.environment.set(variable, Some(value), None);
        }
        Node::Block(operations)
    }

    /// Runs `inside` anywhere in `range`, once so many iterations are done, and forgets what it learnt.
    pub(super) fn in_iteration<T>(
        &mut self,
        (shape, guess): (&Shape, &Guess),
        (range, done): (Range, &Expr),
        frame: Frame,
        inside: impl FnOnce(&mut Self, Node) -> T,
    ) -> T {
        let saved = self.environment.clone();
        self.scope.loops.push(range);
        self.frames.push(frame);
        self.environment.forget(&shape.assigned);
        let bindings = self.bind(guess, done);
        let result = inside(self, bindings);
        self.scope.loops.pop();
        self.frames.pop();
        self.environment = saved;
        result
    }

    /// Checks that the test first fails at the guessed end, and returns what that rests on.
    fn check_exit_test(&mut self, shape: &Shape, guess: &Guess) -> Option<Needs> {
        let Range { counter, start, end } = &guess.range;
        let firsts: Needs = guess.inductions.iter().flat_map(|i| i.first.needs().clone()).collect();
        let with_last_test = Range { end: start.maximum(end) + 1, ..guess.range.clone() };
        let frame = Frame { is_test: true, needs: firsts.clone() };
        let done = Expr::symbol(*counter) - start;
        let (stays, mut needs) =
            self.in_iteration((shape, guess), (with_last_test, &done), frame, |raiser, _| {
                raiser.rewrite(shape.head);
                raiser.test(&shape.stays)
            })?;
        let solution = solve(&stays, *counter, start).filter(|solution| solution.end == *end)?;
        needs.extend(firsts);
        for expr in &solution.non_negative {
            needs.extend(self.within(expr, Some(0), None)?);
        }
        let mut computable = Needs::new();
        for expr in solution.intermediates.iter().chain([start, end]) {
            computable.extend(self.fits(expr, 64)?);
        }
        self.record(&computable);
        self.record(&needs);
        Some(needs)
    }

    fn rewrite_iteration(&mut self, shape: &Shape, guess: &Guess, needs: Needs) -> Vec<Node> {
        let frame = Frame { is_test: false, needs };
        let done = Expr::symbol(guess.range.counter) - &guess.range.start;
        self.in_iteration(
            (shape, guess),
            (guess.range.clone(), &done),
            frame,
            |raiser, bindings| raiser.run_iteration((shape, guess), bindings, &done),
        )
    }

    /// Rewrites the body, and checks that it moves the induction variables as was guessed.
    pub(super) fn run_iteration(
        &mut self,
        (shape, guess): (&Shape, &Guess),
        bindings: Node,
        done: &Expr,
    ) -> Vec<Node> {
        let body = [vec![bindings], self.rewrite(shape.head), self.rewrite(shape.tail)];
        for induction in &guess.inductions {
            let expected = induction.after(&(done + 1));
            let next = self.environment.value(induction.variable).cloned();
            match next
                .filter(|n| n.base() == expected.base() && n.as_number() == expected.as_number())
            {
                Some(next) => self.record(next.needs()),
                None => self.struck_off.counters.extend([(shape.label, induction.variable)]),
            }
        }
        join_blocks(body.concat())
    }
}
