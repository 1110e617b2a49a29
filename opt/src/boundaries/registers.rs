//! Runs an interior's neighbouring iterations side by side through its windows, in vector registers.

use crate::access::Stride;
use crate::private_arrays;
use crate::transform::{Lanes, Shape, lane_bytes};
use docc_sdfg::{Builder, Condition, Expr, Loop, Operation, Sdfg, visit};

/// Enough independent sums to hide the latency of an addition.
const ACCUMULATORS: u32 = 4;
/// In the innermost loops. More have enough to overlap already.
const MAX_INTERLEAVED_OPERATIONS: usize = 48;
const MAX_OPERATIONS: usize = 300;

pub struct Registers {
    /// Each takes what the one before it has left.
    shapes: Vec<Shape>,
    /// It reads nothing that it writes, so a last strip can go back over some iterations.
    can_repeat: bool,
}

impl Registers {
    pub fn suiting(sdfg: &Sdfg, map: &Loop, vector_bytes: u64) -> Option<Registers> {
        Lanes::new(sdfg, map).filter(|_| private_arrays(map).is_empty())?;
        let lanes =
            Some((vector_bytes / lane_bytes(sdfg, map)?) as u32).filter(|&lanes| lanes > 1)?;
        let operations = visit::operations(&map.body);
        let leaves = visit::loops(&map.body).into_iter().filter(|it| !visit::has_loop(&it.body));
        let repeated: Vec<&Operation> =
            leaves.flat_map(|leaf| visit::operations(&leaf.body)).collect();
        // Otherwise an inner loop, such as one over channels, is the one that follows the layout.
        let is_near = |memlet: &docc_sdfg::Memlet| Stride::of(memlet, map.counter) < Stride::Long;
        let has_inner_map = visit::loops(&map.body).iter().any(|inner| inner.is_map());
        let is_along = repeated.iter().flat_map(|operation| operation.memlets()).all(is_near);
        if operations.len() > MAX_OPERATIONS || has_inner_map && !is_along {
            return None;
        }
        let stores: Vec<_> =
            operations.iter().filter_map(|operation| operation.written()).collect();
        let mut loads = operations.iter().flat_map(|operation| operation.loaded());
        let can_repeat =
            loads.all(|load| stores.iter().all(|store| sdfg.classes_differ(load, store)));
        let interleaves = repeated.len() <= MAX_INTERLEAVED_OPERATIONS;
        let copies = interleaves.then_some(ACCUMULATORS).into_iter().chain([1]);
        Some(Registers {
            shapes: copies.map(|copies| Shape { lanes, copies }).collect(),
            can_repeat,
        })
    }

    /// Adds as many of the map's iterations as fill strips, and returns the first of the others.
    pub fn emit(&self, builder: &mut Builder, map: &Loop) -> Expr {
        let lanes = Lanes::new(builder.sdfg(), map).expect("it suited");
        let mut next = map.start.clone();
        for &shape in &self.shapes {
            let width = Expr::constant(shape.iterations());
            let left = &map.end - &next;
            let whole = builder.define("strips", left.floor_div(&width));
            let strips = builder.sdfg().add_variable("strips", docc_sdfg::Type::INDEX);
            builder.assign(strips, whole.clone());
            if self.can_repeat {
                let fits = Condition::non_negative(&map.end - &map.start - &width);
                builder.when(fits, |builder| builder.assign(strips, left.ceil_div(&width)));
            }
            builder.repeat("strip", strips.into(), |builder, strip| {
                let first = (&next + strip * &width).minimum(&(&map.end - &width));
                let first = builder.define("first", first);
                lanes.emit_jammed(builder, &first, shape);
            });
            next = builder.define("next", map.end.minimum(&(&next + &width * strips)));
        }
        next
    }
}
