//! Why work on a function could not go on. Leaving a loop alone is no failure.

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    /// A bug in docc. The function can still compile as clang would have compiled it.
    #[error("{0}")]
    Internal(String),
    /// Something that the user must put right, such as a faulty plugin. Compilation stops.
    #[error("{0}")]
    Fatal(String),
}

impl Failure {
    pub fn of_plugin(plugin: &str, cause: impl std::fmt::Display) -> Failure {
        Failure::Fatal(format!("plugin `{plugin}`: {cause}"))
    }
}

pub type Outcome<T = ()> = Result<T, Failure>;
