//! One run of a built program, with the settings that steer docc's runtime spelt once.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::{Output, process};

#[derive(Debug)]
#[must_use = "nothing runs until `output` is called"]
pub struct Run {
    command: Command,
    timeout: Duration,
}

impl Run {
    /// A run of at most two minutes, which the caller's own `DOCC_` variables do not reach.
    pub fn new(program: &Path) -> Self {
        let mut command = Command::new(program);
        let of_docc = [
            "DOCC_DEVICE",
            "DOCC_MIN_WORK",
            "DOCC_OFFLOAD",
            "DOCC_PROFILE",
            "DOCC_TRACE",
            "DOCC_VERIFY",
        ];
        let of_cards = ["DOCC_TT_TIMEOUT", "DOCC_TT_WORKER", "TT_METAL_HOME", "TT_METAL_SIMULATOR"];
        for variable in of_docc.into_iter().chain(of_cards) {
            command.env_remove(variable);
        }
        // Cargo points this at its output, where a program would find a runtime that a user's
        // would not, or a stale one.
        command.env_remove("LD_LIBRARY_PATH");
        Self { command, timeout: Duration::from_secs(120) }
    }

    pub fn args(mut self, args: &[impl AsRef<OsStr>]) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn threads(self, count: usize) -> Self {
        self.env("OMP_NUM_THREADS", count.to_string())
    }

    /// Takes the optimised path whatever the size. Guards still apply.
    pub fn any_size(self) -> Self {
        self.env("DOCC_MIN_WORK", "0")
    }

    /// Asks for the report that [`Output::profile`] reads.
    pub fn profiled(self) -> Self {
        self.env("DOCC_PROFILE", "1")
    }

    /// Runs each region both ways, which also gives a profile.
    pub fn verified(self) -> Self {
        self.env("DOCC_VERIFY", "1")
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// For a test that watches the program as it runs.
    pub fn into_command(self) -> Command {
        self.command
    }

    /// Runs the program. A crash or a timeout is a [`crate::Status`], not an error.
    pub fn output(mut self) -> Result<Output> {
        process::capture(&mut self.command, self.timeout)
    }
}
