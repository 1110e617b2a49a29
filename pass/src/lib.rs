//! `libdocc.so`: the pass plugin's entry point, its flags and its pipeline. It knows no details of
//! any target.

mod dump;
mod failure;
mod function;
mod pipeline;
mod remarks;
mod schedule;
mod settings;
mod unit;

use docc_llvm::{Host, Pass, PluginInfo};
use docc_plugin::Context;
use settings::Settings;
use std::ffi::CStr;

const VERSION: &CStr =
    match CStr::from_bytes_with_nul(concat!(env!("CARGO_PKG_VERSION"), "\0").as_bytes()) {
        Ok(version) => version,
        Err(_) => unreachable!(),
    };

#[unsafe(export_name = "llvmGetPassPluginInfo")]
pub extern "C" fn plugin_info() -> PluginInfo {
    docc_llvm::plugin_info::<Docc>(c"docc", VERSION)
}

struct Docc;

impl Pass for Docc {
    fn run(host: &Host) -> bool {
        let mut context = Context::with(docc_builtins::PLUGINS);
        settings::declare(&mut context);
        match Settings::read(host, &context) {
            Ok(Some(settings)) => unit::optimise(host, &context, &settings),
            Ok(None) => false,
            Err(message) => {
                host.error(&format!("docc: {message}"));
                false
            }
        }
    }
}
