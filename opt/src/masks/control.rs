//! Branches, loops and jumps under masks.
//!
//! What is the same in all lanes stays scalar, so it may run only if some lane is active.

use super::divergence::{Step, any_step, loses_lanes};
use super::errno::is_square_root;
use super::operations::{Form, cannot_trap, form};
use super::vectors::{Mask, Parts, Widener};
use docc_sdfg::{
    BinaryOp, Builder, Condition, ContainerId, Label, Loop, LoopKind, Node, Operation, Sdfg,
    Tasklet,
};
use std::slice::from_ref;

/// Fewer operations cost less than a test that is hard to predict.
const MAX_UNTESTED: usize = 14;

fn overwrite(builder: &mut Builder, to: &[ContainerId], from: &[ContainerId]) {
    builder.extend(to.iter().zip(from).map(|(&to, &from)| Operation::copy(to, from)));
}

fn maybe_empty(parts: Parts) -> Mask {
    Mask { parts: Some(parts), is_occupied: false }
}

impl Widener<'_> {
    pub fn group(mut self, builder: &mut Builder, steps: &[Step]) {
        self.steps(builder, steps, Mask { parts: None, is_occupied: true });
        self.report_domain_errors(builder);
    }

    /// Whether the steps must not run without an active lane, or take long enough to be worth a test.
    fn needs_a_lane(&self, sdfg: &Sdfg, steps: &[Step]) -> bool {
        let count = std::cell::Cell::new(0);
        any_step(steps, &|step| match step {
            Step::Do { operation, .. } => {
                let tasklet = operation.as_tasklet();
                count.set(count.get() + usize::from(tasklet != Some(&Tasklet::Copy)));
                count.get() > MAX_UNTESTED
                    || is_square_root(operation)
                    || tasklet == Some(&Tasklet::Binary(BinaryOp::FDiv))
                    || !cannot_trap(operation)
                    || form(sdfg, operation) == Form::EachLane
            }
            Step::Branch { diverges, .. } => !diverges,
            Step::Scope { repeats, .. } => *repeats,
            Step::Count { .. } => true,
            Step::Leave { .. } => false,
        })
    }

    /// Returns the lanes that get to the end, or `None` if none can.
    fn steps(&mut self, builder: &mut Builder, steps: &[Step], mut mask: Mask) -> Option<Mask> {
        for (index, step) in steps.iter().enumerate() {
            let rest = &steps[index..];
            if !mask.is_occupied && self.needs_a_lane(builder.sdfg(), rest) {
                let parts = self.parts_of(builder, &mask);
                let any = self.any(builder, &parts);
                let occupied = Mask { is_occupied: true, ..mask };
                let after = self.uniform_branch(builder, any, [rest, &[]], occupied)?;
                return Some(Mask { is_occupied: false, ..after });
            }
            mask = self.step(builder, step, mask)?;
        }
        Some(mask)
    }

    fn step(&mut self, builder: &mut Builder, step: &Step, mask: Mask) -> Option<Mask> {
        match step {
            Step::Do { operation, spares } => self.operation(builder, operation, *spares, &mask),
            Step::Branch { condition, diverges: false, then, otherwise } => {
                return self.uniform_branch(builder, condition.clone(), [then, otherwise], mask);
            }
            Step::Branch { condition, then, otherwise, .. } => {
                return self.divergent_branch(builder, condition, [then, otherwise], mask);
            }
            Step::Scope { label, source, body, .. } => {
                if !loses_lanes(from_ref(step)) {
                    self.scope(builder, *label, source, body, mask.clone());
                    return Some(mask);
                }
                let arrivals = self.new_mask(builder, None);
                self.arrivals.insert(*label, arrivals.clone());
                self.scope(builder, *label, source, body, mask);
                self.arrivals.remove(label);
                return Some(maybe_empty(arrivals));
            }
            Step::Count { header, body } => {
                let body = Builder::nodes(builder.sdfg(), |builder| {
                    self.steps(builder, body, mask.clone());
                });
                builder.push(Loop { kind: LoopKind::For, ..header.around(body) });
            }
            Step::Leave { label, is_masked } => {
                self.arrive(builder, *label, &mask);
                builder.extend((!is_masked).then_some(Node::Break(*label)));
                return None;
            }
        }
        Some(mask)
    }

    /// Variables of its own, which start with these lanes or with none.
    fn new_mask(&self, builder: &mut Builder, lanes: Option<&Mask>) -> Parts {
        let Some(mask) = lanes else {
            return self.copies().map(|_| self.filled_mask(builder, false)).collect();
        };
        let parts = self.parts_of(builder, mask);
        parts.into_iter().map(|part| self.apply(builder, Tasklet::Copy, &[part])).collect()
    }

    fn union(&self, builder: &mut Builder, parts: &[ContainerId], mask: &Mask) -> Parts {
        let pairs = parts.iter().zip(self.parts_of(builder, mask));
        pairs.map(|(&a, b)| self.binary(builder, BinaryOp::Or, [a, b])).collect()
    }

    fn arrive(&self, builder: &mut Builder, label: Label, mask: &Mask) {
        if let Some(arrivals) = self.arrivals.get(&label) {
            let union = self.union(builder, arrivals, mask);
            overwrite(builder, arrivals, &union);
        }
    }

    fn uniform_branch(
        &mut self,
        builder: &mut Builder,
        condition: Condition,
        arms: [&[Step]; 2],
        mask: Mask,
    ) -> Option<Mask> {
        let remaining = arms.into_iter().any(loses_lanes).then(|| self.new_mask(builder, None));
        let mut goes_on = false;
        let [then, otherwise] = arms.map(|arm| {
            Builder::nodes(builder.sdfg(), |builder| {
                let Some(after) = self.steps(builder, arm, mask.clone()) else { return };
                goes_on = true;
                if let Some(remaining) = &remaining {
                    let parts = self.parts_of(builder, &after);
                    overwrite(builder, remaining, &parts);
                }
            })
        });
        builder.push(Node::IfElse { condition, then, otherwise });
        goes_on.then(|| remaining.map_or(mask, maybe_empty))
    }

    fn divergent_branch(
        &mut self,
        builder: &mut Builder,
        condition: &Condition,
        [then, otherwise]: [&[Step]; 2],
        mask: Mask,
    ) -> Option<Mask> {
        let (mut taking, mut others) = (Vec::new(), Vec::new());
        for (copy, active) in self.parts_of(builder, &mask).into_iter().enumerate() {
            let holds = self.condition(builder, condition, copy);
            let fails = self.not(builder, holds);
            taking.push(self.binary(builder, BinaryOp::And, [active, holds]));
            others.push(self.binary(builder, BinaryOp::And, [active, fails]));
        }
        let first = self.steps(builder, then, maybe_empty(taking));
        let second = self.steps(builder, otherwise, maybe_empty(others));
        match (first, second) {
            _ if !loses_lanes(then) && !loses_lanes(otherwise) => Some(mask),
            (Some(first), Some(second)) => {
                let first = self.parts_of(builder, &first);
                Some(maybe_empty(self.union(builder, &first, &second)))
            }
            (first, second) => first.or(second),
        }
    }

    fn scope(&mut self, b: &mut Builder, label: Label, source: &Node, steps: &[Step], mask: Mask) {
        let repeats = matches!(source, Node::While { .. });
        let going_round = (repeats && loses_lanes(steps)).then(|| self.new_mask(b, Some(&mask)));
        let stragglers = going_round.as_ref().and_then(|_| self.expect_stragglers(b, source));
        let at_head = Mask { parts: going_round.clone().or(mask.parts), ..mask };
        let body = Builder::nodes(b.sdfg(), |builder| {
            match (self.steps(builder, steps, at_head), going_round) {
                (None, _) => builder.push(Node::Break(label)),
                (Some(after), _) if !repeats => self.arrive(builder, label, &after),
                (Some(after), Some(going_round)) => {
                    let parts = self.parts_of(builder, &after);
                    let is_over = self.any(builder, &parts).negate();
                    builder.push(Node::when(is_over, vec![Node::Break(label)]));
                    stragglers.iter().for_each(|few| self.count_lanes(builder, few, &parts, label));
                    overwrite(builder, &going_round, &parts);
                }
                (Some(_), None) => {}
            }
        });
        b.push(match repeats {
            true => Node::While { label, body, location: None },
            false => Node::Sequence { label, body },
        });
        stragglers.iter().for_each(|few| self.finish_stragglers(b, few));
    }
}
