//! Builds a source with one compiler, giving every compiler the same flags so that results compare.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::remarks::{self, Remark};
use crate::{Language, Output, Run, Source, layout, process};

/// Far beyond any healthy build, even on a loaded machine.
const TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compiler {
    Clang,
    Gcc,
    /// docc's wrappers, always with `-docc-strict`.
    Docc,
}

impl Compiler {
    /// The bare driver, for builds that [`Compiler::build`] does not cover.
    pub fn command(self, language: Language) -> Command {
        match (self, language) {
            (Self::Clang, Language::C) => Command::new("clang-22"),
            (Self::Clang, Language::Cpp) => Command::new("clang++-22"),
            (Self::Gcc, Language::C) => Command::new("gcc"),
            (Self::Gcc, Language::Cpp) => Command::new("g++"),
            (Self::Docc, _) => {
                let mut command = Command::new(layout::wrapper(language));
                command.env("DOCC_LIB_DIR", layout::lib_dir()).arg("-docc-strict");
                command
            }
        }
    }

    /// Compiles and links `source`. A failure quotes the command and its diagnostics.
    pub fn build(self, source: &Source, flags: &[impl AsRef<OsStr>]) -> Result<Executable> {
        let folder = TempDir::with_prefix("docc-build-")?;
        let mut command = self.command(source.language());
        command.args(flags).arg(source.path()).args(source.flags());
        command.args(["-lm", "-pthread", "-o"]).arg(folder.path().join(Executable::NAME));
        let output = process::capture(&mut command, TIMEOUT)
            .and_then(Output::succeeded)
            .with_context(|| format!("the build failed: {command:?}"))?;
        Ok(Executable { folder, diagnostics: output.stderr, compile_time: output.elapsed })
    }

    /// As [`Compiler::build`], with docc's remarks on. They also give the profile its locations.
    pub fn build_with_remarks(
        self,
        source: &Source,
        flags: &[impl AsRef<OsStr>],
    ) -> Result<Executable> {
        let flags = flags.iter().map(AsRef::as_ref).chain(remarks::FLAGS.map(OsStr::new));
        self.build(source, &flags.collect::<Vec<_>>())
    }
}

/// A built program, deleted when dropped.
#[derive(Debug)]
pub struct Executable {
    folder: TempDir,
    diagnostics: String,
    compile_time: Duration,
}

impl Executable {
    const NAME: &str = "program";

    pub fn path(&self) -> PathBuf {
        self.folder.path().join(Self::NAME)
    }

    /// What the compiler wrote on standard error.
    pub fn diagnostics(&self) -> &str {
        &self.diagnostics
    }

    /// Wall-clock time to compile and link.
    pub fn compile_time(&self) -> Duration {
        self.compile_time
    }

    /// Empty unless built by [`Compiler::build_with_remarks`].
    pub fn remarks(&self) -> Result<Vec<Remark>> {
        remarks::parse(&self.diagnostics)
    }

    /// Starts describing a run, which [`Run::output`] carries out.
    pub fn run(&self) -> Run {
        Run::new(&self.path())
    }
}
