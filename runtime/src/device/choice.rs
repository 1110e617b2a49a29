//! Estimates whether a call is faster on a device or on the host. Times are in nanoseconds.

use std::sync::atomic::{AtomicU64, Ordering};

use super::driver::Kind;
use super::plan::Range;
use crate::affinity::CpuSet;

/// One thread of the host does this much work in that much time.
const HOST_WORK: u64 = 200_000;
const HOST_TIME: u64 = 17_000;
/// The work for which the host adds a thread.
const WORK_PER_THREAD: u64 = 100_000;
/// What each further thread adds to the speed of the first.
const THREAD_GAIN_PERCENT: u64 = 70;

/// Gathering or scattering one row, apart from its bytes.
const ROW: u64 = 50;

pub struct Rates {
    /// Loading the driver, making a context and compiling the first module.
    start_up: u64,
    /// Opening and closing a session, with its last wait.
    session: u64,
    launch: u64,
    /// One copy in either direction, or one fetch, apart from its bytes.
    copy: u64,
    /// These include the passes over the host's memory.
    bytes_in_per_microsecond: u64,
    bytes_out_per_microsecond: u64,
    /// With all of the device's threads busy, and on one of them.
    work_per_microsecond: u64,
    chain_work_per_microsecond: u64,
    most_lines: i64,
}

const GPU: Rates = Rates {
    start_up: 500_000_000,
    session: 15_000,
    launch: 4_000,
    copy: 10_000,
    bytes_in_per_microsecond: 12_000,
    bytes_out_per_microsecond: 8_000,
    work_per_microsecond: 2_000_000,
    chain_work_per_microsecond: 400,
    // CUDA silently drops what overflows its print buffer.
    most_lines: 2048,
};

/// 64 cores at 1 GHz, whose work counts hundredths of a cycle. Data passes through the worker, and
/// each launch sets every core up anew.
const WORMHOLE: Rates = Rates {
    start_up: 10_000_000_000,
    session: 100_000,
    launch: 2_000_000,
    copy: 100_000,
    bytes_in_per_microsecond: 800,
    bytes_out_per_microsecond: 300,
    work_per_microsecond: 6_400_000,
    chain_work_per_microsecond: 100_000,
    most_lines: 1 << 16,
};

impl Rates {
    pub fn of(kind: Kind) -> &'static Rates {
        if kind == Kind::Tenstorrent { &WORMHOLE } else { &GPU }
    }
}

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

    pub fn overflows_output(&self, kind: Kind) -> bool {
        self.prints > Rates::of(kind).most_lines
    }

    /// Programs make such calls by the million, so even `DOCC_MIN_WORK=0` leaves them to the host.
    pub fn is_a_handful(&self) -> bool {
        (1..HANDFUL).contains(&self.host)
    }
}

/// The time that the device would save, if any.
pub fn saving(rates: &Rates, estimate: &Estimate, ranges: &[Range], cpus: u64) -> Option<u64> {
    let saving = host_time(estimate, cpus).saturating_sub(device_time(rates, estimate, ranges));
    (saving > 0).then_some(saving)
}

fn host_time(estimate: &Estimate, cpus: u64) -> u64 {
    let threads = (count(estimate.host) / WORK_PER_THREAD).min(cpus).max(1);
    let speed_percent = 100 + (threads - 1) * THREAD_GAIN_PERCENT;
    scale(count(estimate.host), HOST_TIME * 100, HOST_WORK * speed_percent)
}

fn device_time(rates: &Rates, estimate: &Estimate, ranges: &[Range]) -> u64 {
    let busy = at_rate(count(estimate.device), rates.work_per_microsecond);
    let waiting = at_rate(count(estimate.chain), rates.chain_work_per_microsecond);
    let launches = count(estimate.launches).saturating_mul(rates.launch);
    let fetches = count(estimate.fetches).saturating_mul(rates.copy);
    let times = [rates.session, busy.max(waiting), launches, fetches];
    ranges.iter().map(|range| transfer_time(rates, range)).chain(times).fold(0, u64::saturating_add)
}

fn transfer_time(rates: &Rates, range: &Range) -> u64 {
    let rows = range.row_count();
    let bytes = count(range.bytes).saturating_mul(rows);
    let one_way = |is_copied: bool, rate| match is_copied && bytes > 0 {
        true => {
            at_rate(bytes, rate).saturating_add(rows.saturating_mul(ROW)).saturating_add(rates.copy)
        }
        false => 0,
    };
    one_way(range.is_read() || !range.is_wholly_written(), rates.bytes_in_per_microsecond)
        .saturating_add(one_way(range.is_written(), rates.bytes_out_per_microsecond))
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
    pub fn repays_start_up(&self, rates: &Rates, saving: u64) -> bool {
        let saving = saving.min(rates.start_up);
        self.0.fetch_add(saving, Ordering::Relaxed).saturating_add(saving) >= rates.start_up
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
        assert!(saving(&GPU, &HEAVY, &[range(1 << 20, READ)], 1).is_some());
        let costly = [
            Estimate { device: i64::MAX, ..HEAVY },
            Estimate { chain: HEAVY.host, ..HEAVY },
            Estimate { launches: 1_000_000, ..HEAVY },
            Estimate { fetches: i64::MAX, ..HEAVY },
        ];
        assert_eq!(costly.map(|estimate| saving(&GPU, &estimate, &[], 1)), [None; 4]);
        let rows = Range { rows: 100_000_000, row_stride: 8, ..range(1, READ) };
        for range in [range(10 << 30, READ), range(i64::MAX, WRITTEN), rows] {
            assert_eq!(saving(&GPU, &HEAVY, &[range, range], 1), None);
        }
    }

    #[test]
    fn more_cpus_and_more_copies_leave_less_to_save() {
        let saved = |flags, cpus| saving(&GPU, &HEAVY, &[range(1 << 20, flags)], cpus).unwrap();
        assert!(saved(READ, 8) < saved(READ, 1) / 2);
        assert!(saved(WRITTEN, 1) < saved(WRITTEN | WHOLLY, 1));
        assert_eq!(saved(WRITTEN, 1), saved(WRITTEN | WHOLLY | READ, 1));
    }

    #[test]
    fn savings_add_up_to_the_start_up() {
        let missed = Missed(AtomicU64::new(0));
        let repaid = [GPU.start_up / 2, GPU.start_up / 4, GPU.start_up / 2]
            .map(|one| missed.repays_start_up(&GPU, one));
        assert_eq!(repaid, [false, false, true]);
        assert!(Missed(AtomicU64::new(0)).repays_start_up(&GPU, u64::MAX));
    }
}
