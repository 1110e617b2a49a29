//! Compares docc with clang on random programs, to find the mistakes that no one wrote a test for.
//!
//! A seed fixes a program, its flags and its thread count, so a failure can always be run again.

mod csmith;
mod dice;
mod generate;
mod idioms;
mod irregular;
mod simulations;
mod spelling;
mod summary;
mod techniques;
mod trial;

use std::num::NonZero;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use anyhow::Result;

pub use summary::{Paths, Summary};
pub use trial::Failure;

/// One seed in so many gives a program of idioms.
const IDIOM_PERIOD: u64 = 3;
/// One seed in so many gives irregular loops. It is a multiple of the other.
const IRREGULAR_PERIOD: u64 = 6;

/// Devices are their stand-ins.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Host,
    /// The host, with Csmith's programs in place of ours.
    Csmith,
    /// The host, with whole programs whose settings LLVM can see.
    Simulations,
    Gpu,
    Tenstorrent,
}

/// The program for `seed`. Its first line names the flags that its meaning depends on.
pub fn program(seed: u64) -> String {
    match seed % IDIOM_PERIOD {
        0 => idioms::program(seed, seed / IDIOM_PERIOD),
        _ if seed % IRREGULAR_PERIOD == 1 => irregular::program(seed, seed / IRREGULAR_PERIOD),
        _ => generate::program(seed),
    }
}

/// The program for `seed` under [`Target::Simulations`].
pub fn simulation(seed: u64) -> String {
    simulations::program(seed)
}

/// Tries `count` seeds on all cores, calling `on_done` after each.
///
/// A program that docc gets wrong is a failure in the summary, and is written to `keep_dir`. An
/// error means that the run itself could not go on.
pub fn run(
    first_seed: u64,
    count: u64,
    target: Target,
    keep_dir: &Path,
    on_done: &(dyn Fn() + Sync),
) -> Result<Summary> {
    let (started, summary) = (AtomicU64::new(0), Mutex::new(Summary::default()));
    let work = || loop {
        let number = started.fetch_add(1, Ordering::Relaxed);
        if number >= count {
            return anyhow::Ok(());
        }
        let outcome = trial::run(first_seed.wrapping_add(number), target, keep_dir)
            .inspect_err(|_| started.store(count, Ordering::Relaxed))?;
        summary.lock().expect("adding an outcome does not panic").add(outcome);
        on_done();
    };
    thread::scope(|scope| {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })?;
    Ok(summary.into_inner().expect("adding an outcome does not panic"))
}
