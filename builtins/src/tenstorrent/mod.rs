//! Tenstorrent's cards: each launch is a TT-Metalium program, whose kernels the object holds as C++.
//!
//! A reader on one data-movement core gathers pages of iterations into circular buffers. The writer
//! on the other either runs the body itself, which is exact, or waits for the vector or matrix unit.

mod launch;
mod matrix;
mod paging;
mod prices;
mod program;
mod scalar;
mod sfpi;
mod streams;
mod suitability;
mod tasklets;
mod vector;

use crate::device::cost::Prices;
use crate::device::lower::Lowering;
use crate::device::step::{self, Axis, Grid, Step};
use crate::device::{self, Device};
use crate::einsum::Product;
use docc_opt::{Refusal, Variables};
use docc_plugin::{
    Context, Machine, Offer, Offloaded, Offloader, OptionKind, Options, Outcome, Plugin,
    Registered, Target,
};
use docc_sdfg::{
    BinaryOp, Builder, ContainerId, Flags, FloatKind, Loop, MathFn, Node, Operation, Sdfg, Tasklet,
    Type, visit,
};

pub const PLUGIN: Plugin =
    Plugin { name: "tenstorrent", description: "Tenstorrent's Wormhole cards", register };

const PRECISION: &str = "tt-precision";
const RELAXED: &str = "relaxed";
const PRINTF: &str = "tt-printf";
const FLOAT: Type = Type::Float(FloatKind::Single);

fn register(context: &mut Context) -> Registered {
    let precisions = OptionKind::Choice(vec!["exact".into(), RELAXED.into()]);
    let help = "With `relaxed`, `float` arithmetic may use the vector and matrix units, which are not IEEE.";
    context.options.declare(PRECISION, precisions, help)?;
    let help = "Offload loops that call printf. Their lines come in any order.";
    context.options.declare(PRINTF, OptionKind::Switch, help)?;
    context.tile_targets.add(PLUGIN.name, Box::new(matrix::Tiles))?;
    launch::register(context)?;
    let target = Target { offloader: Some(Box::new(Tenstorrent)), ..crate::openmp::target() };
    context.schedulers.targets.add(PLUGIN.name, Box::new(target))
}

struct Tenstorrent;

impl Offloader for Tenstorrent {
    fn takes_output(&self, options: &Options) -> bool {
        options.is_set(PRINTF)
    }

    /// An element that may be another could not be read ahead, or written late.
    fn takes_in_place(&self) -> bool {
        false
    }

    fn offload(&self, offer: Offer) -> Outcome<Result<Offloaded, Refusal>> {
        let Offer { context, machine, sdfg, is_declared } = offer;
        let is_relaxed = context.options.given().value(PRECISION).is_some_and(|is| is == RELAXED);
        if is_relaxed {
            allow_reordering(sdfg);
        }
        let host_work = docc_opt::work::typical(&sdfg.body);
        device::offload(
            sdfg,
            &Card { context, machine, is_relaxed, host_work },
            context.options.given(),
            is_declared,
        )
    }
}

/// The vector unit keeps a sum, a product or an extremum in 32 lanes.
fn allow_reordering(sdfg: &mut Sdfg) {
    let mut body = std::mem::take(&mut sdfg.body);
    visit::operations_mut(&mut body, &mut |operation| {
        let folds = matches!(
            operation.as_tasklet(),
            Some(
                Tasklet::Binary(BinaryOp::FAdd | BinaryOp::FSub | BinaryOp::FMul)
                    | Tasklet::Math(
                        MathFn::FMulAdd | MathFn::Fma | MathFn::MinNum | MathFn::MaxNum
                    )
            )
        );
        if folds && yields_float(sdfg, operation) {
            operation.flags |= Flags::REASSOCIATE;
        }
    });
    sdfg.body = body;
}

fn yields_float(sdfg: &Sdfg, operation: &Operation) -> bool {
    operation.output.as_ref().is_some_and(|place| *sdfg.place_type(place) == FLOAT)
}

struct Card<'a> {
    context: &'a Context,
    machine: Machine,
    is_relaxed: bool,
    /// The region's, if its loops are long.
    host_work: f64,
}

impl Card<'_> {
    fn is_on_vector_unit(&self, sdfg: &Sdfg, step: &Step) -> bool {
        matches!(step, Step::Grid(grid) if self.is_relaxed && vector::takes(sdfg, grid))
    }

    /// Why the host is expected to keep every call.
    fn objection(&self, sdfg: &Sdfg, steps: &[Step]) -> Option<String> {
        let work = device::cost::typical_work(steps, &|step| self.prices(sdfg, step));
        let is_scalar =
            |step: &&Step| matches!(step, Step::Grid(_)) && !self.is_on_vector_unit(sdfg, step);
        let flag = format!("-docc-{PRECISION}={RELAXED}");
        let advice = match self.is_relaxed {
            true => format!(
                "even with {flag}, the vector unit takes only sums, products and choices of `float`s, as many as its registers hold"
            ),
            false => format!(
                "{flag} lets `float` arithmetic use the vector and matrix units, which round differently"
            ),
        };
        (step::all(steps).iter().any(is_scalar) && prices::loses(work, self.host_work))
            .then(|| format!("the card's scalar cores would be slower; {advice}"))
    }
}

impl Device for Card<'_> {
    fn check(&self, sdfg: &Sdfg) -> Result<(), Refusal> {
        suitability::check(sdfg)
    }

    fn takes_product(&self, sdfg: &Sdfg, product: &Product) -> bool {
        self.is_relaxed && matrix::takes(sdfg, product)
    }

    fn takes_batches(&self) -> bool {
        false
    }

    fn prices<'a>(&self, sdfg: &'a Sdfg, step: &Step) -> Prices<'a> {
        match step {
            Step::Product(_) => prices::of_matrix_unit(),
            _ if self.is_on_vector_unit(sdfg, step) => prices::of_vector_unit(),
            _ => prices::of_scalar_core(sdfg),
        }
    }

    fn describe(&self, sdfg: &Sdfg, steps: &[Step]) -> Offloaded {
        let has_vectors = step::all(steps).iter().any(|step| self.is_on_vector_unit(sdfg, step));
        let units = match (has_vectors, step::has_product(steps)) {
            (true, _) => ", using the vector unit",
            (false, true) => "",
            (false, false) => ", on its scalar cores",
        };
        let kernels = step::describe(steps, "on the matrix unit");
        let phrase = format!("it runs on a Tenstorrent card as {kernels}{units}");
        Offloaded { phrase, objection: self.objection(sdfg, steps) }
    }

    fn maths_symbol(&self, name: &str, _: u32) -> String {
        unreachable!("`{name}` has been refused")
    }

    fn alone(&self, lowering: &mut Lowering, builder: &mut Builder, body: Vec<Node>) {
        let once = builder.sdfg().add_variable("once", Type::INDEX);
        let axes = vec![Axis::of(Loop::new(once, 0.into(), 1.into(), Vec::new()))];
        let grid = Grid { axes, body, reductions: Vec::new() };
        paging::launch(lowering, builder, grid, &Variables::new(), false);
    }

    fn map(
        &self,
        lowering: &mut Lowering,
        builder: &mut Builder,
        mut grid: Grid,
        own: &Variables,
        number: ContainerId,
    ) {
        if visit::read(&grid.body).contains(&number) {
            let Axis { counted, first, .. } = &grid.axes[0];
            let place = docc_sdfg::Operand::index(-first + counted.counter);
            grid.body.insert(0, Operation::copy(number, place).into());
        }
        paging::launch(lowering, builder, grid, own, self.is_relaxed);
    }

    fn reduce(&self, lowering: &mut Lowering, builder: &mut Builder, grid: Grid, own: &Variables) {
        paging::launch(lowering, builder, grid, own, self.is_relaxed);
    }

    fn product(
        &self,
        lowering: &mut Lowering,
        builder: &mut Builder,
        product: &Product,
    ) -> Outcome {
        let tiles = self.context.tile_targets.get(PLUGIN.name).expect("it was registered");
        let blocking = tiles.blocking(&self.machine, &product.shape(builder.sdfg()))?;
        matrix::launch(lowering, builder, product, &blocking);
        Ok(())
    }
}
