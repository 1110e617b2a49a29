//! Settles libomp's threads in: each on a CPU of its own, and deaf to the program's signals.
//!
//! Linux may start or wake a thread on its waker's CPU and leave it there for 10 ms while other
//! CPUs idle, which is longer than many loops take. Such a worker moves itself, without staying
//! bound. Workers that ran lately are still spinning where they were, and skip all this.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use crate::affinity::{self, CpuSet};
use crate::libomp::{Libomp, Owner};
use crate::signals;

/// How long idle workers spin. libomp's own 200 ms takes CPUs from other processes, and suits only
/// programs that are parallel throughout. Waking them costs a few hundredths of this.
const SPIN_MILLISECONDS: u16 = 5;

thread_local! {
    /// When this thread last joined a team, and the largest since they all last slept.
    static LAST_JOIN: Cell<Option<(Instant, u32)>> = const { Cell::new(None) };
    static IS_DEAF: Cell<bool> = const { Cell::new(false) };
}

/// A fork that creates or wakes threads.
pub struct ColdStart {
    caller_cpu: usize,
    arrived: AtomicU32,
}

impl ColdStart {
    /// `None` if the workers of a fork at `now` should be awake.
    pub fn detect(threads: u32, now: Instant) -> Option<Self> {
        let spin = Duration::from_millis(SPIN_MILLISECONDS.into());
        LAST_JOIN.set(LAST_JOIN.get().filter(|&(then, _)| now - then < spin));
        if threads <= awake() {
            return None;
        }
        Some(Self { caller_cpu: affinity::current_cpu()?, arrived: AtomicU32::new(1) })
    }

    /// Called by each member of the team before it starts work.
    pub fn spread(&self, worker: u32, team: u32) {
        if worker == 0 {
            return self.let_workers_run(team);
        }
        self.arrived.fetch_add(1, Ordering::Relaxed);
        if affinity::current_cpu() == Some(self.caller_cpu)
            && let Some(allowed) = CpuSet::current()
            && let Some(target) = allowed.after(self.caller_cpu, worker)
        {
            CpuSet::from_iter([target]).install();
            allowed.install();
        }
    }

    /// A worker queued behind the caller can only move once it has run.
    fn let_workers_run(&self, team: u32) {
        for _ in 0..4 * team {
            if self.arrived.load(Ordering::Relaxed) == team {
                break;
            }
            std::thread::yield_now();
        }
    }
}

fn awake() -> u32 {
    LAST_JOIN.get().map_or(1, |(_, threads)| threads)
}

pub fn note_join(threads: u32, now: Instant) {
    LAST_JOIN.set(Some((now, awake().max(threads))));
}

/// Shortens the spinning of the calling thread's workers, unless the user has a say in it.
pub fn limit_spinning(libomp: &Libomp) {
    let is_set = |name| std::env::var_os(name).is_some();
    let chosen = ["KMP_BLOCKTIME", "KMP_LIBRARY", "OMP_WAIT_POLICY"].into_iter().any(is_set);
    if libomp.owner() == Owner::Docc && !chosen {
        libomp.set_blocktime(SPIN_MILLISECONDS);
    }
}

/// A forked child has none of its parent's workers.
pub fn forget_after_fork() {
    LAST_JOIN.set(None);
}

/// Keeps signals sent to the process away from the calling worker. A program that blocks a signal
/// in all the threads it knows of expects it to stay pending.
pub fn block_signals() {
    if !IS_DEAF.replace(true) {
        signals::block();
    }
}
