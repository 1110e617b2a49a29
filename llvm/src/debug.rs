//! Debug locations: reading them, and making new ones for generated functions.

use crate::{Function, bridge, c_string};
use llvm_sys::prelude::LLVMMetadataRef;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DebugLocation(LLVMMetadataRef);

/// A function as a debugger sees it.
#[derive(Clone, Copy)]
pub struct DebugFunction(pub(crate) LLVMMetadataRef);

#[derive(Clone, Default)]
pub struct SourcePosition {
    pub directory: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub function: String,
    pub function_line: u32,
    pub inlined_at: Option<DebugLocation>,
}

impl DebugLocation {
    pub(crate) fn new(raw: LLVMMetadataRef) -> Option<DebugLocation> {
        (!raw.is_null()).then_some(DebugLocation(raw))
    }

    pub(crate) fn raw(location: Option<DebugLocation>) -> LLVMMetadataRef {
        location.map_or(std::ptr::null_mut(), |location| location.0)
    }

    pub fn position(self) -> SourcePosition {
        let raw = ffi!(bridge::docc_describe_location(self.0));
        SourcePosition {
            directory: raw.directory.copy(),
            file: raw.file.copy(),
            line: raw.line,
            column: raw.column,
            function: raw.function.copy(),
            function_line: raw.function_line,
            inlined_at: DebugLocation::new(raw.inlined_at),
        }
    }
}

impl DebugFunction {
    /// Describes the function around `position`, if `sibling` has debug information.
    pub fn new(sibling: Function, position: &SourcePosition) -> Option<DebugFunction> {
        let [name, directory, file] =
            [&position.function, &position.directory, &position.file].map(|text| c_string(text));
        let raw = ffi!(bridge::docc_describe_function(
            sibling.raw(),
            name.as_ptr(),
            directory.as_ptr(),
            file.as_ptr(),
            position.function_line
        ));
        (!raw.is_null()).then_some(DebugFunction(raw))
    }

    pub fn location(self, position: &SourcePosition) -> DebugLocation {
        let (directory, file) = (c_string(&position.directory), c_string(&position.file));
        DebugLocation(ffi!(bridge::docc_make_location(
            self.0,
            directory.as_ptr(),
            file.as_ptr(),
            position.line,
            position.column,
            DebugLocation::raw(position.inlined_at)
        )))
    }
}
