//! Decides whether a call goes to a device, and starts the driver for the first that does.

use super::choice::{self, Estimate, Rates};
use super::driver::Kind;
use super::plan::Range;
use super::process;
use super::reason::{Reason, Result};
use super::started::Device;
use crate::float;
use crate::offload::{self, Policy};

/// `kind` is an error for a module without code. A `forced` call need not be worth it.
pub fn admit(
    kind: Result<Kind>,
    ranges: &[Range],
    estimate: &Estimate,
    forced: bool,
    float: float::Environment,
) -> Result<&'static Device> {
    let policy = offload::policy();
    if policy == Policy::Disabled {
        return Err(Reason::DISABLED);
    }
    let kind = kind?;
    if float.traps() {
        return Err(Reason::FLOAT_TRAPS);
    }
    if !float.has_default_modes() {
        return Err(Reason::FLOAT_MODE);
    }
    if estimate.overflows_output(kind) {
        return Err(Reason::TOO_MANY_LINES);
    }
    if policy != Policy::Mandatory && estimate.is_a_handful() {
        return Err(Reason::HOST_IS_FASTER);
    }
    let started = process::started(kind)?;
    if !forced && policy != Policy::Mandatory {
        let saving = choice::saving(Rates::of(kind), estimate, ranges, choice::cpus());
        let saving = saving.ok_or(Reason::HOST_IS_FASTER)?;
        if started.is_none() && !choice::MISSED.repays_start_up(Rates::of(kind), saving) {
            return Err(Reason::NOT_STARTED);
        }
    }
    let device = started.map_or_else(|| process::start(kind, estimate.prints()), Ok)?;
    if estimate.prints() {
        device.driver().prepare_to_print()?;
    }
    Ok(device)
}
