//! Keeps short loops on the calling thread while threads do not pay.
//!
//! When more threads are runnable than there are CPUs, a join waits for workers that are not
//! running, and a fork costs ten times what a short loop does. So a sample of forks is timed, and
//! a thread that keeps losing by them rests from forking, for longer each time.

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
    fn book(&mut self, serial: Duration, parallel: Duration) -> Option<Duration> {
        let gain = serial.as_nanos() as i128 - parallel.as_nanos() as i128;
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
    static RESTING_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) };
}

/// Counts a fork, and says whether to time it.
pub fn should_sample() -> bool {
    FORKS.set((FORKS.get() + 1) % SAMPLE_PERIOD);
    FORKS.get() == 0
}

/// Books a fork that took `parallel`, in which the workers were busy for `serial` in all.
pub fn book(serial: Duration, parallel: Duration) {
    let mut account = ACCOUNT.get();
    if let Some(rest) = account.book(serial, parallel) {
        RESTING_UNTIL.set(Some(Instant::now() + rest));
    }
    ACCOUNT.set(account);
}

pub fn is_resting() -> bool {
    let until = RESTING_UNTIL.get().filter(|&until| Instant::now() < until);
    RESTING_UNTIL.set(until);
    until.is_some()
}

/// A forked child earns its own record.
pub fn forget_after_fork() {
    ACCOUNT.set(Account::NEW);
    RESTING_UNTIL.set(None);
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
    fn one_long_preemption_starts_no_rest() {
        let mut account = Account::NEW;
        assert_eq!(rests(&mut account, 1, 20, 50_000), []);
    }
}
