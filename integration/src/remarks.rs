//! Reads docc's remarks out of clang's diagnostics, as a user's script would.

use std::fmt;

use anyhow::{Context, Result};

use crate::Location;

/// The flags that turn remarks on.
pub const FLAGS: [&str; 2] = ["-Rpass=docc", "-Rpass-missed=docc"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The loop was transformed.
    Passed,
    /// The loop was left as it was.
    Missed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// `None` for a loop that clang has no position for.
    pub location: Option<Location>,
    pub kind: Kind,
    /// The stable name, such as `Parallel` or `OpaqueCall`.
    pub name: String,
    pub sentence: String,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(location) = &self.location {
            write!(f, "{location}: ")?;
        }
        write!(f, "{} [{}]", self.sentence, self.name)
    }
}

/// Every docc remark in `diagnostics`. One without a name is an error.
pub fn parse(diagnostics: &str) -> Result<Vec<Remark>> {
    let ours = diagnostics.lines().filter_map(|line| {
        let passed = line.strip_suffix(" [-Rpass=docc]").map(|text| (Kind::Passed, text));
        passed.or(line.strip_suffix(" [-Rpass-missed=docc]").map(|text| (Kind::Missed, text)))
    });
    ours.map(|(kind, text)| {
        parse_one(kind, text).with_context(|| format!("malformed remark: {text}"))
    })
    .collect()
}

fn parse_one(kind: Kind, text: &str) -> Option<Remark> {
    let (place, message) = text.split_once("remark: ")?;
    let (sentence, name) = message.strip_suffix(']')?.rsplit_once(" [")?;
    let location = place.strip_suffix(": ").and_then(Location::parse);
    Some(Remark { location, kind, name: name.into(), sentence: sentence.into() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_our_remarks_among_other_diagnostics() {
        let remarks = parse(
            "In file included from a.c:1:\n\
             ./b.h:7:3: remark: runs on threads [Parallel] [-Rpass=docc]\n\
             \x20   7 |   for (;;)\n\
             a.c:9:5: remark: vectorized loop [-Rpass=loop-vectorize]\n\
             remark: reads `a [i]`: see above [CarriedDependence] [-Rpass-missed=docc]\n",
        )
        .unwrap();
        let [passed, missed] = &remarks[..] else { panic!("{remarks:?}") };
        assert_eq!(passed.to_string(), "./b.h:7:3: runs on threads [Parallel]");
        assert_eq!((passed.kind, missed.kind), (Kind::Passed, Kind::Missed));
        assert_eq!(missed.name, "CarriedDependence");
        assert_eq!(missed.sentence, "reads `a [i]`: see above");
        assert_eq!(missed.location, None);
    }

    #[test]
    fn a_remark_needs_a_name() {
        assert!(parse("a.c:1:1: remark: runs on threads [-Rpass=docc]").is_err());
    }
}
