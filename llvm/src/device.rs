//! Modules for a GPU, beside the one that clang is compiling, and LLVM's back ends for them.

use crate::{Builder, Function, Linkage, Module, Ty, UNNAMED, Value, bridge, c_string, owned_text};
use llvm_sys::core::*;
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{LLVMModuleFlagBehavior, analysis, error, target};
use std::ops::Deref;
use std::ptr::null_mut;

/// A back end, set up for one processor.
pub struct Backend(LLVMTargetMachineRef);

impl Backend {
    /// clang has registered every back end that its LLVM has.
    pub fn new(triple: &str, processor: &str, features: &str) -> Result<Backend, String> {
        let [triple, processor, features] = [triple, processor, features].map(c_string);
        let (mut target, mut problem) = (null_mut(), null_mut());
        if ffi!(LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut problem)) != 0 {
            return Err(owned_text(problem));
        }
        Ok(Backend(ffi!(LLVMCreateTargetMachine(
            target,
            triple.as_ptr(),
            processor.as_ptr(),
            features.as_ptr(),
            LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
            LLVMRelocMode::LLVMRelocPIC,
            LLVMCodeModel::LLVMCodeModelDefault,
        ))))
    }

    /// Runs module passes, written as for `opt -passes=`.
    pub fn run_passes(&self, module: &DeviceModule, pipeline: &str) {
        let (options, text) = (ffi!(LLVMCreatePassBuilderOptions()), c_string(pipeline));
        let failure = ffi!(LLVMRunPasses(module.0.0, text.as_ptr(), self.0, options));
        ffi!(LLVMDisposePassBuilderOptions(options));
        if !failure.is_null() {
            ffi!(error::LLVMConsumeError(failure));
            panic!("LLVM does not know the passes `{pipeline}`");
        }
    }

    pub fn assembly(&self, module: DeviceModule) -> Result<Vec<u8>, String> {
        self.emit(module, LLVMCodeGenFileType::LLVMAssemblyFile)
    }

    pub fn object(&self, module: DeviceModule) -> Result<Vec<u8>, String> {
        self.emit(module, LLVMCodeGenFileType::LLVMObjectFile)
    }

    fn emit(&self, module: DeviceModule, kind: LLVMCodeGenFileType) -> Result<Vec<u8>, String> {
        let (raw, mut problem, mut code) = (module.0.0, null_mut(), null_mut());
        if ffi!(LLVMTargetMachineEmitToMemoryBuffer(self.0, raw, kind, &mut problem, &mut code))
            != 0
        {
            return Err(owned_text(problem));
        }
        let (start, size) = (ffi!(LLVMGetBufferStart(code)), ffi!(LLVMGetBufferSize(code)));
        let bytes = ffi!(std::slice::from_raw_parts(start.cast::<u8>(), size)).to_vec();
        ffi!(LLVMDisposeMemoryBuffer(code));
        Ok(bytes)
    }
}

impl Drop for Backend {
    fn drop(&mut self) {
        ffi!(LLVMDisposeTargetMachine(self.0));
    }
}

/// It shares types and constants with the host's module. Its handles die with it.
pub struct DeviceModule(Module);

impl DeviceModule {
    /// Copies of some of the host's functions, and of what they refer to, with their attributes.
    pub fn with(host: Module, functions: &[Function], backend: &Backend) -> DeviceModule {
        let raw = ffi!(LLVMModuleCreateWithNameInContext(c"docc".as_ptr(), host.context()));
        let triple = c_string(&owned_text(ffi!(LLVMGetTargetMachineTriple(backend.0))));
        let layout = ffi!(LLVMCreateTargetDataLayout(backend.0));
        ffi!(LLVMSetTarget(raw, triple.as_ptr()));
        ffi!(target::LLVMSetModuleDataLayout(raw, layout));
        ffi!(target::LLVMDisposeTargetData(layout));
        functions.iter().for_each(|function| ffi!(bridge::docc_copy_function(function.raw(), raw)));
        ffi!(bridge::docc_drop_named_metadata(raw));
        DeviceModule(Module(raw))
    }

    pub fn duplicate(&self) -> DeviceModule {
        DeviceModule(Module(ffi!(LLVMCloneModule(self.0.0))))
    }

    pub fn verify(&self) -> Result<(), String> {
        let (action, mut problems) =
            (analysis::LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        let is_broken = ffi!(analysis::LLVMVerifyModule(self.0.0, action, &mut problems)) != 0;
        let problems = owned_text(problems);
        if is_broken { Err(problems) } else { Ok(()) }
    }

    pub fn set_flag(&self, name: &str, value: i128) {
        let value = self.metadata_constant(self.int(32).int(value));
        let behaviour = LLVMModuleFlagBehavior::LLVMModuleFlagBehaviorError;
        ffi!(LLVMAddModuleFlag(self.0.0, behaviour, name.as_ptr().cast(), name.len(), value.0));
    }

    /// Links in what the module uses of a library. Handles of declarations die.
    pub fn link_needed(&self, bitcode: &[u8]) -> Result<(), String> {
        self.link_bitcode(bitcode, |library| {
            let definitions = library.symbols().into_iter().filter(|one| !one.is_declaration());
            for symbol in definitions.filter(|one| one.linkage() == Linkage::LLVMExternalLinkage) {
                symbol.set_linkage(Linkage::LLVMLinkOnceODRLinkage);
            }
        })
    }

    /// Uninitialised bytes in an address space, as an ordinary pointer.
    pub fn add_buffer(&self, bytes: u64, space: u32) -> Value {
        let ty = self.int(8).array(bytes);
        let name = c"docc_buffer".as_ptr();
        let buffer = Value(ffi!(LLVMAddGlobalInAddressSpace(self.0.0, ty.0, name, space)));
        buffer.initialise(ty.undefined(), Linkage::LLVMInternalLinkage);
        buffer.set_alignment(16);
        Value(ffi!(LLVMConstAddrSpaceCast(buffer.0, self.pointer().0)))
    }

    /// Moves a variable to an address space, and returns it. Its old handle dies.
    pub fn move_variable(&self, variable: Value, space: u32) -> Value {
        let (ty, name) = (variable.contents_type(), c"docc_constant".as_ptr());
        let moved = Value(ffi!(LLVMAddGlobalInAddressSpace(self.0.0, ty.0, name, space)));
        moved.initialise(Value(ffi!(LLVMGetInitializer(variable.0))), variable.linkage());
        moved.set_constant(variable.is_constant_variable());
        variable.replace_uses_with(Value(ffi!(LLVMConstAddrSpaceCast(moved.0, self.pointer().0))));
        ffi!(LLVMDeleteGlobal(variable.0));
        moved
    }

    /// Makes an `alloca` of the host's anew, in the address space that this module has them in.
    pub fn adopt_alloca(&self, alloca: Value) {
        let (builder, ty) = (Builder::before(alloca), Ty(ffi!(LLVMGetAllocatedType(alloca.0))));
        let own = Value(ffi!(LLVMBuildAlloca(builder.raw, ty.0, UNNAMED)));
        own.set_alignment(alloca.alignment());
        let generic = ffi!(LLVMBuildPointerCast(builder.raw, own.0, self.pointer().0, UNNAMED));
        alloca.replace_uses_with(Value(generic));
        alloca.erase();
    }
}

impl Deref for DeviceModule {
    type Target = Module;

    fn deref(&self) -> &Module {
        &self.0
    }
}

impl Drop for DeviceModule {
    fn drop(&mut self) {
        ffi!(LLVMDisposeModule(self.0.0));
    }
}

impl Builder {
    /// A fence that orders memory only for a scope of threads, such as `workgroup`.
    pub fn scoped_fence(&self, ordering: crate::AtomicOrdering, scope: &str) {
        let context = self.module().context();
        let scope = ffi!(LLVMGetSyncScopeID(context, scope.as_ptr().cast(), scope.len()));
        ffi!(LLVMBuildFenceSyncScope(self.raw, ordering, scope, UNNAMED));
    }
}

impl Function {
    pub fn clear_attributes(self) {
        ffi!(bridge::docc_clear_attributes(self.raw()));
    }
}
