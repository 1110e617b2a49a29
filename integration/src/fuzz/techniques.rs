//! Which transformations a program really ran: those that a remark names, on a loop whose
//! optimised path was taken.

use std::collections::BTreeSet;

use crate::Location;
use crate::profile::{Entry, Route};
use crate::remarks::Remark;

/// Counted where the guard refused, rather than where it passed.
const ROWS_REFUSED: &str = "rows that overlap";

/// A technique, and the words by which a remark tells of it.
const WORDED: [(&str, &str); 21] = [
    ("rows", "row pointers"),
    ("rounds", "come round"),
    ("private scratch", "scratch array"),
    ("fusion", "fused with"),
    ("products", "matrix product"),
    ("lanes", "run in vector lanes"),
    ("register tiles", "run in vector registers"),
    ("transposed rows", "transposed into"),
    ("blocks", "runs in blocks"),
    ("pivots", "split around the one iteration"),
    ("skewed strips", "skewed strips"),
    ("interleaved rows", "skewed and interleaved"),
    ("inspections", "looks ahead"),
    ("shared inspections", "share one look"),
    ("distinct indices", "checked to be distinct"),
    ("masks", "under masks"),
    ("ordered accumulation", "in the original order"),
    ("histograms", "tables of their own"),
    ("searches", "search a piece"),
    ("cold exits", "no iteration will exit"),
    ("boundaries", "boundary tests"),
];

pub fn all() -> impl Iterator<Item = &'static str> {
    WORDED.into_iter().map(|(name, _)| name).chain([ROWS_REFUSED])
}

pub fn that_ran(remarks: &[Remark], profile: &[Entry]) -> BTreeSet<&'static str> {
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
            that_ran(&remarks::parse(said).unwrap(), &profile)
        };
        assert_eq!(ran("optimised, calls=1 seconds=0.5 threads=2"), ["blocks"].into());
        assert_eq!(ran("original (rows overlap), calls=1"), [ROWS_REFUSED].into());
    }
}
