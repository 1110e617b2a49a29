//! Calls, with all that is needed to make them again and a summary of what they do.

use crate::Type;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub callee: Callee,
    /// For a variadic callee, how many arguments are fixed.
    pub fixed_arguments: Option<u32>,
    /// Modes passed by name after the arguments, such as a rounding mode.
    pub keywords: Vec<String>,
    /// The calling convention's number; 0 is C's.
    pub convention: u32,
    pub attributes: Vec<Attribute>,
    pub effects: Effects,
}

impl Call {
    /// No function, but a mark: the original leaves the loop for good if its first input is set.
    pub const EXIT: &str = "docc.exit";

    /// An ordinary call of a function that takes a fixed number of arguments.
    pub fn plain(symbol: &str, effects: Effects) -> Call {
        Call {
            callee: Callee::Symbol(symbol.into()),
            fixed_arguments: None,
            keywords: Vec::new(),
            convention: 0,
            attributes: Vec::new(),
            effects,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Callee {
    Symbol(String),
    /// The first input is the function, and the rest are its arguments.
    Indirect,
}

/// A call's memory summary, from the least to the most that it may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Effects {
    /// Its result depends only on its arguments, on any thread.
    None,
    /// It also raises floating-point flags, which the program may test.
    FloatFlags,
    /// It also may set `errno`.
    Errno,
    /// It prints, which on the host may do whatever the C library's streams do.
    Output,
    Unknown,
}

impl Effects {
    /// Whether it may touch memory that no memlet shows, other than `errno`.
    pub fn is_opaque(self) -> bool {
        self >= Effects::Output
    }
}

/// Something that the ABI or the optimiser needs to know of a call, such as `signext`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Attribute {
    pub position: AttributePosition,
    pub name: String,
    pub value: AttributeValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum AttributePosition {
    Function,
    Result,
    Argument(u32),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum AttributeValue {
    /// 0 for an attribute that is only present or absent.
    Number(u64),
    Type(Type),
    Text(String),
}
