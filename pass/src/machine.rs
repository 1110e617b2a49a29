//! The processor that a function is compiled for.

use docc_llvm::{Function, Host};
use docc_plugin::Machine;

/// The first two data caches of a core, in KiB. LLVM gives 32 and 256 for every x86 processor.
const CACHES: &[(&[&str], u64, u64)] = &[
    (&["znver1", "znver2", "znver3"], 32, 512),
    (&["icelake-client", "rocketlake"], 48, 512),
    (&["znver4", "skylake-avx512", "cascadelake", "cooperlake", "x86-64-v4"], 32, 1024),
    (&["znver5"], 48, 1024),
    (&["icelake-server", "tigerlake", "alderlake", "raptorlake"], 48, 1280),
    (&["sapphirerapids", "emeraldrapids", "graniterapids", "meteorlake", "arrowlake"], 48, 2048),
];

pub fn machine(host: &Host, function: Function) -> Machine {
    let facts = host.target_facts(function);
    let caches_of = |wanted: &str| {
        let name = function.text_attribute(wanted)?;
        let (_, l1, l2) = CACHES.iter().find(|(names, ..)| names.contains(&name.as_str()))?;
        Some((l1 << 10, l2 << 10))
    };
    let known_or = |value: u32, usual: u64| if value == 0 { usual } else { value.into() };
    let from_llvm = (known_or(facts.l1_bytes, 32 << 10), known_or(facts.l2_bytes, 256 << 10));
    let (l1_bytes, l2_bytes) =
        caches_of("tune-cpu").or(caches_of("target-cpu")).unwrap_or(from_llvm);
    Machine {
        vector_bytes: (facts.vector_bits / 8).into(),
        vector_registers: known_or(facts.vector_registers, 16),
        l1_bytes,
        l2_bytes,
    }
}
