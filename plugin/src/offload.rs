//! Targets that run whole regions on a device.

use crate::{Context, Machine, Options, Outcome};
use docc_llvm::{Function, Module};
use docc_opt::Refusal;
use docc_sdfg::Sdfg;

/// An analysed region, on its way to a device.
pub struct Offer<'a> {
    pub context: &'a Context,
    pub machine: Machine,
    pub sdfg: &'a mut Sdfg,
    /// Its maps are maps on its author's word, so they stay as they are.
    pub is_declared: bool,
}

/// What it makes of a region goes in front of what the target's schedulers make of the same loops.
/// So the region may give up at run time, until it has changed something.
pub trait Offloader {
    /// What is wrong with the flags that concern it.
    fn check(&self, options: &Options) -> Result<(), String>;

    /// Whether a loop that prints is worth offering.
    fn takes_output(&self, options: &Options) -> bool;

    /// Rewrites the region, and returns a phrase for the remark, or why it stays on the host.
    fn offload(&self, offer: Offer) -> Outcome<Result<String, Refusal>>;

    /// The functions that its dispatchers have left in the module, which are not for the host.
    fn device_functions(&self, module: Module) -> Vec<Function>;

    /// Compiles those, after the unit's last region. If it fails, the regions give up at run time.
    fn finish_unit(&self, options: &Options, module: Module) -> Outcome;
}
