//! `cargo xtask bench --compile-times`: what docc adds to a build, the worst case first.

use anyhow::Result;
use docc_integration::programs::Program;

use super::contender::Contender;
use super::statistics::geometric_mean;
use crate::progress;
use crate::table::Table;

pub fn run(programs: &[Program], flags: &[&str], rounds: usize) -> Result<()> {
    let mut rows = Vec::new();
    let bar = progress::bar(programs.len() as u64);
    for program in bar.wrap_iter(programs.iter()) {
        bar.set_message(program.name.clone());
        let time = |contender: Contender| -> Result<f64> {
            Ok(contender.build(&program.source, flags)?.compile_time().as_secs_f64())
        };
        let (mut clang, mut docc) = (f64::INFINITY, f64::INFINITY);
        for _ in 0..rounds {
            clang = clang.min(time(Contender::CLANG)?);
            docc = docc.min(time(Contender::DOCC)?);
        }
        rows.push((program.name.clone(), clang, docc));
    }
    drop(bar);

    rows.sort_by(|(_, a_clang, a_docc), (_, b_clang, b_docc)| {
        (b_docc - b_clang).total_cmp(&(a_docc - a_clang))
    });
    let ratios: Vec<_> = rows.iter().map(|(_, clang, docc)| docc / clang).collect();
    let total = rows.iter().fold((0.0, 0.0), |sum, row| (sum.0 + row.1, sum.1 + row.2));
    rows.push(("total".into(), total.0, total.1));
    let mut table = Table::new(["program", "clang", "docc", "extra"]);
    for (name, clang, docc) in rows {
        let extra = format!("{:+.2}", docc - clang);
        table.push([name, format!("{clang:.2}"), format!("{docc:.2}"), extra]);
    }
    let flags = flags.join(" ");
    println!(
        "\nSeconds to compile and link at {flags}, the fastest of {rounds} interleaved builds."
    );
    print!("\n{table}");
    if let Some(mean) = geometric_mean(&ratios) {
        println!("\nBy geometric mean, docc takes {mean:.2}x clang's time.");
    }
    Ok(())
}
