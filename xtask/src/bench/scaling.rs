//! `cargo xtask bench --scaling`: what docc adds to a build, as a file gets more functions.

use anyhow::Result;
use docc_integration::{Language, Source};

use super::contender::Contender;
use crate::table::Table;

const COUNTS: [usize; 2] = [40, 400];
/// Bodies that are optimised in different ways, or not at all. `#` makes each copy different.
const BODIES: [&str; 5] = [
    "for (int i = 0; i < n; i++) a[i] = b[i] / # + scale(a[i]);",
    "for (int i = 1; i < n; i++) a[i] = a[i - 1] * # + b[i];",
    "for (int i = 1; i < n; i++) for (int j = 0; j < n; j++) a[i * n + j] = b[i * n + j - n] + b[i * n + j] / #;",
    "for (int i = 0; i < n; i++) { double s = #; for (int e = k[i]; e < k[i + 1]; e++) s += b[k[e]]; a[i] = s; }",
    "while (*k != #) *a++ = b[*k++];",
];

fn source(functions: usize) -> Result<Source> {
    let function = |(number, body): (usize, &&str)| {
        let body = body.replace('#', &(number + 3).to_string());
        format!("void f{number}(int n, double *a, const double *b, const int *k) {{ {body} }}\n")
    };
    let all: String = (0..functions).zip(BODIES.iter().cycle()).map(function).collect();
    Source::new(
        Language::C,
        &format!("static double scale(double x) {{ return x * x; }}\n{all}int main(void) {{}}\n"),
    )
}

/// Seconds and megabytes, for clang and for docc.
type Costs = [[f64; 2]; 2];

/// Every size takes equally long, so that a short compile cannot slip between two spells of noise.
fn mean_costs(source: &Source, functions: usize, flags: &[&str]) -> Result<Costs> {
    let (repeats, mut means) = (COUNTS[1] / functions, Costs::default());
    for _ in 0..repeats {
        for (contender, [seconds, megabytes]) in
            [Contender::CLANG, Contender::DOCC].iter().zip(&mut means)
        {
            let cost = contender.cost(source, flags)?;
            *seconds += cost.seconds / repeats as f64;
            *megabytes += cost.megabytes / repeats as f64;
        }
    }
    Ok(means)
}

pub fn run(flags: &[&str], rounds: usize) -> Result<()> {
    let mut least = [[[f64::INFINITY; 2]; 2]; COUNTS.len()];
    for _ in 0..rounds {
        for (count, least) in COUNTS.into_iter().zip(&mut least) {
            let means = mean_costs(&source(count)?, count, flags)?;
            let pairs = least.as_flattened_mut().iter_mut().zip(means.as_flattened());
            pairs.for_each(|(least, mean)| *least = least.min(*mean));
        }
    }
    let mut table =
        Table::new(["Functions", "clang (s)", "docc adds (s)", "clang (MB)", "docc adds (MB)"]);
    let mut added = Vec::new();
    for (count, [clang, docc]) in COUNTS.into_iter().zip(least) {
        let extra = [docc[0] - clang[0], docc[1] - clang[1]];
        let figures = [clang[0], extra[0], clang[1], extra[1]].map(|figure| format!("{figure:.2}"));
        table.push([count.to_string()].into_iter().chain(figures));
        added.push(extra);
    }
    let [time, memory] = [0, 1].map(|kind| added[1][kind] / added[0][kind]);
    println!(
        "\n{table}\ndocc's share grows {time:.1}-fold in time, and {memory:.1}-fold in memory."
    );
    Ok(())
}
