//! Splits a loop around the one iteration that all its dependences go through.
//!
//! In `d[i][j] = min(d[i][j], d[i][k] + d[k][j])`, only `i == k` writes what other rows read.

use super::Site;
use crate::{private_arrays, scalars};
use docc_sdfg::{Expr, Loop, Memlet, Operation, Sdfg, visit};
use std::collections::BTreeSet;

const MAX_CANDIDATES: usize = 3;

/// The iterations before it, itself and those after, if the first and the last are independent.
pub fn split_at_pivot(sdfg: &Sdfg, site: &Site, counted: &Loop) -> Option<[Loop; 3]> {
    let mut variant = visit::assigned(&counted.body);
    if counted.bounds_mention(&|id| variant.contains(&id))
        || !private_arrays(counted).is_empty()
        || !scalars::survivors(sdfg, counted, &site.live_after).ok()?.is_empty()
    {
        return None;
    }
    variant.insert(counted.counter);
    let operations = visit::operations(&counted.body);
    let mut pivots = BTreeSet::new();
    for written in operations.iter().filter_map(|operation| operation.written()) {
        let others = operations.iter().copied().flat_map(Operation::memlets);
        for other in others.filter(|other| other.base == written.base) {
            for (moving, fixed) in subscripts(written).zip(subscripts(other)) {
                // The iteration in which they meet: where `moving - fixed` is zero.
                let (gap, slope) =
                    (moving - fixed, moving.slope(counted.counter).unwrap_or_default());
                let (pivot, remainder) =
                    (-gap.substitute(counted.counter, &0.into())).divide(&slope);
                let is_fixed = |expr: &Expr| !expr.mentions(&|id| variant.contains(&id));
                if slope.degree() == 0
                    && !slope.is_zero()
                    && remainder.is_zero()
                    && is_fixed(fixed)
                    && is_fixed(&pivot)
                {
                    pivots.insert(pivot);
                }
            }
        }
    }
    let split = |pivot: Expr| {
        let Loop { start, end, .. } = counted;
        let part = |start: Expr, end: Expr| Loop { start, end, ..counted.clone() };
        let parts = [
            part(start.clone(), end.minimum(&pivot)),
            part(start.maximum(&pivot), end.minimum(&(&pivot + 1))),
            part(start.maximum(&(&pivot + 1)), end.clone()),
        ];
        [&parts[0], &parts[2]]
            .iter()
            .all(|part| site.dependences(sdfg, part).independent().is_ok())
            .then_some(parts)
    };
    let is_needed = !pivots.is_empty() && site.dependences(sdfg, counted).independent().is_err();
    pivots.into_iter().take(MAX_CANDIDATES).filter(|_| is_needed).find_map(split)
}

fn subscripts(memlet: &Memlet) -> impl Iterator<Item = &Expr> {
    memlet.subset.dimensions.iter().map(|dimension| &dimension.index).chain([&memlet.subset.offset])
}
