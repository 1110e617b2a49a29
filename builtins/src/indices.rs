//! Makes a map of a loop that writes through indices, for calls in which those are distinct.

use crate::is_short;
use crate::parallelization::declare_parallel;
use docc_opt::{inspection, scalars};
use docc_plugin::{Improvement, Nest, Outcome, Scheduler};

pub const NAME: &str = "parallelization.indices";

/// Each costs inspections of its own.
const MAX_ARRAYS: usize = 4;

pub struct DistinctIndices;

impl Scheduler for DistinctIndices {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        let is_serial = nest.root.schedule().is_none() && !nest.is_tuned;
        // The guard can look ahead only at a nest that starts from the region's arguments.
        let is_first = !nest.is_part && nest.before.is_empty();
        if is_serial && is_first && nest.target.is_parallel && !is_short(&nest.root) {
            let before = nest.sdfg.clone();
            match keep_apart(nest) {
                Some(()) => nest.improved(
                    Improvement::PARALLEL,
                    "its indices are checked to be distinct",
                    1.0,
                ),
                None => *nest.sdfg = before,
            }
        }
        Ok(())
    }
}

fn keep_apart(nest: &mut Nest) -> Option<()> {
    let survivors = scalars::survivors(nest.sdfg, &nest.root, &nest.site.live_after).ok()?;
    let arrays = nest.site.dependences(nest.sdfg, &nest.root).only_within_arrays()?;
    (1..=MAX_ARRAYS).contains(&arrays.len()).then_some(())?;
    arrays
        .into_iter()
        .try_for_each(|array| inspection::keep_apart(nest.sdfg, &nest.root, array))?;
    declare_parallel(nest, &survivors).ok()
}
