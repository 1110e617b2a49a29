//! Seeded choices through a shared reference, so that one can be made inside a call's arguments.

use std::cell::RefCell;

pub struct Dice(RefCell<fastrand::Rng>);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(RefCell::new(fastrand::Rng::with_seed(seed)))
    }

    /// Both ends are included.
    pub fn between(&self, low: i64, high: i64) -> i64 {
        self.0.borrow_mut().i64(low..=high)
    }

    pub fn below(&self, count: usize) -> usize {
        self.between(0, count as i64 - 1) as usize
    }

    pub fn percent(&self, chance: i64) -> bool {
        self.between(0, 99) < chance
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// `None` when there is nothing to pick from.
    pub fn any<T>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// A position, drawn in proportion to the weights, of which some may be zero.
    pub fn arm(&self, weights: &[i64]) -> usize {
        let mut roll = self.between(1, weights.iter().sum());
        let reached = weights.iter().position(|weight| {
            roll -= weight;
            roll <= 0
        });
        reached.expect("the roll is at most the sum of the weights")
    }

    pub fn weighted<T: Copy>(&self, items: &[(i64, T)]) -> T {
        items[self.arm(&items.iter().map(|item| item.0).collect::<Vec<_>>())].1
    }

    pub fn shuffle<T>(&self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }
}

/// A weight that counts only where its production is possible.
pub fn when(possible: bool, weight: i64) -> i64 {
    if possible { weight } else { 0 }
}
