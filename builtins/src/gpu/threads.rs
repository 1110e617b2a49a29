//! Gives each iteration of a grid a thread.

use super::nodes::{digits, kernel};
use crate::device::step::{Axis, Grid};
use docc_sdfg::{Builder, Condition, ContainerId, Expr, Node};

pub const THREADS: i128 = 256;

/// The lengths of a grid's axes, as the host works them out.
pub struct Extents {
    lengths: Vec<Expr>,
    pub total: Expr,
}

impl Extents {
    pub fn of(builder: &mut Builder, axes: &[Axis]) -> Extents {
        let lengths: Vec<Expr> =
            axes.iter().map(|axis| builder.define("length", axis.length())).collect();
        let total = lengths.iter().fold(Expr::constant(1), |total, length| total * length);
        Extents { total: builder.define("total", total), lengths }
    }

    /// Sets the counters to the point of the box with this number, which is below the total. Returns
    /// whether that is an iteration.
    pub fn locate(&self, builder: &mut Builder, axes: &[Axis], number: Expr) -> Condition {
        let places = digits(builder, number, &self.lengths[..axes.len() - 1]);
        for (axis, place) in axes.iter().zip(places) {
            builder.assign(axis.counted.counter, &axis.first + place);
        }
        Condition::all(axes.iter().map(Axis::is_iteration))
    }

    /// Runs the iteration with this number, if there is one.
    pub fn iterate(&self, builder: &mut Builder, axes: &[Axis], number: Expr, body: Vec<Node>) {
        builder.when(Condition::less(&number, &self.total), |builder| {
            let is_inside = self.locate(builder, axes, number);
            builder.when(is_inside, |builder| builder.extend(body));
        });
    }
}

/// Adds the launch of a grid that reduces nothing. `number` is set to each thread's, in the whole grid.
pub fn launch(builder: &mut Builder, session: ContainerId, grid: Grid, number: ContainerId) {
    let extents = Extents::of(builder, &grid.axes);
    let shape = [extents.total.ceil_div(&THREADS.into()), THREADS.into()];
    kernel(builder, session, shape, |builder, block, thread| {
        builder.assign(number, block * THREADS + thread);
        extents.iterate(builder, &grid.axes, number.into(), grid.body);
    });
}
