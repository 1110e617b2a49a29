//! What `DOCC_PROFILE=1` counts and prints.
//!
//! Records own their text and are never freed, since the library that holds a region may be
//! unloaded before the report. A forked child abandons its parent's ledger, locks and all.

use std::ffi::{CStr, CString};
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use crate::lock::lock;
use crate::message::say;
use crate::per_process::Slot;
use crate::team::Alone;
use crate::trace;

/// This process's records, in order of first call.
#[derive(Default)]
struct Ledger(Mutex<Vec<&'static Record>>);

static LEDGER: Slot<Ledger> = Slot::new();

/// The stub has calls counted for a trace too.
static IS_SILENT: AtomicBool = AtomicBool::new(false);

pub fn read_setting() {
    let is_on = |name| std::env::var(name).is_ok_and(|value| value == "1");
    let is_asked = is_on("DOCC_PROFILE") || is_on("DOCC_VERIFY");
    let is_traced = std::env::var_os("DOCC_TRACE").is_some_and(|value| !value.is_empty());
    IS_SILENT.store(is_traced && !is_asked, Ordering::Relaxed);
}

/// The calls of all regions with one label: copies of an inline function, or of a library that was
/// loaded twice, share a record.
pub struct Record {
    ledger: &'static Ledger,
    label: String,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    optimised_calls: u64,
    nanoseconds: u64,
    most_threads: u32,
    why_alone: Option<Alone>,
    refusals: Vec<(CString, u64)>,
    usage: Usage,
    device: &'static str,
    /// Under `DOCC_VERIFY`.
    same_calls: u64,
    different_calls: u64,
    unverified: Option<CString>,
}

/// What calls that succeeded on a device did there.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub launches: u64,
    pub kernel_nanoseconds: u64,
    pub transfer_nanoseconds: u64,
    pub bytes_in: u64,
    pub bytes_out: u64,
}

/// How the label of a region that runs on a device ends.
const OFFLOADED: &str = ": Offloaded";

/// The record of the region whose `state` this is.
pub fn record(state: &AtomicPtr<Record>, label: impl FnOnce() -> String) -> &'static Record {
    let ledger = LEDGER.get();
    // SAFETY: nothing is stored there but the leaked record below.
    let known = unsafe { state.load(Ordering::Acquire).as_ref() };
    if let Some(record) = known.filter(|record| ptr::eq(record.ledger, ledger)) {
        return record;
    }
    let label = label();
    let mut records = lock(&ledger.0);
    let record =
        records.iter().copied().find(|record| record.label == label).unwrap_or_else(|| {
            let record = Box::leak(Box::new(Record { ledger, label, counts: Mutex::default() }));
            records.push(record);
            record
        });
    state.store(ptr::from_ref(record).cast_mut(), Ordering::Release);
    record
}

impl Record {
    pub fn label(&self) -> &str {
        &self.label
    }

    /// Returns whether no call before this one differed.
    pub fn count_verified(&self, is_same: bool) -> bool {
        let counts = &mut *lock(&self.counts);
        let is_first = counts.different_calls == 0;
        *if is_same { &mut counts.same_calls } else { &mut counts.different_calls } += 1;
        is_first
    }

    pub fn note_unverified(&self, obstacle: &CStr) {
        lock(&self.counts).unverified.get_or_insert_with(|| obstacle.into());
    }

    pub fn count_optimised(&self, nanoseconds: u64) {
        let mut counts = lock(&self.counts);
        counts.optimised_calls += 1;
        counts.nanoseconds += nanoseconds;
    }

    pub fn count_original(&self, refusal: &CStr) {
        let refusals = &mut lock(&self.counts).refusals;
        match refusals.iter_mut().find(|(known, _)| known.as_c_str() == refusal) {
            Some((_, calls)) => *calls += 1,
            None => refusals.push((refusal.into(), 1)),
        }
    }

    pub fn note_device(&self, device: &'static str, usage: Usage) {
        let mut counts = lock(&self.counts);
        counts.device = device;
        counts.usage.launches += usage.launches;
        counts.usage.kernel_nanoseconds += usage.kernel_nanoseconds;
        counts.usage.transfer_nanoseconds += usage.transfer_nanoseconds;
        counts.usage.bytes_in += usage.bytes_in;
        counts.usage.bytes_out += usage.bytes_out;
    }

    pub fn note_team(&self, threads: Result<u32, Alone>) {
        let mut counts = lock(&self.counts);
        match threads {
            Ok(threads) => counts.most_threads = counts.most_threads.max(threads),
            Err(why) => counts.why_alone = Some(why),
        }
    }
}

impl Counts {
    /// One line for each path that was taken.
    fn paths(&self) -> impl Iterator<Item = String> {
        let optimised = (self.optimised_calls > 0).then(|| {
            let (calls, threads) = (self.optimised_calls, self.most_threads.max(1));
            let seconds = seconds(self.nanoseconds);
            let why = self.why_alone.filter(|_| threads == 1);
            let why = why.map_or(String::new(), |why| format!(" ({why})"));
            format!("optimised, calls={calls} seconds={seconds} threads={threads}{why}")
        });
        optimised.into_iter().chain(self.refused("original"))
    }

    /// As [`Self::paths`], for a region that runs on a device.
    fn device_paths(&self) -> impl Iterator<Item = String> {
        let offloaded = (self.optimised_calls > 0).then(|| {
            let Usage { launches, bytes_in, bytes_out, .. } = self.usage;
            format!(
                "device, calls={} seconds={} launches={launches} kernel_seconds={} \
                 transfer_seconds={} bytes_in={bytes_in} bytes_out={bytes_out} ({})",
                self.optimised_calls,
                seconds(self.nanoseconds),
                seconds(self.usage.kernel_nanoseconds),
                seconds(self.usage.transfer_nanoseconds),
                self.device,
            )
        });
        offloaded.into_iter().chain(self.refused("host"))
    }

    fn verification(&self) -> impl Iterator<Item = String> {
        let (same, different) = (self.same_calls, self.different_calls);
        let compared =
            (same + different > 0).then(|| format!("verified, same={same} different={different}"));
        let skipped =
            self.unverified.iter().map(|why| format!("not verified ({})", why.to_string_lossy()));
        compared.into_iter().chain(skipped)
    }

    fn refused(&self, path: &str) -> impl Iterator<Item = String> {
        self.refusals.iter().map(move |(refusal, calls)| {
            format!("{path} ({}), calls={calls}", refusal.to_string_lossy())
        })
    }
}

fn seconds(nanoseconds: u64) -> String {
    let microseconds = nanoseconds / 1000;
    format!("{}.{:06}", microseconds / 1_000_000, microseconds % 1_000_000)
}

/// Prints the calls that have not been printed yet.
pub fn report() {
    trace::flush();
    let Some(ledger) = LEDGER.existing().filter(|_| !IS_SILENT.load(Ordering::Relaxed)) else {
        return;
    };
    for record in lock(&ledger.0).iter() {
        let counts = std::mem::take(&mut *lock(&record.counts));
        let print = |path| say(&format!("{}: {path}", record.label));
        if record.label.ends_with(OFFLOADED) {
            counts.device_paths().for_each(print);
        } else {
            counts.paths().for_each(print);
        }
        counts.verification().for_each(print);
    }
}

pub fn forget_after_fork() {
    LEDGER.abandon();
}

/// Nanoseconds on the monotonic clock. `Instant` has no form that can cross the C interface.
pub fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec.unsigned_abs() * 1_000_000_000 + time.tv_nsec.unsigned_abs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_is_given_only_if_no_call_had_threads() {
        let mut counts = Counts {
            optimised_calls: 3,
            nanoseconds: 2_012_345_678,
            why_alone: Some(Alone::Nested),
            ..Counts::default()
        };
        assert_eq!(
            counts.paths().collect::<Vec<_>>(),
            ["optimised, calls=3 seconds=2.012345 threads=1 (inside a parallel region)"]
        );
        counts.most_threads = 2;
        assert_eq!(
            counts.paths().collect::<Vec<_>>(),
            ["optimised, calls=3 seconds=2.012345 threads=2"]
        );
    }
}
