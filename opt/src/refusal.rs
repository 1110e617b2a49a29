//! Why a loop is left alone. That is an ordinary result, told in the user's terms.

use crate::exits::is_exit;
use docc_sdfg::{Callee, ContainerId, Effects, OperationKind, Sdfg, visit};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "it calls `{callee}`, which may have side effects; move the call out of the loop, or let it be inlined"
    )]
    OpaqueCall { callee: String },
    #[error("its volatile or atomic accesses must stay in order")]
    VolatileOrAtomic,
    #[error("it can stop early, so later iterations cannot start before earlier ones end")]
    EarlyExit,
    #[error(
        "it may exit or throw on a test of {what}, which cannot be made ahead of it; check in a loop of its own"
    )]
    UnforeseenExit { what: String },
    #[error(
        "its number of iterations is not known on entry; step a counter evenly towards a bound that the body leaves alone"
    )]
    NotCounted,
    #[error(
        "the size of {array} that it allocates cannot be bounded on entry; give it a size that does not depend on data"
    )]
    UnknownSize { array: String },
    #[error("an iteration uses an element of {array} that another one writes")]
    CarriedDependence { array: String },
    #[error(
        "a subscript of {array} is not a linear function of the loop counters, so two iterations may touch one element; if they never do, add `#pragma clang loop vectorize(assume_safety)`"
    )]
    UnknownSubscript { array: String },
    #[error(
        "{written} may overlap {other}, in a way that cannot be checked on entry; if it never does, declare the pointers `restrict`"
    )]
    MayOverlap { written: String, other: String },
    #[error("each iteration needs {variable} as the one before left it")]
    CarriedScalar { variable: String },
    #[error(
        "{variable} is a floating-point sum or product, whose order sets its bits; -fassociative-math allows reordering"
    )]
    OrderedSum { variable: String },
    #[error("clang may unroll it and fold its constants, which rounds differently")]
    FoldedConstants,
    #[error("it does too little work to gain from threads or tiling")]
    TooSmall,
    #[error(
        "it only copies or fills a run whose length the loop around it decides, and such runs are mostly short"
    )]
    ShortRun,
    #[error("it is already in the best order that docc knows for this target")]
    NoGain,
    #[error(
        "looking ahead at its indices would cost more than it gains; if its arrays never overlap, declare the pointers `restrict`"
    )]
    DearInspection,
    #[error("analysing it ran out of budget; split it into simpler loops")]
    TooComplex,
    #[error("{reason}")]
    Unsuitable { reason: String },
    #[error("{reason} (says the plugin `{plugin}`)")]
    Declined { plugin: String, reason: String },
}

impl Refusal {
    /// The remark's name. Scripts match on it: never rename one.
    pub fn name(&self) -> &'static str {
        match self {
            Self::OpaqueCall { .. } => "OpaqueCall",
            Self::VolatileOrAtomic => "VolatileOrAtomic",
            Self::EarlyExit | Self::UnforeseenExit { .. } => "EarlyExit",
            Self::UnknownSize { .. } => "UnknownSize",
            Self::NotCounted => "NotCounted",
            Self::CarriedDependence { .. } => "CarriedDependence",
            Self::UnknownSubscript { .. } => "UnknownSubscript",
            Self::MayOverlap { .. } => "MayOverlap",
            Self::CarriedScalar { .. } => "CarriedScalar",
            Self::OrderedSum { .. } => "OrderedSum",
            Self::FoldedConstants => "FoldedConstants",
            Self::TooSmall | Self::ShortRun => "TooSmall",
            Self::NoGain => "NoGain",
            Self::DearInspection => "DearInspection",
            Self::TooComplex => "TooComplex",
            Self::Unsuitable { .. } => "Unsuitable",
            Self::Declined { .. } => "Declined",
        }
    }
}

/// A container's name in quotes, or `anonymous` if the source's name was lost.
pub fn describe(sdfg: &Sdfg, id: ContainerId, anonymous: &str) -> String {
    match sdfg.containers[id].name.as_str() {
        "" => anonymous.to_owned(),
        name if name.starts_with("argument ") => name.to_owned(),
        name => format!("`{name}`"),
    }
}

/// Every later analysis takes it that memlets show all that the body reads and writes.
pub fn require_known_effects(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    require_effects_below(sdfg, Effects::Output)
}

/// The same, but the body may print. A scheduler must know that it then changes the order of lines.
pub fn require_known_effects_or_output(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    require_effects_below(sdfg, Effects::Unknown)
}

fn require_effects_below(sdfg: &Sdfg, limit: Effects) -> Result<(), Refusal> {
    let operations = visit::operations(&sdfg.body);
    let Some(opaque) = operations.iter().find(|op| op.effects() >= limit && !is_exit(op)) else {
        return Ok(());
    };
    Err(match &opaque.kind {
        OperationKind::Call(call) => Refusal::OpaqueCall {
            callee: match &call.callee {
                Callee::Symbol(name) => name.clone(),
                Callee::Indirect => "a function pointer".into(),
            },
        },
        OperationKind::Library(node) => Refusal::OpaqueCall { callee: node.code.clone() },
        _ => Refusal::VolatileOrAtomic,
    })
}
