//! Turns timings into tables: speed-ups over clang for each suite, then compile times.

use super::contender::Contender;
use super::measure::{Measured, Timing};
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
    let suites = results.chunk_by(|a, b| a.suite == b.suite);
    let speed_ups: String = suites.map(|suite| format!("\n{}", speed_ups(suite, peers))).collect();
    format!(
        "Speed-ups over clang. A mean leaves out the programs that have no figure.\n{speed_ups}\n\
         Seconds to compile and link, measured once.\n\n{}",
        compile_times(results, peers)
    )
}

fn speed_ups(results: &[Measured], peers: &[Contender]) -> Table {
    let mut headings = vec![results[0].suite.name(), "clang (s)", "docc (s)"];
    headings.extend(peers.iter().map(|peer| peer.name).chain(["docc"]));
    if !peers.is_empty() {
        headings.extend(["best peer", "docc / best peer"]);
    }
    let mut table = Table::new(headings);

    let rows: Vec<_> = results.iter().map(cells).collect();
    for (result, row) in results.iter().zip(&rows) {
        let start =
            [result.name.clone(), seconds(result.clang.run, 4), seconds(result.docc.run, 4)];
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
    let mut cells: Vec<_> = result.peers.iter().chain([&result.docc]).map(over_clang).collect();
    if !result.peers.is_empty() {
        let best = result.peers.iter().filter_map(|peer| peer.run).reduce(f64::min);
        cells.push(Cell::speed_up(result.clang.run, best));
        cells.push(Cell::speed_up(best, result.docc.run));
    }
    cells
}

fn compile_times(results: &[Measured], peers: &[Contender]) -> Table {
    let peers = peers.iter().map(|peer| peer.name);
    let mut table = Table::new(["program", "clang"].into_iter().chain(peers).chain(["docc"]));
    for result in results {
        let timings = [&result.clang].into_iter().chain(&result.peers).chain([&result.docc]);
        let times = timings.map(|timing| seconds(timing.compile, 2));
        table.push([result.name.clone()].into_iter().chain(times));
    }
    table
}

fn seconds(time: Option<f64>, digits: usize) -> String {
    time.map_or("-".into(), |time| format!("{time:.digits$}"))
}

fn geometric_mean(ratios: &[f64]) -> Option<f64> {
    let logs = ratios.iter().map(|ratio| ratio.ln());
    (!ratios.is_empty()).then(|| (logs.sum::<f64>() / ratios.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use docc_integration::programs::Suite;

    use super::super::measure::Problem;
    use super::*;

    fn ran(seconds: f64) -> Timing {
        Timing { compile: Some(0.5), run: Some(seconds), problem: None }
    }

    fn marked(mark: &'static str, run: Option<f64>) -> Timing {
        Timing { compile: None, run, problem: Some(Problem { mark, details: String::new() }) }
    }

    fn kernel(name: &str, peers: Vec<Timing>, docc: Timing) -> Measured {
        Measured { name: name.into(), suite: Suite::Kernels, clang: ran(8.0), peers, docc }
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
                "| a | 8.0000 | 1.0000 | 1.00x | 2.00x | (differs) 4.00x | 8.00x | 4.00x | 2.00x |",
                "| b | 8.0000 | 4.0000 | 0.25x | timed out | 1.00x | 2.00x | 1.00x | 2.00x |",
                "| geometric mean | | | 0.50x | 2.00x | 2.00x | 4.00x | 2.00x | 2.00x |",
            ]
        );
    }

    #[test]
    fn a_failed_build_has_no_figures() {
        let results = [kernel("a", Vec::new(), marked("no build", None))];
        let expected = ["| a | 8.0000 | - | no build |", "| geometric mean | | | - |"];
        assert_eq!(rows(&speed_ups(&results, &[])), expected);
        assert_eq!(rows(&compile_times(&results, &[])), ["| a | 0.50 | - |"]);
    }
}
