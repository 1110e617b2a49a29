//! The checked-in programs, found by listing their folders so that adding a file adds a test.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::{Language, Source, layout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Suite {
    Kernels,
    Apps,
    Hazards,
}

impl Suite {
    pub const ALL: [Self; 3] = [Self::Kernels, Self::Apps, Self::Hazards];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kernels => "kernels",
            Self::Apps => "apps",
            Self::Hazards => "hazards",
        }
    }

    /// A benchmark times itself, and takes the argument `small`.
    pub fn is_benchmark(self) -> bool {
        self != Self::Hazards
    }

    fn folder(self) -> PathBuf {
        let parent = if self.is_benchmark() { "benchmarks" } else { "" };
        layout::integration_dir().join(parent).join(self.name())
    }
}

#[derive(Clone, Debug)]
pub struct Program {
    pub suite: Suite,
    /// The file's name without its extension.
    pub name: String,
    pub source: Source,
}

/// Every kernel, app and hazard, by suite and then by name.
pub fn all() -> Result<Vec<Program>> {
    let suites = Suite::ALL.into_iter().map(in_suite).collect::<Result<Vec<_>>>()?;
    Ok(suites.concat())
}

/// The program called `name`.
pub fn named(name: &str) -> Result<Program> {
    let found = all()?.into_iter().find(|program| program.name == name);
    found.with_context(|| format!("no benchmark or hazard is called `{name}`"))
}

fn in_suite(suite: Suite) -> Result<Vec<Program>> {
    let folder = suite.folder();
    let entries =
        fs::read_dir(&folder).with_context(|| format!("cannot list {}", folder.display()))?;
    let mut programs = Vec::new();
    for entry in entries {
        let path = entry?.path();
        if let (Some(_), Some(stem)) = (Language::of(&path), path.file_stem()) {
            let name = stem.to_string_lossy().into_owned();
            programs.push(Program { suite, name, source: Source::file(path)? });
        }
    }
    programs.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(programs)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_name_picks_one_program() {
        let programs = all().unwrap();
        let names: BTreeSet<_> = programs.iter().map(|program| &program.name).collect();
        assert_eq!(names.len(), programs.len());
        for suite in Suite::ALL {
            assert!(programs.iter().any(|program| program.suite == suite), "{suite:?} is empty");
        }
    }
}
