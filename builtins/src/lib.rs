//! The built-in plugins. They reach the core only through `Context`, and know nothing of the pass
//! or the lifter.

mod accumulation;
mod boundaries;
mod device;
mod einsum;
mod gpu;
mod indices;
mod memory;
mod openmp;
mod parallelization;
mod printf;
mod rows;
mod steps;
mod tenstorrent;
mod tiles;
mod vectorization;

pub use device::host_fuses;
use docc_plugin::{LibrarySerializer, Plugin, Target};
use docc_sdfg::{Loop, Operation, Sdfg};

pub const PLUGINS: &[Plugin] = &[
    memory::PLUGIN,
    printf::PLUGIN,
    rows::PLUGIN,
    einsum::PLUGIN,
    tiles::PLUGIN,
    parallelization::PLUGIN,
    accumulation::PLUGIN,
    boundaries::PLUGIN,
    vectorization::PLUGIN,
    openmp::PLUGIN,
    device::PLUGIN,
    gpu::PLUGIN,
    gpu::cuda::PLUGIN,
    gpu::rocm::PLUGIN,
    tenstorrent::PLUGIN,
];

/// One core of the processor that clang compiles for.
fn processor_target() -> Target {
    let schedulers = [
        einsum::NAME,
        tiles::blocks::NAME,
        tiles::pivots::NAME,
        parallelization::NAME,
        tiles::waves::NAME,
        tiles::diagonals::NAME,
        accumulation::NAME,
        indices::NAME,
        boundaries::NAME,
        vectorization::NAME,
    ];
    Target {
        schedulers: schedulers.map(String::from).into(),
        tiles: einsum::TILES.into(),
        is_parallel: false,
        takes_rows: true,
        offloader: None,
    }
}

/// The serializer of a node that has no payload: whether its edges suit it.
struct Edges(fn(&Sdfg, &Operation) -> bool);

impl LibrarySerializer for Edges {
    fn read(&self, sdfg: &Sdfg, node: &Operation) -> Result<Option<serde_json::Value>, String> {
        self.0(sdfg, node).then_some(None).ok_or("it has the wrong number or types of edges".into())
    }
}

/// `DOCC_MAX_WORKERS` in `runtime/stub/stub.h`.
const MAX_WORKERS: u64 = 256;

/// Whether the source fixes its length at fewer iterations than this.
fn is_shorter_than(counted: &Loop, iterations: i128) -> bool {
    counted.extent().as_constant().is_some_and(|extent| extent < iterations)
}

/// Too short to share out, or to fill vectors: LLVM unrolls such loops instead.
fn is_short(counted: &Loop) -> bool {
    is_shorter_than(counted, 8)
}
