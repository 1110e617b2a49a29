//! Decides comparisons, by narrowing the interior to where they go the likelier way.

use super::interior::{Rows, Walker};
use crate::bounds::{Range, Scope};
use docc_sdfg::{Atom, Expr};

const MAX_TESTS: usize = 48;

impl Walker<'_> {
    /// The expression with what is known of its variables, and without extrema of the counter.
    pub fn settle(&mut self, expr: &Expr) -> Expr {
        let mut terms = Expr::default();
        for (monomial, coefficient) in expr.terms() {
            let mut product = Expr::constant(*coefficient);
            for atom in monomial {
                product = product * self.settle_atom(atom);
                if !product.is_small() {
                    return expr.clone();
                }
            }
            terms = terms + product;
        }
        if terms.is_small() { terms } else { expr.clone() }
    }

    fn settle_atom(&mut self, atom: &Atom) -> Expr {
        match atom {
            Atom::Symbol(id) => {
                let value = self.signed(&(*id).into()).filter(|value| {
                    value.expr.uses(self.counter())
                        || value.needs.is_empty()
                        || self.place.rows == Rows::Unwrapped
                });
                let value = value.filter(|value| self.require(&value.needs).is_some());
                value.map_or((*id).into(), |value| value.expr)
            }
            Atom::FloorDiv(a, b) => self.settle(a).floor_div(&self.settle(b)),
            Atom::Min(a, b) | Atom::Max(a, b) => {
                let (a, b, is_max) =
                    (self.settle(a), self.settle(b), matches!(atom, Atom::Max(..)));
                match self.is_greater(&a, &b, &[]) {
                    Some(is_greater) if is_greater == is_max => a,
                    Some(_) => b,
                    None if is_max => a.maximum(&b),
                    None => a.minimum(&b),
                }
            }
        }
    }

    /// Where they are equal, either answer will do.
    pub fn is_greater(&mut self, a: &Expr, b: &Expr, needs: &[Expr]) -> Option<bool> {
        let gap = a - b;
        self.choose(&gap, [gap.clone(), -&gap], needs, false)
    }

    /// Whether it is at least zero in the interior, which is made to fit the answer.
    pub fn sign(&mut self, expr: &Expr, needs: &[Expr], is_branch: bool) -> Option<bool> {
        self.choose(expr, [expr.clone(), -expr - 1], needs, is_branch)
    }

    pub fn is_zero(&mut self, expr: &Expr, needs: &[Expr], is_branch: bool) -> Option<bool> {
        self.choose(expr, [expr - 1, -expr - 1], needs, is_branch).map(|_| false)
    }

    /// Requires the likelier of two limits, and says whether that is the first.
    fn choose(
        &mut self,
        test: &Expr,
        sides: [Expr; 2],
        needs: &[Expr],
        is_branch: bool,
    ) -> Option<bool> {
        let is_own = test.uses(self.counter());
        let is_of_row = (is_branch || self.place.rows == Rows::Unwrapped)
            && self.place.rows != Rows::Tested
            && test.mentions(&|id| self.place.sizes.is_outer_counter(id));
        (is_own && self.place.sizes.may_be_boundary(test) || !is_own && is_of_row).then_some(())?;
        self.note_test(test);
        let holds = self.place.sizes.typical(test) >= 0.0;
        self.require(&[needs, &[sides[usize::from(!holds)].clone()]].concat())?;
        self.note_decision(test);
        Some(holds)
    }

    pub fn note_test(&mut self, test: &Expr) {
        let shape = test - test.constant_term();
        if !self.found.tests.contains(&shape) && self.found.tests.len() < MAX_TESTS {
            self.found.tests.push(shape);
        }
    }

    pub fn note_decision(&mut self, test: &Expr) {
        self.found.decisions += 1;
        if test.uses(self.counter()) {
            self.found.is_simpler = true;
            let is_open = |range: &&Range| {
                test.uses(range.counter) && (&range.end - &range.start).as_constant().is_none()
            };
            let open = self.loops.iter().filter(is_open);
            self.found.windows.extend(open.map(|range| (test.clone(), range.counter)));
        }
    }

    /// Narrows the interior to where none of these is ever negative, if that leaves most of the loop.
    pub fn require(&mut self, all: &[Expr]) -> Option<()> {
        if all.is_empty() {
            return Some(());
        }
        let loops = [self.entries.clone(), self.loops.clone()].concat();
        let scope = Scope { loops, conditions: Vec::new() };
        let mut limits = Vec::new();
        for expr in all {
            let least = scope.lower_bound(expr, &mut limits)?;
            limits.push(least);
        }
        let is_usable = |limit: &Expr| {
            !limit.mentions(&|id| self.varying.contains(&id))
                && self.place.sizes.is_mostly_non_negative(limit)
        };
        let is_closed =
            |expr: &Expr| !expr.mentions(&|id| self.varying.contains(&id) && !scope.is_counter(id));
        (all.iter().all(is_closed) && limits.iter().all(is_usable)).then_some(())?;
        self.found.limits.add(self.sdfg, limits)
    }
}
