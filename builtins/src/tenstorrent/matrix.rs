//! A contraction on the matrix unit. Two grids pack the operands into matrices of whole tiles, the unit
//! multiplies those, and a third grid runs the loop's own code around each finished sum.

use super::FLOAT;
use super::launch::{self, Pages};
use super::program::{Buffer, FIRST_OUTPUT, Program};
use super::vector::TILE;
use crate::device::lower::Lowering;
use crate::device::step::{Axis, Grid};
use crate::einsum::{Product, Side};
use docc_opt::bounds::Range;
use docc_plugin::{Blocking, Machine, Outcome, ProductShape, TileTarget};
use docc_sdfg::{
    BinaryOp, Builder, Constant, ContainerId, Expr, FloatKind, Loop, MathFn, Memlet, Node, Operand,
    Operation, Sdfg, Storage, Tasklet, Type,
};
use std::collections::BTreeMap;

const SIDE: u64 = TILE.isqrt();

pub struct Tiles;

impl TileTarget for Tiles {
    /// Here `lanes` is the side of a tile, and a register holds one tile.
    fn blocking(&self, _: &Machine, _: &ProductShape) -> Outcome<Blocking> {
        // Half of the destination registers, so that the packer can empty the other half.
        let tiles = 2;
        Ok(Blocking {
            lanes: SIDE,
            register_rows: tiles,
            register_vectors: tiles,
            block_rows: tiles * SIDE,
            block_depth: SIDE,
            tile_rows: tiles * SIDE,
            tile_columns: tiles * SIDE,
        })
    }
}

/// How a value of the core depends on the step's two values and on the sum so far.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// A fixed factor, times the row's value and the column's if it says so.
    Term([bool; 2]),
    Sum,
    Updated,
}

impl Form {
    const FIXED: Form = Form::Term([false; 2]);
    const BOTH: Form = Form::Term([true; 2]);

    fn times(self, other: Form) -> Option<Form> {
        let (Form::Term([a, b]), Form::Term([c, d])) = (self, other) else { return None };
        (!(a && c || b && d)).then_some(Form::Term([a || c, b || d]))
    }

    fn plus(self, other: Form) -> Option<Form> {
        [[self, other], [other, self]].contains(&[Form::Sum, Form::BOTH]).then_some(Form::Updated)
    }
}

/// Whether each step adds a fixed multiple of two `float`s' product, over ranges known on entry.
pub fn takes(sdfg: &Sdfg, product: &Product) -> bool {
    let parameters = sdfg.parameters();
    let ranges = [&product.rows, &product.columns, &product.steps];
    let is_known = ranges
        .iter()
        .all(|range| (&range.start.symbols() | &range.end.symbols()).is_subset(&parameters));
    is_known && final_form(sdfg, product) == Some(Form::Updated)
}

fn final_form(sdfg: &Sdfg, product: &Product) -> Option<Form> {
    let roles = [&product.row_side.values, &product.column_side.values, &product.accumulators];
    roles.iter().all(|role| role.len() == 1).then_some(())?;
    let starts = [Form::Term([true, false]), Form::Term([false, true]), Form::Sum];
    let mut forms: BTreeMap<ContainerId, Form> =
        roles.into_iter().flatten().copied().zip(starts).collect();
    for operation in &product.core {
        let form = |input: &Operand| {
            let known = input.as_scalar().and_then(|id| forms.get(&id).copied());
            (sdfg.operand_type(input) == FLOAT && !matches!(input, Operand::Memory(_)))
                .then(|| known.unwrap_or(Form::FIXED))
        };
        let inputs: Vec<Form> = operation.inputs.iter().map(form).collect::<Option<_>>()?;
        let result = match (operation.as_tasklet()?, inputs.as_slice()) {
            (Tasklet::Copy, &[a]) | (Tasklet::FNeg, &[a @ Form::Term(_)]) => a,
            (Tasklet::Binary(BinaryOp::FMul), &[a, b]) => a.times(b)?,
            (Tasklet::Binary(BinaryOp::FAdd), &[a, b])
            | (Tasklet::Binary(BinaryOp::FSub), &[a @ Form::Sum, b]) => a.plus(b)?,
            (Tasklet::Math(MathFn::FMulAdd | MathFn::Fma), &[a, b, c]) => a.times(b)?.plus(c)?,
            _ => return None,
        };
        forms.insert(operation.assigned()?, result);
    }
    forms.get(product.accumulators.first()?).copied()
}

/// A row-major matrix on the card, padded with zeros.
struct Padded<'a> {
    array: ContainerId,
    ranges: [&'a Range; 2],
}

fn tiles(range: &Range) -> Expr {
    (&range.end - &range.start).ceil_div(&i128::from(SIDE).into()).maximum(&1.into())
}

impl<'a> Padded<'a> {
    fn new(sdfg: &mut Sdfg, ranges: [&'a Range; 2]) -> Self {
        let bytes = tiles(ranges[0]) * tiles(ranges[1]) * (4 * i128::from(TILE));
        let storage = Storage::Scratch { bytes, is_shared: true };
        Padded { array: sdfg.add_container("padded", Type::Pointer, storage), ranges }
    }

    fn element(&self) -> Memlet {
        let [row, column] = self.ranges.map(|range| -&range.start + range.counter);
        Memlet::plain(
            self.array,
            (row * tiles(self.ranges[1]) * i128::from(SIDE) + column) * 4,
            FLOAT,
        )
    }

    fn grid(&self, body: Vec<Node>) -> Grid {
        let axis = |range: &&Range| {
            Axis::of(Loop::new(range.counter, range.start.clone(), range.end.clone(), Vec::new()))
        };
        Grid { axes: self.ranges.iter().rev().map(axis).collect(), body, reductions: Vec::new() }
    }
}

fn value_of(side: &Side) -> ContainerId {
    *side.values.first().expect("it was checked")
}

pub fn launch(
    lowering: &mut Lowering,
    builder: &mut Builder,
    product: &Product,
    blocking: &Blocking,
) {
    let Product { batches, rows, columns, steps, row_side, column_side, .. } = product;
    assert!(batches.is_empty(), "the host repeats the launches for each batch");
    let [left, right, result] = [[rows, steps], [steps, columns], [rows, columns]]
        .map(|ranges| Padded::new(builder.sdfg(), ranges));
    for (side, matrix) in [(row_side, &left), (column_side, &right)] {
        let store = Operation::store(matrix.element(), value_of(side));
        let body = side.operations.iter().cloned().chain([store]).collect();
        lowering.grid(builder, matrix.grid(vec![Node::Block(body)]));
    }

    let (down, along) = (blocking.register_rows, blocking.register_vectors);
    let sides = [rows, columns, steps].map(|range| builder.define("tiles", tiles(range)));
    let [height, width] = [(0, down), (1, along)]
        .map(|(side, block)| sides[side].ceil_div(&i128::from(block).into()));
    let pages = Pages { points: &height * &width, width, length: 1.into() };
    let matrices = [&left, &right, &result].map(|matrix| {
        lowering.arrays.shared(builder.sdfg(), matrix.array).expect("it is the region's own").into()
    });
    let arguments = matrices.into_iter().chain(sides.map(Operand::index));
    launch::add(builder, lowering.arrays.session, &program(down, along), pages, arguments);

    // The core is linear in each value, so one step with the whole sum and 1 does for them all.
    let one = Operand::Constant(Constant::Bits(FLOAT, FloatKind::Single.one()));
    let values = [
        Operation::load(value_of(row_side), result.element()),
        Operation::copy(value_of(column_side), one),
    ];
    let step = Node::Block(values.into_iter().chain(product.core.iter().cloned()).collect());
    let body = [product.prologue.clone(), vec![step], product.epilogue.clone()].concat();
    lowering.grid(builder, result.grid(body));
}

fn program(down: u64, along: u64) -> Program {
    let counts = [(0, down), (1, along), (FIRST_OUTPUT, down * along)];
    let buffers =
        counts.map(|(number, tiles)| Buffer { number, page_bytes: 4 * TILE, pages: 2 * tiles });
    let [reader, writer, compute] = ["read", "write", "compute"]
        .map(|role| format!("  Matrices<{down}, {along}>().{role}();\n"));
    Program {
        unit: "matrix",
        buffers: buffers.into(),
        formats: Vec::new(),
        reader,
        writer,
        compute: Some([String::new(), compute]),
    }
}
