//! Inspections that find the least and greatest value that variables take.

use super::steady::with_steady_branches_last;
use super::{add, segments, slice, without_repeats};
use crate::Variables;
use crate::spans::{Spans, is_placeholder};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Builder, CastOp, Constant, ContainerId, Effects, MathFn, Memlet, Node, Operand, Operation,
    Sdfg, Tasklet, Type,
};
use std::collections::BTreeMap;

/// Each worker's extremes are kept on the caller's stack.
const MAX_TOGETHER: usize = 8;
/// Beyond any address or index, yet far from overflowing if it is never replaced.
const FAR: i128 = 1 << 48;

/// An inspection for one variable, which the guard does not have yet.
pub struct Look {
    variable: ContainerId,
    extremes: [ContainerId; 2],
    pub body: Vec<Node>,
}

impl Look {
    /// At a variable that `code` sets.
    pub fn at(sdfg: &mut Sdfg, code: &[Node], variable: ContainerId) -> Option<Look> {
        let ty = Type::Int(sdfg.ty(variable).int_bits().unwrap_or(64));
        let extremes = [(); 2].map(|()| sdfg.add_variable("", ty.clone()));
        let body = folding(sdfg, code, &[(variable, extremes)].into());
        // With traps enabled, the order of those would show.
        let is_quiet = |one: &&Operation| one.effects() != Effects::FloatFlags;
        visit::operations(&body).iter().all(is_quiet).then_some(Look { variable, extremes, body })
    }

    /// The loads that it could not survive being out of date: they decide addresses, branches or divisors.
    pub fn steering_loads(&self) -> Vec<&Memlet> {
        let (operations, mut steering) = (visit::operations(&self.body), Variables::new());
        visit::nodes(&self.body, &mut |node| {
            if !matches!(node, Node::Block(_)) {
                node.for_each_own_read(&mut |id| steering.extend([id]));
            }
        });
        let steers = |one: &Operation, steering: &Variables| {
            let divides =
                matches!(one.as_tasklet(), Some(Tasklet::Binary(op)) if op.is_integer_division());
            divides
                || one.as_tasklet().is_none()
                || one.assigned().is_none_or(|id| steering.contains(&id))
        };
        loop {
            let known = steering.len();
            for operation in &operations {
                operation
                    .memlets()
                    .for_each(|one| one.for_each_read(&mut |id| steering.extend([id])));
                if steers(operation, &steering) {
                    operation.for_each_read(&mut |id| steering.extend([id]));
                }
            }
            if steering.len() == known {
                let steering = operations.into_iter().filter(|one| steers(one, &steering));
                return steering.flat_map(Operation::loaded).collect();
            }
        }
    }
}

/// Adds the inspections to the guard. Those that go through the same loops run as one.
pub fn find_extremes(sdfg: &mut Sdfg, code: &[Node], looks: &[Look], spans: &mut Spans) {
    let mut by_loops = BTreeMap::<Vec<ContainerId>, Vec<&Look>>::new();
    for look in looks {
        let counters = visit::loops(&look.body).iter().map(|counted| counted.counter).collect();
        by_loops.entry(counters).or_default().push(look);
    }
    for together in by_loops.values().flat_map(|all| all.chunks(MAX_TOGETHER)) {
        let wanted = together.iter().map(|look| (look.variable, look.extremes)).collect();
        let body = folding(sdfg, code, &wanted);
        let results = wanted.values().flatten().copied().collect();
        let body = segments::joined(sdfg, body, &results);
        let body = with_steady_branches_last(sdfg, body, &results);
        let found = add(sdfg, body, &results);
        for (variable, [least, greatest]) in wanted {
            spans.insert(variable, found[&least].into(), found[&greatest].into());
        }
    }
}

/// The part of the code that sets the variables, with each value folded into its extremes.
fn folding(
    sdfg: &mut Sdfg,
    code: &[Node],
    wanted: &BTreeMap<ContainerId, [ContainerId; 2]>,
) -> Vec<Node> {
    let mut body = code.to_vec();
    visit::replace_operations(sdfg, &mut body, &mut |builder, operation| {
        let is_real =
            !operation.inputs.iter().all(is_placeholder) || operation.as_tasklet().is_none();
        let own = operation.assigned().and_then(|id| wanted.get_key_value(&id)).filter(|_| is_real);
        builder.push(operation);
        own.inspect(|&(&variable, &extremes)| fold(builder, variable, extremes));
    });
    let results: Variables = wanted.values().flatten().copied().collect();
    let start = |(extreme, sign): (ContainerId, i128)| {
        let bits = sdfg.ty(extreme).int_bits().expect("it was made so");
        let far = FAR.min((1 << (bits - 1)) - 1);
        Operation::copy(extreme, Operand::Constant(Constant::int(bits, far * sign)))
    };
    let starts = wanted.values().flat_map(|&extremes| extremes.into_iter().zip([1, -1])).map(start);
    let starts = Node::Block(starts.collect());
    let sliced = without_repeats(slice(sdfg, &body, &results), &results);
    join_blocks([starts].into_iter().chain(sliced))
}

fn fold(builder: &mut Builder, variable: ContainerId, [least, greatest]: [ContainerId; 2]) {
    let (own, ty) = (builder.sdfg().ty(variable).clone(), builder.sdfg().ty(least).clone());
    // The program may compute a value that overflows, and not use it.
    let mut value = builder.compute(own.clone(), Tasklet::Freeze, vec![variable.into()]);
    let mut for_least = value;
    if own == Type::Pointer {
        value = builder.compute(ty.clone(), Tasklet::Cast(CastOp::PtrToInt), vec![value.into()]);
        // Nothing is reached through a null pointer, which would widen the range to take in everything.
        let is_null = Tasklet::Compare(docc_sdfg::IntPredicate::Eq);
        let is_null =
            builder.compute(Type::BOOL, is_null, vec![value.into(), Operand::index(0.into())]);
        let choice = vec![is_null.into(), Operand::index(FAR.into()), value.into()];
        for_least = builder.compute(ty, Tasklet::Select, choice);
    }
    for (extreme, function, value) in
        [(least, MathFn::SMin, for_least), (greatest, MathFn::SMax, value)]
    {
        builder.push(Operation::tasklet(
            extreme,
            Tasklet::Math(function),
            vec![extreme.into(), value.into()],
        ));
    }
}
