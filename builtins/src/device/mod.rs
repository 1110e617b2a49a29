//! What the targets with a device share: all but their kernels.
//!
//! A region is planned as steps, each of which the host runs or launches. Those become an SDFG with
//! transfers around what the device makes of each launch.

mod arrays;
pub mod cost;
mod distribute;
pub mod grid;
pub mod lower;
pub mod maths;
mod memory;
pub mod nodes;
mod plan;
pub mod reduce;
pub mod session;
pub mod step;
pub mod suitability;

use crate::einsum::Product;
use cost::Prices;
use docc_llvm::{Function, Module};
use docc_opt::{Refusal, Solver, Variables, ranges};
use docc_plugin::{
    Context, Offloaded, OptionKind, Options, Outcome, PLAIN_TRANSFERS, Plugin, Registered,
};
use docc_sdfg::{Builder, ContainerId, Node, Sdfg};
use lower::Lowering;
use step::{Grid, Step};

pub const PLUGIN: Plugin = Plugin { name: "device", description: "transfers to devices", register };

const SYNCHRONOUS: &str = "offloading-force-synchronous";

fn register(context: &mut Context) -> Registered {
    let help =
        "Give each offloaded loop its own transfers, and copy in arrays that it only writes.";
    context.options.declare(PLAIN_TRANSFERS, OptionKind::Switch, help)?;
    context.options.declare(SYNCHRONOUS, OptionKind::Switch, "Wait for each kernel.")?;
    session::register(context)
}

/// In each launch, `own` has the stack arrays that are private to an iteration.
pub trait Device {
    /// Refuses what its kernels cannot hold.
    fn check(&self, sdfg: &Sdfg) -> Result<(), Refusal>;

    fn takes_product(&self, sdfg: &Sdfg, product: &Product) -> bool;

    /// Whether one launch can do a product's independent batches. Otherwise it is given none.
    fn takes_batches(&self) -> bool;

    fn prices<'a>(&self, sdfg: &'a Sdfg, step: &Step) -> Prices<'a>;

    /// For the remark.
    fn describe(&self, sdfg: &Sdfg, steps: &[Step]) -> Offloaded;

    /// The symbol for a function of `<math.h>` that has passed the check, by its name for `double`.
    fn maths_symbol(&self, name: &str, bits: u32) -> String;

    /// Launches the nodes once.
    fn alone(&self, lowering: &mut Lowering, builder: &mut Builder, nodes: Vec<Node>);

    /// Launches a grid that reduces nothing. `number` is to hold each iteration's place in it.
    fn map(
        &self,
        lowering: &mut Lowering,
        builder: &mut Builder,
        grid: Grid,
        own: &Variables,
        number: ContainerId,
    );

    fn reduce(&self, lowering: &mut Lowering, builder: &mut Builder, grid: Grid, own: &Variables);

    fn product(&self, lowering: &mut Lowering, builder: &mut Builder, product: &Product)
    -> Outcome;
}

pub fn unsuitable(reason: impl Into<String>) -> Refusal {
    Refusal::Unsuitable { reason: reason.into() }
}

/// Whether the host would round a function's `fmuladd` once.
pub fn host_fuses(host: Module, function: Function) -> bool {
    let features = function.text_attribute("target-features").unwrap_or_default();
    !host.triple().starts_with("x86_64")
        || features.split(',').any(|feature| ["+fma", "+fma4", "+avx512f"].contains(&feature))
}

/// Rewrites a region for a device, and returns that one's description. `is_declared` is as in `Offer`.
pub fn offload(
    sdfg: &mut Sdfg,
    device: &dyn Device,
    options: &Options,
    is_declared: bool,
) -> Outcome<Result<Offloaded, Refusal>> {
    let solver = Solver::default();
    memory::expand_into_loops(sdfg);
    let prepared = suitability::check(sdfg).and_then(|()| device.check(sdfg)).and_then(|()| {
        let uses = ranges::array_uses(sdfg, &solver).map_err(|array| {
            unsuitable(format!("the part of {array} that it touches is not known on entry"))
        })?;
        suitability::check_rows(sdfg, &uses)?;
        Ok((uses, plan::plan_region(sdfg, device, &solver, is_declared)?))
    });
    let (mut uses, plan) = match prepared {
        Ok(prepared) => prepared,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let description = device.describe(sdfg, &plan.steps);
    uses.iter_mut().for_each(|array| array.is_read |= options.is_set(PLAIN_TRANSFERS));
    lower::lower(sdfg, plan, &uses, device, options.is_set(SYNCHRONOUS))?;
    docc_opt::remove_dead_code(sdfg);
    Ok(Ok(description))
}
