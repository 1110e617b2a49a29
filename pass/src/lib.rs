//! `libdocc.so`: the pass plugin's entry point, its flags and its pipeline. It knows no details of
//! any target.

mod dump;
mod failure;
mod function;
mod generate;
mod inspections;
mod machine;
mod offload;
mod pipeline;
mod records;
mod remarks;
mod replace;
mod rounding;
mod schedule;
mod session;
mod settings;
mod unit;

use docc_llvm::{Host, Pass, PluginInfo};
use session::Session;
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
    fn at_start(host: &Host) -> bool {
        Session::get(host).is_some_and(|session| replace::replace_functions(host, session))
    }

    fn before_inlining(host: &Host) -> bool {
        let Some(session) = Session::get(host) else { return false };
        let is_changed = session.settings.optimises_loops() && unit::optimise(host, session);
        let is_changed = offload::finish_unit(host, session) || is_changed;
        session.settings.recorder.iter().for_each(|recorder| recorder.finish_unit(host));
        if session.settings.saves_ir {
            dump::Dumper::new(host, session, "module").dump_module();
        }
        match docc_codegen::link_stub(host.module()) {
            Ok(is_linked) => is_changed || is_linked,
            Err(problem) => {
                host.error(&format!("docc: cannot add the runtime's stub: {problem}"));
                true
            }
        }
    }
}
