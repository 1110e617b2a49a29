//! Targets that run whole regions on a device.

use crate::{Context, Machine, Options, Outcome};
use docc_llvm::{Function, Module};
use docc_opt::Refusal;
use docc_sdfg::Sdfg;

/// The flag under which each loop has transfers of its own, and none is left out.
pub const PLAIN_TRANSFERS: &str = "no-offloading-transfer-opt";

/// An analysed region, on its way to a device.
pub struct Offer<'a> {
    pub context: &'a Context,
    pub machine: Machine,
    pub sdfg: &'a mut Sdfg,
    /// Its maps are maps on its author's word, so they stay as they are.
    pub is_declared: bool,
}

/// What to say of a region that has kernels.
pub struct Offloaded {
    pub phrase: String,
    /// Why no call is expected to be worth sending to the device.
    pub objection: Option<String>,
}

/// What it makes of a region goes in front of what the target's schedulers make of the same loops.
/// So the region may give up at run time, until it has changed something.
pub trait Offloader {
    /// What is wrong with the flags that concern it.
    fn check(&self, _: &Options) -> Result<(), String> {
        Ok(())
    }

    /// Whether a loop that prints is worth offering.
    fn takes_output(&self, options: &Options) -> bool;

    /// Whether two arrays that an iteration touches at one element may be the same array.
    fn takes_in_place(&self) -> bool {
        true
    }

    /// Rewrites the region, or says why it stays on the host.
    fn offload(&self, offer: Offer) -> Outcome<Result<Offloaded, Refusal>>;

    /// The functions that its dispatchers have left in the module, which are not for the host.
    fn device_functions(&self, _: Module) -> Vec<Function> {
        Vec::new()
    }

    /// Compiles those, after the unit's last region. If it fails, the regions give up at run time.
    fn finish_unit(&self, _: &Options, _: Module) -> Outcome {
        Ok(())
    }
}
