//! Splits a loop's iterations, numbered from 0, among a team.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Balance {
    /// Iterations cost the same.
    Even,
    Uneven,
}

/// A worker's one piece of an even loop. It depends on nothing else, so that on each call a worker
/// finds the same data in its cache.
pub fn even_piece(trips: u64, worker: u32, team: u32) -> Range<u64> {
    let (size, longer) = (trips / u64::from(team), trips % u64::from(team));
    let start = |worker: u64| worker * size + worker.min(longer);
    start(worker.into())..start(u64::from(worker) + 1)
}

/// The iterations of an uneven loop that nobody has taken yet. It fills a pair of cache lines, so
/// that taking a piece does not evict what the workers only read.
#[repr(align(128))]
#[derive(Default)]
pub struct Queue {
    next: AtomicU64,
}

impl Queue {
    /// No piece exceeds this fraction of a worker's share, in case it holds the costly iterations.
    const PIECES_PER_WORKER: u64 = 16;
    /// Pieces shrink by up to this factor near the end, so that the workers finish together.
    const TAPER: u64 = 8;

    /// The next piece, in order of iteration.
    pub fn take(&self, trips: u64, team: u32) -> Option<Range<u64>> {
        let team = u64::from(team);
        let largest = (trips / (Self::PIECES_PER_WORKER * team)).max(1);
        let end_of = |start: u64| {
            let left = trips - start;
            start + (left / (2 * team)).clamp(largest.div_ceil(Self::TAPER), largest).min(left)
        };
        let advance = |start| (start < trips).then(|| end_of(start));
        let start = self.next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
        Some(start..end_of(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIPS: [u64; 9] = [0, 1, 2, 7, 31, 1000, 4097, 1 << 62, u64::MAX];
    const TEAMS: [u32; 5] = [1, 2, 3, 5, 256];

    fn uneven_pieces(trips: u64, team: u32) -> Vec<Range<u64>> {
        let queue = Queue::default();
        std::iter::from_fn(|| queue.take(trips, team)).collect()
    }

    fn check_covers(pieces: &[Range<u64>], trips: u64) {
        let end = pieces.iter().fold(0, |reached, piece| {
            assert_eq!(piece.start, reached);
            piece.end
        });
        assert_eq!(end, trips);
    }

    #[test]
    fn even_pieces_cover_the_loop_and_differ_by_one_at_most() {
        for (trips, team) in TRIPS.into_iter().flat_map(|trips| TEAMS.map(|team| (trips, team))) {
            let pieces: Vec<_> = (0..team).map(|worker| even_piece(trips, worker, team)).collect();
            check_covers(&pieces, trips);
            let least = trips / u64::from(team);
            assert!(pieces.iter().all(|piece| piece.end - piece.start - least <= 1));
        }
    }

    #[test]
    fn uneven_pieces_cover_the_loop_and_stay_few() {
        for (trips, team) in TRIPS.into_iter().flat_map(|trips| TEAMS.map(|team| (trips, team))) {
            let pieces = uneven_pieces(trips, team);
            check_covers(&pieces, trips);
            assert!(pieces.iter().all(|piece| !piece.is_empty()));
            assert!(pieces.len() <= 32 * team as usize, "{trips} trips, {team} workers");
        }
    }

    #[test]
    fn few_uneven_iterations_go_one_at_a_time() {
        assert_eq!(uneven_pieces(60, 4).len(), 60);
    }

    #[test]
    fn triangular_loops_balance_within_three_percent() {
        let trips = 2000;
        let costs: [fn(u64) -> u64; 2] = [|row| row, |row| 2000 - row];
        for (cost, team) in costs.into_iter().flat_map(|cost| [2, 5, 16].map(|team| (cost, team))) {
            let mut busy_until = vec![0; team as usize];
            for piece in uneven_pieces(trips, team) {
                *busy_until.iter_mut().min().unwrap() += piece.map(cost).sum::<u64>();
            }
            let ideal = (0..trips).map(cost).sum::<u64>() / u64::from(team);
            assert!(busy_until.iter().all(|&time| time * 100 <= ideal * 103), "{busy_until:?}");
        }
    }
}
