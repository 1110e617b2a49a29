//! A contraction as a kernel. A block takes one tile of the result, and brings both operands through
//! shared memory a few steps at a time. Each thread keeps a small tile in registers, and gives each
//! element its terms in the original order.

use super::nodes::{barrier, digits, kernel, shared};
use super::threads::Extents;
use crate::device::step::Axis;
use crate::einsum::{Product, Side};
use docc_opt::access::stride_cost;
use docc_opt::rewrite::{Renaming, renamed, twins};
use docc_plugin::{Blocking, Machine, Outcome, ProductShape, TileTarget};
use docc_sdfg::{
    Builder, Condition, Constant, ContainerId, Expr, Loop, Memlet, Node, Operand, Operation, Sdfg,
    Type, visit,
};

pub const TILES: &str = "gpu";

/// A block is a square of threads.
const SIDE: u64 = 16;
/// What every device allows a block.
const SHARED_BYTES: u64 = 48 << 10;
const MAX_STEP_BYTES: u64 = 64;
/// Each thread repeats them for every element of its tile.
const MAX_AROUND_OPERATIONS: usize = 64;

pub struct Tiles;

impl TileTarget for Tiles {
    /// Here `lanes` counts the threads along each side of a block.
    fn blocking(&self, _: &Machine, shape: &ProductShape) -> Outcome<Blocking> {
        let registers = if shape.accumulators <= 2 { 4 } else { 2 };
        let side = SIDE * registers;
        let per_step = (side + 1) * (shape.row_bytes + shape.column_bytes);
        Ok(Blocking {
            lanes: SIDE,
            register_rows: registers,
            register_vectors: registers,
            block_rows: side,
            block_depth: if 16 * per_step <= SHARED_BYTES { 16 } else { 8 },
            tile_rows: side,
            tile_columns: side,
        })
    }
}

pub fn fits(sdfg: &Sdfg, product: &Product) -> bool {
    let shape = product.shape(sdfg);
    let around =
        visit::operations(&product.prologue).len() + visit::operations(&product.epilogue).len();
    shape.row_bytes + shape.column_bytes <= MAX_STEP_BYTES && around <= MAX_AROUND_OPERATIONS
}

/// One operand's part of a tile, for some steps, in shared memory.
struct Panel<'a> {
    side: &'a Side,
    arrays: Vec<(ContainerId, ContainerId)>,
    /// The rows or columns of the tile, and where those of the product end.
    first: Expr,
    width: i128,
    end: Expr,
}

impl<'a> Panel<'a> {
    fn new(
        builder: &mut Builder,
        side: &'a Side,
        [first, end]: [Expr; 2],
        [width, depth]: [i128; 2],
    ) -> Self {
        let array = |&value: &ContainerId| {
            let bytes = i128::from(builder.sdfg().ty(value).bytes().expect("it is a scalar"));
            (value, shared(builder, (width + 1) * depth * bytes))
        };
        Panel { side, arrays: side.values.iter().map(array).collect(), first, width, end }
    }

    /// With one spare element in each step, threads that store down a column use different banks.
    fn element(
        &self,
        sdfg: &Sdfg,
        (value, array): (ContainerId, ContainerId),
        step: &Expr,
        place: &Expr,
    ) -> Memlet {
        let ty = sdfg.ty(value).clone();
        let bytes = i128::from(ty.bytes().expect("it is a scalar"));
        Memlet::plain(array, (step * (self.width + 1) + place) * bytes, ty)
    }

    /// One thread's share of filling it for the `count` steps from `start`.
    fn fill(
        &self,
        builder: &mut Builder,
        stepper: ContainerId,
        [start, count]: [&Expr; 2],
        number: Expr,
        depth: i128,
    ) {
        let operations = [Node::Block(self.side.operations.clone())];
        // Neighbouring threads read neighbouring elements.
        let runs_along_steps =
            stride_cost(&operations, stepper) < stride_cost(&operations, self.side.counter);
        let radix = if runs_along_steps { depth } else { self.width };
        let mut places = digits(builder, number, &[radix.into()]);
        if !runs_along_steps {
            places.reverse();
        }
        let (step, place) = (&places[0], &places[1]);
        let exists =
            [Condition::less(step, count), Condition::less(&(&self.first + place), &self.end)];
        builder.when(Condition::all(exists), |builder| {
            builder.assign(stepper, start + step);
            builder.assign(self.side.counter, &self.first + place);
            builder.extend(operations);
            for &pair in &self.arrays {
                let to = self.element(builder.sdfg(), pair, step, place);
                builder.store(to, pair.0);
            }
        });
    }

    /// Loads one row's or column's values into variables of their own. Past the edge they are junk.
    fn read(&self, builder: &mut Builder, step: &Expr, place: &Expr) -> Renaming {
        let load = |&pair: &(ContainerId, ContainerId)| {
            let from = self.element(builder.sdfg(), pair, step, place);
            (pair.0, builder.load(from))
        };
        self.arrays.iter().map(load).collect()
    }
}

/// One element of a thread's tile.
struct Element {
    /// Its place in that tile.
    row: usize,
    column: usize,
    /// For what the prologue leaves to the core and the epilogue.
    variables: Renaming,
}

pub fn launch(builder: &mut Builder, session: ContainerId, product: &Product, blocking: &Blocking) {
    let Product { rows, columns, steps, .. } = product;
    let [lanes, depth, height, width] =
        [blocking.lanes, blocking.block_depth, blocking.tile_rows, blocking.tile_columns]
            .map(i128::from);
    // A bound of the columns only rises or only falls with the row.
    let span = |top: &Expr, bottom: &Expr| {
        let at_both = |bound: &Expr| [top, bottom].map(|row| bound.substitute(rows.counter, row));
        let ([a, b], [c, d]) = (at_both(&columns.start), at_both(&columns.end));
        [a.minimum(&b), c.maximum(&d)]
    };
    let [left, right] = span(&rows.start, &(&rows.end - 1)).map(|bound| builder.define("", bound));
    let mut axis = |count: Expr| {
        let counter = builder.sdfg().add_variable("tile", Type::INDEX);
        Loop::new(counter, 0.into(), count, Vec::new())
    };
    let tiles = [
        axis((&right - &left).ceil_div(&width.into())),
        axis((&rows.end - &rows.start).ceil_div(&height.into())),
    ];
    let as_axis = |counted: &Loop| Axis {
        counted: counted.clone(),
        first: counted.start.clone(),
        end: counted.end.clone(),
    };
    let axes: Vec<Axis> = tiles.iter().chain(product.batches.iter().rev()).map(as_axis).collect();
    let extents = Extents::of(builder, &axes);

    let shape = [extents.total.clone(), (lanes * lanes).into()];
    kernel(builder, session, shape, |builder, block, thread| {
        extents.locate(builder, &axes, block);
        let top = builder.define("top", &rows.start + Expr::symbol(tiles[1].counter) * height);
        let first = builder.define("first", &left + Expr::symbol(tiles[0].counter) * width);
        let [wanted_first, wanted_end] = span(&top, &((&top + height).minimum(&rows.end) - 1));
        let is_occupied = [
            Condition::less(&first, &wanted_end),
            Condition::less(&wanted_first, &(&first + width)),
        ];
        builder.when(Condition::all(is_occupied), |builder| {
            let panels = [
                Panel::new(builder, &product.row_side, [top, rows.end.clone()], [height, depth]),
                Panel::new(builder, &product.column_side, [first, right], [width, depth]),
            ];
            let own = digits(builder, thread.clone(), &[lanes.into()]);
            let places = |own: &Expr, side: i128| {
                (0..side / lanes).map(|index| own + index * lanes).collect()
            };
            let tile = Tile::new(
                builder,
                product,
                panels,
                [places(&own[1], height), places(&own[0], width)],
            );
            tile.around(builder, &product.prologue);
            builder.repeat(
                "steps",
                (&steps.end - &steps.start).ceil_div(&depth.into()),
                |builder, round| {
                    let start = builder.define("start", &steps.start + round * depth);
                    let count =
                        builder.define("count", (&steps.end - &start).minimum(&depth.into()));
                    for panel in &tile.panels {
                        for earlier in (0..panel.width * depth).step_by((lanes * lanes) as usize) {
                            panel.fill(
                                builder,
                                steps.counter,
                                [&start, &count],
                                &thread + earlier,
                                depth,
                            );
                        }
                    }
                    barrier(builder);
                    builder.repeat("step", count, |builder, step| tile.step(builder, &step));
                    barrier(builder);
                },
            );
            tile.around(builder, &product.epilogue);
        });
    });
}

/// What one thread keeps in registers.
struct Tile<'a> {
    product: &'a Product,
    panels: [Panel<'a>; 2],
    /// Its rows and columns, within the block's tile.
    places: [Vec<Expr>; 2],
    elements: Vec<Element>,
}

impl<'a> Tile<'a> {
    fn new(
        builder: &mut Builder,
        product: &'a Product,
        panels: [Panel<'a>; 2],
        places: [Vec<Expr>; 2],
    ) -> Self {
        let mut elements = Vec::new();
        for (row, column) in (0..places[0].len())
            .flat_map(|row| (0..places[1].len()).map(move |column| (row, column)))
        {
            let variables = twins(builder.sdfg(), product.kept.iter().copied());
            // The core also runs for elements past the edge.
            for &variable in variables.values() {
                let zero = Constant::Zero(builder.sdfg().ty(variable).clone());
                builder.push(Operation::copy(variable, Operand::Constant(zero)));
            }
            elements.push(Element { row, column, variables });
        }
        Tile { product, panels, places, elements }
    }

    fn set_counters(&self, builder: &mut Builder, element: &Element) {
        for ((panel, places), index) in
            self.panels.iter().zip(&self.places).zip([element.row, element.column])
        {
            builder.assign(panel.side.counter, &panel.first + &places[index]);
        }
    }

    /// The prologue or the epilogue, for each element that exists.
    fn around(&self, builder: &mut Builder, nodes: &[Node]) {
        let Product { rows, columns, .. } = self.product;
        let column = Expr::symbol(columns.counter);
        let exists = Condition::all([
            Condition::less(&rows.counter.into(), &rows.end),
            Condition::non_negative(&column - &columns.start),
            Condition::less(&column, &columns.end),
        ]);
        for element in &self.elements {
            self.set_counters(builder, element);
            builder
                .when(exists.clone(), |builder| builder.extend(renamed(nodes, &element.variables)));
        }
    }

    fn step(&self, builder: &mut Builder, step: &Expr) {
        let [of_rows, of_columns]: [Vec<Renaming>; 2] = [0, 1].map(|side| {
            self.places[side]
                .iter()
                .map(|place| self.panels[side].read(builder, step, place))
                .collect()
        });
        let core = [Node::Block(self.product.core.clone())];
        for element in &self.elements {
            let mut renaming = element.variables.clone();
            renaming.extend(of_rows[element.row].iter().chain(&of_columns[element.column]));
            builder.extend(renamed(&core, &renaming));
        }
    }
}
