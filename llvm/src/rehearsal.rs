//! What clang would make of some products if docc were not there.

use crate::{Host, Value, bridge};

/// The ways in which the copies that clang makes of one `llvm.fmuladd` round, on a processor that
/// fuses. Neither is set if the call is dead, or its product is exact.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Roundings {
    pub once: bool,
    /// Both factors became constants, so their product was rounded before the sum.
    pub twice: bool,
}

impl Host {
    /// Optimises a copy of the module to find out, which costs about half a compilation. `None`
    /// unless the rest of the pipeline is known: that of `-O2` or `-O3`, with no linker to follow.
    pub fn rehearse(&self, calls: &[Value]) -> Option<Vec<Roundings>> {
        if !self.optimises_for_speed() || self.is_for_lto {
            return None;
        }
        let mut found = vec![Roundings::default(); calls.len()];
        let (module, sites, into) = (self.module().0, calls.as_ptr().cast(), found.as_mut_ptr());
        ffi!(bridge::docc_rehearse(module, self.speed_level, sites, into, calls.len()))
            .then_some(found)
    }
}
