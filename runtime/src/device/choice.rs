//! Estimates whether a call is faster on a device or on the host. Times are in nanoseconds.

use std::sync::atomic::{AtomicU64, Ordering};

use super::plan::Range;
use crate::affinity::CpuSet;

/// One thread of the host does this much work in that much time.
const HOST_WORK: u64 = 200_000;
const HOST_TIME: u64 = 17_000;
/// The work for which the host adds a thread.
const WORK_PER_THREAD: u64 = 100_000;
/// What each further thread adds to the speed of the first.
const THREAD_GAIN_PERCENT: u64 = 70;

/// Loading the driver, making a context and compiling the first module.
const START_UP: u64 = 500_000_000;
/// Opening and closing a session, with its last wait.
const SESSION: u64 = 15_000;
const LAUNCH: u64 = 4_000;
/// One copy in either direction, or one fetch, apart from its bytes.
const COPY: u64 = 10_000;
/// Gathering or scattering one row, apart from its bytes.
const ROW: u64 = 50;
/// These include the passes over the host's memory.
const BYTES_IN_PER_MICROSECOND: u64 = 12_000;
const BYTES_OUT_PER_MICROSECOND: u64 = 8_000;
/// With all of the device's threads busy.
const DEVICE_WORK_PER_MICROSECOND: u64 = 2_000_000;
/// On one of its threads.
const CHAIN_WORK_PER_MICROSECOND: u64 = 400;

/// CUDA silently drops what overflows its print buffer.
const MAX_LINES: i64 = 2048;
const HANDFUL: i64 = 8;

/// `struct docc_estimate`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Estimate {
    host: i64,
    device: i64,
    chain: i64,
    launches: i64,
    fetches: i64,
    prints: i64,
}

impl Estimate {
    pub fn prints(&self) -> bool {
        self.prints != 0
    }

    pub fn overflows_output(&self) -> bool {
        self.prints > MAX_LINES
    }

    /// Programs make such calls by the million, so even `DOCC_MIN_WORK=0` leaves them to the host.
    pub fn is_a_handful(&self) -> bool {
        (1..HANDFUL).contains(&self.host)
    }
}

/// The time that the device would save, if any.
pub fn saving(estimate: &Estimate, ranges: &[Range], cpus: u64) -> Option<u64> {
    let saving = host_time(estimate, cpus).saturating_sub(device_time(estimate, ranges));
    (saving > 0).then_some(saving)
}

fn host_time(estimate: &Estimate, cpus: u64) -> u64 {
    let threads = (count(estimate.host) / WORK_PER_THREAD).min(cpus).max(1);
    let speed_percent = 100 + (threads - 1) * THREAD_GAIN_PERCENT;
    scale(count(estimate.host), HOST_TIME * 100, HOST_WORK * speed_percent)
}

fn device_time(estimate: &Estimate, ranges: &[Range]) -> u64 {
    let busy = at_rate(count(estimate.device), DEVICE_WORK_PER_MICROSECOND);
    let waiting = at_rate(count(estimate.chain), CHAIN_WORK_PER_MICROSECOND);
    let launches = count(estimate.launches).saturating_mul(LAUNCH);
    let fetches = count(estimate.fetches).saturating_mul(COPY);
    let times = [SESSION, busy.max(waiting), launches, fetches];
    ranges.iter().map(transfer_time).chain(times).fold(0, u64::saturating_add)
}

fn transfer_time(range: &Range) -> u64 {
    let rows = range.row_count();
    let bytes = count(range.bytes).saturating_mul(rows);
    let one_way = |is_copied: bool, rate| match is_copied && bytes > 0 {
        true => at_rate(bytes, rate).saturating_add(rows.saturating_mul(ROW)).saturating_add(COPY),
        false => 0,
    };
    one_way(range.is_read() || !range.is_wholly_written(), BYTES_IN_PER_MICROSECOND)
        .saturating_add(one_way(range.is_written(), BYTES_OUT_PER_MICROSECOND))
}

fn count(value: i64) -> u64 {
    value.max(0).unsigned_abs()
}

fn at_rate(amount: u64, per_microsecond: u64) -> u64 {
    scale(amount, 1000, per_microsecond)
}

fn scale(value: u64, times: u64, over: u64) -> u64 {
    (u128::from(value) * u128::from(times) / u128::from(over)).try_into().unwrap_or(u64::MAX)
}

/// The time that a device would have saved so far, had it been started.
pub struct Missed(AtomicU64);

pub static MISSED: Missed = Missed(AtomicU64::new(0));

impl Missed {
    /// Adds a call's saving.
    pub fn repays_start_up(&self, saving: u64) -> bool {
        let saving = saving.min(START_UP);
        self.0.fetch_add(saving, Ordering::Relaxed).saturating_add(saving) >= START_UP
    }
}

/// How many threads the host would use. Asking libomp would start it.
pub fn cpus() -> u64 {
    static KNOWN: AtomicU64 = AtomicU64::new(0);
    if KNOWN.load(Ordering::Relaxed) == 0 {
        let allowed = CpuSet::current().map_or(u64::MAX, |set| set.count().into());
        let requested = std::env::var("OMP_NUM_THREADS").ok();
        let requested = requested.and_then(|list| list.split(',').next()?.trim().parse().ok());
        KNOWN.store(requested.unwrap_or(allowed).min(allowed).clamp(1, 256), Ordering::Relaxed);
    }
    KNOWN.load(Ordering::Relaxed)
}

#[cfg(test)]
mod tests {
    use super::super::plan::{READ, WHOLLY, WRITTEN};
    use super::*;

    /// 85 ms on one thread of the host.
    const HEAVY: Estimate = Estimate {
        host: 1_000_000_000,
        device: 1_000_000_000,
        chain: 1000,
        launches: 1,
        fetches: 0,
        prints: 0,
    };

    fn range(bytes: i64, flags: u64) -> Range {
        Range { bytes, flags, ..Range::default() }
    }

    #[test]
    fn each_cost_alone_can_keep_a_call_on_the_host() {
        assert!(saving(&HEAVY, &[range(1 << 20, READ)], 1).is_some());
        let costly = [
            Estimate { device: i64::MAX, ..HEAVY },
            Estimate { chain: HEAVY.host, ..HEAVY },
            Estimate { launches: 1_000_000, ..HEAVY },
            Estimate { fetches: i64::MAX, ..HEAVY },
        ];
        assert_eq!(costly.map(|estimate| saving(&estimate, &[], 1)), [None; 4]);
        let rows = Range { rows: 100_000_000, row_stride: 8, ..range(1, READ) };
        for range in [range(10 << 30, READ), range(i64::MAX, WRITTEN), rows] {
            assert_eq!(saving(&HEAVY, &[range, range], 1), None);
        }
    }

    #[test]
    fn more_cpus_and_more_copies_leave_less_to_save() {
        let saved = |flags, cpus| saving(&HEAVY, &[range(1 << 20, flags)], cpus).unwrap();
        assert!(saved(READ, 8) < saved(READ, 1) / 2);
        assert!(saved(WRITTEN, 1) < saved(WRITTEN | WHOLLY, 1));
        assert_eq!(saved(WRITTEN, 1), saved(WRITTEN | WHOLLY | READ, 1));
    }

    #[test]
    fn savings_add_up_to_the_start_up() {
        let missed = Missed(AtomicU64::new(0));
        let repaid =
            [START_UP / 2, START_UP / 4, START_UP / 2].map(|one| missed.repays_start_up(one));
        assert_eq!(repaid, [false, false, true]);
        assert!(Missed(AtomicU64::new(0)).repays_start_up(u64::MAX));
    }
}
