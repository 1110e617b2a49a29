//! Transformations of loop nests. Each checks that it keeps every result bit for bit.

mod blocks;
mod collapse;
mod fission;
mod fusion;
mod hoist;
mod interchange;
mod jam;
mod lanes;
mod pivot;
mod privatise;
mod promote;
mod recompute;
mod skew;
mod statements;
mod straighten;
mod transpose;

pub use blocks::block;
pub use collapse::{collapse, without_relays};
pub use fission::split_nest;
pub use fusion::fuse_nests;
pub use hoist::hoist_from_leaves;
pub use interchange::{band, reorder};
pub use jam::{Shape, lane_bytes};
pub(crate) use lanes::element_bytes;
pub use lanes::{Lanes, uniform_leaves};
pub use pivot::split_at_pivot;
pub use privatise::{Privatised, has_private_scratch, privatise};
pub use promote::{Promotion, promote};
pub use recompute::{sink_recomputable, take_recomputable};
pub use skew::{Lag, MIN_STRIP, Phase, Sweeps, find_sweeps, row_skew};
pub use straighten::with_straight_leaf;

use crate::bounds::Scope;
use crate::{Dependences, Solver, Variables, liveness};
use docc_sdfg::{Effects, Loop, Sdfg, visit};

/// Where a loop stands.
#[derive(Clone)]
pub struct Site<'a> {
    pub solver: &'a Solver,
    pub scope: Scope,
    pub live_after: Variables,
}

impl<'a> Site<'a> {
    /// Where the node at `index` of `parent`'s body stands, if `parent` stands here.
    pub fn child(&self, parent: &Loop, index: usize) -> Site<'a> {
        Site {
            solver: self.solver,
            scope: self.scope.inside(parent),
            live_after: liveness::after_child(parent, index, &self.live_after),
        }
    }

    pub fn dependences(&self, sdfg: &'a Sdfg, counted: &Loop) -> Dependences<'a> {
        Dependences::new(sdfg, self.solver, &self.scope, counted)
    }
}

/// Whether the order of its operations shows only in memory and variables. The runtime puts
/// `errno` together from consecutive pieces of a loop, but from no other order. A square root can
/// only ever leave `EDOM` there.
pub fn is_reorderable(counted: &Loop) -> bool {
    visit::operations(&counted.body).iter().all(|operation| match operation.effects() {
        Effects::Errno => operation
            .callee()
            .is_some_and(|name| ["sqrt", "sqrtf", "sqrtl"].contains(&name.as_str())),
        effects => effects == Effects::None,
    })
}
