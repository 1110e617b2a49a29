//! A place in a source file: what ties a remark to its lines of the profile.

use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: PathBuf,
    pub line: u32,
    pub column: u32,
}

impl Location {
    /// Reads `file:line:column`.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (rest, column) = text.rsplit_once(':')?;
        let (file, line) = rest.rsplit_once(':')?;
        Some(Self { file: file.into(), line: line.parse().ok()?, column: column.parse().ok()? })
    }

    /// Compares file names alone: clang shortens paths against the directory it runs in.
    pub fn is_in(&self, file: &Path) -> bool {
        self.file.file_name() == file.file_name()
    }

    pub fn is_at(&self, file: &Path, line: u32) -> bool {
        self.is_in(file) && self.line == line
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file.display(), self.line, self.column)
    }
}
