//! Why a function or a loop cannot become an SDFG.

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unliftable {
    #[error("a call to `{callee}` may throw into a handler or destructor; declare it `noexcept`")]
    MayThrow { callee: String },
    #[error("it calls `{callee}`, which {why}")]
    OpaqueCall { callee: String, why: String },
    #[error("it allocates stack space as it runs; give the array a fixed size")]
    DynamicStack,
    #[error("a `goto` or `case` jumps into the middle of a loop")]
    Irreducible,
    #[error("the function calls `setjmp` or the like")]
    ReturnsTwice,
    #[error("it holds inline assembly")]
    InlineAssembly,
    #[error("docc does not handle {0}")]
    Unsupported(String),
    #[error("it is past docc's limit of {0}; split it into smaller functions")]
    TooLarge(String),
    #[error("a pragma says how to vectorise it, so it is left as written")]
    UserTuned,
    #[error("the function is compiled without optimisation, or for size")]
    NotOptimised,
}

impl Unliftable {
    /// The remark's name. Scripts match on it: never rename one.
    pub fn name(&self) -> &'static str {
        match self {
            Self::MayThrow { .. } => "MayThrow",
            Self::OpaqueCall { .. } => "OpaqueCall",
            Self::DynamicStack => "DynamicStack",
            Self::Irreducible => "Irreducible",
            Self::ReturnsTwice => "ReturnsTwice",
            Self::InlineAssembly => "InlineAssembly",
            Self::Unsupported(_) => "Unsupported",
            Self::TooLarge(_) => "TooLarge",
            Self::UserTuned => "UserTuned",
            Self::NotOptimised => "NotOptimised",
        }
    }

    pub(crate) fn unsupported(what: impl Into<String>) -> Unliftable {
        Unliftable::Unsupported(what.into())
    }
}

pub(crate) type Lifted<T> = Result<T, Unliftable>;
