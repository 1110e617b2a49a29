//! Safe-to-call wrappers over LLVM's C API and the C++ bridge. This crate knows nothing of SDFGs.
//!
//! Handles are `Copy` and belong to the module that clang is compiling. They can only be had from
//! the `Host` of a running pass, on its thread. Two rules are left to callers, as in LLVM itself:
//! a handle is dead once its object is erased or inlined, and a method that names a kind of value
//! (`callee`, `predicate`) is for that kind alone.

/// Calls into LLVM.
macro_rules! ffi {
    ($call:expr) => {
        // SAFETY: handles are live and of the right kind, by the rules above, and every buffer or
        // string passed outlives the call.
        unsafe { $call }
    };
}

mod attribute;
mod bridge;
mod builder;
mod control_flow;
mod debug;
mod device;
mod function;
mod host;
mod instruction;
mod module;
mod rehearsal;
mod ty;
mod value;

pub use attribute::{Attribute, AttributeData, AttributeSlot};
pub use builder::Builder;
pub use control_flow::{ControlFlow, NaturalLoop};
pub use debug::{DebugFunction, DebugLocation, SourcePosition};
pub use device::{Backend, DeviceModule};
pub use function::{Access, Block, Function};
pub use host::{Host, Pass, PluginInfo, TargetFacts, plugin_info};
pub use instruction::GepOffsets;
pub use llvm_sys::{
    LLVMAtomicOrdering as AtomicOrdering, LLVMAtomicRMWBinOp as AtomicOp,
    LLVMIntPredicate as IntPredicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMRealPredicate as FloatPredicate, LLVMTypeKind as TypeKind, LLVMValueKind as ValueKind,
};
pub use module::{Metadata, Module};
pub use rehearsal::Rounding;
pub use ty::Ty;
pub use value::Value;

use std::ffi::{CStr, CString, c_char};

/// Where the tools of the LLVM that docc was built with are, such as `ld.lld`.
pub const TOOLS: &str = env!("LLVM_BINDIR");

/// That of the LLVM that is loaded.
pub fn major_version() -> u32 {
    let (mut major, unwanted) = (0, std::ptr::null_mut());
    ffi!(llvm_sys::core::LLVMGetVersion(&mut major, unwanted, unwanted));
    major
}

/// For values that need no name.
const UNNAMED: *const c_char = c"".as_ptr();

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).expect("NULs were replaced")
}

/// Copies text that LLVM keeps.
fn borrowed_text(data: *const c_char, size: usize) -> String {
    if data.is_null() {
        return String::new();
    }
    String::from_utf8_lossy(ffi!(std::slice::from_raw_parts(data.cast(), size))).into_owned()
}

/// Copies and frees text that LLVM handed over.
fn owned_text(message: *mut c_char) -> String {
    let text = ffi!(CStr::from_ptr(message)).to_string_lossy().into_owned();
    ffi!(llvm_sys::core::LLVMDisposeMessage(message));
    text
}

/// Follows one of LLVM's linked lists.
fn linked<T>(first: *mut T, next: unsafe extern "C" fn(*mut T) -> *mut T) -> Vec<*mut T> {
    let present = |item: *mut T| (!item.is_null()).then_some(item);
    std::iter::successors(present(first), |&item| present(ffi!(next(item)))).collect()
}
