//! What the CUDA and ROCm targets share: all but the vendor's intrinsics, libraries and code format.
//!
//! The kernels' dispatchers leave them in the host's module. At the end of the unit they move to a
//! module of their own, and its code is embedded.

mod code;
pub mod cuda;
mod launch;
mod nodes;
mod product;
mod ptx;
mod reduce;
pub mod rocm;
mod suitability;
mod threads;
mod vendor;

use crate::device::cost::Prices;
use crate::device::lower::Lowering;
use crate::device::reduce::result_bytes;
use crate::device::step::{self, Grid, Step};
use crate::device::{self, Device};
use crate::einsum::Product;
use docc_llvm::{Function, Module};
use docc_opt::{Refusal, Variables};
use docc_plugin::{
    Context, Machine, Offer, Offloaded, Offloader, OptionKind, Options, Outcome, Plugin,
    Registered, Target,
};
use docc_sdfg::{Builder, ContainerId, Node, Sdfg};
use vendor::Vendor;

pub const PLUGIN: Plugin = Plugin { name: "gpu", description: "kernels", register };

const MATHS: &str = "gpu-maths";
const PRINTF: &str = "gpu-printf";

fn register(context: &mut Context) -> Registered {
    let places = OptionKind::Choice(vec!["device".into(), "host".into()]);
    let help = "With `host`, loops whose maths functions would round differently stay on the host.";
    context.options.declare(MATHS, places, help)?;
    let help = "Offload loops that call printf. Their lines come in any order.";
    context.options.declare(PRINTF, OptionKind::Switch, help)?;
    context.tile_targets.add(product::TILES, Box::new(product::Tiles))?;
    launch::register(context)?;
    nodes::register(context)
}

fn add_target(context: &mut Context, vendor: &'static dyn Vendor) -> Registered {
    let target = Target { offloader: Some(Box::new(Gpu(vendor))), ..crate::openmp::target() };
    context.schedulers.targets.add(vendor.facts().target, Box::new(target))
}

struct Gpu(&'static dyn Vendor);

impl Offloader for Gpu {
    fn offload(&self, offer: Offer) -> Outcome<Result<Offloaded, Refusal>> {
        let Offer { context, machine, sdfg, is_declared } = offer;
        device::offload(
            sdfg,
            &Kernels { vendor: self.0, context, machine },
            context.options.given(),
            is_declared,
        )
    }

    fn check(&self, options: &Options) -> Result<(), String> {
        self.0.architectures(options).map(drop)
    }

    fn takes_output(&self, options: &Options) -> bool {
        options.is_set(PRINTF)
    }

    fn device_functions(&self, module: Module) -> Vec<Function> {
        launch::device_functions(module)
    }

    fn finish_unit(&self, options: &Options, module: Module) -> Outcome {
        code::embed(self.0, options, module)
    }
}

struct Kernels<'a> {
    vendor: &'a dyn Vendor,
    context: &'a Context,
    machine: Machine,
}

impl Device for Kernels<'_> {
    fn check(&self, sdfg: &Sdfg) -> Result<(), Refusal> {
        suitability::check(sdfg, self.vendor, self.context.options.given())
    }

    fn takes_product(&self, sdfg: &Sdfg, whole: &Product) -> bool {
        product::fits(sdfg, whole)
    }

    fn takes_batches(&self) -> bool {
        true
    }

    fn prices<'a>(&self, _: &'a Sdfg, step: &Step) -> Prices<'a> {
        Prices::of_gpu(step)
    }

    fn describe(&self, _: &Sdfg, steps: &[Step]) -> Offloaded {
        let kernels = step::describe(steps, "in shared-memory and register tiles");
        let phrase = format!("it runs on {} as {kernels}", self.vendor.facts().device);
        Offloaded { phrase, objection: None }
    }

    fn maths_symbol(&self, name: &str, bits: u32) -> String {
        self.vendor.maths_symbol(name, bits)
    }

    fn alone(&self, lowering: &mut Lowering, builder: &mut Builder, body: Vec<Node>) {
        fitted(lowering, builder, &Variables::new(), |builder, session| {
            nodes::kernel(builder, session, [1.into(), 1.into()], |builder, _, _| {
                builder.extend(body)
            })
        });
    }

    fn map(
        &self,
        lowering: &mut Lowering,
        builder: &mut Builder,
        grid: Grid,
        own: &Variables,
        number: ContainerId,
    ) {
        fitted(lowering, builder, own, |builder, session| {
            threads::launch(builder, session, grid, number)
        });
    }

    fn reduce(&self, lowering: &mut Lowering, builder: &mut Builder, grid: Grid, own: &Variables) {
        let results =
            lowering.arrays.scratch(builder.sdfg(), result_bytes(&grid.reductions).into());
        fitted(lowering, builder, own, |builder, session| {
            reduce::launch(builder, session, grid, results)
        });
    }

    fn product(&self, lowering: &mut Lowering, builder: &mut Builder, whole: &Product) -> Outcome {
        let tiles = self.context.tile_targets.get(product::TILES).expect("it was registered");
        let blocking = tiles.blocking(&self.machine, &whole.shape(builder.sdfg()))?;
        fitted(lowering, builder, &Variables::new(), |builder, session| {
            product::launch(builder, session, whole, &blocking)
        });
        Ok(())
    }
}

/// Adds what `fill` does with the session, with its kernel fitted to the device.
fn fitted(
    lowering: &mut Lowering,
    builder: &mut Builder,
    own: &Variables,
    fill: impl FnOnce(&mut Builder, ContainerId),
) {
    let session = lowering.arrays.session;
    for mut node in Builder::nodes(builder.sdfg(), |builder| fill(builder, session)) {
        if let Node::Loop(blocks) = &mut node
            && blocks.is_map()
        {
            lowering.fit(builder.sdfg(), &mut blocks.body, own);
        }
        builder.push(node);
    }
}
