//! A loop that only a few lanes are still in costs as much as with all of them, and a few may stay
//! for very long, as primes do in trial division. So those finish it one after the other, as scalars.

use super::vectors::{Parts, Widener, intrinsic};
use crate::liveness;
use docc_sdfg::{
    BinaryOp, Builder, CastOp, Condition, ContainerId, Expr, IntPredicate, Label, Node, Operand,
    Operation, Tasklet, Type, visit,
};
use std::slice::from_ref;

/// Counting the lanes takes longer than a short step.
const STEPS_PER_COUNT: i128 = 8;
const MAX_OPERATIONS: usize = 120;

pub struct Stragglers<'a> {
    source: &'a Node,
    lanes: Parts,
    countdown: ContainerId,
}

impl Widener<'_> {
    /// Comes before the loop.
    pub fn expect_stragglers<'a>(
        &self,
        b: &mut Builder,
        source: &'a Node,
    ) -> Option<Stragglers<'a>> {
        let body = from_ref(source);
        let can_finish = !visit::escapes(body) && visit::operations(body).len() <= MAX_OPERATIONS;
        (can_finish && self.too_few > 0).then(|| {
            let countdown = b.sdfg().add_variable("countdown", Type::INDEX);
            b.assign(countdown, STEPS_PER_COUNT.into());
            let lanes = self.copies().map(|_| self.filled_mask(b, false)).collect();
            Stragglers { source, lanes, countdown }
        })
    }

    /// Comes at the end of a step, and leaves the loop if too few lanes go round again.
    pub fn count_lanes(&self, b: &mut Builder, found: &Stragglers, active: &Parts, label: Label) {
        let countdown = Expr::symbol(found.countdown);
        b.assign(found.countdown, &countdown - 1);
        b.when(Condition::zero(countdown), |b| {
            b.assign(found.countdown, STEPS_PER_COUNT.into());
            let all = active.iter().fold(Expr::default(), |all, &part| {
                let bits = self.bits(b, &[part], BinaryOp::Or);
                let bits = b.compute(Type::INDEX, Tasklet::Cast(CastOp::ZExt), vec![bits.into()]);
                all * (1 << self.shape.lanes) + bits
            });
            let all = vec![Operand::index(all)];
            let count = intrinsic(b, "llvm.ctpop.i64", Type::INDEX, all);
            b.when(Condition::non_negative(Expr::constant(self.too_few) - count), |b| {
                b.extend(
                    found.lanes.iter().zip(active).map(|(&to, &from)| Operation::copy(to, from)),
                );
                b.push(Node::Break(label));
            });
        });
    }

    /// Comes after the loop. What that sets for all lanes at once is dead here, or it would vary.
    pub fn finish_stragglers(&self, builder: &mut Builder, found: &Stragglers) {
        let Stragglers { source, lanes, .. } = found;
        let (needed, set) =
            (liveness::exposed(from_ref(*source)), visit::assigned(from_ref(*source)));
        let shared = needed.intersection(&set).filter(|&&id| !self.varies(id));
        let saved: Vec<_> =
            shared.map(|&id| (id, self.apply(builder, Tasklet::Copy, &[id]))).collect();
        builder.forever(|b, label| {
            let is_over = self.any(b, lanes).negate();
            b.push(Node::when(is_over, vec![Node::Break(label)]));
            b.extend(saved.iter().map(|&(id, value)| Operation::copy(id, value)));
            let own = (&needed | &set).into_iter().filter(|&id| id != self.lane && self.varies(id));
            for id in own.chain([self.lane]) {
                let parts = self.copies().map(|copy| self.variable(b, id, copy)).collect();
                let value = self.of_an_active_lane(b, &parts, lanes);
                b.push(Operation::copy(id, value));
            }
            b.push((*source).clone());
            for (copy, &left) in lanes.iter().enumerate() {
                let numbers =
                    [self.variables[&self.lane][copy], self.broadcast(b, self.lane.into())];
                let is_this = self.compare(b, Tasklet::Compare(IntPredicate::Eq), numbers);
                let this = self.to_wide(b, is_this);
                for &id in set.iter().filter(|&&id| self.varies(id)) {
                    let value = self.broadcast(b, id.into());
                    self.assign(b, id, copy, value, Some(this));
                }
                let others = self.binary(b, BinaryOp::Xor, [left, this]);
                b.push(Operation::copy(left, others));
            }
        });
    }
}
