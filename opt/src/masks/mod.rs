//! Runs neighbouring iterations of a map in vector lanes, though they go different ways through it.
//!
//! A mask says which lanes are active. Each lane does its own operations in its own order, and a
//! map's iterations are independent, so this needs no further dependence test.

mod control;
mod cost;
mod counting;
mod diagonal;
mod divergence;
mod errno;
mod exprs;
mod fields;
mod flow;
mod folds;
mod invariants;
mod locals;
mod memory;
mod operations;
mod prices;
mod private;
mod staging;
mod stragglers;
mod unrolled;
mod vectors;

use crate::rewrite::substituted;
use crate::transform::Shape;
use crate::{Variables, without_dead_code};
use divergence::Divergence;
use docc_sdfg::{Builder, Condition, ContainerId, Expr, Label, Loop, Node, Sdfg, Type, visit};
use folds::Fold;
use private::PrivateArrays;
use vectors::Widener;

const MAX_OPERATIONS: usize = 600;
const MAX_CONTROL_NODES: usize = 60;
/// In a group. What fills no group runs one by one, and a larger one waits longer for its slowest lane.
const MAX_ITERATIONS: u64 = 32;

/// The vector registers of a processor.
#[derive(Clone, Copy)]
pub struct Registers {
    pub bytes: u64,
    pub count: u64,
}

/// One group of a map's iterations, ready to run in lanes.
pub struct Group {
    pub shape: Shape,
    /// An estimate of how many times faster that is.
    pub gain: f64,
    /// It keeps rows transposed, for a loop that goes over them again and again.
    pub is_staged: bool,
    /// Its first iteration, to be set before it runs.
    pub first: ContainerId,
    lane: ContainerId,
    /// How many iterations it has.
    width: ContainerId,
    folds: Vec<Fold>,
    lane_bytes: u64,
    body: Vec<Node>,
    private: PrivateArrays,
    /// Where it goes if it finds, before it has changed anything, that its lanes do not suit it.
    retreat: Label,
}

impl Group {
    pub fn new(sdfg: &mut Sdfg, map: &Loop, registers: Registers) -> Option<Group> {
        let mut control_nodes = 0;
        visit::nodes(&map.body, &mut |node| {
            control_nodes += usize::from(!matches!(node, Node::Block(_)))
        });
        let reduces = visit::loops(&map.body).iter().any(|inner| !inner.reductions().is_empty());
        if map.schedule().is_none()
            || reduces
            || control_nodes > MAX_CONTROL_NODES
            || visit::operations(&map.body).len() > MAX_OPERATIONS
            || !errno::allows_lanes(&map.body)
            || unrolled::may_fold(sdfg, map)
        {
            return None;
        }
        let [first, lane, width] =
            ["first", "lane", "width"].map(|name| sdfg.add_variable(name, Type::INDEX));
        let retreat = sdfg.add_label();
        let body = substituted(&map.body, map.counter, &(Expr::symbol(first) + lane));
        let mut body = fields::split_vectors(sdfg, body)?;
        let fold = |reduction| Fold::new(sdfg, &mut body, reduction, lane);
        let folds = map.reductions().iter().map(fold).collect::<Option<_>>()?;
        let mut body = without_dead_code(flow::simplified(sdfg, body), &Variables::new());
        flow::unroll_short_loops(sdfg, &mut body);
        private::spell_out_zeros(sdfg, &mut body);
        let mut private = PrivateArrays::of(sdfg, &map.around(body.clone()))?;
        let varying = |body: &[Node], private: &PrivateArrays| {
            Divergence::of(body, lane, &private.arrays()).varying
        };

        let before = varying(&body, &private);
        flow::square_triangles(&mut body, [lane, width], &before);
        diagonal::cut_loops(sdfg, &mut body, [lane, width], &before);
        let before = varying(&body, &private);
        let first_times = invariants::hoist(sdfg, &mut body, &before);
        counting::count_loops(sdfg, &mut body);
        body = without_dead_code(body, &Variables::new());
        let hoisted = varying(&body, &private);
        let original = Divergence::of(&body, lane, &private.arrays());
        let is_staged = staging::stage(sdfg, &mut body, lane, &hoisted, retreat, &mut private);
        loop {
            let found = varying(&body, &private);
            if !flow::align_loops(sdfg, &mut body, &found)? {
                break;
            }
        }

        let divergence = Divergence::of(&body, lane, &private.arrays());
        let has_lanes = |&id: &ContainerId| vectors::has_lanes(sdfg.ty(id));
        if !divergence.varying.difference(&private.arrays()).all(has_lanes) {
            return None;
        }
        let model = cost::Model { sdfg, registers, lane, first_times, private: private.arrays() };
        let (shape, lane_bytes) = model.shape(&body, &divergence)?;
        let gain = model.gain(&original, &divergence, shape, lane_bytes);
        private.fit(shape).then_some(Group {
            shape,
            gain,
            is_staged,
            first,
            lane,
            width,
            folds,
            lane_bytes,
            body,
            private,
            retreat,
        })
    }

    /// Adds the group's iterations if it `is_whole`, and `one_by_one` for when they cannot run so.
    pub fn emit(&self, builder: &mut Builder, is_whole: Condition, one_by_one: Loop) {
        let mut body = self.body.clone();
        let private = self.private.interleave(builder.sdfg(), &mut body, self.lane, self.shape);
        let divergence = Divergence::of(&body, self.lane, &Variables::new());
        let done = builder.sdfg().add_label();
        let in_lanes = Builder::nodes(builder.sdfg(), |builder| {
            builder.assign(self.width, self.shape.iterations().into());
            self.folds.iter().for_each(|fold| fold.begin(builder));
            Widener::new(builder, self, &divergence, private).group(builder, &divergence.steps);
            self.folds.iter().for_each(|fold| fold.finish(builder, self.shape.iterations()));
            builder.push(Node::Break(done));
        });
        let attempt =
            Node::Sequence { label: self.retreat, body: vec![Node::when(is_whole, in_lanes)] };
        builder.push(Node::Sequence { label: done, body: vec![attempt, one_by_one.into()] });
    }
}
