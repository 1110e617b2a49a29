//! A build's records, joined by the places of their loops.

use super::profile::Run;
use crate::files;
use crate::terminal::complain;
use docc_sdfg::record::{EXTENSION, Position, Record, Region, Remark, checksum};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// All the copies of one loop: it may be inlined, or compiled more than once.
pub struct Loop {
    pub at: Position,
    pub function: String,
    pub verdicts: Vec<Remark>,
    pub regions: Vec<Region>,
    pub runs: Vec<Run>,
}

impl Loop {
    pub fn is_optimised(&self) -> bool {
        self.verdicts.iter().any(|verdict| verdict.is_optimised)
    }

    /// Only optimised calls are timed.
    pub fn seconds(&self) -> Option<f64> {
        self.runs.iter().filter_map(|run| run.seconds).reduce(|a, b| a + b)
    }
}

#[derive(Default)]
pub struct Build {
    pub loops: BTreeMap<Position, Loop>,
    /// By path.
    pub sources: BTreeMap<String, Vec<u8>>,
    /// The inputs that were left out, and why.
    pub problems: Vec<String>,
    /// What `DOCC_VERIFY` said of each region whose results differed, by `FUNCTION at LOCATION`.
    pub differences: BTreeMap<String, BTreeSet<String>>,
}

impl Build {
    pub fn read(places: &[PathBuf]) -> Build {
        let mut build = Build::default();
        for place in places {
            match records_in(place) {
                Ok(paths) => paths.iter().for_each(|path| {
                    _ = build.add(path).inspect_err(|problem| build.leave_out(path, problem));
                }),
                Err(error) => build.leave_out(place, &error.to_string()),
            }
        }
        build
    }

    pub fn leave_out(&mut self, path: &Path, problem: &str) {
        let message = format!("{}: {problem}", files::name(path));
        complain(&message);
        self.problems.push(message);
    }

    fn add(&mut self, path: &Path) -> Result<(), String> {
        let record = Record::read(&files::read(path).map_err(|error| error.to_string())?)?;
        for (source, recorded) in &record.sources {
            if !self.sources.contains_key(source) {
                // A record could name a device or a pipe.
                let text = Path::new(source).is_file().then(|| fs::read(source).ok()).flatten();
                self.sources.insert(
                    source.clone(),
                    text.ok_or(format!("it is stale: {source} cannot be read"))?,
                );
            }
            if checksum(&self.sources[source]) != *recorded {
                return Err(format!("it is stale: {source} has changed since"));
            }
        }
        for remark in record.remarks {
            let (at, function) = (remark.at.clone(), remark.function.clone());
            let (verdicts, regions, runs) = Default::default();
            let known = self.loops.entry(at.clone()).or_insert(Loop {
                at,
                function,
                verdicts,
                regions,
                runs,
            });
            if known.verdicts.iter().all(|other| other.sentence != remark.sentence) {
                known.verdicts.push(remark);
            }
        }
        for region in record.regions {
            if let Some(known) = self.loops.get_mut(&region.at) {
                known.regions.push(region);
            }
        }
        Ok(())
    }

    /// The longest time first, then the optimised, each in the order of the source.
    pub fn ranked(&self) -> Vec<&Loop> {
        let mut loops: Vec<&Loop> = self.loops.values().collect();
        let time = |one: &Loop| one.seconds().unwrap_or(-1.0);
        loops.sort_by(|a, b| {
            time(b).total_cmp(&time(a)).then(b.is_optimised().cmp(&a.is_optimised()))
        });
        loops
    }

    pub fn headline(&self) -> String {
        let optimised = self.loops.values().filter(|one| one.is_optimised()).count();
        let seconds = self.loops.values().filter_map(Loop::seconds).reduce(|a, b| a + b);
        let time =
            seconds.map_or(String::new(), |seconds| format!(" They ran for {seconds:.3} s."));
        format!("{optimised} of {} loops optimised.{time}", self.loops.len())
    }

    /// A warning of the differences, and a line for each.
    pub fn alarm(&self) -> Option<(String, Vec<String>)> {
        let count = self.differences.len();
        let loops = if count == 1 { "loop" } else { "loops" };
        let warning = format!(
            "DIFFERENT RESULTS: DOCC_VERIFY found that docc changed those of {count} {loops}."
        );
        let lines = self.differences.iter().flat_map(|(place, findings)| {
            findings.iter().map(move |finding| format!("{place}: {finding}"))
        });
        (count > 0).then(|| (warning, lines.collect()))
    }

    /// From the working directory, if it lies below that.
    pub fn short<'a>(&self, path: &'a str) -> &'a str {
        let here = std::env::current_dir().unwrap_or_default();
        Path::new(path).strip_prefix(here).ok().and_then(Path::to_str).unwrap_or(path)
    }

    pub fn place(&self, at: &Position) -> String {
        format!("{}:{}", self.short(&at.path), at.line)
    }
}

fn records_in(place: &Path) -> std::io::Result<Vec<PathBuf>> {
    if !place.is_dir() {
        return Ok(vec![place.into()]);
    }
    let mut found = Vec::new();
    for entry in fs::read_dir(place)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            found.extend(records_in(&entry.path())?);
        } else if entry.file_name().to_string_lossy().ends_with(EXTENSION) {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}
