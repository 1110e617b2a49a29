//! The clang that loaded the plugin: its options, analyses, passes and diagnostics.

use crate::{DebugLocation, Function, Module, Value, bridge, c_string};
use llvm_sys::prelude::LLVMModuleRef;
use std::ffi::{CStr, c_char, c_uint, c_void};

/// A module pass, run at two points. Each method returns whether the module changed.
pub trait Pass {
    /// Before any other pass.
    fn at_start(host: &Host) -> bool;
    /// After the first clean-up, before clang inlines or transforms loops.
    fn before_inlining(host: &Host) -> bool;
}

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

/// What `llvmGetPassPluginInfo` returns in order to run `P`.
pub fn plugin_info<P: Pass>(name: &'static CStr, version: &'static CStr) -> PluginInfo {
    extern "C" fn run<P: Pass>(
        module: LLVMModuleRef,
        analyses: bridge::Analyses,
        speed_level: c_uint,
        size_level: c_uint,
        stage: bridge::Stage,
    ) -> bool {
        let is_for_lto = stage == bridge::Stage::BeforeInliningForLto;
        let host = Host { module: Module(module), analyses, speed_level, size_level, is_for_lto };
        let pass = if stage == bridge::Stage::Start { P::at_start } else { P::before_inlining };
        // The pass recovers from its own panics. One that gets here left the module unknown.
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| pass(&host))).unwrap_or_else(
            |_| {
                host.error("docc: internal error; compile this file with -docc-noop");
                true
            },
        )
    }
    ffi!(bridge::docc_set_runner(run::<P>));
    PluginInfo {
        api_version: 2,
        name: name.as_ptr(),
        version: version.as_ptr(),
        register: bridge::docc_register_callbacks,
        before_code_generation: std::ptr::null(),
    }
}

/// The processor that a function is compiled for. A size that LLVM does not know is 0.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct TargetFacts {
    pub vector_bits: u32,
    pub vector_registers: u32,
    pub l1_bytes: u32,
    pub l2_bytes: u32,
}

pub struct Host {
    module: Module,
    pub(crate) analyses: bridge::Analyses,
    pub(crate) speed_level: u32,
    size_level: u32,
    pub(crate) is_for_lto: bool,
}

impl Host {
    pub fn module(&self) -> Module {
        self.module
    }

    /// Whether this is `-O2` or `-O3`.
    pub fn optimises_for_speed(&self) -> bool {
        self.speed_level >= 2 && self.size_level == 0
    }

    /// Every `-docc-` flag, without that prefix.
    pub fn flags(&self) -> Vec<Vec<u8>> {
        let flags = (0..).map(|index| ffi!(bridge::docc_flag(index)));
        let present = flags.take_while(|flag| !flag.is_null());
        present.map(|flag| ffi!(CStr::from_ptr(flag)).to_bytes().to_vec()).collect()
    }

    /// Reports an error, which fails the compilation.
    pub fn error(&self, message: &str) {
        ffi!(bridge::docc_error(self.module.0, c_string(message).as_ptr()));
    }

    /// Reports to `-Rpass=docc`.
    pub fn remark_passed(&self, on: Function, at: Option<DebugLocation>, name: &str, text: &str) {
        Self::remark(on, at, true, name, text);
    }

    /// Reports to `-Rpass-missed=docc`.
    pub fn remark_missed(&self, on: Function, at: Option<DebugLocation>, name: &str, text: &str) {
        Self::remark(on, at, false, name, text);
    }

    fn remark(on: Function, at: Option<DebugLocation>, passed: bool, name: &str, text: &str) {
        let (name, text) = (c_string(name), c_string(text));
        let at = DebugLocation::raw(at);
        ffi!(bridge::docc_remark(on.raw(), at, passed, name.as_ptr(), text.as_ptr()));
    }

    /// Drops the cached analyses of a function that was edited.
    pub fn forget(&self, function: Function) {
        ffi!(bridge::docc_forget(self.analyses, function.raw()));
    }

    /// Erases functions that only each other may still refer to.
    pub fn erase(&self, functions: &[Function]) {
        for &function in functions {
            self.forget(function);
            ffi!(bridge::docc_drop_body(function.raw()));
        }
        for function in functions {
            let value = function.value();
            value.replace_uses_with(value.ty().poison());
            ffi!(llvm_sys::core::LLVMDeleteFunction(function.raw()));
        }
    }

    /// Gives `function` the body of its clone, and erases the clone.
    pub fn adopt_body(&self, function: Function, clone: Function) {
        self.forget(function);
        self.forget(clone);
        ffi!(bridge::docc_adopt_body(function.raw(), clone.raw()));
        self.erase(&[clone]);
    }

    /// Runs function passes, written as for `opt -passes=`.
    pub fn run_passes(&self, function: Function, pipeline: &str) {
        self.forget(function);
        let text = c_string(pipeline);
        let parsed = ffi!(bridge::docc_run_passes(self.analyses, function.raw(), text.as_ptr()));
        assert!(parsed, "LLVM does not know the passes `{pipeline}`");
    }

    /// Whether the callee's body is the one that will run, and nothing forbids inlining it.
    pub fn can_inline(&self, call: Value) -> bool {
        ffi!(bridge::docc_can_inline(self.analyses, call.0))
    }

    /// Whether the callee is the C library's function of that name, as far as clang assumes.
    pub fn calls_library(&self, call: Value) -> bool {
        ffi!(bridge::docc_calls_library(self.analyses, call.0))
    }

    /// Whether it is named like a function of the C or C++ library.
    pub fn has_library_name(&self, function: Function) -> bool {
        ffi!(bridge::docc_has_library_name(self.analyses, function.raw()))
    }

    /// Whether `-fveclib` gives the callee a vector form.
    pub fn has_vector_variant(&self, call: Value) -> bool {
        ffi!(bridge::docc_has_vector_variant(self.analyses, call.0))
    }

    /// Whether anything reached from one pointer can be reached from the other.
    pub fn objects_may_alias(&self, function: Function, a: Value, b: Value) -> bool {
        ffi!(bridge::docc_objects_may_alias(self.analyses, function.raw(), a.0, b.0))
    }

    /// Whether the language's type rules let two loads or stores touch the same memory.
    pub fn types_may_alias(&self, a: Value, b: Value) -> bool {
        ffi!(bridge::docc_types_may_alias(self.analyses, a.0, b.0))
    }

    pub fn target_facts(&self, function: Function) -> TargetFacts {
        ffi!(bridge::docc_target_facts(self.analyses, function.raw()))
    }
}
