//! Unroll-and-jam: a fixed number of a map's iterations run as one, through its inner loops.
//!
//! Each variable that differs between them becomes several, and each of those may be a vector. So
//! accumulators stay in registers. As in `lanes`, every iteration keeps its own order.

use super::transpose::Streams;
use crate::Variables;
use crate::access::Stride;
use crate::rewrite::{Renaming, renamed, substituted};
use docc_sdfg::visit;
use docc_sdfg::{
    Builder, Constant, ContainerId, Expr, FloatKind, Loop, Memlet, Node, Operand, Operation,
    OperationKind, Place, Sdfg, Tasklet, Type,
};
use std::slice::from_ref;

/// `copies` of each variable, each with `lanes` iterations in it.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub lanes: u32,
    pub copies: u32,
}

impl Shape {
    pub fn iterations(self) -> i128 {
        (self.lanes * self.copies).into()
    }
}

/// Whether all iterations go the same way through it.
fn is_uniform(node: &Node, varying: &Variables) -> bool {
    let mut reads_varying = false;
    node.for_each_own_read(&mut |id| reads_varying |= varying.contains(&id));
    matches!(node, Node::Loop(_) | Node::IfElse { .. })
        && !reads_varying
        && !visit::escapes(from_ref(node))
}

/// The counter, and all that depends on it.
fn varying(body: &[Node], counter: ContainerId) -> Variables {
    fn spread(body: &[Node], varying: &mut Variables) {
        for node in body {
            match node {
                Node::Block(operations) => {
                    for operation in operations {
                        let varies =
                            !operation.is_pure() || operation.reads(&|id| varying.contains(&id));
                        varying.extend(operation.assigned().filter(|_| varies));
                    }
                }
                _ if is_uniform(node, varying) => {
                    node.bodies().for_each(|inner| spread(inner, varying))
                }
                _ => varying.extend(
                    visit::operations(from_ref(node)).into_iter().filter_map(Operation::assigned),
                ),
            }
        }
    }
    let mut found = Variables::from([counter]);
    loop {
        let known = found.len();
        spread(body, &mut found);
        if found.len() == known {
            return found;
        }
    }
}

/// The widest value that differs between iterations, if all of them can be vectors.
pub fn lane_bytes(sdfg: &Sdfg, map: &Loop) -> Option<u64> {
    let varying = varying(&map.body, map.counter);
    let is_indirect = |id| id != map.counter && varying.contains(&id);
    let diverges = |node: &Node| !matches!(node, Node::Block(_)) && !is_uniform(node, &varying);
    let mut widest = 1;
    for operation in visit::operations(&map.body) {
        let varies = operation.assigned().is_none_or(|id| varying.contains(&id));
        if !varies || operation.kind == OperationKind::Fresh {
            continue;
        }
        use Tasklet::*;
        let works_by_lane = match operation.as_tasklet()? {
            Binary(op) => !op.is_integer_division(),
            other => matches!(
                other,
                Copy | FNeg | Compare(_) | CompareFloat(_) | Cast(_) | Math(_) | Select | Freeze
            ),
        };
        let output = sdfg.place_type(operation.output.as_ref()?).clone();
        for ty in operation.inputs.iter().map(|input| sdfg.operand_type(input)).chain([output]) {
            let has_lanes = matches!(
                ty,
                Type::Int(1 | 8 | 16 | 32 | 64)
                    | Type::Float(FloatKind::Single | FloatKind::Double)
            );
            widest = ty.bytes().filter(|_| has_lanes && works_by_lane)?.max(widest);
        }
        let is_plain = |memlet: &Memlet| {
            memlet.is_ordinary()
                && memlet.ty != Type::BOOL
                && !is_indirect(memlet.base)
                && !memlet.subset.mentions(&is_indirect)
        };
        let is_direct = |input: &Operand| !matches!(input, Operand::Symbolic(expr, _) if expr.mentions(&is_indirect));
        (operation.memlets().all(is_plain) && operation.inputs.iter().all(is_direct))
            .then_some(())?;
    }
    (!visit::any_node(&map.body, &diverges)).then_some(widest)
}

/// Adds the iterations of `body` for `lane` from 0 up. With several lanes, `lane_bytes` must allow it.
pub(super) fn jam(builder: &mut Builder, body: &[Node], lane: ContainerId, shape: Shape) {
    let varying = varying(body, lane);
    let sdfg = builder.sdfg();
    let mut copy = || -> Renaming {
        let twin = |&id: &ContainerId| match shape.lanes {
            1 => (id, sdfg.add_twin(id)),
            lanes => (id, sdfg.add_variable("", sdfg.ty(id).vector(lanes))),
        };
        varying.iter().filter(|&&id| id != lane).map(twin).collect()
    };
    let copies = (0..shape.copies).map(|_| copy()).collect();
    Jammer { lane, shape, varying, copies }.body(builder, body);
}

pub(super) struct Jammer {
    pub lane: ContainerId,
    pub shape: Shape,
    varying: Variables,
    copies: Vec<Renaming>,
}

impl Jammer {
    fn body(&self, builder: &mut Builder, body: &[Node]) {
        for node in body {
            match node {
                Node::Block(operations) => {
                    operations
                        .iter()
                        .for_each(|operation| self.operation(builder, operation, &mut None));
                }
                Node::Loop(inner) if is_uniform(node, &self.varying) => {
                    self.uniform_loop(builder, inner)
                }
                _ if is_uniform(node, &self.varying) => {
                    let mut node = node.clone();
                    for inner in node.bodies_mut() {
                        *inner =
                            Builder::nodes(builder.sdfg(), |builder| self.body(builder, inner));
                    }
                    builder.push(node);
                }
                _ => self.replicate(builder, node),
            }
        }
    }

    fn replicate(&self, builder: &mut Builder, node: &Node) {
        for (lane, renaming) in (0..).zip(&self.copies) {
            builder.extend(renamed(
                &substituted(from_ref(node), self.lane, &Expr::constant(lane)),
                renaming,
            ));
        }
    }

    /// Where the lanes are rows, it takes as many steps at a time, so as to load along those rows.
    fn uniform_loop(&self, builder: &mut Builder, inner: &Loop) {
        let mut start = inner.start.clone();
        if let Some(streams) = Streams::of(builder.sdfg(), self, inner) {
            let steps = i128::from(self.shape.lanes);
            let rounds = builder
                .define("rounds", inner.extent().maximum(&0.into()).floor_div(&steps.into()));
            builder.repeat("round", rounds.clone(), |builder, round| {
                let first = &start + round * steps;
                let mut streams = Some(streams.starting_at(&first));
                for step in 0..steps {
                    streams.iter_mut().for_each(|streams| streams.step = step);
                    let body = substituted(&inner.body, inner.counter, &(&first + step));
                    visit::operations(&body)
                        .into_iter()
                        .for_each(|op| self.operation(builder, op, &mut streams));
                }
                streams.inspect(|streams| streams.write_back(builder, self));
            });
            start = start + rounds * steps;
        }
        let body = Builder::nodes(builder.sdfg(), |builder| self.body(builder, &inner.body));
        builder.push(Loop { start, ..inner.around(body) });
    }

    fn operation(
        &self,
        builder: &mut Builder,
        operation: &Operation,
        streams: &mut Option<Streams>,
    ) {
        if operation.assigned().is_some_and(|id| !self.varying.contains(&id)) {
            return builder.push(operation.clone());
        } else if self.shape.lanes == 1 {
            return self.replicate(builder, &operation.clone().into());
        }
        for copy in 0..self.shape.copies {
            let inputs = operation
                .inputs
                .iter()
                .map(|input| self.vector(builder, input, copy, streams))
                .collect();
            let output = match operation.output.as_ref().expect("it is a tasklet") {
                Place::Scalar(id) => self.copies[copy as usize][id],
                Place::Memory(to) => {
                    builder.sdfg().add_variable("", to.ty.vector(self.shape.lanes))
                }
            };
            builder.push(Operation {
                inputs,
                output: Some(Place::Scalar(output)),
                ..operation.clone()
            });
            if let Some(to) = operation.written()
                && !streams.as_mut().is_some_and(|streams| streams.write(to, copy, output))
            {
                self.store(builder, to, copy, output);
            }
        }
    }

    /// A memlet as one iteration has it.
    pub fn in_lane(&self, memlet: &Memlet, copy: u32, lane: u32) -> Memlet {
        let mut own = memlet.clone();
        let position = Expr::constant((copy * self.shape.lanes + lane).into());
        own.subset.exprs_mut().for_each(|expr| *expr = expr.substitute(self.lane, &position));
        own
    }

    /// As many neighbouring elements as there are lanes.
    pub fn widened(&self, mut first: Memlet) -> Memlet {
        first.subset.bytes = &first.subset.bytes * i128::from(self.shape.lanes);
        Memlet { ty: first.ty.vector(self.shape.lanes), ..first }
    }

    fn is_contiguous(&self, memlet: &Memlet) -> bool {
        memlet.subset.start().slope(self.lane) == Some(memlet.subset.bytes.clone())
    }

    fn vector(
        &self,
        builder: &mut Builder,
        input: &Operand,
        copy: u32,
        streams: &mut Option<Streams>,
    ) -> Operand {
        let ty = builder.sdfg().operand_type(input).vector(self.shape.lanes);
        let position = |lane: u32| Expr::constant((copy * self.shape.lanes + lane).into());
        let each: Vec<Operand> = match input {
            Operand::Scalar(id) if *id == self.lane => {
                (0..self.shape.lanes).map(|lane| Operand::index(position(lane))).collect()
            }
            Operand::Scalar(id) if self.varying.contains(id) => {
                return self.copies[copy as usize][id].into();
            }
            Operand::Symbolic(expr, bits) if expr.uses(self.lane) => (0..self.shape.lanes)
                .map(|lane| Operand::Symbolic(expr.substitute(self.lane, &position(lane)), *bits))
                .collect(),
            Operand::Memory(from) if self.is_contiguous(from) => {
                return Operand::Memory(self.widened(self.in_lane(from, copy, 0)));
            }
            Operand::Memory(from) if Stride::of(from, self.lane) != Stride::Still => {
                if let Some(known) =
                    streams.as_mut().and_then(|streams| streams.read(builder, self, from, copy))
                {
                    return known.into();
                }
                (0..self.shape.lanes)
                    .map(|lane| Operand::Memory(self.in_lane(from, copy, lane)))
                    .collect()
            }
            same => return builder.compute(ty, Tasklet::Broadcast, vec![same.clone()]).into(),
        };
        (0..).zip(each).fold(
            Operand::Constant(Constant::Undefined(ty.clone())),
            |vector, (lane, value)| {
                builder
                    .compute(
                        ty.clone(),
                        Tasklet::InsertLane,
                        vec![vector, value, Operand::index(lane.into())],
                    )
                    .into()
            },
        )
    }

    fn store(&self, builder: &mut Builder, to: &Memlet, copy: u32, vector: ContainerId) {
        if self.is_contiguous(to) {
            return builder.store(self.widened(self.in_lane(to, copy, 0)), vector);
        }
        for lane in 0..self.shape.lanes {
            let index = Operand::index(i128::from(lane).into());
            let value =
                builder.compute(to.ty.clone(), Tasklet::ExtractLane, vec![vector.into(), index]);
            builder.store(self.in_lane(to, copy, lane), value);
        }
    }
}
