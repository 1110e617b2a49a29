//! A grid that reduces. Each thread folds its iterations, each block folds its threads' results in
//! shared memory, and the host folds the blocks'. The order is the same on every run.

use super::grid::{Extents, THREADS};
use super::nodes::{SLOT, barrier, kernel, node, range, shared, slot};
use super::session::FETCH;
use super::step::Grid;
use docc_sdfg::{
    BinaryOp, Builder, Condition, Constant, ContainerId, Expr, IntPredicate, MathFn, Operand,
    Operation, Place, Reducer, Reduction, Tasklet, Type,
};

/// Enough to fill a large GPU, and few enough for their results to fit on the host's stack.
const MAX_BLOCKS: i128 = 512;

/// How much of the device's memory `launch` needs for the blocks' results.
pub fn result_bytes(reductions: &[Reduction]) -> i128 {
    MAX_BLOCKS * SLOT * reductions.iter().flat_map(Reduction::variables).count() as i128
}

pub fn launch(builder: &mut Builder, session: ContainerId, grid: Grid, results: ContainerId) {
    let Grid { axes, body, reductions } = grid;
    let state = State::of(&reductions);
    let extents = Extents::of(builder, &axes);
    let blocks = extents.total.ceil_div(&THREADS.into()).minimum(&MAX_BLOCKS.into());
    let blocks = builder.define("blocks", blocks);
    let stride = builder.define("stride", &blocks * THREADS);
    let passes = builder.define("passes", extents.total.ceil_div(&stride));
    let neutral = state.neutral(builder);

    kernel(builder, session, [blocks.clone(), THREADS.into()], |builder, block, thread| {
        let partials = shared(builder, THREADS * SLOT * state.width());
        builder.extend(neutral);
        builder.repeat("pass", passes, |builder, pass| {
            let number = builder.define("number", pass * &stride + &block * THREADS + &thread);
            extents.iterate(builder, &axes, number, body);
        });
        state.store(builder, partials, &thread);
        for half in (0..THREADS.ilog2()).rev().map(|level| 1 << level) {
            barrier(builder);
            builder.when(Condition::less(&thread, &Expr::constant(half)), |builder| {
                state.take_in(builder, partials, &(&thread + half));
                state.store(builder, partials, &thread);
            });
        }
        builder.when(Condition::zero(thread), |builder| state.store(builder, results, &block));
    });

    let fetched = builder.fresh_array("results", result_bytes(&reductions) as u64, SLOT as u32);
    let whole = range(fetched, 0.into(), &blocks * (SLOT * state.width()));
    builder.push(node(FETCH, vec![session.into(), results.into()], Some(Place::Memory(whole))));
    for reduction in &reductions {
        if let Reduction::Latest { stamp, .. } = reduction {
            builder.push(never_set(*stamp));
        }
    }
    builder.repeat("block", blocks, |builder, block| state.take_in(builder, fetched, &block));
}

fn never_set(stamp: ContainerId) -> Operation {
    Operation::copy(stamp, Operand::Constant(Constant::int(64, i64::MIN.into())))
}

/// The reduced variables. In memory, a state is one slot for each.
struct State<'a> {
    reductions: &'a [Reduction],
    variables: Vec<ContainerId>,
}

impl State<'_> {
    fn of(reductions: &[Reduction]) -> State<'_> {
        State { reductions, variables: reductions.iter().flat_map(Reduction::variables).collect() }
    }

    fn width(&self) -> i128 {
        self.variables.len() as i128
    }

    /// What starts a thread with a state that changes nothing. Where there is no such constant,
    /// taking the host's value in twice is the same as once.
    fn neutral(&self, builder: &mut Builder) -> Vec<Operation> {
        let mut operations = Vec::new();
        for reduction in self.reductions {
            let (Reduction::Fold { variable, .. } | Reduction::Latest { variable, .. }) =
                *reduction;
            let ty = builder.sdfg().ty(variable).clone();
            let start = match (reduction, &ty) {
                (Reduction::Latest { stamp, .. }, _) => {
                    operations.push(never_set(*stamp));
                    Some(Constant::Zero(ty))
                }
                (Reduction::Fold { reducer, .. }, _) => match (reducer, &ty) {
                    (Reducer::Add | Reducer::Xor, _) => Some(Constant::Zero(ty)),
                    (Reducer::Mul, _) => Some(Constant::Bits(ty, 1)),
                    (Reducer::FAdd, Type::Float(kind)) => {
                        Some(Constant::Bits(ty.clone(), kind.negative_zero()))
                    }
                    (Reducer::FMul, Type::Float(kind)) => {
                        Some(Constant::Bits(ty.clone(), kind.one()))
                    }
                    _ => None,
                },
            };
            operations
                .extend(start.map(|start| Operation::copy(variable, Operand::Constant(start))));
        }
        operations
    }

    fn store(&self, builder: &mut Builder, array: ContainerId, index: &Expr) {
        for (position, &variable) in (0..).zip(&self.variables) {
            let to = slot(builder, array, index * self.width() + position, variable);
            builder.store(to, variable);
        }
    }

    /// Folds a stored state into the variables.
    fn take_in(&self, builder: &mut Builder, array: ContainerId, index: &Expr) {
        let load = |(position, &variable): (i128, &ContainerId)| {
            let from = slot(builder, array, index * self.width() + position, variable);
            builder.load(from)
        };
        let mut others = (0..).zip(&self.variables).map(load).collect::<Vec<_>>().into_iter();
        let mut next = || Operand::from(others.next().expect("there is one for each variable"));
        for reduction in self.reductions {
            match *reduction {
                Reduction::Fold { variable, reducer } => {
                    builder.push(Operation::tasklet(
                        variable,
                        folding(reducer),
                        vec![variable.into(), next()],
                    ));
                }
                Reduction::Latest { variable, stamp } => {
                    let (value, when) = (next(), next());
                    let later = Tasklet::Compare(IntPredicate::Sgt);
                    let is_later =
                        builder.compute(Type::BOOL, later, vec![when.clone(), stamp.into()]);
                    for (own, other) in [(variable, value), (stamp, when)] {
                        builder.push(Operation::tasklet(
                            own,
                            Tasklet::Select,
                            vec![is_later.into(), other, own.into()],
                        ));
                    }
                }
            }
        }
    }
}

fn folding(reducer: Reducer) -> Tasklet {
    let name = reducer.name();
    match reducer {
        Reducer::FMin => Tasklet::Math(MathFn::MinNum),
        Reducer::FMax => Tasklet::Math(MathFn::MaxNum),
        _ => (BinaryOp::from_name(&name).map(Tasklet::Binary))
            .or(MathFn::from_name(&name).map(Tasklet::Math))
            .expect("the others are named after their tasklets"),
    }
}
