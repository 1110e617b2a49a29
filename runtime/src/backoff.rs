//! Gives short loops fewer threads while more do not pay.
//!
//! When more threads are runnable than there are CPUs, a join waits for workers that are not
//! running, and a fork costs ten times what a short loop does. So a sample of forks is timed, and
//! a thread that keeps losing by them halves its teams for a while, and for longer each time.

use std::cell::Cell;
use std::time::{Duration, Instant};

/// A prime, so that a program's cycle of loops does not hide some of them.
const SAMPLE_PERIOD: u32 = 7;
/// The loss over sampled forks, in nanoseconds, that starts a rest.
const MOST_DEBT: i64 = 150_000;
/// What one fork can add to the debt: a single preemption is no evidence.
const MOST_LOSS: i64 = MOST_DEBT / 3;
/// How much past gains can excuse.
const MOST_CREDIT: i64 = 500_000;
const SHORTEST_REST: Duration = Duration::from_millis(2);
const LONGEST_REST: Duration = Duration::from_millis(256);

#[derive(Clone, Copy)]
struct Account {
    balance: i64,
    next_rest: Duration,
}

impl Account {
    const NEW: Self = Self { balance: 0, next_rest: SHORTEST_REST };

    /// Books one fork. Says how long to rest, if the debt has grown too large.
    fn book(&mut self, with_half: Duration, taken: Duration) -> Option<Duration> {
        let gain = with_half.as_nanos() as i128 - taken.as_nanos() as i128;
        self.balance += gain.clamp((-MOST_LOSS).into(), MOST_CREDIT.into()) as i64;
        if self.balance >= MOST_CREDIT {
            *self = Self { balance: MOST_CREDIT, ..Self::NEW };
        }
        if self.balance > -MOST_DEBT {
            return None;
        }
        let rest = self.next_rest;
        *self = Self { balance: 0, next_rest: (2 * rest).min(LONGEST_REST) };
        Some(rest)
    }
}

thread_local! {
    static FORKS: Cell<u32> = const { Cell::new(0) };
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

/// Counts a fork, and says whether to time it.
pub fn should_sample() -> bool {
    FORKS.set((FORKS.get() + 1) % SAMPLE_PERIOD);
    FORKS.get() == 0
}

pub fn book(sample: &Sample) {
    let mut account = ACCOUNT.get();
    let with_half = sample.total.min(2 * sample.longest);
    if let Some(rest) = account.book(with_half, sample.taken) {
        REST.set(Some(((sample.threads / 2).max(1), Instant::now() + rest)));
    }
    ACCOUNT.set(account);
}

/// The most threads that a short loop should have now.
pub fn limit() -> u32 {
    REST.set(REST.get().filter(|&(_, until)| Instant::now() < until));
    REST.get().map_or(u32::MAX, |(threads, _)| threads)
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
    fn rests(account: &mut Account, count: usize, serial: u64, parallel: u64) -> Vec<u128> {
        let [serial, parallel] = [serial, parallel].map(Duration::from_micros);
        (0..count).filter_map(|_| Some(account.book(serial, parallel)?.as_millis())).collect()
    }

    #[test]
    fn steady_losses_lengthen_the_rest_and_gains_reset_it() {
        let mut account = Account::NEW;
        assert_eq!(rests(&mut account, 27, 20, 100), [2, 4, 8, 16, 32, 64, 128, 256, 256]);
        assert_eq!(rests(&mut account, 100, 20, 11), []);
        assert_eq!(rests(&mut account, 13, 20, 100), [2]);
    }

    #[test]
    fn teams_are_halved_until_they_pay() {
        let lose_with = |threads: u32| {
            // Long enough to outlast the test.
            ACCOUNT.set(Account { balance: 0, next_rest: Duration::from_secs(600) });
            let longest = Duration::from_micros(100);
            let sample = Sample { threads, total: longest * threads, longest, taken: 30 * longest };
            (0..3).for_each(|_| book(&sample));
            limit()
        };
        assert_eq!(limit(), u32::MAX);
        assert_eq!([64, 32, 5, 2].map(lose_with), [32, 16, 2, 1]);
    }

    #[test]
    fn one_long_preemption_starts_no_rest() {
        let mut account = Account::NEW;
        assert_eq!(rests(&mut account, 1, 20, 50_000), []);
    }
}
