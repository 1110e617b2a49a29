//! A grid that reduces. Each thread folds its iterations, each block folds its threads' results in
//! shared memory, and the host folds the blocks'. The order is the same on every run.

use super::nodes::{barrier, kernel, shared};
use super::threads::{Extents, THREADS};
use crate::device::nodes::SLOT;
use crate::device::reduce::{MAX_BLOCKS, State};
use crate::device::step::Grid;
use docc_sdfg::{Builder, Condition, ContainerId, Expr};

pub fn launch(builder: &mut Builder, session: ContainerId, grid: Grid, results: ContainerId) {
    let Grid { axes, body, reductions } = grid;
    let state = State::of(&reductions);
    let extents = Extents::of(builder, &axes);
    let blocks = extents.total.ceil_div(&THREADS.into()).minimum(&MAX_BLOCKS.into());
    let blocks = builder.define("blocks", blocks);
    let stride = builder.define("stride", &blocks * THREADS);
    let passes = builder.define("passes", extents.total.ceil_div(&stride));
    let neutral = state.neutral(builder);

    kernel(builder, session, [blocks.clone(), THREADS.into()], |builder, block, thread| {
        let partials = shared(builder, THREADS * SLOT * state.width());
        builder.extend(neutral);
        builder.repeat("pass", passes, |builder, pass| {
            let number = builder.define("number", pass * &stride + &block * THREADS + &thread);
            extents.iterate(builder, &axes, number, body);
        });
        state.store(builder, partials, &thread);
        for half in (0..THREADS.ilog2()).rev().map(|level| 1 << level) {
            barrier(builder);
            builder.when(Condition::less(&thread, &Expr::constant(half)), |builder| {
                state.take_in(builder, partials, &(&thread + half));
                state.store(builder, partials, &thread);
            });
        }
        builder.when(Condition::zero(thread), |builder| state.store(builder, results, &block));
    });
    state.gather(builder, session, results, blocks);
}
