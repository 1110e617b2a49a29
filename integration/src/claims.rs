//! In a program for a device, a comment on a loop's line says what becomes of it:
//!
//! - `device: WORDS`: a remark says so, and it runs on the device;
//! - `refused: WORDS`: the runtime gives that reason for leaving it to the host;
//! - `host: WORDS`: a remark gives that reason for keeping it there;
//! - `never: WHY`: it is not offloaded.

use std::fs;

use anyhow::{Result, bail, ensure};

use crate::profile::{Entry, Route};
use crate::remarks::Remark;
use crate::{Location, Source};

pub fn check(source: &Source, remarks: &[Remark], profile: &[Entry]) -> Result<()> {
    let text = fs::read_to_string(source.path())?;
    let loops = (1..).zip(text.lines()).filter(|(_, line)| line.trim_start().starts_with("for"));
    for (number, claim) in
        loops.filter_map(|(number, line)| Some((number, line.split_once("// ")?.1)))
    {
        let is_here =
            |at: &Option<Location>| at.as_ref().is_some_and(|at| at.is_at(source.path(), number));
        let remarks: Vec<_> = remarks.iter().filter(|remark| is_here(&remark.location)).collect();
        let entries: Vec<_> = profile.iter().filter(|entry| is_here(&entry.location)).collect();
        let says = |name: &str, words| {
            remarks.iter().any(|one| one.name.starts_with(name) && one.sentence.contains(words))
        };
        let reasons = || {
            entries.iter().filter_map(|one| {
                if let Route::Host { reason } = &one.route { Some(reason) } else { None }
            })
        };
        let holds = match claim.split_once(": ") {
            Some(("device", words)) => {
                says("Offloaded", words)
                    && entries.iter().any(|entry| entry.is_on_device())
                    && !entries.iter().any(|entry| entry.route.is_driver_fault())
            }
            Some(("refused", words)) => reasons().any(|reason| reason.contains(words)),
            Some(("host", words)) => says("NotOffloaded", words),
            Some(("never", _)) => !says("Offloaded", ""),
            _ => bail!("line {number} has an unknown claim"),
        };
        ensure!(holds, "line {number} is not `{claim}`:\n{remarks:#?}\n{entries:#?}");
    }
    Ok(())
}
