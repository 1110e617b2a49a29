//! Which of a machine's devices this process uses.

use std::env;

use super::reason::{Reason, Result, intern};
use crate::message::say;
use crate::offload::{self, Policy};

/// A process's rank among those on its machine. Slurm's comes last, since `mpirun` may start
/// several processes inside one of its tasks.
const LOCAL_RANKS: [&str; 5] = [
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
];

/// An ordinal below `count`, which is not 0.
pub fn ordinal(count: u32) -> Result<u32> {
    if let Some(value) = env::var_os("DOCC_DEVICE").filter(|value| !value.is_empty()) {
        match value.to_str().and_then(|text| text.parse().ok()) {
            Some(chosen) if chosen < count => return Ok(chosen),
            // Any other device may be someone else's.
            Some(chosen) => {
                let text = format!("DOCC_DEVICE is {chosen}, but the last device is {}", count - 1);
                if offload::policy() != Policy::Mandatory {
                    say(&format!("{text}; using the host"));
                }
                return Err(Reason::Fault(intern(&text)));
            }
            None => say(&format!(
                "DOCC_DEVICE must be a device's number, not {value:?}; using the default"
            )),
        }
    }
    let rank = LOCAL_RANKS.iter().find_map(|name| env::var(name).ok()?.parse::<u32>().ok());
    Ok(rank.unwrap_or(0) % count)
}
