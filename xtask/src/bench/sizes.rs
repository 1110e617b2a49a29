//! `cargo xtask bench --sizes`: whether docc does harm where there is little work to win on.
//!
//! Each sample is a fresh process, which pays for its cold caches, its page faults and any threads
//! that it starts. Those vary both ways from run to run, so the median counts, not the luckiest.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use docc_integration::Executable;
use docc_integration::programs::Program;

use super::contender::Contender;
use super::statistics::{geometric_mean, lowest, median};
use super::{conclude, machine};
use crate::progress;
use crate::table::Table;

const SIZES: [u32; 7] = [4, 8, 16, 32, 64, 128, 256];
/// A batch of runs at one size lasts this long, and has at least [`FEWEST_PAIRS`].
const BATCH: Duration = Duration::from_millis(250);
const FEWEST_PAIRS: usize = 3;
/// A ratio below this may decide the lowest, so it gets up to [`MOST_BATCHES`].
const CLOSE: f64 = 1.0;
const MOST_BATCHES: usize = 4;

enum Outcome {
    Ratio(f64),
    /// Clang's build fails too: the program does not allow this size.
    Invalid,
    Differs(anyhow::Error),
}

struct Row {
    name: String,
    /// One for each of [`SIZES`].
    outcomes: Vec<Outcome>,
}

impl Outcome {
    fn ratio(&self) -> Option<f64> {
        if let Self::Ratio(ratio) = self { Some(*ratio) } else { None }
    }

    fn text(&self) -> String {
        match self {
            Self::Ratio(ratio) => times(Some(*ratio)),
            Self::Invalid => "invalid".into(),
            Self::Differs(_) => "differs".into(),
        }
    }
}

pub fn run(programs: &[Program], flags: &[&str]) -> Result<()> {
    let (mut rows, mut failures) = (Vec::new(), Vec::new());
    let bar = progress::bar(programs.len() as u64);
    for Program { name, source, .. } in bar.wrap_iter(programs.iter()) {
        let clang = Contender::CLANG.build(source, flags)?;
        let docc = Contender::DOCC.build(source, flags)?;
        let mut outcomes = Vec::new();
        for size in SIZES {
            bar.set_message(format!("{name}: size {size}"));
            let outcome = measure(&clang, &docc, size)?;
            if let Outcome::Differs(error) = &outcome {
                failures.push(format!("{name} at size {size}: {error:#}"));
            }
            outcomes.push(outcome);
        }
        rows.push(Row { name: name.clone(), outcomes });
    }
    drop(bar);

    println!(
        "\n{}. Speed-ups over clang, by the medians of interleaved runs.\nThe size sets every \
         extent and step count, up to its full value. `invalid`: clang's build fails there.\n",
        machine::describe(flags)?
    );
    print!("{}", render(&rows));
    conclude(&failures)
}

fn measure(clang: &Executable, docc: &Executable, size: u32) -> Result<Outcome> {
    let run = |executable: &Executable| executable.run().args(&[size.to_string()]).output();
    let expected = run(clang)?;
    if !expected.status.success() {
        return Ok(Outcome::Invalid);
    }
    let (mut before, mut after) = (Vec::new(), Vec::new());
    let mut ratio = f64::NAN;
    for _ in 0..MOST_BATCHES {
        let start = Instant::now();
        while before.len() < FEWEST_PAIRS || start.elapsed() < BATCH {
            let found = run(docc)?;
            if let Err(error) = found.same_as(&expected) {
                return Ok(Outcome::Differs(error));
            }
            after.push(found.seconds()?);
            before.push(run(clang)?.succeeded()?.seconds()?);
        }
        ratio = median(&before).zip(median(&after)).map_or(ratio, |(before, after)| before / after);
        if ratio >= CLOSE {
            break;
        }
    }
    ensure!(ratio.is_normal(), "the clock is too coarse to time a run of size {size}");
    Ok(Outcome::Ratio(ratio))
}

fn render(rows: &[Row]) -> String {
    let sizes = SIZES.map(|size| size.to_string());
    let mut table =
        Table::new(["program".into()].into_iter().chain(sizes).chain(["lowest".into()]));
    for Row { name, outcomes } in rows {
        let least = outcomes.iter().filter_map(Outcome::ratio).reduce(f64::min);
        let cells = outcomes.iter().map(Outcome::text).chain([times(least)]);
        table.push([name.clone()].into_iter().chain(cells));
    }
    let means = (0..SIZES.len()).map(|column| {
        let ratios: Vec<_> = rows.iter().filter_map(|row| row.outcomes[column].ratio()).collect();
        times(geometric_mean(&ratios))
    });
    table.push(["geometric mean".into()].into_iter().chain(means));

    let all = rows.iter().flat_map(|Row { name, outcomes }| {
        let sized = outcomes.iter().zip(SIZES);
        sized.filter_map(move |(outcome, size)| {
            Some((format!("{name} at {size}"), outcome.ratio()?))
        })
    });
    format!("{table}\nLowest: {}.\n", lowest(all).unwrap_or("none".into()))
}

fn times(ratio: Option<f64>) -> String {
    ratio.map_or("-".into(), |ratio| format!("{ratio:.2}x"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invalid_size_is_marked_and_left_out() {
        let ratios = [0.5, 1.0, 2.0, 3.0, 4.0, 5.0].map(Outcome::Ratio);
        let outcomes = [Outcome::Invalid].into_iter().chain(ratios).collect();
        let text = render(&[Row { name: "a".into(), outcomes }]);
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(text.contains("| a | invalid | 0.50x |") && text.contains("| 5.00x | 0.50x |"));
        assert!(text.contains("| geometric mean | - | 0.50x |"));
        assert!(text.ends_with("Lowest: a at 8 0.50x, a at 16 1.00x, a at 32 2.00x."));
    }
}
