//! Guesses which parameters are the sizes of arrays, and which are small, as a padding or a radius is.

use crate::Variables;
use crate::bounds::{Range, Scope, sample};
use docc_sdfg::{Atom, ContainerId, Expr};

const MAX_MARGIN: i128 = 128;
const SMALL: f64 = 2.0;
const EXTENT: f64 = 1000.0;
/// A size that bounds no loop is that of an input, which may be read with a stride.
const INPUT: f64 = 16.0 * EXTENT;
/// The interior should take in at least this much of each loop.
const QUARTILES: [f64; 2] = [0.25, 0.75];

#[derive(Clone)]
pub struct Sizes {
    around: Scope,
    own: Range,
    large: Variables,
}

impl Sizes {
    pub fn new(around: &Scope, own: Range) -> Sizes {
        let large = added(&own.end).filter(|&id| !around.is_counter(id)).collect();
        Sizes { around: around.clone(), own, large }
    }

    pub fn is_outer_counter(&self, id: ContainerId) -> bool {
        self.around.is_counter(id)
    }

    /// A large literal says nothing of where a loop of unknown length ends.
    pub fn may_be_boundary(&self, test: &Expr) -> bool {
        self.own.end.as_constant().is_some() || test.constant_term().abs() <= MAX_MARGIN
    }

    /// Its value in the middle of the loops.
    pub fn typical(&self, expr: &Expr) -> f64 {
        self.at(expr, 0.5, 0.5)
    }

    pub fn is_mostly_non_negative(&self, expr: &Expr) -> bool {
        QUARTILES.iter().all(|&own| QUARTILES.iter().all(|&outer| self.at(expr, own, outer) >= 0.0))
    }

    fn at(&self, expr: &Expr, own: f64, outer: f64) -> f64 {
        let mut counters: Vec<(ContainerId, f64)> = Vec::new();
        let value = |expr: &Expr, counters: &[(ContainerId, f64)]| {
            let known = |id| counters.iter().find(|(counter, _)| *counter == id);
            sample(expr, &|id| known(id).map_or_else(|| self.size(id), |(_, value)| *value))
        };
        let outer = self.around.loops.iter().map(|range| (range, outer));
        for (range, share) in outer.chain([(&self.own, own)]) {
            let [start, end] = [&range.start, &range.end].map(|bound| value(bound, &counters));
            counters.push((range.counter, (start + (end - start) * share).floor()));
        }
        value(expr, &counters)
    }

    fn size(&self, id: ContainerId) -> f64 {
        let mut loops = self.around.loops.iter().chain([&self.own]);
        match self.large.contains(&id) {
            false => SMALL,
            true if loops.any(|range| range.end.uses(id)) => EXTENT,
            true => INPUT.max(self.own.end.as_constant().unwrap_or(0) as f64),
        }
    }

    /// Whether the loop only adds an offset to an outer counter, whose boundaries the tests are about.
    pub fn is_window(&self, tests: &[Expr]) -> bool {
        let own: Vec<&Expr> = tests.iter().filter(|test| test.uses(self.own.counter)).collect();
        let is_tested = |range: &Range| {
            own.iter().any(|test| test.uses(range.counter))
                && added(&range.end).any(|size| own.iter().any(|test| test.uses(size)))
        };
        let is_centred = self.own.start.symbols().into_iter().any(|id| {
            self.own.start.slope(id).is_some_and(|slope| Some(-slope) == self.own.end.slope(id))
        });
        is_centred || !is_tested(&self.own) && self.around.loops.iter().any(is_tested)
    }

    /// The next guess, given the expressions whose signs the body tests.
    pub fn after_seeing(&self, tests: &[Expr]) -> Option<Sizes> {
        let ends = self.around.loops.iter().flat_map(|range| added(&range.end));
        let mut likely: Variables =
            ends.filter(|&id| tests.iter().any(|test| test.uses(id))).collect();
        // One index is tested against both ends of its array.
        let gaps =
            tests.iter().flat_map(|a| tests.iter().flat_map(move |b| [a - b, a + b, -a - b]));
        likely.extend(gaps.filter_map(|gap| (&gap - gap.constant_term()).as_symbol()));
        let thresholds = tests.iter().filter_map(|test| {
            let sign = test.slope(self.own.counter)?.leading_term()?.1.signum();
            Some(added(&(test * -sign)).collect::<Vec<_>>())
        });
        let possible: Variables = thresholds.flatten().collect();
        [likely, possible].into_iter().find_map(|mut more| {
            more.retain(|&id| id != self.own.counter && !self.around.is_counter(id));
            let large = &self.large | &more;
            (large != self.large).then(|| Sizes { large, ..self.clone() })
        })
    }
}

/// The symbols of the terms that have a positive coefficient.
fn added(expr: &Expr) -> impl Iterator<Item = ContainerId> + use<> {
    let terms = expr.terms().iter().filter(|(_, coefficient)| *coefficient > 0);
    let mut symbols = Variables::new();
    for atom in terms.flat_map(|(monomial, _)| monomial) {
        match atom {
            Atom::Symbol(id) => symbols.extend([*id]),
            Atom::FloorDiv(dividend, _) => symbols.extend(added(dividend)),
            Atom::Min(a, b) | Atom::Max(a, b) => {
                symbols.extend(added(a));
                symbols.extend(added(b));
            }
        }
    }
    symbols.into_iter()
}
