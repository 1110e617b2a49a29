//! `cargo xtask bench --loaded`: whether docc does harm on a machine whose cores are all taken.
//!
//! A run's share of the cores varies both ways, so the median counts, not the luckiest.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use anyhow::{Context, Result};
use docc_integration::programs::Program;

use super::contender::Contender;
use super::statistics::{geometric_mean, lowest, median};
use super::{conclude, machine};
use crate::progress;
use crate::table::Table;

pub fn run(programs: &[Program], flags: &[&str], rounds: usize) -> Result<()> {
    let mut table = Table::new(["program", "clang (s)", "docc (s)", "docc"]);
    let (mut ratios, mut failures) = (Vec::new(), Vec::new());
    let bar = progress::bar(programs.len() as u64);
    for Program { name, source, .. } in bar.wrap_iter(programs.iter()) {
        bar.set_message(name.clone());
        let clang = Contender::CLANG.build(source, flags)?;
        let docc = Contender::DOCC.build(source, flags)?;
        let (mut before, mut after) = (Vec::new(), Vec::new());
        on_busy_cores(|| {
            for _ in 0..rounds {
                let (expected, found) = (clang.run().output()?.succeeded()?, docc.run().output()?);
                if let Err(error) = found.same_as(&expected) {
                    failures.push(format!("{name}: {error:#}"));
                    break;
                }
                before.push(expected.seconds()?);
                after.push(found.seconds()?);
            }
            Ok(())
        })?;
        if let Some((before, after)) = median(&before).zip(median(&after)) {
            let ratio = before / after;
            table.push([
                name.clone(),
                format!("{before:.3}"),
                format!("{after:.3}"),
                format!("{ratio:.2}x"),
            ]);
            ratios.push((name.clone(), ratio));
        }
    }
    drop(bar);

    let setting = machine::describe(flags)?;
    println!(
        "\n{setting}, with every core kept busy. The medians of {rounds} interleaved runs.\n\n{table}"
    );
    let all: Vec<f64> = ratios.iter().map(|(_, ratio)| *ratio).collect();
    if let Some((mean, lowest)) = geometric_mean(&all).zip(lowest(ratios.into_iter())) {
        println!("Geometric mean: {mean:.2}x. Lowest: {lowest}.");
    }
    conclude(&failures)
}

/// Runs `measure` while this process spins on as many threads as there are cores.
fn on_busy_cores(measure: impl FnOnce() -> Result<()>) -> Result<()> {
    /// Stops the spinning even if `measure` panics.
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let cores = thread::available_parallelism().context("cannot count the cores")?;
    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        let _stop = Stop(&is_done);
        for _ in 0..cores.get() {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    std::hint::black_box(());
                }
            });
        }
        measure()
    })
}
