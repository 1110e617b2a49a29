//! How a target wants a contraction cut up.

/// The processor that the enclosing function is compiled for.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub vector_bytes: u64,
    pub vector_registers: u64,
    pub l1_bytes: u64,
    pub l2_bytes: u64,
}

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

/// Each size is a multiple of the one before it along the same dimension.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    pub lanes: u64,
    /// The register tile: so many rows, by so many vectors of columns.
    pub register_rows: u64,
    pub register_vectors: u64,
    /// How many rows are packed at a time.
    pub block_rows: u64,
    /// How many steps are packed at a time.
    pub block_depth: u64,
    /// The most that one task covers.
    pub tile_rows: u64,
    pub tile_columns: u64,
}

pub trait TileTarget {
    fn blocking(&self, machine: &Machine, shape: &ProductShape) -> Blocking;
}
