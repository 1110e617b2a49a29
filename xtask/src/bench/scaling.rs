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

pub fn run(flags: &[&str], rounds: usize) -> Result<()> {
    let mut table =
        Table::new(["Functions", "clang (s)", "docc adds (s)", "clang (MB)", "docc adds (MB)"]);
    let mut added = Vec::new();
    for count in COUNTS {
        let (source, mut least) = (source(count)?, [[f64::INFINITY; 2]; 2]);
        for _ in 0..rounds {
            for (contender, [seconds, megabytes]) in
                [Contender::CLANG, Contender::DOCC].iter().zip(&mut least)
            {
                let cost = contender.cost(&source, flags)?;
                (*seconds, *megabytes) = (seconds.min(cost.seconds), megabytes.min(cost.megabytes));
            }
        }
        let [clang, docc] = least;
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
