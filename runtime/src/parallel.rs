//! Runs one loop on a team, and leaves the caller the `errno` and floating-point flags that it
//! would have had after running the loop itself.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::ambient::Ambient;
use crate::libomp::Owner;
use crate::schedule::{self, Balance, Queue};
use crate::team::{Alone, Team};
use crate::worker::{self, ColdStart};
use crate::{backoff, errno, float};

/// A shorter share goes unreported, as all would contend to report it, and counts as the caller's does.
const BRIEF: Duration = Duration::from_micros(50);

/// `docc_body`: takes the context, a range of iterations and the worker's number.
pub type Body = unsafe extern "C" fn(*mut c_void, i64, i64, i64);

#[derive(Clone, Copy)]
pub struct Loop {
    body: Body,
    context: *mut c_void,
    first: i64,
    trips: u64,
    balance: Balance,
}

// SAFETY: the promise made to `Loop::new`.
unsafe impl Sync for Loop {}

/// An iteration's number and the `errno` that its piece left. The greatest is the one that counts.
type Failure = (u64, c_int);

impl Loop {
    /// # Safety
    /// While the loop exists, `body` may be called with `context` on disjoint parts of `range`
    /// from several threads at once.
    pub unsafe fn new(
        body: Body,
        context: *mut c_void,
        range: Range<i64>,
        balance: Balance,
    ) -> Self {
        let trips = if range.is_empty() { 0 } else { range.end.abs_diff(range.start) };
        Self { body, context, first: range.start, trips, balance }
    }

    fn run_share(&self, queue: &Queue, worker: u32, team: u32) -> Option<Failure> {
        match self.balance {
            Balance::Even => self.run_piece(schedule::even_piece(self.trips, worker, team), worker),
            Balance::Uneven => std::iter::from_fn(|| queue.take(self.trips, team))
                .filter_map(|piece| self.run_piece(piece, worker))
                .max(),
        }
    }

    fn run_piece(&self, piece: Range<u64>, worker: u32) -> Option<Failure> {
        if piece.is_empty() {
            return None;
        }
        let [begin, end] = [piece.start, piece.end].map(|n| self.first.wrapping_add_unsigned(n));
        // No library function sets errno to 0, so anything else afterwards is this piece's.
        errno::set(0);
        // SAFETY: the promise made to `new`; the schedule hands out each iteration once.
        unsafe { (self.body)(self.context, begin, end, worker.into()) };
        Some((piece.start, errno::get())).filter(|&(_, code)| code != 0)
    }
}

/// What the workers hand back. They write it only when there is news, which is rare.
#[derive(Default)]
struct Outcome {
    failure: Mutex<Option<Failure>>,
    flags: AtomicU32,
    /// The team's size, if libomp granted fewer threads than it was asked for.
    fewer_threads: OnceLock<u32>,
    /// The caller's time at work; then the sum and the greatest of the others' that are not brief.
    own_nanoseconds: AtomicU64,
    busy_nanoseconds: AtomicU64,
    longest_nanoseconds: AtomicU64,
}

/// Runs all of `work` on at most `workers` threads. Says how many libomp granted.
pub fn run(work: &Loop, team: &Team, workers: u32, caller: &mut Ambient) -> Result<u32, Alone> {
    let useful = u32::try_from(work.trips).unwrap_or(u32::MAX);
    let threads = workers.min(useful).clamp(1, team.limit());
    let owns_workers = team.libomp().owner() == Owner::Docc;
    let forked = Instant::now();
    let cold_start = ColdStart::detect(threads, forked);
    let (queue, outcome) = (Queue::default(), Outcome::default());

    team.libomp().fork(threads, {
        // By value, so that a worker fetches all it needs from adjacent cache lines.
        let (work, modes) = (*work, caller.float);
        let (cold_start, queue, outcome) = (cold_start.as_ref(), &queue, &outcome);
        move |worker, size| {
            if let Some(cold_start) = cold_start {
                cold_start.spread(worker, size);
            }
            if worker != 0 && owns_workers {
                worker::block_signals();
            } else if worker == 0 && size != threads {
                outcome.fewer_threads.get_or_init(|| size);
            }
            let started = Instant::now();
            outcome.collect(modes, || work.run_share(queue, worker, size));
            outcome.note_busy(worker, started.elapsed());
        }
    });

    let joined = Instant::now();
    worker::note_join(threads, joined);
    backoff::book(&outcome.sample(threads, joined - forked));
    let granted = match outcome.fewer_threads.get() {
        Some(1) => Err(Alone::OneThreadGranted),
        fewer => Ok(*fewer.unwrap_or(&threads)),
    };
    outcome.hand_to(caller);
    granted
}

impl Outcome {
    /// Runs `share` as the caller would. The thread may also serve the program's own regions, so
    /// it gets its own state back afterwards.
    fn collect(&self, caller: float::Environment, share: impl FnOnce() -> Option<Failure>) {
        let (own_errno, own_float) = (errno::get(), float::Environment::current());
        caller.install();
        let failure = share();
        let flags = float::Environment::current().flags();
        own_float.install();

        if flags != caller.flags() {
            self.flags.fetch_or(flags, Ordering::Relaxed);
        }
        if failure.is_some() {
            let mut last = self.failure.lock().unwrap_or_else(PoisonError::into_inner);
            *last = failure.max(*last);
        }
        errno::set(own_errno);
    }

    fn note_busy(&self, worker: u32, busy: Duration) {
        let nanoseconds = busy.as_nanos() as u64;
        if worker == 0 {
            self.own_nanoseconds.store(nanoseconds, Ordering::Relaxed);
        } else if busy >= BRIEF {
            self.busy_nanoseconds.fetch_add(nanoseconds, Ordering::Relaxed);
            self.longest_nanoseconds.fetch_max(nanoseconds, Ordering::Relaxed);
        }
    }

    fn sample(&self, threads: u32, taken: Duration) -> backoff::Sample {
        let [own, others, longest] =
            [&self.own_nanoseconds, &self.busy_nanoseconds, &self.longest_nanoseconds]
                .map(|time| Duration::from_nanos(time.load(Ordering::Relaxed)));
        let total = own + others.max(own.min(BRIEF) * (threads - 1));
        backoff::Sample { threads, total, longest: longest.max(own), taken }
    }

    fn hand_to(self, caller: &mut Ambient) {
        caller.float = caller.float.with_flags(self.flags.into_inner());
        if let Some((_, code)) = self.failure.into_inner().unwrap_or_else(PoisonError::into_inner) {
            caller.errno = code;
        }
    }
}
