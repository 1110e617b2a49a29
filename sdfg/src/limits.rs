//! How large an SDFG may be. Within these limits, nothing that reads one overflows its stack or
//! its arithmetic, and no single value or expression takes long to compile.

/// Levels of control flow, together with those of any condition, expression, type or payload
/// inside it. Also the length of an inline chain.
pub const MAX_DEPTH: usize = 200;
/// Scalars in one value, and in all the arguments or all the results of a function or a call.
pub const MAX_SCALARS: u64 = 4096;
/// Terms and atoms in one expression, or in a subset's address once that is multiplied out.
pub const MAX_EXPR_SIZE: usize = 4096;
/// One global, and all the stack arrays of an SDFG together. Offsets in code have 32 bits.
pub const MAX_OBJECT_BYTES: u64 = 1 << 30;
/// One worker's heap arrays together.
pub const MAX_HEAP_BYTES: u64 = 1 << 40;
pub const MAX_STACK_ALIGN: u32 = 1 << 20;
/// Labels, and alias classes. The rest of their range is for transformations to add more.
pub const MAX_IDS: u32 = 1 << 30;
/// One JSON document.
pub const MAX_JSON_BYTES: usize = 64 << 20;
