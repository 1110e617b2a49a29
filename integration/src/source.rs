//! A one-file program, whether checked in or written by a test, with the flags it asks for.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
}

impl Language {
    /// The language that a file's extension names.
    pub fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::C, Self::Cpp].into_iter().find(|language| extension == language.extension())
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cpp => "cpp",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Source {
    path: PathBuf,
    language: Language,
    text: String,
    /// Keeps a written-out source alive.
    _folder: Option<Arc<TempDir>>,
}

impl Source {
    /// An existing `.c` or `.cpp` file.
    pub fn file(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        let shown = path.display();
        let language = Language::of(&path).with_context(|| format!("{shown} is not C or C++"))?;
        let text = fs::read_to_string(&path).with_context(|| format!("cannot read {shown}"))?;
        Ok(Self { path, language, text, _folder: None })
    }

    /// `text` in a temporary file. It may include the hazards' `check.h`.
    pub fn new(language: Language, text: &str) -> Result<Self> {
        let folder = TempDir::with_prefix("docc-source-")?;
        let path = folder.path().join("main").with_extension(language.extension());
        fs::write(&path, text)?;
        fs::write(folder.path().join("check.h"), include_str!("../hazards/check.h"))?;
        Ok(Self { path, language, text: text.into(), _folder: Some(Arc::new(folder)) })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn language(&self) -> Language {
        self.language
    }

    /// The extra flags on a first line `// flags: ...`.
    pub fn flags(&self) -> impl Iterator<Item = &str> {
        let first = self.text.lines().next().unwrap_or_default();
        first.strip_prefix("// flags:").unwrap_or_default().split_whitespace()
    }

    /// The number of the one line that contains `marker`.
    pub fn line_of(&self, marker: &str) -> Result<u32> {
        let mut found = (1..).zip(self.text.lines()).filter(|(_, line)| line.contains(marker));
        match (found.next(), found.next()) {
            (Some((number, _)), None) => Ok(number),
            (Some((first, _)), Some((second, _))) => {
                bail!("lines {first} and {second} both contain `{marker}`")
            }
            (None, _) => bail!("no line contains `{marker}`"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_line_gives_flags() {
        let source = Source::new(Language::C, "// flags: -a  -b\n// flags: -c\n").unwrap();
        assert_eq!(source.flags().collect::<Vec<_>>(), ["-a", "-b"]);
        assert_eq!(Source::new(Language::C, "\n// flags: -c").unwrap().flags().count(), 0);
    }

    #[test]
    fn a_marker_names_exactly_one_line() {
        let source = Source::new(Language::C, "for // outer\nfor // inner\n").unwrap();
        assert_eq!(source.line_of("inner").unwrap(), 2);
        assert!(source.line_of("for").is_err());
        assert!(source.line_of("while").is_err());
    }
}
