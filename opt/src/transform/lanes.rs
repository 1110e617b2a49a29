//! Runs neighbouring iterations of a map side by side, through its inner loops.
//!
//! `map i { s = 0; for k { s += a[k][i] } b[i] = s }` becomes, for a strip of `i`,
//! `map i { s[i] = 0 } for k { map i { s[i] += a[k][i] } } map i { b[i] = s[i] }`. Each iteration
//! still does its own operations in order, and a map's iterations are independent, so this needs
//! no further dependence test.

use super::is_reorderable;
use super::jam::{Shape, jam};
use crate::rewrite::{memlets_mut, substituted};
use crate::{Variables, liveness, private_arrays};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Builder, ContainerId, Expr, Loop, Memlet, Node, Operation, OperationKind, Sdfg, Storage,
    Subset, Type,
};
use std::collections::BTreeMap;

const STEPS_PER_SWEEP: i128 = 4;
const MAX_UNROLLED_OPERATIONS: usize = 10;

/// A map that can run in lanes.
pub struct Lanes<'a> {
    map: &'a Loop,
    /// What differs from lane to lane.
    varying: Variables,
    /// The variables that must be kept between one sweep over the lanes and the next.
    kept: Variables,
    /// The arrays that are private to an iteration, with the size of their elements.
    private: BTreeMap<ContainerId, i128>,
}

/// Either a loop that all lanes run together, or nodes that each lane runs by itself.
enum Part<'a> {
    Uniform(&'a Loop),
    Sweep(&'a [Node]),
}

fn varying(map: &Loop) -> Variables {
    let operations = visit::operations(&map.body);
    operations.into_iter().filter_map(Operation::assigned).chain([map.counter]).collect()
}

fn parts<'a>(body: &'a [Node], varying: &Variables) -> Vec<Part<'a>> {
    fn uniform<'a>(node: &'a Node, varying: &Variables) -> Option<&'a Loop> {
        node.as_loop().filter(|inner| !inner.bounds_mention(&|id| varying.contains(&id)))
    }
    let runs = body.chunk_by(|a, b| uniform(a, varying).or(uniform(b, varying)).is_none());
    runs.map(|run| uniform(&run[0], varying).map_or(Part::Sweep(run), Part::Uniform)).collect()
}

/// The innermost loops of a map that its lanes could run together.
pub fn uniform_leaves(map: &Loop) -> Vec<&Loop> {
    fn collect<'a>(body: &'a [Node], varying: &Variables, found: &mut Vec<&'a Loop>) {
        for part in parts(body, varying) {
            match part {
                Part::Uniform(inner) if visit::has_loop(&inner.body) => {
                    collect(&inner.body, varying, found)
                }
                Part::Uniform(leaf) => found.push(leaf),
                Part::Sweep(_) => {}
            }
        }
    }
    let mut found = Vec::new();
    collect(&map.body, &varying(map), &mut found);
    found
}

impl<'a> Lanes<'a> {
    pub fn new(sdfg: &Sdfg, map: &'a Loop) -> Option<Lanes<'a>> {
        fn needed(body: &[Node], varying: &Variables) -> Variables {
            let of_part = |part| match part {
                Part::Uniform(inner) => needed(&inner.body, varying),
                Part::Sweep(nodes) => liveness::exposed(nodes),
            };
            parts(body, varying).into_iter().flat_map(of_part).collect()
        }
        let varying = varying(map);
        let mut kept = &needed(&map.body, &varying) & &varying;
        kept.remove(&map.counter);
        let can_be_kept = |&id: &ContainerId| sdfg.ty(id).bytes().is_some();
        let private =
            private_arrays(map).into_iter().map(|array| Some((array, element_bytes(map, array)?)));
        let private = private.collect::<Option<_>>()?;
        (map.is_map() && is_reorderable(map) && kept.iter().all(can_be_kept)).then_some(Lanes {
            map,
            varying,
            kept,
            private,
        })
    }

    pub fn has_private_arrays(&self) -> bool {
        !self.private.is_empty()
    }

    /// The stack space that each lane needs.
    pub fn bytes_per_lane(&self, sdfg: &Sdfg) -> u64 {
        self.kept.iter().filter_map(|&id| sdfg.ty(id).bytes()).sum()
    }

    /// Adds the iterations from `first` up to `first + count`, which is at most `capacity`.
    pub fn emit(&self, builder: &mut Builder, first: &Expr, count: &Expr, capacity: u64) {
        let mut arrays = BTreeMap::new();
        for &variable in &self.kept {
            let bytes = capacity * builder.sdfg().ty(variable).bytes().unwrap_or_default();
            arrays.insert(variable, builder.fresh_array("lanes", bytes, 64));
        }
        let lane = builder.sdfg().add_variable("lane", Type::INDEX);
        let body = self.with_widened_arrays(builder, lane, capacity.into());
        let sdfg = builder.sdfg();
        let strip = Strip {
            lanes: self,
            lane,
            round: sdfg.add_variable("round", Type::INDEX),
            sdfg,
            arrays,
            first,
            count,
        };
        let nodes = strip.body(&body);
        builder.extend(nodes);
    }

    /// Adds just as many iterations as the shape holds, from `first`, with their variables in registers.
    pub fn emit_jammed(&self, builder: &mut Builder, first: &Expr, shape: Shape) {
        let lane = builder.sdfg().add_variable("lane", Type::INDEX);
        let body = self.with_widened_arrays(builder, lane, shape.iterations());
        jam(builder, &substituted(&body, self.map.counter, &(first + lane)), lane, shape);
    }

    /// The body, with each element of a private array next to those of the other lanes.
    fn with_widened_arrays(
        &self,
        builder: &mut Builder,
        lane: ContainerId,
        capacity: i128,
    ) -> Vec<Node> {
        let mut body = self.map.body.clone();
        for (&array, &element) in &self.private {
            let bytes = match builder.sdfg().storage(array) {
                &Storage::Stack { bytes, .. } => Expr::constant(bytes.into()),
                other => other.on_heap().expect("it is transient").0,
            } * capacity;
            let storage = Storage::Scratch { bytes: bytes.clone(), is_shared: false };
            let wide = builder.sdfg().add_container("lanes", Type::Pointer, storage);
            builder.push(Operation::fresh(wide, bytes));
            visit::nodes_mut(&mut body, &mut |node| {
                if let Node::Block(operations) = node {
                    operations.retain(|op| {
                        op.kind != OperationKind::Fresh
                            || op.written().is_none_or(|to| to.base != array)
                    });
                }
            });
            memlets_mut(&mut body, &mut |memlet| {
                if memlet.base == array {
                    let offset = memlet.subset.start() * capacity + Expr::symbol(lane) * element;
                    (memlet.base, memlet.subset) = (wide, Subset::flat(offset, element.into()));
                    memlet.align = memlet.align.min(element as u32);
                }
            });
        }
        body
    }
}

/// The one size in which an array is accessed, if it is reached only by its own name and elements
/// never straddle each other.
pub(crate) fn element_bytes(map: &Loop, array: ContainerId) -> Option<i128> {
    let operations = visit::operations(&map.body);
    let own = operations
        .iter()
        .flat_map(|op| op.memlets().map(move |memlet| (op, memlet)))
        .filter(|(_, memlet)| memlet.base == array);
    let (mut mentions, own): (usize, Vec<_>) = (0, own.collect());
    visit::nodes(&map.body, &mut |node| {
        node.for_each_own_read(&mut |id| mentions += usize::from(id == array))
    });
    let mut accesses = own
        .iter()
        .filter(|(op, _)| op.kind != OperationKind::Fresh)
        .map(|(_, memlet)| &memlet.subset)
        .peekable();
    let bytes = accesses
        .peek()?
        .bytes
        .as_constant()
        .filter(|bytes| bytes.count_ones() == 1 && *bytes <= 16)?;
    let is_element = |subset: &Subset| {
        subset.bytes == bytes.into()
            && subset.start().terms().iter().all(|term| term.1 % bytes == 0)
    };
    (mentions == own.len() && accesses.all(is_element)).then_some(bytes)
}

struct Strip<'a> {
    lanes: &'a Lanes<'a>,
    sdfg: &'a Sdfg,
    arrays: BTreeMap<ContainerId, ContainerId>,
    lane: ContainerId,
    round: ContainerId,
    first: &'a Expr,
    count: &'a Expr,
}

impl Strip<'_> {
    fn body(&self, body: &[Node]) -> Vec<Node> {
        let rewrite = |part| match part {
            Part::Uniform(inner) => self.uniform_loop(inner),
            Part::Sweep(nodes) => vec![Node::Loop(self.sweep(nodes))],
        };
        parts(body, &self.lanes.varying).into_iter().flat_map(rewrite).collect()
    }

    /// A short body is taken several steps at a time, so that what the lanes keep is loaded and
    /// stored less often, and more rows are on their way from memory.
    fn uniform_loop(&self, inner: &Loop) -> Vec<Node> {
        let plain = inner.around(self.body(&inner.body));
        let is_short = matches!(inner.body.as_slice(), [Node::Block(all)] if all.len() <= MAX_UNROLLED_OPERATIONS);
        if !is_short || !self.lanes.private.is_empty() {
            return vec![plain.into()];
        }
        let rounds = inner.extent().maximum(&0.into()).floor_div(&STEPS_PER_SWEEP.into());
        let first = &inner.start + Expr::symbol(self.round) * STEPS_PER_SWEEP;
        let steps = (0..STEPS_PER_SWEEP)
            .flat_map(|step| substituted(&inner.body, inner.counter, &(&first + step)));
        let unrolled = Loop::new(
            self.round,
            0.into(),
            rounds.clone(),
            vec![self.sweep(&join_blocks(steps)).into()],
        );
        vec![
            unrolled.into(),
            Loop { start: &inner.start + rounds * STEPS_PER_SWEEP, ..plain }.into(),
        ]
    }

    fn sweep(&self, nodes: &[Node]) -> Loop {
        let Lanes { map, kept, .. } = self.lanes;
        let slot = |id: ContainerId| {
            let ty = self.sdfg.ty(id).clone();
            let offset = Expr::symbol(self.lane) * i128::from(ty.bytes().unwrap_or_default());
            Memlet::plain(self.arrays[&id], offset, ty)
        };
        let saved = kept & &visit::assigned(nodes);
        let restored = kept & &liveness::before(nodes, &saved);
        let mut before =
            vec![Operation::copy(map.counter, docc_sdfg::Operand::index(self.first + self.lane))];
        before.extend(restored.into_iter().map(|id| Operation::load(id, slot(id))));
        let after = saved.into_iter().map(|id| Operation::store(slot(id), id)).collect();
        let body = join_blocks([&[Node::Block(before)], nodes, &[Node::Block(after)]].concat());
        Loop {
            counter: self.lane,
            start: Expr::default(),
            end: self.count.clone(),
            ..map.around(body)
        }
    }
}
