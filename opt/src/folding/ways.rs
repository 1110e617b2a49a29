//! What it takes for LLVM to see a value as a constant.

use crate::Variables;
use docc_sdfg::{Constant, Type};

/// More ways than this are merged into one that asks only what they all do.
const MAX_WAYS: usize = 6;

/// The worst that a constant may be for a product's rounding.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Digits {
    Zero,
    PowerOfTwo,
    #[default]
    Any,
}

impl Digits {
    pub fn of_integer(value: i128) -> Digits {
        match value.unsigned_abs() {
            0 => Digits::Zero,
            size if size.is_power_of_two() => Digits::PowerOfTwo,
            _ => Digits::Any,
        }
    }

    pub fn of(constant: &Constant) -> Digits {
        match constant {
            Constant::Zero(_) | Constant::Undefined(_) | Constant::Bits(_, 0) => Digits::Zero,
            Constant::Bits(Type::Float(_), _) if super::is_power_of_two(constant) => {
                Digits::PowerOfTwo
            }
            Constant::Bits(Type::Int(_), _) => {
                constant.signed().map_or(Digits::Any, Self::of_integer)
            }
            _ => Digits::Any,
        }
    }
}

/// Conditions that together may make a value a constant.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Way {
    /// These are constants.
    pub parameters: Variables,
    /// These loops, by their counters, are unrolled.
    pub unrolled: Variables,
    /// These loops have no iterations.
    pub skipped: Variables,
    /// Unless there are none, one of these is tested further on, and LLVM copies the code up to there.
    pub retested: Variables,
    pub digits: Digits,
    /// It is a constant only in some iterations, or on some paths.
    pub is_passing: bool,
}

impl Way {
    pub fn passing() -> Way {
        Way { is_passing: true, ..Way::default() }
    }

    fn and(&self, other: &Way, digits: Digits) -> Way {
        Way {
            parameters: &self.parameters | &other.parameters,
            unrolled: &self.unrolled | &other.unrolled,
            skipped: &self.skipped | &other.skipped,
            retested: &self.retested | &other.retested,
            digits,
            is_passing: self.is_passing || other.is_passing,
        }
    }

    /// One that covers both.
    fn or(self, other: Way) -> Way {
        let needs_test = !self.retested.is_empty() && !other.retested.is_empty();
        Way {
            parameters: &self.parameters & &other.parameters,
            unrolled: &self.unrolled & &other.unrolled,
            skipped: &self.skipped & &other.skipped,
            retested: if needs_test { &self.retested | &other.retested } else { Variables::new() },
            digits: self.digits.max(other.digits),
            is_passing: self.is_passing || other.is_passing,
        }
    }

    fn covers(&self, other: &Way) -> bool {
        self.parameters.is_subset(&other.parameters)
            && self.unrolled.is_subset(&other.unrolled)
            && self.skipped.is_subset(&other.skipped)
            && (self.retested.is_empty()
                || !other.retested.is_empty() && self.retested.is_superset(&other.retested))
            && self.digits >= other.digits
            && self.is_passing >= other.is_passing
    }
}

/// Alternatives. With none, the value is never a constant.
#[derive(Clone, Default)]
pub(super) struct Ways(Vec<Way>);

impl Ways {
    pub fn always() -> Ways {
        Way::default().into()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says whether any was new.
    pub fn add(&mut self, ways: impl IntoIterator<Item = Way>) -> bool {
        let mut has_grown = false;
        for way in ways {
            if !self.0.iter().any(|known| known.covers(&way)) {
                self.0.retain(|known| !way.covers(known));
                self.0.push(way);
                has_grown = true;
            }
        }
        if self.0.len() > MAX_WAYS {
            self.0 = self.0.drain(..).reduce(Way::or).into_iter().collect();
        }
        has_grown
    }

    pub fn or(mut self, other: Ways) -> Ways {
        self.add(other);
        self
    }

    /// The ways of a result that needs both.
    pub fn combine(&self, other: &Ways, digits: impl Fn(Digits, Digits) -> Digits) -> Ways {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        pairs.map(|(a, b)| a.and(b, digits(a.digits, b.digits))).collect()
    }

    /// The same value, where it also takes `condition` to be seen.
    pub fn given(&self, condition: &Ways) -> Ways {
        self.combine(condition, |own, _| own)
    }

    pub fn passing(self) -> Ways {
        self.into_iter().map(|way| Way { is_passing: true, ..way }).collect()
    }

    pub fn with_digits(self, digits: Digits) -> Ways {
        self.into_iter().map(|way| Way { digits, ..way }).collect()
    }

    pub fn filter(self, keep: impl Fn(&Way) -> bool) -> Ways {
        Ways(self.into_iter().filter(keep).collect())
    }
}

impl From<Way> for Ways {
    fn from(way: Way) -> Ways {
        Ways(vec![way])
    }
}

impl FromIterator<Way> for Ways {
    fn from_iter<I: IntoIterator<Item = Way>>(ways: I) -> Ways {
        let mut all = Ways::default();
        all.add(ways);
        all
    }
}

impl IntoIterator for Ways {
    type Item = Way;
    type IntoIter = std::vec::IntoIter<Way>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}
