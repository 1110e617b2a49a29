//! The plugin ABI in Rust, for the compiler and for plugins. `include/docc/plugin.h` defines it
//! and says what each field means; a struct here is the one there with `docc_` before its name.

use std::ffi::{c_char, c_void};

pub const ABI_VERSION: u32 = 1;
pub const ANY_TARGET: &str = "*";

pub const NODE_BLOCK: u32 = 0;
pub const NODE_FOR: u32 = 1;
pub const NODE_IF_ELSE: u32 = 2;
pub const NODE_WHILE: u32 = 3;
pub const NODE_SEQUENCE: u32 = 4;

pub const OPTION_SWITCH: u32 = 0;
pub const OPTION_INTEGER: u32 = 1;
pub const OPTION_REAL: u32 = 2;
pub const OPTION_TEXT: u32 = 3;
pub const OPTION_CHOICE: u32 = 4;

pub type Text = *const c_char;
pub type Value = u64;

#[repr(C)]
pub struct Callback<Handle> {
    pub function: Option<unsafe extern "C" fn(*mut c_void, *mut Handle)>,
    pub data: *mut c_void,
}

impl<Handle> Callback<Handle> {
    pub const NONE: Self = Callback { function: None, data: std::ptr::null_mut() };
}

impl<Handle> Clone for Callback<Handle> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Handle> Copy for Callback<Handle> {}

#[repr(C)]
pub struct Plugin {
    pub abi_version: u32,
    pub llvm_major: u32,
    pub name: Text,
    pub version: Text,
    pub description: Text,
    pub register_plugin_callback: Callback<Context>,
    pub sdfg_lookup: Callback<Lookup>,
    pub reserved: [usize; 8],
}

#[repr(C)]
pub struct Call {
    pub target: Text,
    pub fail: unsafe extern "C" fn(*mut Call, Text),
    pub option: unsafe extern "C" fn(*mut Call, Text) -> Text,
    pub integer_option: unsafe extern "C" fn(*mut Call, Text, i64) -> i64,
    pub real_option: unsafe extern "C" fn(*mut Call, Text, f64) -> f64,
    pub reserved: [usize; 7],
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Dispatcher {
    pub rewrite: Callback<Rewrite>,
    pub emit: Callback<Emitter>,
}

#[repr(C)]
pub struct Context {
    pub call: Call,
    pub add_library_node_serializer:
        unsafe extern "C" fn(*mut Context, Text, Callback<Payload>, Callback<Payload>),
    pub add_library_node_dispatcher:
        unsafe extern "C" fn(*mut Context, Text, Text, *const Dispatcher),
    pub add_map_dispatcher: unsafe extern "C" fn(*mut Context, Text, *const Dispatcher),
    pub add_reduce_dispatcher: unsafe extern "C" fn(*mut Context, Text, *const Dispatcher),
    pub add_node_dispatcher: unsafe extern "C" fn(*mut Context, u32, Text, *const Dispatcher),
    pub add_scheduler: unsafe extern "C" fn(*mut Context, Text, Callback<Nest>),
    pub add_target: unsafe extern "C" fn(*mut Context, Text, *const Text, usize, Text, bool),
    pub add_tile_target: unsafe extern "C" fn(*mut Context, Text, Callback<Tiling>),
    pub add_option: unsafe extern "C" fn(*mut Context, Text, u32, Text, Text),
}

#[repr(C)]
pub struct Lookup {
    pub call: Call,
    pub name: Text,
    pub signature: Text,
    pub answer: unsafe extern "C" fn(*mut Lookup, Text),
}

#[repr(C)]
pub struct Payload {
    pub call: Call,
    pub sdfg: Text,
    pub payload: Text,
    pub set_payload: unsafe extern "C" fn(*mut Payload, Text),
}

#[repr(C)]
pub struct Rewrite {
    pub call: Call,
    pub sdfg: Text,
    pub replace: unsafe extern "C" fn(*mut Rewrite, Text),
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Outlined {
    pub function: Value,
    pub context: Value,
    pub context_bytes: u64,
}

#[repr(C)]
pub struct Emitter {
    pub call: Call,
    pub sdfg: Text,
    pub begin: Value,
    pub end: Value,
    pub workers: Value,
    pub worker: Value,
    pub read: unsafe extern "C" fn(*mut Emitter, Text) -> Value,
    pub write: unsafe extern "C" fn(*mut Emitter, Text, Value),
    pub input: unsafe extern "C" fn(*mut Emitter, usize) -> Value,
    pub input_address: unsafe extern "C" fn(*mut Emitter, usize) -> Value,
    pub set_output: unsafe extern "C" fn(*mut Emitter, Value),
    pub output_address: unsafe extern "C" fn(*mut Emitter) -> Value,
    pub string: unsafe extern "C" fn(*mut Emitter, Text) -> Value,
    pub call_function: unsafe extern "C" fn(*mut Emitter, Text, Text, *const Value, usize) -> Value,
    pub lower: unsafe extern "C" fn(*mut Emitter),
    pub iterate: unsafe extern "C" fn(*mut Emitter, Value, Value),
    pub outline: unsafe extern "C" fn(*mut Emitter, Callback<Emitter>) -> Outlined,
    pub llvm_builder: unsafe extern "C" fn(*mut Emitter) -> *mut c_void,
    pub to_llvm: unsafe extern "C" fn(*mut Emitter, Value) -> *mut c_void,
    pub from_llvm: unsafe extern "C" fn(*mut Emitter, *mut c_void) -> Value,
}

/// The processor that the enclosing function is compiled for.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub vector_bytes: u64,
    pub vector_registers: u64,
    pub l1_bytes: u64,
    pub l2_bytes: u64,
}

#[repr(C)]
pub struct Extent {
    pub begin: Text,
    pub end: Text,
    pub base: u32,
    pub is_read: bool,
    pub is_written: bool,
    pub is_conditional: bool,
}

#[repr(C)]
pub struct Nest {
    pub call: Call,
    pub sdfg: Text,
    pub root: usize,
    pub machine: Machine,
    pub is_tuned: bool,
    pub replace: unsafe extern "C" fn(*mut Nest, Text, usize),
    pub improved: unsafe extern "C" fn(*mut Nest, Text, Text, f64),
    pub decline: unsafe extern "C" fn(*mut Nest, Text),
    pub extents: unsafe extern "C" fn(*mut Nest, *mut *const Extent, *mut usize) -> bool,
}

/// The data of one step of a contraction.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// 0 if its types have no vector form.
    pub lane_bytes: u64,
    pub accumulators: u64,
    /// What one row, and one column, contributes to a step.
    pub row_bytes: u64,
    pub column_bytes: u64,
}

/// Each size is a multiple of the one before it along the same dimension.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Blocking {
    pub lanes: u64,
    /// The register tile: so many rows, by so many vectors of columns.
    pub register_rows: u64,
    pub register_vectors: u64,
    /// How many rows are packed at a time.
    pub block_rows: u64,
    /// How many steps are packed at a time.
    pub block_depth: u64,
    /// The most that one task covers.
    pub tile_rows: u64,
    pub tile_columns: u64,
}

#[repr(C)]
pub struct Tiling {
    pub call: Call,
    pub machine: Machine,
    pub product: Product,
    pub blocking: Blocking,
}
