//! The loops around the kernel.
//!
//! The result is cut into tiles, each an independent task with its own buffers, so workers never
//! wait for each other. A task runs the prologue into a buffer of accumulators, takes those through
//! every block of steps in order, and runs the epilogue from them.

use super::kernel::Kernel;
use super::packing::{Buffers, Panels, Span};
use super::product::Product;
use docc_opt::liveness;
use docc_plugin::Blocking;
use docc_sdfg::{
    AliasClass, Builder, Condition, Constant, Expr, Loop, LoopKind, Node, Operand, Operation,
    Schedule, Sdfg, Type, visit,
};

/// Rows of accumulators are this many elements longer than needed, so that they do not all fall
/// into the same cache sets.
const PITCH_PADDING: u64 = 16;

/// Nodes that end in a map over the tiles.
pub fn tile(sdfg: &mut Sdfg, product: &Product, blocking: &Blocking, workers: &Expr) -> Vec<Node> {
    let Blocking { block_rows, block_depth, tile_rows, tile_columns, .. } = *blocking;
    let mut classes = classes_of(product);
    let pitch = sdfg.add_variable("pitch", Type::INDEX);
    let [row_buffers, column_buffers] =
        [(&product.row_side, block_rows), (&product.column_side, tile_columns)].map(
            |(side, length)| Buffers::new(sdfg, &side.values, length * block_depth, &mut classes),
        );
    let columns = blocking.register_vectors * blocking.lanes;
    let kernel = Kernel {
        product,
        blocking,
        rows: Panels {
            side: &product.row_side,
            buffers: row_buffers,
            width: blocking.register_rows.into(),
        },
        columns: Panels {
            side: &product.column_side,
            buffers: column_buffers,
            width: columns.into(),
        },
        kept: Buffers::new(
            sdfg,
            &product.kept,
            tile_rows * (tile_columns + PITCH_PADDING),
            &mut classes,
        ),
        pitch,
    };
    Builder::nodes(sdfg, |builder| Tiler { kernel: &kernel, product }.tiles(builder, workers))
}

fn classes_of(product: &Product) -> Vec<AliasClass> {
    let ends = [&product.prologue, &product.epilogue]
        .into_iter()
        .flat_map(|nodes| visit::operations(nodes));
    let operations =
        ends.chain(&product.row_side.operations).chain(&product.column_side.operations);
    operations.flat_map(Operation::memlets).filter_map(|memlet| memlet.class).collect()
}

/// The size of `pieces` near-equal pieces of `length`, in whole units.
fn share(length: &Expr, pieces: &Expr, unit: i128) -> Expr {
    length.ceil_div(&(pieces * unit)) * unit
}

/// The piece with this index, where pieces are `size` long.
fn piece(builder: &mut Builder, whole: &Span, size: &Expr, index: &Expr) -> Span {
    let count = size.minimum(&(&whole.count - index * size));
    Span {
        first: builder.define("first", &whole.first + index * size),
        count: builder.define("count", count),
    }
}

fn span(builder: &mut Builder, start: Expr, end: Expr) -> Span {
    let first = builder.define("first", start);
    Span { count: builder.define("count", (end - &first).maximum(&0.into())), first }
}

fn end(span: &Span) -> Expr {
    &span.first + &span.count
}

struct Tiler<'a> {
    kernel: &'a Kernel<'a>,
    product: &'a Product,
}

impl Tiler<'_> {
    /// The first column that any of these rows has, and the end of the last.
    fn columns_of(&self, rows: &Span) -> (Expr, Expr) {
        let Product { columns, rows: all, .. } = self.product;
        let at_ends = |bound: &Expr| {
            [rows.first.clone(), end(rows) - 1].map(|row| bound.substitute(all.counter, &row))
        };
        let ([a, b], [c, d]) = (at_ends(&columns.start), at_ends(&columns.end));
        (a.minimum(&b), c.maximum(&d))
    }

    fn tiles(&self, builder: &mut Builder, workers: &Expr) {
        let (Product { rows, steps, .. }, blocking) = (self.product, self.kernel.blocking);
        let rows = span(builder, rows.start.clone(), rows.end.clone());
        let (first_column, last_column) = self.columns_of(&rows);
        let columns = span(builder, first_column, last_column);
        let steps = span(builder, steps.start.clone(), steps.end.clone());

        // Add rows of tiles until the tiles divide evenly among the workers.
        let pieces = |length: &Expr, most: u64| length.ceil_div(&i128::from(most).into());
        let across = builder.define("across", pieces(&columns.count, blocking.tile_columns));
        let least = builder.define("least", pieces(&rows.count, blocking.tile_rows) * &across);
        let down = builder.define("down", (least.ceil_div(workers) * workers).ceil_div(&across));
        let height = builder.define("height", share(&rows.count, &down, self.kernel.rows.width));
        let width =
            builder.define("width", share(&columns.count, &across, self.kernel.columns.width));
        builder.assign(self.kernel.pitch, &width + i128::from(PITCH_PADDING));
        let blocks = builder.define("blocks", pieces(&steps.count, blocking.block_depth));
        let depth = builder.define("depth", share(&steps.count, &blocks, 1));

        builder.counted(
            LoopKind::Map(Schedule::uneven()),
            "tile",
            0.into()..&down * &across,
            |builder, tile| {
                let tile_row = builder.define("tile_row", tile.floor_div(&across));
                let rows = piece(builder, &rows, &height, &tile_row);
                let columns = piece(builder, &columns, &width, &(tile - tile_row * &across));
                let (first, last) = self.columns_of(&rows);
                let columns =
                    span(builder, columns.first.maximum(&first), end(&columns).minimum(&last));
                let has = |span: &Span| Condition::less(&0.into(), &span.count);
                builder.when(Condition::all([has(&rows), has(&columns)]), |builder| {
                    self.prologue(builder, &rows, &columns);
                    builder.repeat("block", blocks.clone(), |builder, block| {
                        let steps = piece(builder, &steps, &depth, &block);
                        self.multiply(builder, &rows, &columns, &steps);
                    });
                    self.epilogue(builder, &rows, &columns);
                });
            },
        );
    }

    fn element(&self, rows: &Span, columns: &Span) -> Expr {
        let Product { rows: all_rows, columns: all_columns, .. } = self.product;
        (Expr::symbol(all_rows.counter) - &rows.first) * self.kernel.pitch + all_columns.counter
            - &columns.first
    }

    /// Runs `body` for the tile's part of the original iterations.
    fn each_element(
        &self,
        builder: &mut Builder,
        rows: &Span,
        columns: &Span,
        body: impl FnOnce(&mut Builder),
    ) {
        let Product { rows: all_rows, columns: all_columns, .. } = self.product;
        let (start, stop) =
            (all_columns.start.maximum(&columns.first), all_columns.end.minimum(&end(columns)));
        let row = Loop::new(all_columns.counter, start, stop, Builder::nodes(builder.sdfg(), body));
        builder.push(Loop::new(all_rows.counter, rows.first.clone(), end(rows), vec![row.into()]));
    }

    fn prologue(&self, builder: &mut Builder, rows: &Span, columns: &Span) {
        let Kernel { kept, pitch, .. } = self.kernel;
        let [height, width] = [(rows, &self.kernel.rows), (columns, &self.kernel.columns)]
            .map(|(span, panels)| share(&span.count, &1.into(), panels.width));
        // The kernel also works on the places that are no iteration. Garbage there could be slow, or trap.
        let is_triangular = (&self.product.columns.end - &self.product.columns.start)
            .uses(self.product.rows.counter);
        builder.repeat("row", height, |builder, row| {
            let beyond =
                (&rows.count - &row).minimum(&1.into()).maximum(&0.into()) * &columns.count;
            let start = if is_triangular { Expr::default() } else { beyond };
            builder.counted(LoopKind::For, "column", start..width, |builder, column| {
                for variable in kept.variables() {
                    let place = kept.at(variable, &(&row * *pitch + &column), 1);
                    builder.store(place.clone(), Operand::Constant(Constant::Zero(place.ty)));
                }
            });
        });
        self.each_element(builder, rows, columns, |builder| {
            builder.extend(self.product.prologue.iter().cloned());
            kept.save(builder, &self.element(rows, columns));
        });
    }

    fn epilogue(&self, builder: &mut Builder, rows: &Span, columns: &Span) {
        let (kept, needed) = (&self.kernel.kept, liveness::exposed(&self.product.epilogue));
        self.each_element(builder, rows, columns, |builder| {
            let restore = |id| Operation::load(id, kept.at(id, &self.element(rows, columns), 1));
            builder.extend(kept.variables().filter(|id| needed.contains(id)).map(restore));
            builder.extend(self.product.epilogue.iter().cloned());
        });
    }

    /// Takes a tile through one block of steps.
    fn multiply(&self, builder: &mut Builder, rows: &Span, columns: &Span, steps: &Span) {
        let (kernel, step_counter) = (self.kernel, self.product.steps.counter);
        let (height, width) = (kernel.rows.width, kernel.columns.width);
        let block_rows = Expr::constant(kernel.blocking.block_rows.into());
        kernel.columns.pack(builder, columns, step_counter, steps);
        builder.repeat("row_block", rows.count.ceil_div(&block_rows), |builder, row_block| {
            let block = piece(builder, rows, &block_rows, &row_block);
            kernel.rows.pack(builder, &block, step_counter, steps);
            builder.repeat(
                "column_panel",
                columns.count.ceil_div(&width.into()),
                |builder, column_panel| {
                    builder.repeat(
                        "row_panel",
                        block.count.ceil_div(&height.into()),
                        |builder, row_panel| {
                            let row = &block.first + &row_panel * height;
                            let column = &columns.first + &column_panel * width;
                            let corner =
                                (&row - &rows.first) * kernel.pitch + &column_panel * width;
                            let is_needed = self.meets_the_triangle(row, height, &column, width);
                            builder.when(is_needed, |builder| {
                                kernel.emit(builder, &corner, [&row_panel, &column_panel], steps)
                            });
                        },
                    );
                },
            );
        });
    }

    fn meets_the_triangle(&self, row: Expr, height: i128, column: &Expr, width: i128) -> Condition {
        let Product { columns, rows, .. } = self.product;
        let (first, last) = self.columns_of(&Span { first: row, count: height.into() });
        let starts_in_time =
            columns.start.uses(rows.counter).then(|| Condition::less(&first, &(column + width)));
        let lasts = columns.end.uses(rows.counter).then(|| Condition::less(column, &last));
        Condition::all(starts_in_time.into_iter().chain(lasts))
    }
}
