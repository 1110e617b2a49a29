//! `docc-tool report`: what became of a build's loops, for the terminal and as one page.

mod build;
mod drawing;
mod names;
mod page;
mod profile;

use crate::files;
use crate::terminal::{Outcome, Reported, complain, print};
use build::{Build, Loop};
use docc_sdfg::Escaped;
use std::path::PathBuf;

const MOST_LISTED: usize = 15;

#[derive(clap::Args)]
pub struct Options {
    /// The folders of -docc-records, or single records
    #[arg(required = true, value_name = "RECORDS")]
    records: Vec<PathBuf>,
    /// What a run with DOCC_PROFILE=1 or DOCC_VERIFY=1 wrote to standard error. It can be repeated
    #[arg(long, value_name = "FILE")]
    profile: Vec<PathBuf>,
    /// Where the page goes
    #[arg(short, long, value_name = "OUT", default_value = "docc-report.html")]
    output: PathBuf,
}

/// A bad input is named and left out. It fails only if no record is left.
pub fn run(options: &Options) -> Outcome {
    let mut build = Build::read(&options.records);
    if build.loops.is_empty() {
        complain("there is no loop to report on; compile with -O2 -docc-records=DIR");
        return Err(Reported);
    }
    options.profile.iter().for_each(|path| profile::add(&mut build, path));
    let name = files::name(&options.output);
    files::replace(&options.output, &page::render(&build))
        .map_err(|error| complain(format!("cannot write {name}: {error}")))?;
    print(&format!("{}\nThe whole report is in {name}\n", summary(&build)))
}

fn summary(build: &Build) -> String {
    let ranked = build.ranked();
    let (optimised, left): (Vec<&Loop>, Vec<&Loop>) =
        ranked.into_iter().partition(|one| one.is_optimised());
    let mut text = String::new();
    if let Some((warning, lines)) = build.alarm() {
        let lines: String = lines.iter().map(|line| format!("    {}\n", Escaped(line))).collect();
        text += &format!("{warning}\n{lines}\n");
    }
    text += &format!("{}\n", build.headline());
    for (title, loops) in [("Optimised", optimised), ("Left as they are", left)] {
        text.extend(loops.first().map(|_| format!("\n{title}:\n")));
        for one in loops.iter().take(MOST_LISTED) {
            let time = one.seconds().map_or(String::new(), |seconds| format!("{seconds:.3} s"));
            text += &format!(
                "{time:>10}  {} in {}\n",
                Escaped(&build.place(&one.at)),
                Escaped(&one.function)
            );
            let details = one.verdicts.iter().map(|verdict| verdict.sentence.clone());
            for detail in details.chain(one.runs.iter().map(ToString::to_string)) {
                text += &format!("{:14}{}\n", "", Escaped(&detail));
            }
        }
        if loops.len() > MOST_LISTED {
            text += &format!("{:12}and {} more\n", "", loops.len() - MOST_LISTED);
        }
    }
    text
}
