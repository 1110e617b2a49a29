//! Gives loops fewer threads while more do not pay.
//!
//! When more threads are runnable than there are CPUs, a join waits a whole time slice for a worker
//! that is not running. So each fork is timed, and a thread that has lost more by its forks than it
//! has lately gained halves its teams, for many times as long as it lost.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// How much past gains can excuse.
const MOST_CREDIT: Duration = Duration::from_millis(24);
/// Enough to start the threads, and for one preemption.
const FIRST_CREDIT: Duration = Duration::from_millis(8);
/// What may be lost in finding out whether a rest can end.
const TRIAL_CREDIT: Duration = Duration::from_micros(500);
/// One fork loses no more than this: the process may have been stopped.
const MOST_LOSS: Duration = Duration::from_millis(6);
const REST_PER_LOSS: u32 = 10;
/// Each failed trial in a row doubles the rest, this many times.
const MOST_DOUBLINGS: u32 = 3;

#[derive(Clone, Copy)]
struct Account {
    credit: Duration,
    failures: u32,
}

impl Account {
    const NEW: Self = Self { credit: FIRST_CREDIT, failures: 0 };

    /// Books one fork. Says how long to rest, if the credit is used up.
    fn book(&mut self, with_half: Duration, taken: Duration) -> Option<Duration> {
        let loss = taken.saturating_sub(with_half).min(MOST_LOSS);
        let credit = (self.credit + with_half.saturating_sub(taken)).min(MOST_CREDIT);
        if let Some(credit) = credit.checked_sub(loss) {
            let failures = if credit == MOST_CREDIT { 0 } else { self.failures };
            *self = Self { credit, failures };
            return None;
        }
        let rest = (loss + TRIAL_CREDIT) * (REST_PER_LOSS << self.failures);
        *self = Self { credit: TRIAL_CREDIT, failures: (self.failures + 1).min(MOST_DOUBLINGS) };
        Some(rest)
    }
}

thread_local! {
    static ACCOUNT: Cell<Account> = const { Cell::new(Account::NEW) };
    /// The most threads that a team may have, and until when.
    static REST: Cell<Option<(u32, Instant)>> = const { Cell::new(None) };
}

/// The times of one fork.
pub struct Sample {
    pub threads: u32,
    /// How long the workers were busy, all together and the busiest.
    pub total: Duration,
    pub longest: Duration,
    pub taken: Duration,
}

pub fn book(sample: &Sample) {
    let mut account = ACCOUNT.get();
    let with_half = sample.total.min(2 * sample.longest);
    if let Some(rest) = account.book(with_half, sample.taken) {
        REST.set(Some(((sample.threads / 2).max(1), Instant::now() + rest)));
    }
    ACCOUNT.set(account);
}

/// The most threads that a loop should have now.
pub fn limit() -> u32 {
    REST.set(REST.get().filter(|&(_, until)| Instant::now() < until));
    REST.get().map_or(u32::MAX, |(threads, _)| threads)
}

pub fn end_rest() {
    REST.set(None);
}

/// A forked child earns its own record.
pub fn forget_after_fork() {
    ACCOUNT.set(Account::NEW);
    REST.set(None);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rests, in milliseconds, that follow `count` forks with these times in microseconds.
    fn rests(account: &mut Account, count: usize, with_half: u64, taken: u64) -> Vec<u128> {
        let [with_half, taken] = [with_half, taken].map(Duration::from_micros);
        (0..count).filter_map(|_| Some(account.book(with_half, taken)?.as_millis())).collect()
    }

    #[test]
    fn steady_losses_lengthen_the_rest_and_gains_reset_it() {
        let mut account = Account::NEW;
        assert_eq!(rests(&mut account, 7, 500, 4000), [40, 80, 160, 320, 320]);
        assert_eq!(rests(&mut account, 100, 1000, 500), []);
        assert_eq!(rests(&mut account, 7, 500, 4000), [40]);
    }

    #[test]
    fn many_small_gains_do_not_excuse_a_few_large_losses() {
        let mut account = Account::NEW;
        let round =
            |_| [rests(&mut account, 10, 200, 100), rests(&mut account, 1, 200, 4200)].concat();
        assert!(!(0..4).flat_map(round).collect::<Vec<_>>().is_empty());
    }

    #[test]
    fn teams_are_halved_until_they_pay() {
        let lose_with = |threads: u32| {
            let longest = Duration::from_micros(100);
            let sample = Sample { threads, total: longest * threads, longest, taken: 50 * longest };
            (0..2).for_each(|_| book(&sample));
            REST.get().map(|(threads, _)| threads)
        };
        assert_eq!(limit(), u32::MAX);
        assert_eq!([64, 32, 5, 2].map(lose_with), [32, 16, 2, 1].map(Some));
    }

    #[test]
    fn one_long_preemption_starts_no_rest() {
        let mut account = Account::NEW;
        assert_eq!(rests(&mut account, 1, 20, 50_000), []);
    }
}
