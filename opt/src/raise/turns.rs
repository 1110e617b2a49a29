//! Rewrites the region's loop a round at a time, with each step knowing whose turn it is.

use super::evaluate::Reading;
use super::loops::{Guess, Shape};
use super::value::{Address, Integer, Needs, Value};
use super::{Frame, Raiser};
use crate::bounds::{LARGE, Range};
use crate::rounds::{MAX_PERIOD, ROUND, Turns, small_divisor};
use docc_sdfg::visit::join_blocks;
use docc_sdfg::{
    BinaryOp, CastOp, Condition, Constant, ContainerId, Expr, Flags, Loop, Node, Operand,
    Operation, Reason, Tasklet, Type,
};

/// What one of the variables that come round holds at the start of a step.
#[derive(Clone)]
struct Holding {
    variable: ContainerId,
    value: Value,
    twin: Option<Operand>,
}

impl Holding {
    fn is_same(&self, other: &Holding) -> bool {
        match (&self.value, &other.value) {
            (Value::Test(a, _), Value::Test(b, _)) => a == b,
            (a, b) => a.base() == b.base() && a.as_number() == b.as_number(),
        }
    }
}

fn are_same(a: &[Holding], b: &[Holding]) -> bool {
    a.iter().zip(b).all(|(a, b)| a.is_same(b))
}

impl Raiser<'_> {
    /// The unrolled loop, and what gives the variables their last values. `needs` are its bounds'.
    pub(super) fn rewrite_rounds(
        &mut self,
        (shape, guess): (&Shape, &Guess),
        needs: Needs,
        turns: &Turns,
    ) -> Option<(Loop, Vec<Node>)> {
        let Range { start, end, .. } = &guess.range;
        let extent = end - start;
        self.record(&self.within(&extent, Some(-LARGE), Some(LARGE))?);
        let frame = || Frame { is_test: false, needs: needs.clone() };
        self.load_cells(guess.range.clone(), frame(), turns)?;
        let first = self.holdings(turns)?;
        let period = self.period(shape, &first, turns)?;

        let round = self.sdfg.add_variable(ROUND, Type::INDEX);
        let range = Range { counter: round, start: 0.into(), end: extent.ceil_div(&period.into()) };
        let (mut holdings, mut body, mut endings) = (first.clone(), Vec::new(), Vec::new());
        for step in 0..period {
            let done = Expr::symbol(round) * period + step;
            let runs = if step == 0 { Condition::TRUE } else { Condition::less(&done, &extent) };
            let stops_here = Condition::all([
                Condition::non_negative(&extent - 1),
                Condition::zero(remainder(&extent, period) - step),
            ]);
            let (scope, was_conditional) = (self.scope.clone(), self.conditional);
            self.scope = scope.given(runs.clone());
            self.conditional |= step > 0;
            let (bindings, nodes, next) = self.in_iteration(
                (shape, guess),
                (range.clone(), &done),
                frame(),
                |raiser, own| {
                    let bindings = raiser.hold(&holdings);
                    let nodes = raiser.run_iteration((shape, guess), own, &done);
                    (bindings, nodes, raiser.holdings(turns))
                },
            );
            (self.scope, self.conditional) = (scope, was_conditional);
            let nodes = [vec![bindings.clone()], nodes].concat();
            if step == 0 {
                body.extend(nodes);
                endings.push(bindings);
            } else {
                body.push(Node::when(runs, join_blocks(nodes)));
                endings.push(Node::when(stops_here, vec![bindings]));
            }
            holdings = next?;
        }
        self.is_in_rounds = are_same(&first, &holdings);
        Some((Loop::new(round, range.start, range.end, join_blocks(body)), endings))
    }

    /// Has the guard load the cells, as the first step would.
    fn load_cells(&mut self, range: Range, frame: Frame, turns: &Turns) -> Option<()> {
        if turns.cells.is_empty() {
            return Some(());
        }
        // With no step, the original does not store them.
        let runs = self.within(&(&range.end - &range.start), Some(1), None)?;
        self.record(&runs.into_iter().map(|(_, need)| (Reason::NotEmpty, need)).collect());
        self.scope.loops.push(range);
        self.frames.push(frame);
        for cell in &turns.cells {
            let load = Operation::load(cell.variable, cell.memlet.clone());
            let twin = self.hoist(&load, &Needs::new());
            self.invariants.note_cell(cell.variable);
            let value = twin.as_ref().and_then(|twin| self.opaque(twin));
            self.environment.set(cell.variable, value, twin);
        }
        self.scope.loops.pop();
        self.frames.pop();
        self.invariants.stores.extend(turns.cells.iter().map(|cell| cell.memlet.clone()));
        Some(())
    }

    /// Fails unless all are known in terms of parameters.
    fn holdings(&mut self, turns: &Turns) -> Option<Vec<Holding>> {
        let holding = |&variable: &ContainerId| {
            let value = self.environment.value(variable)?.clone();
            let is_known = match &value {
                Value::Test(holds, _) => [Condition::TRUE, Condition::FALSE].contains(holds),
                _ => !value.mentions(&|id| !self.is_invariant(id)),
            };
            self.record(value.needs());
            let twin = self.environment.twin(variable).cloned();
            is_known.then_some(Holding { variable, value, twin })
        };
        turns.variables.iter().map(holding).collect()
    }

    /// Gives the variables these values, here and in the code.
    fn hold(&mut self, holdings: &[Holding]) -> Node {
        let assignment = |Holding { variable, value, twin }: &Holding| {
            self.environment.set(*variable, Some(value.clone()), twin.clone());
            match value {
                Value::Address(Address { base, offset, in_bounds, .. }) => {
                    let tasklet = Tasklet::Offset { scales: vec![1], constant: 0 };
                    let inputs = vec![(*base).into(), Operand::index(offset.clone())];
                    let flags = if *in_bounds { Flags::IN_BOUNDS } else { Flags::empty() };
                    Operation { flags, ..Operation::tasklet(*variable, tasklet, inputs) }
                }
                Value::Integer(Integer { expr, .. }) => {
                    let bits = self.sdfg.ty(*variable).int_bits().unwrap_or(64);
                    Operation::copy(*variable, Operand::Symbolic(expr.clone(), bits))
                }
                Value::Test(holds, _) => {
                    let bit = Constant::int(1, (*holds == Condition::TRUE).into());
                    Operation::copy(*variable, Operand::Constant(bit))
                }
            }
        };
        Node::Block(holdings.iter().map(assignment).collect())
    }

    /// A guess, which rewriting checks.
    fn period(&mut self, shape: &Shape, first: &[Holding], turns: &Turns) -> Option<i128> {
        let saved = (self.environment.clone(), std::mem::replace(&mut self.guessing, true));
        let mut holdings = Some(first.to_vec());
        let period = (1..=MAX_PERIOD).find(|steps| {
            holdings = holdings.take().and_then(|before| {
                self.environment.forget(&shape.assigned);
                self.hold(&before);
                self.rewrite(shape.head);
                self.rewrite(shape.tail);
                self.holdings(turns)
            });
            steps % turns.modulus == 0 && holdings.as_ref().is_some_and(|now| are_same(first, now))
        });
        (self.environment, self.guessing) = saved;
        period
    }

    /// The operand that an operation comes to in this step, where polynomials do not show it.
    pub(super) fn settle(&mut self, operation: &Operation) -> Option<Operand> {
        let (tasklet, inputs) = (operation.as_tasklet()?, operation.inputs.as_slice());
        let (output, first) = (operation.assigned()?, self.value(inputs.first()?)?);
        if let Value::Test(holds, needs) = &first {
            let is_set = *holds == Condition::TRUE;
            let settled = match tasklet {
                _ if !is_set && *holds != Condition::FALSE => return None,
                Tasklet::Select => inputs[if is_set { 1 } else { 2 }].clone(),
                Tasklet::Cast(CastOp::ZExt) => {
                    let bits = self.sdfg.ty(output).int_bits()?;
                    Operand::Constant(Constant::int(bits, is_set.into()))
                }
                _ => return None,
            };
            self.rely_on(needs);
            return Some(settled);
        }
        let Value::Integer(integer) = first else { return None };
        let bits = self.sdfg.ty(output).int_bits()?;
        let result = match (tasklet, inputs) {
            (Tasklet::Cast(CastOp::Trunc), _) if bits == 1 => {
                Integer { expr: remainder(&integer.expr, 2), ..integer }
            }
            (Tasklet::Binary(BinaryOp::Xor), [_, Operand::Constant(mask)]) => {
                Integer { expr: (integer.expr.as_constant()? ^ mask.signed()?).into(), ..integer }
            }
            _ => self.remainder_in_step(operation)?,
        };
        let number = result.expr.as_constant()?;
        self.rely_on(&result.needs);
        Some(Operand::Constant(Constant::int(bits, number)))
    }

    fn rely_on(&mut self, needs: &Needs) {
        self.record(needs);
        self.settled_on.extend(needs.iter().filter(|_| !self.guessing).cloned());
    }

    /// A remainder that is the same in every round.
    pub(super) fn remainder_in_step(&self, operation: &Operation) -> Option<Integer> {
        let (divisor, dividend) =
            (self.hopes.turns.and(small_divisor(operation))?, &operation.inputs[0]);
        let mut integer = match (operation.as_tasklet()?, self.value(dividend)?) {
            (Tasklet::Binary(BinaryOp::SRem), _) => {
                let mut signed = self.read(dividend, Reading::Signed)?;
                // C's remainder has the dividend's sign.
                signed.needs.extend(self.within(&signed.expr, Some(0), None)?);
                signed
            }
            (Tasklet::Binary(BinaryOp::URem), _) => self.read(dividend, Reading::Unsigned)?,
            (_, Value::Integer(wrapped)) => wrapped,
            _ => return None,
        };
        (integer.expr, integer.exact) = (remainder(&integer.expr, divisor), true);
        (!integer.expr.mentions(&|id| !self.is_invariant(id))).then_some(integer)
    }
}

fn remainder(dividend: &Expr, divisor: i128) -> Expr {
    dividend - dividend.floor_div(&divisor.into()) * divisor
}
