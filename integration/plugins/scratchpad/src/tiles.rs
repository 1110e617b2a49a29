//! The tile target, and the flag that sizes its tiles.

use docc_plugin_api::{Blocking, Flag, Outcome, Tiling};

pub const SIDE: Flag<Option<i64>> =
    Flag::integer("scratchpad-tile", "the most rows and columns in one tile of a matrix product");

const DEFAULT_SIDE: i64 = 64;
const MAX_SIDE: i64 = 512;

/// A core has 4 rows of 2 vector registers, each with 4 lanes of any type.
const ROWS: u64 = 4;
const VECTORS: u64 = 2;
const LANES: u64 = 4;

pub fn blocking(tiling: &Tiling) -> Outcome<Blocking> {
    let (side, unit) = (tiling.option(&SIDE).unwrap_or(DEFAULT_SIDE), (VECTORS * LANES) as i64);
    if !(unit..=MAX_SIDE).contains(&side) || side % unit != 0 {
        return Err(
            format!("-docc-scratchpad-tile must be a multiple of {unit} up to {MAX_SIDE}").into()
        );
    }
    let side = side as u64;
    Ok(Blocking {
        lanes: if tiling.product().lane_bytes == 0 { 1 } else { LANES },
        register_rows: ROWS,
        register_vectors: VECTORS,
        block_rows: side,
        block_depth: side,
        tile_rows: side,
        tile_columns: side,
    })
}
