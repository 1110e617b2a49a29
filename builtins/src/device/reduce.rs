//! The variables that a grid reduces. Each block of it leaves a state, and the host folds those in
//! order.

use super::nodes::{SLOT, node, range, slot};
use super::session::FETCH;
use docc_sdfg::{
    BinaryOp, Builder, Constant, ContainerId, Expr, IntPredicate, MathFn, Operand, Operation,
    Place, Reducer, Reduction, Tasklet, Type,
};

/// Enough to fill a large GPU, and few enough for their results to fit on the host's stack.
pub const MAX_BLOCKS: i128 = 512;

/// How much of the device's memory the blocks' results take.
pub fn result_bytes(reductions: &[Reduction]) -> i128 {
    MAX_BLOCKS * SLOT * reductions.iter().flat_map(Reduction::variables).count() as i128
}

fn never_set(stamp: ContainerId) -> Operation {
    Operation::copy(stamp, Operand::Constant(Constant::int(64, i64::MIN.into())))
}

/// The reduced variables. In memory, a state is one slot for each.
pub struct State<'a> {
    reductions: &'a [Reduction],
    variables: Vec<ContainerId>,
}

impl State<'_> {
    pub fn of(reductions: &[Reduction]) -> State<'_> {
        State { reductions, variables: reductions.iter().flat_map(Reduction::variables).collect() }
    }

    pub fn width(&self) -> i128 {
        self.variables.len() as i128
    }

    /// What starts a thread with a state that changes nothing. Where there is no such constant,
    /// taking the host's value in twice is the same as once.
    pub fn neutral(&self, builder: &mut Builder) -> Vec<Operation> {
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

    pub fn store(&self, builder: &mut Builder, array: ContainerId, index: &Expr) {
        for (position, &variable) in (0..).zip(&self.variables) {
            let to = slot(builder, array, index * self.width() + position, variable);
            builder.store(to, variable);
        }
    }

    /// On the host: folds in the states that so many blocks have stored at `results`.
    pub fn gather(
        &self,
        builder: &mut Builder,
        session: ContainerId,
        results: ContainerId,
        blocks: Expr,
    ) {
        let fetched =
            builder.fresh_array("results", result_bytes(self.reductions) as u64, SLOT as u32);
        let whole = range(fetched, 0.into(), &blocks * (SLOT * self.width()));
        builder.push(node(FETCH, vec![session.into(), results.into()], Some(Place::Memory(whole))));
        for reduction in self.reductions {
            if let Reduction::Latest { stamp, .. } = reduction {
                builder.push(never_set(*stamp));
            }
        }
        builder.repeat("block", blocks, |builder, block| self.take_in(builder, fetched, &block));
    }

    /// Folds a stored state into the variables.
    pub fn take_in(&self, builder: &mut Builder, array: ContainerId, index: &Expr) {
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
