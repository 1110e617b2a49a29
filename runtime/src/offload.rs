//! `DOCC_OFFLOAD`: whether regions may, must or must not run on a device.

use std::sync::OnceLock;

use crate::message::say;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Default,
    Mandatory,
    Disabled,
}

const POLICIES: [(&str, Policy); 3] = [
    ("default", Policy::Default),
    ("mandatory", Policy::Mandatory),
    ("disabled", Policy::Disabled),
];

/// Set by the runtime's constructor alone, so nothing waits for it.
static CHOSEN: OnceLock<Policy> = OnceLock::new();

pub fn policy() -> Policy {
    CHOSEN.get().copied().unwrap_or(Policy::Default)
}

pub fn read_setting() {
    let Some(value) = std::env::var_os("DOCC_OFFLOAD").filter(|value| !value.is_empty()) else {
        return;
    };
    if let Some(&(_, policy)) = POLICIES.iter().find(|&&(name, _)| value == name) {
        CHOSEN.get_or_init(|| policy);
    } else {
        let policies = POLICIES.map(|(name, _)| name).join(", ");
        say(&format!("DOCC_OFFLOAD must be one of {policies}, not {value:?}; using default"));
    }
}
