//! Tile sizes from a processor's registers and caches.

use docc_plugin::{Blocking, Machine, Outcome, ProductShape, TileTarget};

/// A task's accumulators and packed columns live in the last cache. Larger tiles repack less, and
/// smaller ones touch fewer fresh pages and share out better. These keep a worker within 2 MiB.
const TILE_ROWS: u64 = 480;
const TILE_ROW_BYTES: u64 = 2368;
const MAX_DEPTH: u64 = 384;

pub struct Processor;

impl TileTarget for Processor {
    fn blocking(&self, machine: &Machine, shape: &ProductShape) -> Outcome<Blocking> {
        let lanes = shape.lane_bytes.map_or(1, |bytes| (machine.vector_bytes / bytes).max(1));
        // Leave registers for a row of columns, a broadcast value and a temporary.
        let register_vectors = match (machine.vector_registers, shape.accumulators) {
            _ if shape.lane_bytes.is_none() => 2,
            (32.., 1) => 3,
            (_, 1 | 2) => 2,
            _ => 1,
        };
        let values = shape.lane_bytes.map_or(1, |bytes| shape.column_bytes.div_ceil(bytes));
        let spare = machine.vector_registers.saturating_sub((register_vectors + 2) * values);
        let register_rows = match shape.lane_bytes {
            Some(_) => (spare / (register_vectors * shape.accumulators)).clamp(1, 8),
            None => 2,
        };
        let columns = register_vectors * lanes;

        // One panel of columns takes half of the first cache, and a block of rows most of the second.
        let block_depth =
            (machine.l1_bytes / 2 / (columns * shape.column_bytes)).clamp(32, MAX_DEPTH);
        let panels = machine.l2_bytes * 3 / 4 / (block_depth * shape.row_bytes * register_rows);
        let block_rows = panels.clamp(1, TILE_ROWS / register_rows) * register_rows;
        let widest = shape.column_bytes.max(shape.lane_bytes.unwrap_or(16) * shape.accumulators);
        Ok(Blocking {
            lanes,
            register_rows,
            register_vectors,
            block_rows,
            block_depth,
            tile_rows: TILE_ROWS / block_rows * block_rows,
            tile_columns: (TILE_ROW_BYTES / widest / columns).max(1) * columns,
        })
    }
}
