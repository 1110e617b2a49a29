//! The machine to imitate and the faults to inject, from `DOCC_STANDIN_` variables.

use std::env;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::{Status, fatal};

pub struct Settings {
    pub devices: usize,
    pub memory: u64,
    pub driver_version: Option<i32>,
    /// Ten times the version.
    pub newest_ptx: u32,
    /// Such as 90 for sm_90.
    pub capability: u32,
    pub amd_architecture: String,
    pub(crate) counts: Option<PathBuf>,
    pub(crate) launches: Option<PathBuf>,
    failures: Vec<Failure>,
}

pub fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(|| Settings {
        devices: variable("DEVICES").unwrap_or(1),
        memory: variable("MEMORY").unwrap_or(4 << 30),
        driver_version: variable("DRIVER_VERSION"),
        newest_ptx: variable("NEWEST_PTX").unwrap_or(88),
        capability: variable("CAPABILITY").unwrap_or(90),
        amd_architecture: variable("ARCHITECTURE").unwrap_or_else(|| "gfx90a".into()),
        counts: variable("COUNTS"),
        launches: variable("LAUNCHES"),
        failures: (variable::<String>("FAIL").unwrap_or_default().split_terminator(','))
            .map(|text| {
                Failure::parse(text)
                    .unwrap_or_else(|| fatal(format!("`{text}` is not FUNCTION:N[+]:CODE")))
            })
            .collect(),
    });
    &SETTINGS
}

impl Settings {
    /// How the `nth` call of `function`, counting from 1, is to fail.
    pub(crate) fn failure(&self, function: &str, nth: u64) -> Option<Status> {
        let applies = |one: &&Failure| one.function == function && one.calls.contains(&nth);
        self.failures.iter().find(applies).map(|failure| failure.status)
    }
}

fn variable<T: FromStr>(name: &str) -> Option<T> {
    let name = format!("DOCC_STANDIN_{name}");
    let text = env::var(&name).ok()?;
    Some(text.parse().unwrap_or_else(|_| fatal(format!("{name} cannot be `{text}`"))))
}

struct Failure {
    function: String,
    calls: RangeInclusive<u64>,
    status: Status,
}

impl Failure {
    fn parse(text: &str) -> Option<Self> {
        let [function, nth, code] = text.split(':').collect::<Vec<_>>()[..] else { return None };
        let first = nth.trim_end_matches('+').parse().ok()?;
        Some(Self {
            function: function.trim_end_matches("_v2").into(),
            calls: first..=if nth.ends_with('+') { u64::MAX } else { first },
            status: Status(code.parse().ok()?),
        })
    }
}
