//! Decides whether a call goes to a device, and starts the driver for the first that does.

use super::choice::{self, Estimate};
use super::gpu::Gpu;
use super::plan::Range;
use super::process;
use super::reason::{Reason, Result};
use super::symbols::Vendor;
use crate::float;
use crate::offload::{self, Policy};

/// `vendor` is an error for a module without code. A `forced` call need not be worth it.
pub fn admit(
    vendor: Result<Vendor>,
    ranges: &[Range],
    estimate: &Estimate,
    forced: bool,
    float: float::Environment,
) -> Result<&'static Gpu> {
    let policy = offload::policy();
    if policy == Policy::Disabled {
        return Err(Reason::DISABLED);
    }
    let vendor = vendor?;
    if float.traps() {
        return Err(Reason::FLOAT_TRAPS);
    }
    if !float.has_default_modes() {
        return Err(Reason::FLOAT_MODE);
    }
    if estimate.overflows_output() {
        return Err(Reason::TOO_MANY_LINES);
    }
    if policy != Policy::Mandatory && estimate.is_a_handful() {
        return Err(Reason::HOST_IS_FASTER);
    }
    let started = process::started(vendor)?;
    if !forced && policy != Policy::Mandatory {
        let saving = choice::saving(estimate, ranges, choice::cpus());
        let saving = saving.ok_or(Reason::HOST_IS_FASTER)?;
        if started.is_none() && !choice::MISSED.repays_start_up(saving) {
            return Err(Reason::NOT_STARTED);
        }
    }
    started.map_or_else(|| process::start(vendor), Ok)
}
