//! What clang would make of some products if docc were not there.

use crate::{Host, Value, bridge};

/// How all the copies that clang makes of one `llvm.fmuladd` round, on a processor that fuses.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rounding {
    /// They differ, or the call is best left as it is.
    Unsettled,
    Once,
    /// Both factors become constants, so their product is rounded before the sum.
    Twice,
}

impl Host {
    /// Gives the rounding of the `asked` calls, and then of the `others` that the caller may
    /// change, which are settled only if LLVM merges them with an asked one.
    ///
    /// It optimises a copy of the module, which costs about half a compilation, and a second if a
    /// product is folded. `None` unless the rest of the pipeline is known: that of `-O2` or `-O3`,
    /// with no linker to follow.
    pub fn rehearse(&self, asked: &[Value], others: &[Value]) -> Option<Vec<(Value, Rounding)>> {
        if !self.optimises_for_speed() || self.is_for_lto {
            return None;
        }
        let calls = [asked, others].concat();
        let mut found = vec![Rounding::Unsettled; calls.len()];
        let (module, sites, into) = (self.module().0, calls.as_ptr().cast(), found.as_mut_ptr());
        ffi!(bridge::docc_rehearse(module, self.speed_level, sites, into, calls.len(), asked.len()))
            .then(|| calls.into_iter().zip(found).collect())
    }
}
