//! Reads the `DOCC_PROFILE=1` report: a remark says what was compiled, this says what ran.

use std::fmt;

use anyhow::{Context, Result};

use crate::Location;

const OPTIMISED: &str = ": optimised, calls=";
const ORIGINAL: &str = ": original (";
const DEVICE: &str = ": device, calls=";
const HOST: &str = ": host (";

/// The calls of one region that went one way.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// Demangled.
    pub function: String,
    /// `None` in a program built with neither remarks nor `-g`.
    pub location: Option<Location>,
    /// The name of the loop's remark.
    pub summary: String,
    pub calls: u64,
    pub route: Route,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Route {
    Optimised {
        seconds: f64,
        threads: usize,
        why: Option<String>,
    },
    Original {
        refusal: String,
    },
    Device(Device),
    /// A region for a device left the call to the host's region, which has entries of its own.
    Host {
        reason: String,
    },
}

impl Entry {
    pub fn is_on_device(&self) -> bool {
        matches!(&self.route, Route::Device(device) if device.launches > 0)
    }
}

impl Route {
    /// Whether a call of the driver failed. The host's correct result would hide a faulty kernel.
    pub fn is_driver_fault(&self) -> bool {
        matches!(self, Self::Host { reason } if ["cu", "hip", "Metalium"].iter().any(|name| reason.starts_with(name)))
    }
}

/// What the calls that ran on a device did there.
#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    pub seconds: f64,
    pub launches: u64,
    pub kernel_seconds: f64,
    pub transfer_seconds: f64,
    pub bytes_in: u64,
    pub bytes_out: u64,
    /// Such as `cuda 0: NVIDIA H100 PCIe`.
    pub name: String,
}

/// Which versions of a loop ran, over all its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taken {
    Optimised,
    Original,
    Both,
    Neither,
}

impl Taken {
    pub const ALL: [Self; 4] = [Self::Optimised, Self::Original, Self::Both, Self::Neither];

    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let called = entries.into_iter().filter(|entry| entry.calls > 0);
        called.fold(Self::Neither, |so_far, entry| match (so_far, &entry.route) {
            (_, Route::Host { .. }) => so_far,
            (Self::Neither | Self::Optimised, Route::Optimised { .. } | Route::Device(_)) => {
                Self::Optimised
            }
            (Self::Neither | Self::Original, Route::Original { .. }) => Self::Original,
            _ => Self::Both,
        })
    }
}

impl fmt::Display for Taken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Optimised => "optimised",
            Self::Original => "original",
            Self::Both => "both",
            Self::Neither => "-",
        })
    }
}

/// Every line of the report in a program's standard error. A garbled one is an error.
pub fn parse(stderr: &str) -> Result<Vec<Entry>> {
    stderr
        .lines()
        .filter_map(|line| line.strip_prefix("docc: "))
        .filter(|line| line.contains("calls="))
        .map(|line| parse_one(line).with_context(|| format!("malformed profile line: {line}")))
        .collect()
}

fn parse_one(line: &str) -> Option<Entry> {
    let (region, (calls, route)) = if let Some((region, rest)) = line.split_once(OPTIMISED) {
        (region, parse_optimised(rest)?)
    } else if let Some((region, rest)) = line.split_once(DEVICE) {
        (region, parse_device(rest)?)
    } else if let Some((region, rest)) = line.split_once(HOST) {
        let (reason, calls) = rest.rsplit_once("), calls=")?;
        (region, (calls, Route::Host { reason: reason.into() }))
    } else {
        let (region, rest) = line.split_once(ORIGINAL)?;
        let (refusal, calls) = rest.rsplit_once("), calls=")?;
        (region, (calls, Route::Original { refusal: refusal.into() }))
    };
    let (place, summary) = region.rsplit_once(": ")?;
    let (function, location) = place.split_once(" at ")?;
    let numbered = location.strip_prefix("loop ").is_some_and(|n| n.parse::<u32>().is_ok());
    let location = if numbered { None } else { Some(Location::parse(location)?) };
    let calls = calls.parse().ok()?;
    Some(Entry { function: function.into(), location, summary: summary.into(), calls, route })
}

fn parse_optimised(text: &str) -> Option<(&str, Route)> {
    let (calls, rest) = text.split_once(" seconds=")?;
    let (seconds, rest) = rest.split_once(" threads=")?;
    let (threads, why) = match rest.split_once(" (") {
        Some((threads, why)) => (threads, Some(why.strip_suffix(')')?.into())),
        None => (rest, None),
    };
    let (seconds, threads) = (seconds.parse().ok()?, threads.parse().ok()?);
    Some((calls, Route::Optimised { seconds, threads, why }))
}

fn parse_device(text: &str) -> Option<(&str, Route)> {
    let (numbers, name) = text.strip_suffix(')')?.split_once(" (")?;
    let mut words = numbers.split(' ');
    let calls = words.next()?;
    let mut next = |key| words.next()?.strip_prefix(key)?.strip_prefix('=');
    let device = Device {
        seconds: next("seconds")?.parse().ok()?,
        launches: next("launches")?.parse().ok()?,
        kernel_seconds: next("kernel_seconds")?.parse().ok()?,
        transfer_seconds: next("transfer_seconds")?.parse().ok()?,
        bytes_in: next("bytes_in")?.parse().ok()?,
        bytes_out: next("bytes_out")?.parse().ok()?,
        name: name.into(),
    };
    Some((calls, Route::Device(device)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPORT: &str = "seconds 0.5\n\
        docc: m::at(int, a::b) const at x.c:4:3: Parallel: optimised, calls=3 seconds=0.25 threads=2\n\
        docc: f at loop 2: Reduction: optimised, calls=1 seconds=0.5 threads=1 (no libomp (yet))\n\
        docc: f at loop 2: Reduction: original (`a` and `b` (may) overlap), calls=7\n";

    #[test]
    fn reads_each_form_of_line() {
        let entries = parse(REPORT).unwrap();
        let [plain, explained, refused] = &entries[..] else { panic!("{entries:?}") };
        assert_eq!(plain.function, "m::at(int, a::b) const");
        assert_eq!(plain.location, Location::parse("x.c:4:3"));
        assert_eq!((plain.summary.as_str(), plain.calls), ("Parallel", 3));
        assert_eq!(plain.route, Route::Optimised { seconds: 0.25, threads: 2, why: None });
        let why = Some("no libomp (yet)".into());
        assert_eq!(explained.route, Route::Optimised { seconds: 0.5, threads: 1, why });
        assert_eq!((&refused.location, refused.calls), (&None, 7));
        assert_eq!(refused.route, Route::Original { refusal: "`a` and `b` (may) overlap".into() });
    }

    #[test]
    fn reads_the_lines_of_a_region_for_a_device() {
        let report = "docc: f at x.c:3:3: Offloaded: device, calls=2 seconds=1.5 launches=6 \
            kernel_seconds=0.5 transfer_seconds=0.25 bytes_in=64 bytes_out=32 (rocm 1: A (B))\n\
            docc: f at x.c:3:3: Offloaded: host (hipInit: no device), calls=4\n";
        let entries = parse(report).unwrap();
        let device = Device {
            seconds: 1.5,
            launches: 6,
            kernel_seconds: 0.5,
            transfer_seconds: 0.25,
            bytes_in: 64,
            bytes_out: 32,
            name: "rocm 1: A (B)".into(),
        };
        assert_eq!((entries[0].calls, &entries[0].route), (2, &Route::Device(device)));
        let host = Route::Host { reason: "hipInit: no device".into() };
        assert_eq!((entries[1].calls, &entries[1].route), (4, &host));
        assert_eq!(
            [&entries[..], &entries[1..]].map(Taken::of),
            [Taken::Optimised, Taken::Neither]
        );
    }

    #[test]
    fn sums_up_the_routes() {
        let entries = parse(REPORT).unwrap();
        let slices = [&entries[..2], &entries[2..], &entries[..], &[]];
        assert_eq!(slices.map(Taken::of), Taken::ALL);
    }

    #[test]
    fn a_garbled_line_is_an_error() {
        assert!(parse("docc: f at x.c:4:3: Parallel: optimised, calls=3").is_err());
    }
}
