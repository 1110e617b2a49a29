//! The built-in plugins. They reach the core only through `Context`, and know nothing of the pass
//! or the lifter.

mod einsum;
mod memory;
mod openmp;
mod parallelization;
mod printf;
mod vectorization;

use docc_plugin::Plugin;
use docc_sdfg::{Loop, Schedule};

pub const PLUGINS: &[Plugin] = &[
    memory::PLUGIN,
    printf::PLUGIN,
    einsum::PLUGIN,
    parallelization::PLUGIN,
    vectorization::PLUGIN,
    openmp::PLUGIN,
];

/// A schedule's setting: some iterations take much longer than others.
const UNEVEN: &str = "uneven";

fn uneven_schedule() -> Schedule {
    let mut schedule = Schedule::sequential();
    schedule.settings.insert(UNEVEN.into(), true.into());
    schedule
}

/// Whether the source fixes its length at fewer iterations than this.
fn is_shorter_than(counted: &Loop, iterations: i128) -> bool {
    counted.extent().as_constant().is_some_and(|extent| extent < iterations)
}

/// Too short to share out, or to fill vectors: LLVM unrolls such loops instead.
fn is_short(counted: &Loop) -> bool {
    is_shorter_than(counted, 8)
}
