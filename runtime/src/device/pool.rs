//! Keeps idle buffers for later calls, since allocating one can take longer than a kernel.

use std::collections::VecDeque;
use std::sync::Mutex;

use crate::lock::lock;

const MOST_BUFFERS: usize = 64;
/// Sizes from here up are rounded, so that a slowly growing array finds its last buffer.
const ROUNDED_FROM: usize = 1 << 20;

pub trait Buffer {
    fn capacity(&self) -> usize;
}

pub struct Pool<B> {
    /// The longest idle first.
    idle: Mutex<VecDeque<B>>,
    most_bytes: usize,
}

/// What to allocate for `bytes`: at most an eighth more, and never nothing.
pub fn capacity_for(bytes: usize) -> usize {
    if bytes < ROUNDED_FROM {
        bytes.max(1)
    } else {
        bytes.next_multiple_of(1 << (bytes.ilog2() - 3))
    }
}

impl<B: Buffer> Pool<B> {
    pub fn new(most_bytes: usize) -> Self {
        Self { idle: Mutex::default(), most_bytes }
    }

    /// The smallest buffer that holds `bytes`, unless most of it would be wasted.
    pub fn take(&self, bytes: usize) -> Option<B> {
        let mut idle = lock(&self.idle);
        let fitting = bytes..=bytes.max(1).saturating_mul(2);
        let sizes = idle.iter().map(B::capacity).enumerate();
        let (best, _) =
            sizes.filter(|(_, size)| fitting.contains(size)).min_by_key(|&(_, size)| size)?;
        idle.remove(best)
    }

    /// Returns those that no longer fit, for the caller to free.
    #[must_use]
    pub fn put(&self, buffers: impl IntoIterator<Item = B>) -> Vec<B> {
        let mut idle = lock(&self.idle);
        idle.extend(buffers);
        let mut bytes: usize = idle.iter().map(B::capacity).sum();
        let mut evicted = Vec::new();
        while (bytes > self.most_bytes || idle.len() > MOST_BUFFERS)
            && let Some(oldest) = idle.pop_front()
        {
            bytes -= oldest.capacity();
            evicted.push(oldest);
        }
        evicted
    }

    #[must_use]
    pub fn drain(&self) -> Vec<B> {
        lock(&self.idle).drain(..).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Buffer for usize {
        fn capacity(&self) -> usize {
            *self
        }
    }

    #[test]
    fn the_oldest_buffers_go_and_the_tightest_is_taken() {
        let pool = Pool::new(1000);
        assert_eq!(pool.put([500, 400, 150, 100, 90]), [500]);
        assert_eq!([95, 95, 95].map(|bytes| pool.take(bytes)), [Some(100), Some(150), None]);
        assert_eq!(pool.drain(), [400, 90]);
    }
}
