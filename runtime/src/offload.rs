//! `DOCC_OFFLOAD`. Every region runs on the host, so the setting is only checked.

use crate::message::say;

const POLICIES: [&str; 3] = ["default", "mandatory", "disabled"];

pub fn check_setting() {
    let Some(value) = std::env::var_os("DOCC_OFFLOAD") else { return };
    if !value.is_empty() && !POLICIES.iter().any(|&policy| value == policy) {
        let policies = POLICIES.join(", ");
        say(&format!("DOCC_OFFLOAD must be one of {policies}, not {value:?}; using default"));
    }
}
