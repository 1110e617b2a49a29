//! Gives clamped and wrapped indices a form whose range is evident, so that nothing need inspect them.
//!
//! They stay variables. In subsets, a stencil's extrema would outgrow what can be bounded.

use super::Raiser;
use super::evaluate::Reading;
use super::value::{Needs, Value};
use crate::Variables;
use docc_sdfg::{
    Atom, BinaryOp, Condition, ContainerId, Expr, MathFn, Node, Operand, Operation, Place, Reason,
    Tasklet, visit,
};

/// What can take the place of the operation that sets an index.
pub struct Clamp {
    operations: Vec<Operation>,
    needs: Needs,
}

impl Raiser<'_> {
    pub(super) fn note_clamp(&mut self, operation: &Operation, output: ContainerId) {
        let clamp = match (operation.as_tasklet(), self.sdfg.ty(output).int_bits()) {
            _ if self.guessing => None,
            (Some(Tasklet::Select), Some(bits @ 32..=64)) => {
                self.selected(&operation.inputs).map(|(expr, needs)| {
                    let copy = Operation::copy(output, Operand::Symbolic(expr, bits));
                    Clamp { operations: vec![copy.at(operation.location)], needs }
                })
            }
            (Some(Tasklet::Binary(BinaryOp::SRem)), Some(bits)) => {
                self.wrapped(operation, Reading::Signed, bits)
            }
            (Some(Tasklet::Binary(BinaryOp::URem)), Some(bits)) => {
                self.wrapped(operation, Reading::Unsigned, bits)
            }
            _ => None,
        };
        match clamp {
            Some(clamp) => self.clamps.insert(output, clamp),
            None => self.clamps.remove(&output),
        };
    }

    /// Rewrites those that are subscripts. Others are not worth the guard's conditions.
    pub(super) fn place_clamps(&mut self, body: &mut [Node]) {
        let mut subscripts = Variables::new();
        for memlet in visit::operations(body).into_iter().flat_map(Operation::memlets) {
            memlet.for_each_read(&mut |id| subscripts.extend([id]));
        }
        let wanted = &subscripts & &visit::assigned_once(body);
        visit::nodes_mut(body, &mut |node| {
            let Node::Block(operations) = node else { return };
            for operation in std::mem::take(operations) {
                let index = operation.assigned().filter(|id| wanted.contains(id));
                match index.and_then(|id| self.clamps.remove(&id)) {
                    Some(clamp) => {
                        operations.extend(clamp.operations);
                        self.needs.extend(clamp.needs);
                    }
                    None => operations.push(operation),
                }
            }
        });
    }

    fn is_closed(&self, expr: &Expr) -> bool {
        expr.is_small()
            && !expr.mentions(&|id| !self.is_parameter(id) && !self.scope.is_counter(id))
    }

    fn selected(&self, inputs: &[Operand]) -> Option<(Expr, Needs)> {
        let Value::Test(condition, needs) = self.value(&inputs[0])? else { return None };
        let [a, b] = [1, 2].map(|arm| self.read(&inputs[arm], Reading::Signed));
        let (a, b) =
            a.zip(b).filter(|(a, b)| self.is_closed(&a.expr) && self.is_closed(&b.expr))?;
        let sides = [(condition.clone(), &a.expr, &b.expr), (condition.negate(), &b.expr, &a.expr)];
        let (expr, more) = sides.into_iter().find_map(|(holds, then, otherwise)| {
            let at_edge = self.at_edge(&holds, then, otherwise).map(|expr| (expr, Needs::new()));
            at_edge.or_else(|| self.extremum(&holds, then, otherwise))
        })?;
        let needs = [needs, more, a.needs, b.needs].into_iter().flatten().collect();
        self.is_closed(&expr).then_some((expr, needs))
    }

    /// `i == 0 ? c : c - 1` takes in a loop's first or last iteration what it takes in the one beside it.
    fn at_edge(&self, holds: &Condition, then: &Expr, otherwise: &Expr) -> Option<Expr> {
        let (Condition::Zero(test) | Condition::NonNegative(test)) = holds else { return None };
        let range = self.scope.loops.iter().rev().find(|range| test.uses(range.counter))?;
        let (counter, slope) = (range.counter, test.slope(range.counter)?.as_constant()?);
        [(range.start.clone(), 1), (&range.end - 1, -1)].into_iter().find_map(|(edge, inwards)| {
            let is_only_there = test.substitute(counter, &edge).is_zero()
                && (matches!(holds, Condition::Zero(_)) || slope * inwards < 0);
            let beside = &edge + inwards;
            let pick = if inwards > 0 { Expr::maximum } else { Expr::minimum };
            (is_only_there
                && self.is_closed(&edge)
                && then.substitute(counter, &edge) == otherwise.substitute(counter, &beside))
            .then(|| otherwise.substitute(counter, &pick(&counter.into(), &beside)))
        })
    }

    /// `i < low ? low : i`, also where the second arm has an upper limit of its own, or the reverse.
    fn extremum(&self, holds: &Condition, then: &Expr, otherwise: &Expr) -> Option<(Expr, Needs)> {
        let Condition::NonNegative(test) = holds else { return None };
        [1, -1].into_iter().find_map(|sign| {
            let decides =
                |other: &Expr| matches!(((then - other) * sign - test).as_constant(), Some(0 | 1));
            let expr = if sign > 0 { then.maximum(otherwise) } else { then.minimum(otherwise) };
            let (a, b) = match (otherwise.as_atom(), sign) {
                _ if decides(otherwise) => return Some((expr, Needs::new())),
                (Some(Atom::Min(a, b)), 1) | (Some(Atom::Max(a, b)), -1) => (a, b),
                _ => return None,
            };
            let (_, limit) = [(a, b), (b, a)].into_iter().find(|(index, _)| decides(index))?;
            Some((expr, self.inside(&((limit - then) * sign))?))
        })
    }

    fn inside(&self, margin: &Expr) -> Option<Needs> {
        let needs = self.within(margin, Some(0), None)?;
        Some(needs.into_iter().map(|(_, need)| (Reason::InsideDimension, need)).collect())
    }

    /// `(i + n - 1) % n`, between extrema that change nothing.
    fn wrapped(&mut self, operation: &Operation, reading: Reading, bits: u32) -> Option<Clamp> {
        let (output, inputs) = (operation.assigned()?, &operation.inputs);
        let size = self.read(&inputs[1], reading)?;
        size.expr.as_symbol().filter(|&id| self.is_parameter(id))?;
        let mut needs = &self.inside(&(&size.expr - 1))? | &size.needs;
        if reading == Reading::Signed {
            let index = self.read(&inputs[0], reading).filter(|it| self.is_closed(&it.expr))?;
            // With other parameters it may well be negative, and be put right afterwards.
            let is_of_size = |(_, need): &(_, Condition)| !need.mentions(&|id| !size.expr.uses(id));
            needs.extend(self.inside(&index.expr).filter(|all| all.iter().all(is_of_size))?);
            needs.extend(index.needs);
        }
        // Otherwise the array may be shorter than the divisor.
        self.scope.loops.iter().any(|range| range.end == size.expr).then_some(())?;
        let [rest, below] = [(); 2].map(|()| self.sdfg.add_twin(output));
        let extremum = |output, function, value: ContainerId, limit| {
            let inputs = vec![value.into(), Operand::Symbolic(limit, bits)];
            Operation::tasklet(output, Tasklet::Math(function), inputs).at(operation.location)
        };
        let operations = vec![
            Operation { output: Some(Place::Scalar(rest)), ..operation.clone() },
            extremum(below, MathFn::SMin, rest, &size.expr - 1),
            extremum(output, MathFn::SMax, below, Expr::default()),
        ];
        Some(Clamp { operations, needs })
    }
}
