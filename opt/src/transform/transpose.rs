//! Where each lane walks along its own row, a square of elements is moved with whole vectors and
//! transposed in registers. Until the square is done, its elements are read and written there.

use super::jam::Jammer;
use crate::access::Stride;
use docc_sdfg::{Builder, ContainerId, Expr, Loop, Memlet, Node, Operation, Sdfg, Tasklet};
use std::collections::BTreeMap;

/// The accesses of one row, which are a constant number of elements from each other.
#[derive(Clone)]
struct Stream {
    /// One of them in the first step, from which positions are counted.
    origin: Memlet,
    /// 1 or -1 elements for each step.
    direction: i128,
    /// For each copy and position, the vector that has every lane's element.
    held: BTreeMap<(u32, i128), ContainerId>,
    /// Where each store starts.
    written: Vec<i128>,
}

#[derive(Clone)]
pub(super) struct Streams {
    all: Vec<Stream>,
    counter: ContainerId,
    pub step: i128,
}

impl Stream {
    fn position(&self, memlet: &Memlet) -> Option<i128> {
        let size = self.origin.subset.bytes.as_constant()?;
        let is_alike = memlet.base == self.origin.base
            && memlet.ty == self.origin.ty
            && memlet.subset.dimensions == self.origin.subset.dimensions;
        let gap = (&memlet.subset.offset - &self.origin.subset.offset)
            .as_constant()
            .filter(|_| is_alike)?;
        (gap % size == 0).then_some(gap / size)
    }

    /// The positions that an access covers in all the steps, if it starts here.
    fn square(&self, start: i128, lanes: u32) -> std::ops::Range<i128> {
        let first = if self.direction > 0 { start } else { start - i128::from(lanes) + 1 };
        first..first + i128::from(lanes)
    }

    fn row(&self, jammer: &Jammer, first: i128, copy: u32, lane: u32) -> Memlet {
        let mut start = jammer.in_lane(&self.origin, copy, lane);
        start.subset.offset = &start.subset.offset + &start.subset.bytes * first;
        jammer.widened(start)
    }
}

impl Streams {
    /// `None` unless the loop has some, and nothing else can see a store that is held back.
    pub fn of(sdfg: &Sdfg, jammer: &Jammer, leaf: &Loop) -> Option<Streams> {
        let [Node::Block(operations)] = leaf.body.as_slice() else { return None };
        let lanes =
            Some(jammer.shape.lanes).filter(|&lanes| lanes > 1 && lanes.is_power_of_two())?;
        let assigned = docc_sdfg::visit::assigned(&leaf.body);
        let (memlets, mut all) =
            (|| operations.iter().flat_map(Operation::memlets), Vec::<Stream>::new());
        for memlet in memlets() {
            let slope =
                memlet.subset.offset.slope(leaf.counter).and_then(|slope| slope.as_constant());
            let is_row = Stride::of(memlet, leaf.counter) == Stride::Unit
                && Stride::of(memlet, jammer.lane) >= Stride::Short
                && !memlet
                    .subset
                    .dimensions
                    .iter()
                    .any(|dimension| dimension.index.uses(leaf.counter))
                && !assigned.contains(&memlet.base)
                && !memlet.subset.mentions(&|id| assigned.contains(&id));
            if is_row && all.iter().all(|stream| stream.position(memlet).is_none()) {
                let (held, written) = Default::default();
                all.push(Stream {
                    origin: memlet.clone(),
                    direction: slope?.signum(),
                    held,
                    written,
                });
            }
        }
        let stream_of =
            |memlet: &Memlet| all.iter().position(|stream| stream.position(memlet).is_some());
        let mut stores = operations.iter().filter_map(Operation::written);
        let are_ordered = |store: &Memlet, other: &Memlet| {
            stream_of(store) == stream_of(other) || sdfg.classes_differ(store, other)
        };
        let is_long = leaf.extent().as_constant().is_none_or(|extent| extent >= lanes.into());
        let is_sound = stores.all(|store| memlets().all(|other| are_ordered(store, other)))
            && memlets().all(|memlet| {
                stream_of(memlet).is_none_or(|at| memlet.class == all[at].origin.class)
            })
            && !leaf.bounds_mention(&|id| assigned.contains(&id));
        (is_sound && is_long && !all.is_empty()).then_some(Streams {
            all,
            counter: leaf.counter,
            step: 0,
        })
    }

    pub fn starting_at(&self, first: &Expr) -> Streams {
        let mut streams = self.clone();
        for Stream { origin, .. } in &mut streams.all {
            origin.subset.offset = origin.subset.offset.substitute(self.counter, first);
        }
        streams
    }

    fn find(&mut self, memlet: &Memlet) -> Option<(&mut Stream, i128)> {
        self.all.iter_mut().find_map(|stream| {
            let position = stream.position(memlet)?;
            Some((stream, position))
        })
    }

    /// `None` if the access is in no stream.
    pub fn read(
        &mut self,
        builder: &mut Builder,
        jammer: &Jammer,
        from: &Memlet,
        copy: u32,
    ) -> Option<ContainerId> {
        let (step, lanes) = (self.step, jammer.shape.lanes);
        let (stream, position) = self.find(from)?;
        if !stream.held.contains_key(&(copy, position)) {
            let square = stream.square(position - step * stream.direction, lanes);
            let rows = (0..lanes)
                .map(|lane| builder.load(stream.row(jammer, square.start, copy, lane)))
                .collect();
            for (position, column) in square.zip(transposed(builder, rows)) {
                stream.held.entry((copy, position)).or_insert(column);
            }
        }
        Some(stream.held[&(copy, position)])
    }

    /// Returns whether the access is in a stream.
    pub fn write(&mut self, to: &Memlet, copy: u32, vector: ContainerId) -> bool {
        let is_first = self.step == 0;
        let Some((stream, position)) = self.find(to) else { return false };
        if is_first && !stream.written.contains(&position) {
            stream.written.push(position);
        }
        stream.held.insert((copy, position), vector);
        true
    }

    pub fn write_back(&self, builder: &mut Builder, jammer: &Jammer) {
        for (stream, copy) in self
            .all
            .iter()
            .flat_map(|stream| (0..jammer.shape.copies).map(move |copy| (stream, copy)))
        {
            for square in
                stream.written.iter().map(|&start| stream.square(start, jammer.shape.lanes))
            {
                let columns =
                    square.clone().map(|position| stream.held[&(copy, position)]).collect();
                for (lane, row) in (0..).zip(transposed(builder, columns)) {
                    builder.store(stream.row(jammer, square.start, copy, lane), row);
                }
            }
        }
    }
}

/// Swaps the off-diagonal quarters of ever smaller squares. Each size is one cheap shuffle on any
/// processor.
fn transposed(builder: &mut Builder, mut rows: Vec<ContainerId>) -> Vec<ContainerId> {
    let (count, ty) = (rows.len() as u32, builder.sdfg().ty(rows[0]).clone());
    for size in (0..count.ilog2()).rev().map(|power| 1u32 << power) {
        let swap = |row: u32| {
            let pair = [row & !size, row | size].map(|at| rows[at as usize].into());
            let source = |lane: u32| {
                Some((lane & !size | row & size) + if lane & size == 0 { 0 } else { count })
            };
            builder.compute(
                ty.clone(),
                Tasklet::Shuffle((0..count).map(source).collect()),
                pair.into(),
            )
        };
        rows = (0..count).map(swap).collect();
    }
    rows
}
