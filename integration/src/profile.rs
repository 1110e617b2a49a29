//! Reads the `DOCC_PROFILE=1` report: a remark says what was compiled, this says what ran.

use std::fmt;

use anyhow::{Context, Result};

use crate::Location;

const OPTIMISED: &str = ": optimised, calls=";
const ORIGINAL: &str = ": original (";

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
    Optimised { seconds: f64, threads: usize, why: Option<String> },
    Original { refusal: String },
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
            (Self::Neither | Self::Optimised, Route::Optimised { .. }) => Self::Optimised,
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
    let (region, (calls, route)) = match line.split_once(OPTIMISED) {
        Some((region, rest)) => (region, parse_optimised(rest)?),
        None => {
            let (region, rest) = line.split_once(ORIGINAL)?;
            let (refusal, calls) = rest.rsplit_once("), calls=")?;
            (region, (calls, Route::Original { refusal: refusal.into() }))
        }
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
