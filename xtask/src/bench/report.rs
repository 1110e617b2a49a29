//! Turns timings into tables: speed-ups over clang for each suite, then compile times.

use std::iter;

use super::contender::Contender;
use super::measure::{Measured, Timing};
use super::statistics::{geometric_mean, lowest};
use crate::table::Table;

/// One entry in a column of speed-ups.
struct Cell {
    ratio: Option<f64>,
    mark: Option<&'static str>,
}

impl Cell {
    fn speed_up(before: Option<f64>, after: Option<f64>) -> Self {
        Self { ratio: before.zip(after).map(|(before, after)| before / after), mark: None }
    }

    fn text(&self) -> String {
        match (self.ratio, self.mark) {
            (Some(ratio), None) => format!("{ratio:.2}x"),
            (Some(ratio), Some(mark)) => format!("({mark}) {ratio:.2}x"),
            (None, mark) => mark.unwrap_or("-").into(),
        }
    }
}

/// `results` must be grouped by suite.
pub fn render(results: &[Measured], peers: &[Contender]) -> String {
    let suites = || results.chunk_by(|a, b| a.suite == b.suite);
    let speed_ups: String =
        suites().map(|suite| format!("\n{}{}", speed_ups(suite, peers), worst(suite))).collect();
    let builds: String =
        suites().map(|suite| format!("\n{}", compile_times(suite, peers))).collect();
    format!(
        "Speed-ups over clang. A mean leaves out the programs that have no figure.\n{speed_ups}\n\
         Seconds to compile and link, for clang and docc the faster of two builds, and the peak \
         memory of a build's largest process.\n{builds}"
    )
}

/// The programs on which docc does worst.
fn worst(results: &[Measured]) -> String {
    let line = |against: &str, ratio: fn(&Measured) -> Option<f64>| {
        let ratios =
            results.iter().filter_map(|result| Some((result.name.clone(), ratio(result)?)));
        lowest(ratios)
            .map_or(String::new(), |list| format!("\nLowest against {against}: {list}.\n"))
    };
    line("clang", |result| result.over_clang(result.docc.run))
        + &line("the best peer", Measured::docc_over_best_peer)
}

fn speed_ups(results: &[Measured], peers: &[Contender]) -> Table {
    let mut headings = vec![results[0].suite.name(), "clang (s)", "docc (s)"];
    headings.extend(peers.iter().map(|peer| peer.name).chain(["docc, 1 thread", "docc"]));
    if !peers.is_empty() {
        headings.extend(["best peer", "docc / best peer"]);
    }
    let mut table = Table::new(headings);

    let rows: Vec<_> = results.iter().map(cells).collect();
    for (result, row) in results.iter().zip(&rows) {
        let start = [result.name.clone(), figure(result.clang.run, 4), figure(result.docc.run, 4)];
        table.push(start.into_iter().chain(row.iter().map(Cell::text)));
    }
    let means = (0..rows[0].len()).map(|column| {
        let ratios: Vec<_> = rows.iter().filter_map(|row| row[column].ratio).collect();
        Cell { ratio: geometric_mean(&ratios), mark: None }.text()
    });
    table.push(["geometric mean", "", ""].map(String::from).into_iter().chain(means));
    table
}

fn cells(result: &Measured) -> Vec<Cell> {
    let over_clang = |timing: &Timing| Cell {
        mark: timing.problem.as_ref().map(|problem| problem.mark),
        ..Cell::speed_up(result.clang.run, timing.run)
    };
    let mut cells: Vec<_> =
        result.peers.iter().chain([&result.docc_alone, &result.docc]).map(over_clang).collect();
    if !result.peers.is_empty() {
        let best = result.best_peer();
        cells.push(Cell::speed_up(result.clang.run, best));
        cells.push(Cell::speed_up(best, result.docc.run));
    }
    cells
}

fn compile_times(results: &[Measured], peers: &[Contender]) -> Table {
    let mut headings = vec![results[0].suite.name(), "clang"];
    headings.extend(peers.iter().map(|peer| peer.name).chain(["docc"]));
    let ratio_column = headings.len();
    headings.extend(["docc / clang", "extra", "clang (MB)", "docc (MB)"]);
    let mut table = Table::new(headings);

    let ratio = |result: &Measured| Some(result.docc.compile? / result.clang.compile?);
    let extra = |result: &Measured| Some(result.docc.compile? - result.clang.compile?);
    let costs = |ratio, extra, clang, docc| {
        [Cell { ratio, mark: None }.text(), figure(extra, 2), figure(clang, 0), figure(docc, 0)]
    };
    for result in results {
        let timings = [&result.clang].into_iter().chain(&result.peers).chain([&result.docc]);
        let times = timings.map(|timing| figure(timing.compile, 2));
        let costs =
            costs(ratio(result), extra(result), result.clang.megabytes, result.docc.megabytes);
        table.push([result.name.clone()].into_iter().chain(times).chain(costs));
    }

    let label = |text: &str| iter::once(text.into()).chain(vec![String::new(); ratio_column - 1]);
    let mean = geometric_mean(&results.iter().filter_map(ratio).collect::<Vec<_>>());
    table.push(label("geometric mean").chain([Cell { ratio: mean, mark: None }.text()]));
    let highest = |of: fn(&Measured) -> Option<f64>| results.iter().filter_map(of).reduce(f64::max);
    table.push(label("highest").chain(costs(
        highest(ratio),
        highest(extra),
        highest(|result| result.clang.megabytes),
        highest(|result| result.docc.megabytes),
    )));
    table
}

fn figure(value: Option<f64>, digits: usize) -> String {
    value.map_or("-".into(), |value| format!("{value:.digits$}"))
}

#[cfg(test)]
mod tests {
    use docc_integration::programs::Suite;

    use super::super::measure::Problem;
    use super::*;

    fn ran(seconds: f64) -> Timing {
        Timing { compile: Some(0.5), megabytes: Some(90.0), run: Some(seconds), problem: None }
    }

    fn marked(mark: &'static str, run: Option<f64>) -> Timing {
        Timing { run, problem: Some(Problem { mark, details: String::new() }), ..Timing::default() }
    }

    fn kernel(name: &str, peers: Vec<Timing>, docc: Timing) -> Measured {
        let docc_alone = Timing { run: docc.run.map(|seconds| 2.0 * seconds), ..Timing::default() };
        Measured {
            name: name.into(),
            suite: Suite::Kernels,
            clang: ran(8.0),
            peers,
            docc,
            docc_alone,
        }
    }

    /// The rows below the headings, without their padding.
    fn rows(table: &Table) -> Vec<String> {
        let squeeze = |row: &str| row.split_whitespace().collect::<Vec<_>>().join(" ");
        table.to_string().lines().skip(2).map(squeeze).collect()
    }

    #[test]
    fn troubled_peers_are_marked_and_means_are_geometric() {
        let results = [
            kernel("a", vec![ran(8.0), ran(4.0), marked("differs", Some(2.0))], ran(1.0)),
            kernel("b", vec![ran(32.0), marked("timed out", None), ran(8.0)], ran(4.0)),
        ];
        assert_eq!(
            rows(&speed_ups(&results, &Contender::peers(2))),
            [
                "| a | 8.0000 | 1.0000 | 1.00x | 2.00x | (differs) 4.00x | \
                 4.00x | 8.00x | 4.00x | 2.00x |",
                "| b | 8.0000 | 4.0000 | 0.25x | timed out | 1.00x | \
                 1.00x | 2.00x | 1.00x | 2.00x |",
                "| geometric mean | | | 0.50x | 2.00x | 2.00x | 2.00x | 4.00x | 2.00x | 2.00x |",
            ]
        );
    }

    #[test]
    fn a_failed_build_has_no_figures() {
        let results = [kernel("a", Vec::new(), marked("no build", None))];
        let expected = ["| a | 8.0000 | - | - | no build |", "| geometric mean | | | - | - |"];
        assert_eq!(rows(&speed_ups(&results, &[])), expected);
        assert_eq!(rows(&compile_times(&results, &[]))[0], "| a | 0.50 | - | - | - | 90 | - |");
    }

    #[test]
    fn the_worst_programs_are_named() {
        let results =
            [kernel("a", vec![ran(2.0)], ran(1.0)), kernel("b", vec![ran(16.0)], ran(4.0))];
        let expected = "\nLowest against clang: b 2.00x, a 8.00x.\n\
                        \nLowest against the best peer: a 2.00x, b 4.00x.\n";
        assert_eq!(worst(&results), expected);
    }

    #[test]
    fn builds_are_summed_up_by_their_mean_and_their_worst() {
        let built = |seconds, megabytes| Timing {
            compile: Some(seconds),
            megabytes: Some(megabytes),
            ..ran(1.0)
        };
        let results = [
            kernel("a", Vec::new(), built(1.0, 200.0)),
            kernel("b", Vec::new(), built(4.0, 100.0)),
        ];
        assert_eq!(
            rows(&compile_times(&results, &[]))[2..],
            ["| geometric mean | | | 4.00x | | | |", "| highest | | | 8.00x | 3.50 | 90 | 200 |"]
        );
    }
}
