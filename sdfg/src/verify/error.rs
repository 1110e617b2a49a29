//! What the verifier says of an SDFG that breaks an invariant.

use crate::limits::MAX_DEPTH;
use crate::{AliasClass, ContainerId, Escaped, Label, LocationId, Sdfg};
use std::fmt::{self, Display, Formatter};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum VerifyError {
    #[error("{0} is not declared")]
    UnknownContainer(ContainerId),
    #[error("{0} is not declared, or is inlined into a later location")]
    BadLocation(LocationId),
    #[error("{} cannot be assigned here{}", .0.id, .0.aside())]
    NotAssignable(Named),
    #[error("{} is read before the body starts, but has no value by then{}", .0.id, .0.aside())]
    NotAParameter(Named),
    #[error("{} must be {}{}", .0.id, .1, .0.aside())]
    WrongType(Named, &'static str),
    #[error("{0} has the wrong number or types of edges")]
    BadOperation(String),
    #[error("a coefficient of `{0}` does not fit in 64 bits")]
    HugeCoefficient(String),
    #[error("{0} cannot be jumped to from here")]
    BadJump(Label),
    #[error("a return does not match the results, or is missing, or is inside a counted loop")]
    BadReturn,
    #[error("it is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("{what} exceeds the limit of {limit} {unit}")]
    TooLarge { what: String, limit: u64, unit: &'static str },
    #[error("`{0}` is no type: {1}")]
    BadType(String, &'static str),
    #[error("a constant does not suit its type, {0}")]
    BadConstant(String),
    #[error("{0:?} cannot be a symbol: it is empty, has a NUL in it, or is reserved")]
    BadSymbol(String),
    #[error("{0} is malformed: {1}")]
    Malformed(String, String),
    #[error("{0} is not below `next_label`, or is inside a node with the same label")]
    BadLabel(Label),
    #[error("{0} is not below `next_class`, or is said to be disjoint from itself")]
    BadClass(AliasClass),
    #[error("{} is said to be distinct from itself{}", .0.id, .0.aside())]
    SelfDistinct(Named),
}

impl VerifyError {
    /// Whether the SDFG is merely too much for docc, as one from a correct program can be.
    pub fn is_past_a_limit(&self) -> bool {
        matches!(self, Self::HugeCoefficient(_) | Self::TooDeep | Self::TooLarge { .. })
    }
}

/// A container as messages call it: `` `n` (v3) ``, or `v3` if it has no name.
#[derive(Debug, PartialEq)]
pub struct Named {
    pub id: ContainerId,
    pub name: String,
}

impl Named {
    pub(super) fn of(sdfg: &Sdfg, id: ContainerId) -> Named {
        Named { id, name: sdfg.containers[id].name.clone() }
    }

    /// For the end of a sentence that has called it by its number.
    fn aside(&self) -> String {
        match self.name.as_str() {
            "" => String::new(),
            name => format!(" ({} is `{}`)", self.id, brief(Escaped(name))),
        }
    }
}

impl Display for Named {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.name.as_str() {
            "" => write!(f, "{}", self.id),
            name => write!(f, "`{}` ({})", brief(Escaped(name)), self.id),
        }
    }
}

pub(super) type Checked<T = ()> = Result<T, VerifyError>;

pub(super) fn require(holds: bool, error: impl FnOnce() -> VerifyError) -> Checked {
    if holds { Ok(()) } else { Err(error()) }
}

pub(super) fn at_most(
    amount: u64,
    limit: u64,
    unit: &'static str,
    what: impl FnOnce() -> String,
) -> Checked {
    require(amount <= limit, || VerifyError::TooLarge { what: what(), limit, unit })
}

/// The start of something that may be far too long for a message.
pub(super) fn brief(item: impl Display) -> String {
    let text = item.to_string();
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
