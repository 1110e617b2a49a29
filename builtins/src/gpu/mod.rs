//! What the CUDA and ROCm targets share: all but the vendor's intrinsics, libraries and code format.
//!
//! A region is planned as steps, each of which the host runs or launches. Those become an SDFG with
//! transfers and kernels, whose dispatchers leave the kernels in the host's module. At the end of
//! the unit they move to a module of their own, and its code is embedded.

mod arrays;
mod code;
mod cost;
pub mod cuda;
mod distribute;
mod grid;
mod launch;
mod lower;
mod maths;
mod memory;
mod nodes;
mod plan;
mod product;
mod reduce;
pub mod rocm;
mod session;
mod step;
mod suitability;
mod vendor;

use docc_llvm::{Function, Module};
use docc_opt::{Refusal, Solver, ranges};
use docc_plugin::{
    Context, Offer, Offloader, OptionKind, Options, Outcome, Plugin, Registered, Target,
};
use vendor::Vendor;

pub const PLUGIN: Plugin = Plugin { name: "gpu", description: "kernels and transfers", register };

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
    session::register(context)
}

fn add_target(context: &mut Context, vendor: &'static dyn Vendor) -> Registered {
    let target = Target { offloader: Some(Box::new(Gpu(vendor))), ..crate::openmp::target() };
    context.schedulers.targets.add(vendor.facts().target, Box::new(target))
}

fn unsuitable(reason: impl Into<String>) -> Refusal {
    Refusal::Unsuitable { reason: reason.into() }
}

struct Gpu(&'static dyn Vendor);

impl Offloader for Gpu {
    fn offload(&self, offer: Offer) -> Outcome<Result<String, Refusal>> {
        let Offer { context, machine, sdfg, is_declared } = offer;
        let (vendor, solver) = (self.0, Solver::default());
        memory::expand_into_loops(sdfg);
        let prepared = suitability::check(sdfg, vendor, context.options.given()).and_then(|()| {
            let uses = ranges::array_uses(sdfg, &solver).map_err(|array| {
                unsuitable(format!("the part of {array} that it touches is not known on entry"))
            })?;
            suitability::check_rows(sdfg, &uses)?;
            Ok((uses, plan::plan_region(sdfg, &solver, is_declared)?))
        });
        let (uses, plan) = match prepared {
            Ok(prepared) => prepared,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let tiles = context.tile_targets.get(product::TILES).expect("it was registered");
        let phrase =
            format!("it runs on {} as {}", vendor.facts().device, step::describe(&plan.steps));
        lower::lower(sdfg, plan, &uses, vendor, &|shape| tiles.blocking(&machine, shape))?;
        docc_opt::remove_dead_code(sdfg);
        Ok(Ok(phrase))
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
