//! Each kernel's distance from the least time that this machine could take for it.
//!
//! The limit is the time of the busiest resource, as if all else overlapped with it. It leaves out
//! page faults, starting threads, shuffles and loads from L1, so no program can quite reach it.

mod rates;
mod work;

use std::fs;

use anyhow::Result;
use docc_integration::programs::Program;

use super::measure::Measured;
use super::statistics::geometric_mean;
use crate::table::Table;
use rates::Rates;
use work::{Element, Work};

/// `results` are those of `programs`, in order. Empty if none of them has an estimate.
pub fn render(programs: &[Program], results: &[Measured]) -> Result<String> {
    let mut known = Vec::new();
    for (program, result) in programs.iter().zip(results) {
        let source = fs::read_to_string(program.source.path())?;
        known.extend(
            work::of(&program.name, &source).zip(result.docc.run).map(|pair| (&program.name, pair)),
        );
    }
    if known.is_empty() {
        return Ok(String::new());
    }
    let rates = Rates::probe()?;
    let mut table = Table::new(["kernels", "bound by", "limit (s)", "docc (s)", "docc / limit"]);
    let mut distances = Vec::new();
    for (name, (work, seconds)) in known {
        let (resource, limit) = limit(&work, &rates);
        distances.push(seconds / limit);
        let figures =
            [format!("{limit:.4}"), format!("{seconds:.4}"), format!("{:.1}x", seconds / limit)];
        table.push([name.clone(), resource.into()].into_iter().chain(figures));
    }
    let mean = geometric_mean(&distances).map(|mean| format!("{mean:.1}x"));
    table.push(["geometric mean", "", "", ""].map(String::from).into_iter().chain(mean));
    Ok(format!("\nThis machine's peak rates.\n\n{}\nEstimated limits.\n\n{table}", rates.table()))
}

/// The resource that binds, and its seconds.
fn limit(work: &Work, rates: &Rates) -> (&'static str, f64) {
    let (products, operations) = match work.element {
        Element::Double => (rates.double_fma, rates.double_mixed),
        Element::Float => (rates.float_fma, rates.float_mixed),
        Element::Int => (rates.int, rates.int),
    };
    let bounds = [
        ("arithmetic", (work.products + work.sums) / operations),
        ("arithmetic", work.products / products),
        ("division", work.divisions / rates.division),
        ("dependence chain", work.chain / rates.chained_fma),
        traffic(&work.passes, rates),
    ];
    bounds.into_iter().fold(bounds[0], |worst, next| if next.1 > worst.1 { next } else { worst })
}

/// Supposes ideal caches, each of which keeps as much as it can hold from one pass to the next.
/// The levels' times add up, as they share a core's buffers for misses; the slowest gives the name.
fn traffic(passes: &[(f64, f64)], rates: &Rates) -> (&'static str, f64) {
    let beyond = |held: f64| -> f64 {
        passes.iter().map(|(count, bytes)| count * (bytes - held).max(0.0)).sum()
    };
    let (past_l2, past_l3) = (beyond(rates.l2_bytes), beyond(rates.l2_bytes + rates.l3_bytes));
    let levels = [
        ("L2 bandwidth", (beyond(0.0) - past_l2) / rates.l2),
        ("L3 bandwidth", (past_l2 - past_l3) / rates.l3),
        ("memory bandwidth", past_l3 / rates.memory),
    ];
    let slowest = levels.into_iter().fold(levels[0], |a, b| if b.1 > a.1 { b } else { a });
    (slowest.0, levels.iter().map(|(_, seconds)| seconds).sum())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_of(work: Work) -> (&'static str, f64) {
        let printed = "double-fma 10\ndouble-mixed 20\nfloat-fma 20\nfloat-mixed 40\nint 40\n\
                       division 2\nchained-fma 1\nl2 8\nl3 4\nmemory 1\n";
        limit(&work, &Rates::parse(printed, 8.0, 32.0).unwrap())
    }

    #[test]
    fn the_busiest_resource_binds() {
        let work = || Work { products: 100.0, ..Work::default() };
        assert_eq!(limit_of(Work { sums: 50.0, ..work() }), ("arithmetic", 10.0));
        assert_eq!(limit_of(Work { sums: 300.0, ..work() }), ("arithmetic", 20.0));
        assert_eq!(limit_of(Work { element: Element::Float, ..work() }), ("arithmetic", 5.0));
        assert_eq!(limit_of(Work { divisions: 30.0, ..work() }), ("division", 15.0));
        assert_eq!(limit_of(Work { chain: 11.0, ..work() }), ("dependence chain", 11.0));
    }

    #[test]
    fn only_what_a_cache_cannot_hold_comes_from_beyond_it() {
        let twice = |bytes| limit_of(Work { passes: vec![(2.0, bytes)], ..Work::default() });
        assert_eq!(twice(8.0), ("L2 bandwidth", 2.0));
        assert_eq!(twice(40.0), ("L3 bandwidth", 18.0));
        assert_eq!(twice(50.0), ("memory bandwidth", 38.0));
    }
}
