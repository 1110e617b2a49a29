//! Loads, stores and calls, which touch nothing for an inactive lane.

use super::vectors::{Mask, Parts, Widener, intrinsic};
use crate::Variables;
use crate::rewrite::{Renaming, renamed, substituted};
use docc_sdfg::{
    BinaryOp, Builder, CastOp, Condition, Constant, ContainerId, Expr, Memlet, Node, Operand,
    Operation, Place, Tasklet, Type,
};
use std::collections::BTreeMap;

/// Whether an address differs by more than the lane's number.
pub fn is_indirect(memlet: &Memlet, lane: ContainerId, varying: &Variables) -> bool {
    varying.contains(&memlet.base)
        || memlet.subset.mentions(&|id| id != lane && varying.contains(&id))
}

pub fn is_contiguous(memlet: &Memlet, lane: ContainerId, varying: &Variables) -> bool {
    !is_indirect(memlet, lane, varying)
        && memlet.subset.start().slope(lane).as_ref() == Some(&memlet.subset.bytes)
}

fn extract(builder: &mut Builder, vector: ContainerId, lane: Operand) -> ContainerId {
    let ty = builder.sdfg().ty(vector).lane().clone();
    builder.compute(ty, Tasklet::ExtractLane, vec![vector.into(), lane])
}

impl Widener<'_> {
    /// The vectors of the variables that an operation reads, but for the lane's number.
    fn inputs(&self, builder: &mut Builder, operation: &Operation) -> BTreeMap<ContainerId, Parts> {
        let mut read = Variables::new();
        operation.for_each_read(&mut |id| read.extend([id]));
        let own = read.into_iter().filter(|&id| id != self.lane && self.varies(id));
        own.map(|id| (id, self.copies().map(|copy| self.variable(builder, id, copy)).collect()))
            .collect()
    }

    /// Runs the operation lane by lane, and returns its results if it has any.
    pub fn each_lane(&self, builder: &mut Builder, operation: &Operation, mask: &Mask) -> Parts {
        let inputs = self.inputs(builder, operation);
        self.in_turn(builder, operation, &inputs, mask.parts.as_ref())
    }

    fn in_turn(
        &self,
        builder: &mut Builder,
        operation: &Operation,
        inputs: &BTreeMap<ContainerId, Parts>,
        active: Option<&Parts>,
    ) -> Parts {
        let mut results = Vec::new();
        for copy in self.copies() {
            let result = operation.assigned().map(|id| {
                let ty = builder.sdfg().ty(id).vector(self.shape.lanes);
                let zero = Operand::Constant(Constant::Zero(ty.clone()));
                (builder.sdfg().add_twin(id), builder.compute(ty, Tasklet::Copy, vec![zero]))
            });
            let bits = active.map(|parts| self.bits(builder, &parts[copy..=copy], BinaryOp::Or));
            for lane in 0..self.shape.lanes {
                let index = Operand::index(i128::from(lane).into());
                let is_active = bits.map_or(Condition::TRUE, |bits| {
                    let bit = Operand::Constant(Constant::int(self.shape.lanes, 1 << lane));
                    let (ty, and) = (Type::Int(self.shape.lanes), Tasklet::Binary(BinaryOp::And));
                    Condition::zero(builder.compute(ty, and, vec![bits.into(), bit]).into())
                        .negate()
                });
                builder.when(is_active, |builder| {
                    let scalar = |(&id, parts): (_, &Parts)| {
                        (id, extract(builder, parts[copy], index.clone()))
                    };
                    let scalars: Renaming = inputs.iter().map(scalar).collect();
                    let output = result.map(|(own, _)| Place::Scalar(own));
                    let output = output.or(operation.output.clone());
                    let own =
                        renamed(&[Operation { output, ..operation.clone() }.into()], &scalars);
                    builder.extend(substituted(&own, self.lane, &self.position(copy, lane)));
                    builder.extend(result.map(|(own, vector)| {
                        let inputs = vec![vector.into(), own.into(), index];
                        Operation::tasklet(vector, Tasklet::InsertLane, inputs)
                    }));
                });
            }
            results.extend(result.map(|(_, vector)| vector));
        }
        results
    }

    fn position(&self, copy: usize, lane: u32) -> Expr {
        Expr::constant((copy as u32 * self.shape.lanes + lane).into())
    }

    /// Always of the same lane, for one mask. There must be one.
    pub fn of_an_active_lane(
        &self,
        b: &mut Builder,
        values: &Parts,
        active: &Parts,
    ) -> ContainerId {
        let rest = values.iter().zip(active).skip(1);
        let merged =
            rest.fold(values[0], |so_far, (&own, &mask)| self.blend(b, mask, [own, so_far]));
        let bits = self.bits(b, active, BinaryOp::Or);
        let bits = b.compute(Type::INDEX, Tasklet::Cast(CastOp::ZExt), vec![bits.into()]);
        let arguments = vec![bits.into(), Operand::Constant(Constant::int(1, 1))];
        let lowest = intrinsic(b, "llvm.cttz.i64", Type::INDEX, arguments);
        extract(b, merged, lowest.into())
    }

    fn whole_vector(&self, memlet: &Memlet, copy: usize) -> Memlet {
        let mut first = Memlet { ty: memlet.ty.vector(self.shape.lanes), ..memlet.clone() };
        let position = self.position(copy, 0);
        first.subset.exprs_mut().for_each(|expr| *expr = expr.substitute(self.lane, &position));
        first.subset.bytes = &first.subset.bytes * i128::from(self.shape.lanes);
        first
    }

    pub fn load(&self, builder: &mut Builder, from: &Memlet, mask: &Mask) -> Parts {
        let is_contiguous = is_contiguous(from, self.lane, self.varying);
        let load = Operation::load(builder.sdfg().add_variable("", from.ty.clone()), from.clone());
        let in_all_lanes = |builder: &mut Builder| match is_contiguous {
            true => self.copies().map(|copy| builder.load(self.whole_vector(from, copy))).collect(),
            false => self.each_lane(builder, &load, &Mask { parts: None, is_occupied: true }),
        };
        let is_harmless = is_contiguous && self.private.contains(&from.base);
        let Some(active) = mask.parts.as_ref().filter(|_| !is_harmless) else {
            return in_all_lanes(builder);
        };
        if !is_contiguous {
            return self.gather(builder, &load, active);
        }
        let ty = from.ty.vector(self.shape.lanes);
        let results: Parts =
            self.copies().map(|_| builder.sdfg().add_variable("", ty.clone())).collect();
        let keep = |builder: &mut Builder, values: Parts| {
            builder.extend(results.iter().zip(values).map(|(&to, from)| Operation::copy(to, from)))
        };
        let all = self.all(builder, active);
        builder.if_else(
            all,
            |builder| {
                let values = in_all_lanes(builder);
                keep(builder, values)
            },
            |builder| {
                let values = self.gather(builder, &load, active);
                keep(builder, values)
            },
        );
        results
    }

    /// An inactive lane reads what an active one does, which takes no branch.
    fn gather(&self, builder: &mut Builder, load: &Operation, active: &Parts) -> Parts {
        let mut inputs = self.inputs(builder, load);
        if load.reads(&|id| id == self.lane) {
            inputs.insert(self.lane, self.variables[&self.lane].clone());
        }
        for parts in inputs.values_mut() {
            let sample = self.of_an_active_lane(builder, parts, active);
            let sample = self.broadcast(builder, sample.into());
            for (part, &mask) in parts.iter_mut().zip(active) {
                *part = self.blend(builder, mask, [*part, sample]);
            }
        }
        self.in_turn(builder, load, &inputs, None)
    }

    pub fn store(&self, builder: &mut Builder, to: &Memlet, values: &Parts, mask: &Mask) {
        let lane_by_lane = |builder: &mut Builder| {
            let value = builder.sdfg().add_variable("", to.ty.clone());
            let store = Operation::store(to.clone(), value);
            let mut inputs = self.inputs(builder, &store);
            inputs.insert(value, values.clone());
            self.in_turn(builder, &store, &inputs, mask.parts.as_ref());
        };
        let whole = |builder: &mut Builder| {
            for (copy, &(mut value)) in values.iter().enumerate() {
                let vector = self.whole_vector(to, copy);
                if let Some(active) =
                    mask.parts.as_ref().filter(|_| self.private.contains(&to.base))
                {
                    let old = builder.load(vector.clone());
                    value = self.blend(builder, active[copy], [value, old]);
                }
                builder.store(vector, value);
            }
        };
        match &mask.parts {
            _ if !is_contiguous(to, self.lane, self.varying) => lane_by_lane(builder),
            Some(active) if !self.private.contains(&to.base) => {
                let condition = self.all(builder, active);
                let then = Builder::nodes(builder.sdfg(), whole);
                let otherwise = Builder::nodes(builder.sdfg(), lane_by_lane);
                builder.push(Node::IfElse { condition, then, otherwise });
            }
            _ => whole(builder),
        }
    }
}
