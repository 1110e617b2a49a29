//! What a run found, and how much of docc it reached: agreeing means little if nothing was changed.

use std::collections::BTreeMap;
use std::fmt;

use super::techniques;
use super::trial::{Failure, Outcome};
use crate::profile::Route;

/// Enough to see a pattern. The rest are in the folder.
const FAILURES_SHOWN: usize = 20;

#[derive(Debug, Default)]
pub struct Summary {
    pub programs: u64,
    /// Not among those: clang's own build never ended.
    pub endless: u64,
    /// Regions that `DOCC_VERIFY` compared, and those that it could not.
    pub verified: [u64; 2],
    /// In order of seed.
    pub failures: Vec<Failure>,
    /// Differences that go away when clang does not vectorise, and so are not docc's doing.
    pub clang_errors: Vec<Failure>,
    /// Differences in rounding that clang itself changes with inlining.
    pub exempt: Vec<Failure>,
    /// How many remarks had each name, in the programs that agreed.
    pub remarks: BTreeMap<String, u64>,
    /// By the profile's summary of a region, such as `Parallel`.
    pub regions: BTreeMap<String, Paths>,
    /// How many programs ran each transformation, in those that agreed.
    techniques: BTreeMap<&'static str, u64>,
}

/// How many regions took each path at least once. One that took both counts in both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Paths {
    pub optimised: u64,
    pub original: u64,
}

impl Summary {
    /// Every transformation that is counted, with how many programs ran it.
    pub fn techniques(&self) -> impl Iterator<Item = (&'static str, u64)> {
        techniques::all().map(|name| (name, self.techniques.get(name).copied().unwrap_or(0)))
    }

    pub(super) fn add(&mut self, outcome: Outcome) {
        self.programs += u64::from(!matches!(outcome, Outcome::Endless));
        match outcome {
            Outcome::Endless => self.endless += 1,
            Outcome::Failed(failure) => insert_by_seed(&mut self.failures, failure),
            Outcome::ClangErred(failure) => insert_by_seed(&mut self.clang_errors, failure),
            Outcome::Exempt(failure) => insert_by_seed(&mut self.exempt, failure),
            Outcome::Agreed { remarks, profile, techniques, verified } => {
                self.verified = [0, 1].map(|kind| self.verified[kind] + verified[kind]);
                for name in techniques {
                    *self.techniques.entry(name).or_default() += 1;
                }
                for remark in remarks {
                    *self.remarks.entry(remark.name).or_default() += 1;
                }
                // A region has a line for each reason it fell back, and each counts just once.
                let mut seen = Vec::new();
                for entry in profile.into_iter().filter(|entry| entry.calls > 0) {
                    let optimised =
                        matches!(entry.route, Route::Optimised { .. } | Route::Device(_));
                    let key = (entry.function, entry.location, entry.summary.clone(), optimised);
                    if !seen.contains(&key) {
                        seen.push(key);
                        let paths = self.regions.entry(entry.summary).or_default();
                        *if optimised { &mut paths.optimised } else { &mut paths.original } += 1;
                    }
                }
            }
        }
    }
}

fn insert_by_seed(failures: &mut Vec<Failure>, failure: Failure) {
    failures.insert(failures.partition_point(|other| other.seed < failure.seed), failure);
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<28} {:>9}", "remark", "loops")?;
        for (name, count) in &self.remarks {
            writeln!(f, "{name:<28} {count:>9}")?;
        }
        writeln!(f, "\n{:<28} {:>9} {:>9}", "region", "optimised", "original")?;
        for (summary, paths) in &self.regions {
            writeln!(f, "{summary:<28} {:>9} {:>9}", paths.optimised, paths.original)?;
        }
        writeln!(f, "\n{:<28} {:>9}", "technique", "programs")?;
        for (name, count) in self.techniques() {
            writeln!(f, "{name:<28} {count:>9}")?;
        }
        let [compared, skipped] = self.verified;
        writeln!(f, "\nDOCC_VERIFY compared {compared} regions, and could not compare {skipped}")?;
        if self.endless > 0 {
            writeln!(f, "not counted: {} programs that never end", self.endless)?;
        }
        for error in &self.clang_errors {
            writeln!(f, "not counted: {error}")?;
        }
        for difference in &self.exempt {
            writeln!(f, "exempt: {difference}")?;
        }
        for failure in self.failures.iter().take(FAILURES_SHOWN) {
            writeln!(f, "{failure}")?;
        }
        write!(f, "{} of {} programs failed", self.failures.len(), self.programs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::profile;

    #[test]
    fn a_region_counts_once_for_each_path() {
        let report = "docc: f at x.c:4:3: Parallel: optimised, calls=1 seconds=0.5 threads=2\n\
            docc: f at x.c:4:3: Parallel: original (overlap), calls=1\n\
            docc: f at x.c:4:3: Parallel: original (wrap-around), calls=1\n\
            docc: g at x.c:9:3: Parallel: optimised, calls=3 seconds=0.5 threads=2\n";
        let mut summary = Summary::default();
        summary.add(Outcome::Agreed {
            remarks: Vec::new(),
            profile: profile::parse(report).unwrap(),
            techniques: [].into(),
            verified: [0, 0],
        });
        assert_eq!(summary.regions["Parallel"], Paths { optimised: 2, original: 1 });
    }
}
