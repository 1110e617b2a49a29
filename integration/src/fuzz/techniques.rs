//! Which transformations a program really ran: those that a remark names, on a loop whose
//! optimised path was taken.

use std::collections::BTreeSet;

use crate::Location;
use crate::profile::{Entry, Route};
use crate::remarks::Remark;

/// No remark names these. A generator marks the line of a loop that cannot run in parallel or in
/// tiles without one, as `// needs rows`.
pub(super) const ROWS: &str = "rows";
pub(super) const ROTATION: &str = "rotating buffers";
pub(super) const SCRATCH: &str = "private scratch";
const MARKED: [&str; 3] = [ROWS, ROTATION, SCRATCH];
/// Counted where the guard refused, rather than where it passed.
const ROWS_REFUSED: &str = "rows that overlap";

/// A technique, and the words by which a remark tells of it.
const WORDED: [(&str, &str); 9] = [
    ("fusion", "fused with"),
    ("products", "matrix product"),
    ("lanes", "run in vector lanes"),
    ("register tiles", "run in vector registers"),
    ("transposed rows", "transposed into"),
    ("blocks", "runs in blocks"),
    ("pivots", "split around the one iteration"),
    ("skewed strips", "skewed strips"),
    ("interleaved rows", "skewed and interleaved"),
];

pub fn all() -> impl Iterator<Item = &'static str> {
    WORDED.into_iter().map(|(name, _)| name).chain(MARKED).chain([ROWS_REFUSED])
}

pub fn that_ran(program: &str, remarks: &[Remark], profile: &[Entry]) -> BTreeSet<&'static str> {
    let mut found = BTreeSet::new();
    for entry in profile.iter().filter(|entry| entry.calls > 0) {
        if let Route::Original { refusal } = &entry.route {
            found.extend((refusal == "rows overlap").then_some(ROWS_REFUSED));
            continue;
        }
        let Some(at) = &entry.location else { continue };
        let is_here =
            |other: &Location| other.is_at(&at.file, at.line) && other.column == at.column;
        for remark in remarks.iter().filter(|remark| remark.location.as_ref().is_some_and(is_here))
        {
            let told = WORDED.iter().filter(|(_, words)| remark.sentence.contains(words));
            found.extend(told.map(|(name, _)| name));
        }
        let line = program.lines().nth((at.line as usize).saturating_sub(1)).unwrap_or_default();
        let is_shown = |name: &&str| match *name {
            // Strips would keep the order in which a shared array is used.
            SCRATCH => entry.summary == "Parallel",
            _ => !["Roundtrip", "Reordered"].contains(&entry.summary.as_str()),
        };
        let is_marked = |name: &&str| line.contains(&format!("// needs {name}"));
        found.extend(MARKED.into_iter().filter(is_marked).filter(is_shown));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{profile, remarks};

    #[test]
    fn only_the_path_that_ran_counts() {
        let said = "x.c:1:1: remark: it runs in blocks [Blocked] [-Rpass=docc]";
        let ran = |route: &str| {
            let profile = profile::parse(&format!("docc: f at x.c:1:1: Blocked: {route}")).unwrap();
            that_ran("for (;;) // needs rows", &remarks::parse(said).unwrap(), &profile)
        };
        assert_eq!(ran("optimised, calls=1 seconds=0.5 threads=2"), ["blocks", ROWS].into());
        assert_eq!(ran("original (rows overlap), calls=1"), [ROWS_REFUSED].into());
    }
}
