//! Calls, with all that is needed to make them again and a summary of what they do.

use crate::{Storage, Type};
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
    /// Another mark: the call before it may write its output.
    pub const WRITTEN: &str = "docc.written";
    const SUMMARY: &str = "docc-summary";

    /// Says that its inputs past `arguments` are the ranges that it may read or write, and that a
    /// `WRITTEN` mark follows it for each of the latter. Only the loop's stages know this form.
    pub fn summarise(&mut self, arguments: usize, cost: u64, is_uneven: bool) {
        let value = AttributeValue::Text(format!("{arguments} {cost} {is_uneven}"));
        let (position, name) = (AttributePosition::Function, Call::SUMMARY.into());
        self.attributes.push(Attribute { position, name, value });
    }

    /// What `summarise` was given: how many arguments it has, its cost in operations, and whether
    /// that varies.
    pub fn summary(&self) -> Option<(usize, u64, bool)> {
        let attribute = self.attributes.iter().find(|one| one.name == Call::SUMMARY)?;
        let AttributeValue::Text(text) = &attribute.value else { return None };
        let [arguments, cost, is_uneven] = text.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some((arguments.parse().ok()?, cost.parse().ok()?, is_uneven.parse().ok()?))
    }

    pub fn take_summary(&mut self) -> Option<(usize, u64, bool)> {
        let summary = self.summary();
        self.attributes.retain(|one| one.name != Call::SUMMARY);
        summary
    }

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

impl Storage {
    /// Ends the name of a transient array that stands for a call of an allocator.
    pub const LOCAL: &str = ".local";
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
