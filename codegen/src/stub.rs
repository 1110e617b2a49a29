//! The runtime's stub, which every object with a region carries. See `runtime/stub/stub.h`.

use crate::attributes::leave_unoptimised;
use docc_llvm::{Attribute, AttributeSlot, Function, Linkage, Module};

/// A library node may call the stub from a function that has no region.
const PREFIX: &str = "__docc_v1_";

pub const GATE: &str = "__docc_v1_gate";
pub const MIN_WORK: &str = "__docc_v1_min_work";
pub const ADMITS: &str = "__docc_v1_admits";
pub const DEVICE_ADMITS: &str = "__docc_v1_device_admits";
pub const BEGIN: &str = "__docc_v1_begin";
pub const END: &str = "__docc_v1_end";
pub const WORKERS: &str = "__docc_v1_workers";
pub const MAY_INSPECT: &str = "__docc_v1_may_inspect";
pub const INSPECTED: &str = "__docc_v1_inspected";
pub const VERIFY: &str = "__docc_v1_verify";
pub const VERIFY_STORE: &str = "__docc_v1_verify_store";
pub const VERIFY_UNDO: &str = "__docc_v1_verify_undo";
pub const VERIFIED: &str = "__docc_v1_verified";
pub const ALLOCATE: &str = "__docc_v1_allocate";
pub const RELEASE: &str = "__docc_v1_release";

const BITCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/stub.bc"));
/// `runtime/stub/device.h`, which only objects with offloaded regions carry.
const DEVICE_PREFIX: &str = "__docc_v1_device_";
const DEVICE_BITCODE: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/device.bc"));

/// Call it after the module's last region is in place. Returns whether any needed the stub.
pub fn link_stub(module: Module) -> Result<bool, String> {
    link_if_called(module, DEVICE_PREFIX, DEVICE_BITCODE)?;
    link_if_called(module, PREFIX, BITCODE)
}

fn link_if_called(module: Module, prefix: &str, bitcode: &[u8]) -> Result<bool, String> {
    let is_called = module.symbols().into_iter().any(|one| {
        one.is_declaration() && one.name().starts_with(prefix) && !one.users().is_empty()
    });
    if !is_called {
        return Ok(false);
    }
    module.link_bitcode(bitcode, |stub| {
        let functions = stub.functions();
        for function in &functions {
            for name in ["target-cpu", "target-features", "tune-cpu"] {
                function.value().remove_attribute(name);
            }
            // Inlined, its stores would belie what a region declares of its memory effects.
            if !function.value().is_declaration() {
                function.add_attribute(AttributeSlot::Function, &Attribute::flag("noinline"));
                spare_second_optimisation(*function);
            }
        }
        for global in functions.into_iter().map(|function| function.value()).chain(stub.variables())
        {
            if !global.is_declaration() && global.linkage() == Linkage::LLVMExternalLinkage {
                stub.make_link_once(global);
            }
        }
    })?;
    Ok(true)
}

/// The bitcode is optimised already, and every object with a region would pay to do that again.
/// The few functions that run long enough to want the best machine code are marked `hot`.
fn spare_second_optimisation(function: Function) {
    if !function.has_attribute("hot") {
        leave_unoptimised(function);
    }
}
