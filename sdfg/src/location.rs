//! Source positions with their inline chains, so that debuggers and profilers name the user's lines.

use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};

/// A location in one SDFG. Prints as `loc3`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct LocationId(u32);
entity_impl!(LocationId, "loc");

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Location {
    pub directory: String,
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub function: SourceFunction,
    /// The call that `function` was inlined at. It has a lower id than this location.
    pub inlined_at: Option<LocationId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SourceFunction {
    pub name: String,
    pub line: u32,
}
