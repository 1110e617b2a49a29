//! A reduction in lanes: each lane folds into a variable of its own, and the group then takes those in.

use super::vectors::has_lanes;
use crate::rewrite::{class_apart_from, renamed};
use docc_sdfg::visit::join_blocks;
use docc_sdfg::{
    BinaryOp, Builder, Constant, ContainerId, Expr, MathFn, Memlet, Node, Operand, Operation,
    Reducer, Reduction, Sdfg, Storage, Tasklet, Type,
};

pub struct Fold {
    variable: ContainerId,
    reducer: Reducer,
    /// The first of the lanes' results.
    results: Memlet,
}

impl Fold {
    /// Changes the body so that each lane stores its result.
    pub fn new(
        sdfg: &mut Sdfg,
        body: &mut Vec<Node>,
        reduction: &Reduction,
        lane: ContainerId,
    ) -> Option<Fold> {
        let Reduction::Fold { variable, reducer } = *reduction else { return None };
        let ty = Some(sdfg.ty(variable).clone()).filter(|ty| has_lanes(ty) && *ty != Type::BOOL)?;
        let bits = |bits| Operand::Constant(Constant::Bits(ty.clone(), bits));
        let neutral = match (reducer, &ty) {
            (Reducer::Add | Reducer::Xor, _) => bits(0),
            (Reducer::Mul, _) => bits(1),
            (Reducer::FAdd, Type::Float(kind)) => bits(kind.negative_zero()),
            (Reducer::FMul, Type::Float(kind)) => bits(kind.one()),
            // For the rest, taking a value in twice is the same as once.
            _ => variable.into(),
        };
        let storage = Storage::Stack { bytes: super::MAX_ITERATIONS * ty.bytes()?, align: 64 };
        let array = sdfg.add_container("results", Type::Pointer, storage);
        let class = Some(class_apart_from(sdfg, body));
        let results = Memlet { class, ..Memlet::plain(array, 0.into(), ty) };
        let (fold, own) = (Fold { variable, reducer, results }, sdfg.add_twin(variable));
        let first = Node::from(Operation::copy(own, neutral));
        let last = Operation::store(fold.result(lane.into()), own).into();
        let folding = renamed(body, &[(variable, own)].into());
        *body = join_blocks([vec![first], folding, vec![last]].concat());
        Some(fold)
    }

    fn result(&self, lane: Expr) -> Memlet {
        let mut own = self.results.clone();
        own.subset.offset = lane * &own.subset.bytes;
        own
    }

    pub fn begin(&self, builder: &mut Builder) {
        let bytes = &self.results.subset.bytes * i128::from(super::MAX_ITERATIONS);
        builder.push(Operation::fresh(self.results.base, bytes));
    }

    pub fn finish(&self, builder: &mut Builder, lanes: i128) {
        let name = self.reducer.name();
        let tasklet = match self.reducer {
            Reducer::FMin => Some(Tasklet::Math(MathFn::MinNum)),
            Reducer::FMax => Some(Tasklet::Math(MathFn::MaxNum)),
            _ => BinaryOp::from_name(&name).map(Tasklet::Binary),
        };
        let tasklet = tasklet.or(MathFn::from_name(&name).map(Tasklet::Math));
        builder.repeat("lane", lanes.into(), |builder, lane| {
            let inputs = vec![self.variable.into(), builder.load(self.result(lane)).into()];
            let tasklet = tasklet.expect("a reducer is named after its tasklet");
            builder.push(Operation::tasklet(self.variable, tasklet, inputs));
        });
    }
}
