//! Declarations of the functions in `bridge/*.cpp`.

use llvm_sys::prelude::*;
use std::ffi::{c_char, c_int, c_uint, c_void};

pub type Analyses = *mut c_void;
pub type Runner = extern "C" fn(LLVMModuleRef, Analyses, c_uint, c_uint, Stage) -> bool;

#[repr(u8)]
#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Start,
    #[expect(dead_code, reason = "only the bridge makes one")]
    BeforeInlining,
    BeforeInliningForLto,
}

#[repr(C)]
pub struct Text {
    data: *const c_char,
    size: usize,
}

impl Text {
    pub fn copy(&self) -> String {
        crate::borrowed_text(self.data, self.size)
    }

    /// `None` if there is no text, or it is not UTF-8.
    pub fn exact(&self) -> Option<String> {
        let data = Some(self.data).filter(|data| !data.is_null())?;
        String::from_utf8(ffi!(std::slice::from_raw_parts(data.cast(), self.size)).to_vec()).ok()
    }
}

#[repr(C)]
pub struct LoopFacts {
    pub header: LLVMBasicBlockRef,
    pub parent_header: LLVMBasicBlockRef,
    pub preheader: LLVMBasicBlockRef,
    pub start: LLVMMetadataRef,
    pub hints: LLVMMetadataRef,
}

#[repr(C)]
pub struct SourcePosition {
    pub directory: Text,
    pub file: Text,
    pub function: Text,
    pub line: c_uint,
    pub column: c_uint,
    pub function_line: c_uint,
    pub inlined_at: LLVMMetadataRef,
}

type Chars = *const c_char;
type Value = LLVMValueRef;

unsafe extern "C" {
    pub fn docc_set_runner(runner: Runner);
    pub fn docc_register_callbacks(pass_builder: *mut c_void);
    pub fn docc_flag(index: c_uint) -> Chars;
    pub fn docc_error(module: LLVMModuleRef, message: Chars);
    pub fn docc_remark(
        function: Value,
        at: LLVMMetadataRef,
        passed: bool,
        name: Chars,
        text: Chars,
    );
    pub fn docc_forget(analyses: Analyses, function: Value);
    pub fn docc_run_passes(analyses: Analyses, function: Value, pipeline: Chars) -> bool;
    pub fn docc_can_inline(analyses: Analyses, call: Value) -> bool;
    pub fn docc_calls_library(analyses: Analyses, call: Value) -> bool;
    pub fn docc_has_vector_variant(analyses: Analyses, call: Value) -> bool;
    pub fn docc_has_library_name(analyses: Analyses, function: Value) -> bool;
    pub fn docc_dominator(analyses: Analyses, block: LLVMBasicBlockRef) -> LLVMBasicBlockRef;
    pub fn docc_loop_around(analyses: Analyses, block: LLVMBasicBlockRef) -> LoopFacts;
    pub fn docc_objects_may_alias(analyses: Analyses, function: Value, a: Value, b: Value) -> bool;
    pub fn docc_types_may_alias(analyses: Analyses, a: Value, b: Value) -> bool;
    pub fn docc_target_facts(analyses: Analyses, function: Value) -> crate::TargetFacts;
    pub fn docc_rehearse(
        module: LLVMModuleRef,
        speed_level: c_uint,
        calls: *const Value,
        found: *mut crate::Rounding,
        count: usize,
        asked_count: usize,
    ) -> bool;

    pub fn docc_copy_function(function: Value, to: LLVMModuleRef);
    pub fn docc_clear_attributes(function: Value);

    pub fn docc_clone_function(function: Value) -> Value;
    pub fn docc_adopt_body(function: Value, clone: Value);
    pub fn docc_drop_body(function: Value);
    pub fn docc_prepend_entry(function: Value) -> LLVMBasicBlockRef;
    pub fn docc_hoist_allocas(from: LLVMBasicBlockRef);
    pub fn docc_erase_unreachable(function: Value);
    pub fn docc_remove_attribute(function_or_call: Value, name: Chars, result_only: bool);
    pub fn docc_function_location(function: Value) -> LLVMMetadataRef;
    pub fn docc_initialise(variable: Value, initial: Value);
    pub fn docc_constant_string(pointer: Value) -> Text;
    pub fn docc_inline_call(call: Value) -> bool;
    pub fn docc_clone_loop(blocks: *const LLVMBasicBlockRef, count: usize) -> LLVMBasicBlockRef;
    pub fn docc_split_before(instruction: Value) -> LLVMBasicBlockRef;
    pub fn docc_verify_function(function: Value) -> *mut c_char;
    pub fn docc_add_loop_hint(back_edge: Value, name: *const c_char, number: c_uint);
    pub fn docc_has_address_taken(block: LLVMBasicBlockRef) -> bool;
    pub fn docc_drop_named_metadata(module: LLVMModuleRef);
    pub fn docc_is_pure_call(call: Value) -> bool;
    pub fn docc_is_the_one_that_runs(function: LLVMValueRef) -> bool;
    pub fn docc_may_throw(call: Value) -> bool;
    pub fn docc_set_memory_effects(function: Value, arguments: c_uint, other: c_uint, errno: bool);
    pub fn docc_attribute_name(attribute: LLVMAttributeRef) -> Text;
    pub fn docc_constant_bits(value: Value, words: *mut u64) -> bool;
    pub fn docc_gep_offsets(
        module: LLVMModuleRef,
        value: Value,
        indices: *mut Value,
        scales: *mut i64,
        constant: *mut i64,
    ) -> c_int;
    pub fn docc_accessed_field(access: Value, offset: *mut i64) -> LLVMMetadataRef;
    pub fn docc_underlying_object(pointer: Value) -> Value;
    pub fn docc_is_unescaped(object: Value) -> bool;
    pub fn docc_is_only_named(object: Value) -> bool;
    pub fn docc_readable_bytes(module: LLVMModuleRef, pointer: Value) -> u64;
    pub fn docc_static_alloca_bytes(alloca: Value) -> u64;
    pub fn docc_variable_name(value: Value) -> Text;
    pub fn docc_describe_location(location: LLVMMetadataRef) -> SourcePosition;
    pub fn docc_describe_function(
        sibling: Value,
        name: Chars,
        directory: Chars,
        file: Chars,
        line: c_uint,
    ) -> LLVMMetadataRef;
    pub fn docc_make_location(
        function: LLVMMetadataRef,
        directory: Chars,
        file: Chars,
        line: c_uint,
        column: c_uint,
        inlined_at: LLVMMetadataRef,
    ) -> LLVMMetadataRef;
}
