//! Runs neighbouring iterations of a map side by side, through its inner loops.
//!
//! `map i { s = 0; for k { s += a[k][i] } b[i] = s }` becomes, for a strip of `i`,
//! `map i { s[i] = 0 } for k { map i { s[i] += a[k][i] } } map i { b[i] = s[i] }`. Each iteration
//! still does its own operations in order, and a map's iterations are independent, so this needs
//! no further dependence test.

use super::is_reorderable;
use crate::{Variables, liveness, private_arrays};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Builder, ContainerId, Expr, Loop, Memlet, Node, Operation, OperationKind, Place, Sdfg, Storage,
    Subset, Type,
};
use std::collections::BTreeMap;

/// A map that can run in lanes.
pub struct Lanes<'a> {
    map: &'a Loop,
    /// What differs from lane to lane.
    varying: Variables,
    /// The variables that must be kept between one sweep over the lanes and the next.
    kept: Variables,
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
        (map.is_map()
            && is_reorderable(map)
            && private_arrays(map).is_empty()
            && kept.iter().all(can_be_kept))
        .then_some(Lanes { map, varying, kept })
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
            let array = builder.sdfg().add_container(
                "lanes",
                Type::Pointer,
                Storage::Stack { bytes, align: 64 },
            );
            let subset = Subset::flat(Expr::default(), i128::from(bytes).into());
            let whole = Memlet { subset, ..Memlet::plain(array, Expr::default(), Type::BYTE) };
            builder.push(Operation::new(
                OperationKind::Fresh,
                Vec::new(),
                Some(Place::Memory(whole)),
            ));
            arrays.insert(variable, array);
        }
        let sdfg = builder.sdfg();
        let strip = Strip {
            lanes: self,
            lane: sdfg.add_variable("lane", Type::INDEX),
            sdfg,
            arrays,
            first,
            count,
        };
        let nodes = strip.body(&self.map.body);
        builder.extend(nodes);
    }
}

struct Strip<'a> {
    lanes: &'a Lanes<'a>,
    sdfg: &'a Sdfg,
    arrays: BTreeMap<ContainerId, ContainerId>,
    lane: ContainerId,
    first: &'a Expr,
    count: &'a Expr,
}

impl Strip<'_> {
    fn body(&self, body: &[Node]) -> Vec<Node> {
        let rewrite = |part| match part {
            Part::Uniform(inner) => Node::Loop(inner.around(self.body(&inner.body))),
            Part::Sweep(nodes) => Node::Loop(self.sweep(nodes)),
        };
        parts(body, &self.lanes.varying).into_iter().map(rewrite).collect()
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
