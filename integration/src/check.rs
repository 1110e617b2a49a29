//! The short way to write an end-to-end test: a source, then what should become of its loops.
//!
//! Everything here panics rather than returning errors, so that a test reads as a list of claims.

use anyhow::{Context, Result};

use crate::profile::Route;
use crate::remarks::Remark;
use crate::{Compiler, Executable, Language, Location, Output, Source, Taken, profile};

/// Asserts that docc's build of a C program prints what clang's does, and that both exit with 0.
///
/// It runs as it is on two threads, then with `DOCC_MIN_WORK=0` on one and on three. `-docc-` flags
/// go to docc alone. A loop is named by any text found on its line and on no other.
///
/// ```no_run
/// use docc_integration::{Taken, check_c};
///
/// let source = r#"
///     #include "check.h"
///     int main(void) {
///       int n = opaque(100);
///       double *a = new_doubles(n);
///       for (int i = 0; i < n; i++) a[i] *= 3; // scale
///       for (int i = 1; i < n; i++) a[i] += a[i - 1]; // scan
///       REPORT("a", a, n);
///     }"#;
/// check_c(source, &["-O2"])
///     .remark("// scale", "Parallel")
///     .took("// scale", Taken::Optimised)
///     .remark("// scan", "CarriedDependence");
/// ```
#[track_caller]
pub fn check_c(text: &str, flags: &[&str]) -> Checked {
    or_panic(Checked::new(Language::C, text, flags))
}

/// As [`check_c`], for C++.
#[track_caller]
pub fn check_cpp(text: &str, flags: &[&str]) -> Checked {
    or_panic(Checked::new(Language::Cpp, text, flags))
}

/// A program that printed clang's output, and what docc said about it.
#[derive(Debug)]
pub struct Checked {
    pub source: Source,
    /// docc's build, for further runs.
    pub executable: Executable,
    /// What clang's build did.
    pub expected: Output,
    pub remarks: Vec<Remark>,
    /// From the run with `DOCC_MIN_WORK=0` on three threads.
    pub profile: Vec<profile::Entry>,
}

impl Checked {
    fn new(language: Language, text: &str, flags: &[&str]) -> Result<Self> {
        let source = Source::new(language, text)?;
        let common: Vec<_> = flags.iter().filter(|flag| !flag.starts_with("-docc-")).collect();
        let reference = Compiler::Clang.build(&source, &common)?;
        let expected = reference.run().output()?.succeeded().context("clang's build failed")?;

        let executable = Compiler::Docc.build_with_remarks(&source, flags)?;
        executable.run().threads(2).output()?.same_as(&expected).context("on 2 threads")?;
        let serial = executable.run().threads(1).any_size().output()?;
        serial.same_as(&expected).context("on 1 thread with DOCC_MIN_WORK=0")?;
        let profiled = executable.run().threads(3).any_size().profiled().output()?;
        profiled.same_as(&expected).context("on 3 threads with DOCC_MIN_WORK=0")?;

        let (remarks, profile) = (executable.remarks()?, profiled.profile()?);
        Ok(Self { source, executable, expected, remarks, profile })
    }

    /// Asserts that the loop on the line holding `marker` got the remark called `name`.
    #[track_caller]
    pub fn remark(&self, marker: &str, name: &str) -> &Self {
        let found = self.remarks_at(marker).iter().any(|remark| remark.name == name);
        assert!(found, "`{marker}` got no {name} remark among:\n{}", self.listing());
        self
    }

    /// Asserts that a remark for that loop contains `words`.
    #[track_caller]
    pub fn says(&self, marker: &str, words: &str) -> &Self {
        let found = self.remarks_at(marker).iter().any(|remark| remark.sentence.contains(words));
        assert!(found, "no remark for `{marker}` says \"{words}\" among:\n{}", self.listing());
        self
    }

    /// Asserts which versions of that loop ran under `DOCC_MIN_WORK=0`.
    #[track_caller]
    pub fn took(&self, marker: &str, expected: Taken) -> &Self {
        let found = Taken::of(self.profile_at(marker));
        let profile: String = self.profile.iter().map(|entry| format!("  {entry:?}\n")).collect();
        assert_eq!(found, expected, "for `{marker}`\n{}\n{profile}", self.listing());
        self
    }

    /// Asserts that the loop got the remark called `name`, and that only its optimised path ran.
    #[track_caller]
    pub fn optimised(&self, marker: &str, name: &str) -> &Self {
        self.remark(marker, name).took(marker, Taken::Optimised)
    }

    /// Asserts that only the original loop ran, for a reason that contains `words`.
    #[track_caller]
    pub fn fell_back(&self, marker: &str, words: &str) -> &Self {
        let entries = self.took(marker, Taken::Original).profile_at(marker);
        let explained = entries.iter().all(
            |entry| matches!(&entry.route, Route::Original { refusal } if refusal.contains(words)),
        );
        assert!(explained, "`{marker}` did not fall back with \"{words}\": {entries:#?}");
        self
    }

    #[track_caller]
    pub fn remarks_at(&self, marker: &str) -> Vec<&Remark> {
        let line = or_panic(self.source.line_of(marker));
        self.remarks.iter().filter(|remark| self.is_at(&remark.location, line)).collect()
    }

    #[track_caller]
    pub fn profile_at(&self, marker: &str) -> Vec<&profile::Entry> {
        let line = or_panic(self.source.line_of(marker));
        self.profile.iter().filter(|entry| self.is_at(&entry.location, line)).collect()
    }

    fn is_at(&self, location: &Option<Location>, line: u32) -> bool {
        location.as_ref().is_some_and(|location| location.is_at(self.source.path(), line))
    }

    fn listing(&self) -> String {
        self.remarks.iter().map(|remark| format!("  {remark}\n")).collect()
    }
}

#[track_caller]
fn or_panic<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error:#}"),
    }
}
