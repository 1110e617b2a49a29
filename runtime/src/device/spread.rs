//! Shares a long pass over memory among threads: one alone is slower than the bus to a device.

use std::ffi::c_void;
use std::ops::Range;

use crate::ambient::Ambient;
use crate::parallel::{self, Loop};
use crate::schedule::Balance;
use crate::{float, team};

/// Pieces start at multiples of this, and so split no granule.
const STEP: usize = 64 << 10;
const BYTES_PER_THREAD: usize = 1 << 20;
/// More would only wait for memory.
const MOST_THREADS: usize = 16;

/// Calls `task` on pieces that make up `0..bytes`.
pub fn spread<F: Fn(Range<usize>) + Sync>(bytes: usize, task: F) {
    unsafe extern "C" fn body<F: Fn(Range<usize>)>(
        context: *mut c_void,
        begin: i64,
        end: i64,
        _: i64,
    ) {
        // SAFETY: the context is `shared`, which outlives the loop.
        let (bytes, task) = unsafe { &*context.cast::<(usize, &F)>() };
        task(begin as usize * STEP..(end as usize * STEP).min(*bytes));
    }
    let wanted = (bytes / BYTES_PER_THREAD).min(MOST_THREADS) as u32;
    let mut caller = Ambient { errno: 0, float: float::Environment::current() };
    let Some(team) = (wanted > 1).then(|| team::available(caller.float).ok()).flatten() else {
        return task(0..bytes);
    };
    let mut shared = (bytes, &task);
    let steps = 0..bytes.div_ceil(STEP) as i64;
    // SAFETY: `body` takes this context, and `task` may run on several threads at once.
    let work = unsafe { Loop::new(body::<F>, (&raw mut shared).cast(), steps, Balance::Even) };
    // The error only says why it ran on one thread.
    let _ = parallel::run(&work, &team, wanted.min(team.limit()), &mut caller);
}
