//! Loads each unit's code once, and finds its kernels.
//!
//! A module owns a copy of its code: the driver may read that late, when the library that held it
//! has gone. A library that is loaded again gets the same module.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_int};
use std::sync::Mutex;

use super::driver::{Current, Image, Kernel};
use super::reason::{Reason, Result};
use crate::lock::lock;

pub struct Code<'a> {
    pub architecture: &'a CStr,
    pub bytes: &'a [u8],
}

impl Code<'_> {
    /// Whether a device of that compute capability runs this PTX.
    pub fn suits(&self, capability: c_int) -> bool {
        let Some(name) = self.architecture.to_str().ok().and_then(|name| name.strip_prefix("sm_"))
        else {
            return false;
        };
        // A suffix, as in sm_90a, stands for features that later devices may lack.
        let number = name.trim_end_matches(char::is_alphabetic);
        number.parse().is_ok_and(|needed: c_int| {
            if number == name { needed <= capability } else { needed == capability }
        })
    }
}

pub struct Module {
    image: Image,
    kernels: Mutex<BTreeMap<CString, Kernel>>,
}

impl Module {
    pub fn known_kernel(&self, name: &CStr) -> Option<Kernel> {
        lock(&self.kernels).get(name).copied()
    }

    pub fn find_kernel(&self, current: Current, name: &CStr) -> Result<Kernel> {
        let kernel = current.kernel(self.image, name)?;
        lock(&self.kernels).insert(name.into(), kernel);
        Ok(kernel)
    }
}

/// Each code that has been tried, with a NUL added, and what came of it.
#[derive(Default)]
pub struct Modules(Mutex<Vec<(Vec<u8>, &'static Result<Module>)>>);

impl Modules {
    /// The first of `codes` that loads, or else the most telling error. The outer error may pass.
    pub fn load_first(&self, current: Current, codes: &[Code]) -> Result<&'static Result<Module>> {
        let mut errors = Vec::new();
        for code in codes {
            let outcome = self.load(current, code.bytes)?;
            if outcome.is_ok() {
                return Ok(outcome);
            }
            errors.push(outcome);
        }
        static NO_CODE: Result<Module> = Err(Reason::NO_CODE);
        let telling =
            errors.into_iter().min_by_key(|error| matches!(error, Err(Reason::ForeignCode(_))));
        Ok(telling.unwrap_or(&NO_CODE))
    }

    fn load(&self, current: Current, code: &[u8]) -> Result<&'static Result<Module>> {
        let mut tried = lock(&self.0);
        if let Some((_, outcome)) =
            tried.iter().find(|(known, _)| known[..known.len() - 1] == *code)
        {
            return Ok(outcome);
        }
        let copy = [code, &[0]].concat();
        // SAFETY: the copy is kept for as long as the image.
        let outcome = match unsafe { current.load(&copy) } {
            Err(reason @ Reason::NoMemory(_)) => return Err(reason),
            loaded => loaded.map(|image| Module { image, kernels: Mutex::default() }),
        };
        let outcome = Box::leak(Box::new(outcome));
        tried.push((copy, outcome));
        Ok(outcome)
    }

    /// No module may be used afterwards.
    pub fn unload(&self, current: Current) -> Result<()> {
        let mut tried = lock(&self.0);
        for module in tried.iter().filter_map(|(_, outcome)| outcome.as_ref().ok()) {
            current.unload(module.image)?;
        }
        tried.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ptx_suits_later_devices_unless_it_has_a_suffix() {
        let suited = |architecture| {
            [89, 90, 100].map(|device| Code { architecture, bytes: &[] }.suits(device))
        };
        assert_eq!(suited(c"sm_90"), [false, true, true]);
        assert_eq!(suited(c"sm_90a"), [false, true, false]);
        assert_eq!(suited(c"gfx90a"), [false; 3]);
    }
}
