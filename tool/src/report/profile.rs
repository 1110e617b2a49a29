//! The lines that `DOCC_PROFILE=1` and `DOCC_VERIFY=1` print, among whatever else a program wrote
//! to standard error.

use super::build::Build;
use docc_sdfg::limits::MAX_JSON_BYTES;
use docc_sdfg::record::Position;
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;

const ROUTES: [&str; 7] = [
    ": optimised, calls=",
    ": device, calls=",
    ": original (",
    ": host (",
    ": verified, same=",
    ": not verified (",
    ": DIFFERENCE ",
];
/// How the line ends that says why there is no profile.
const UNCOUNTED: &str = "are not counted";

/// The calls of one region that went one way, or what verifying them showed.
pub struct Run {
    /// As the profile has it, such as `original (too small), calls=3`.
    route: String,
    pub seconds: Option<f64>,
}

impl Run {
    pub fn differs(&self) -> bool {
        let count =
            self.route.strip_prefix("verified, ").and_then(|it| it.split_once(" different="));
        self.route.starts_with("DIFFERENCE ") || count.is_some_and(|(_, count)| count != "0")
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "ran: {}", self.route)
    }
}

/// A line's `FUNCTION at LOCATION` and summary, and the rest.
fn parse(line: &str) -> Option<([&str; 2], Run)> {
    let line = line.split_once("docc: ")?.1;
    let (label, route) = line.split_at(ROUTES.iter().filter_map(|mark| line.find(mark)).min()?);
    let (place, summary) = label.rsplit_once(": ")?;
    let seconds =
        route.split_once(" seconds=").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    let run =
        Run { route: route[2..].into(), seconds: seconds.filter(|time: &f64| time.is_finite()) };
    place.contains(" at ").then_some(([place, summary], run))
}

fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let most = MAX_JSON_BYTES as u64;
    File::open(path)
        .and_then(|file| file.take(most + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    match bytes.len() as u64 > most {
        true => Err(format!(
            "it is over {} MiB; keep only the lines that start with `docc: `",
            most >> 20
        )),
        false => Ok(String::from_utf8_lossy(&bytes).into_owned()),
    }
}

pub fn add(build: &mut Build, path: &Path) {
    let text = match read(path) {
        Ok(text) => text,
        Err(problem) => return build.leave_out(path, &problem),
    };
    let (whole, rest) = text.rsplit_once('\n').unwrap_or(("", &text));
    let runs: Vec<_> = whole.lines().filter_map(parse).collect();
    // Whether or not a record fits them, and even from a line that is cut short.
    for ([place, _], run) in text.lines().filter_map(parse).filter(|(_, run)| run.differs()) {
        build.differences.entry(place.into()).or_default().insert(run.route);
    }
    let uncounted = whole.lines().filter(|line| line.ends_with(UNCOUNTED));
    if let Some((_, why)) = uncounted.filter_map(|line| line.split_once("docc: ")).next() {
        build.leave_out(path, why);
    } else if rest.contains("docc: ") {
        build.leave_out(path, "it is truncated, so its last line is left out");
    } else if runs.is_empty() {
        build.leave_out(
            path,
            "it has no lines of a profile; run the program with DOCC_PROFILE=1 2> FILE",
        );
    }
    let mut places: HashMap<[String; 2], BTreeSet<Position>> = HashMap::new();
    for region in build.loops.values().flat_map(|one| &one.regions) {
        let label = [format!("{} at {}", region.function, region.location), region.summary.clone()];
        places.entry(label).or_default().insert(region.at.clone());
    }
    let (mut unknown, mut ambiguous) = (0, 0);
    for (label, run) in runs {
        let found = places.get(&label.map(String::from));
        match found.and_then(|all| Some((all.len(), build.loops.get_mut(all.first()?)?))) {
            Some((1, known)) => known.runs.push(run),
            Some(_) => ambiguous += 1,
            None => unknown += 1,
        }
    }
    if ambiguous > 0 {
        let problem = format!(
            "{ambiguous} of its lines fit loops in several files; give the compiler their full paths"
        );
        build.leave_out(path, &problem);
    }
    if unknown > 0 {
        build.leave_out(
            path,
            &format!("it is stale, or of another build: no record fits {unknown} of its lines"),
        );
    }
}
