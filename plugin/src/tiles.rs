//! How a target wants a contraction cut up.

use crate::{Blocking, Machine, Outcome};

/// The data of one step of a contraction.
#[derive(Clone, Copy, Debug)]
pub struct ProductShape {
    /// The width of a lane; `None` if its types have no vector form.
    pub lane_bytes: Option<u64>,
    pub accumulators: u64,
    /// What one row, and one column, contributes to a step.
    pub row_bytes: u64,
    pub column_bytes: u64,
}

pub trait TileTarget {
    fn blocking(&self, machine: &Machine, shape: &ProductShape) -> Outcome<Blocking>;
}
