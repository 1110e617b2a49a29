//! Bounds on an expression over all the iterations that reach a point.
//!
//! Strides are often symbolic, which is outside isl's language, so the counters are eliminated
//! here one by one, from the innermost.

use docc_sdfg::{Atom, Condition, ContainerId, Expr, Loop, Sdfg};

/// What the guard takes for "fits in 64 bits", leaving room to add two such values.
pub const LARGE: i128 = 1 << 61;

#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    pub counter: ContainerId,
    pub start: Expr,
    pub end: Expr,
}

impl Range {
    pub fn of(counted: &Loop) -> Range {
        Range { counter: counted.counter, start: counted.start.clone(), end: counted.end.clone() }
    }
}

/// The counted loops and branches around a point, outermost first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Scope {
    pub loops: Vec<Range>,
    pub conditions: Vec<Condition>,
}

impl Scope {
    pub fn inside(&self, counted: &Loop) -> Scope {
        let mut inner = self.clone();
        inner.loops.push(Range::of(counted));
        inner
    }

    pub fn given(&self, condition: Condition) -> Scope {
        let mut inner = self.clone();
        inner.conditions.extend(condition.into_conjuncts());
        inner
    }

    pub fn is_counter(&self, id: ContainerId) -> bool {
        self.loops.iter().any(|range| range.counter == id)
    }

    /// An expression without counters that is at least `expr` in every iteration. It holds if
    /// the strides that this adds to `positive` are not negative.
    pub fn upper_bound(&self, expr: &Expr, positive: &mut Vec<Expr>) -> Option<Expr> {
        Eliminator { scope: self, positive, steps: 300 }.upper(expr)
    }

    pub fn lower_bound(&self, expr: &Expr, positive: &mut Vec<Expr>) -> Option<Expr> {
        self.upper_bound(&-expr, positive).map(|bound| -bound)
    }

    fn innermost_in(&self, expr: &Expr) -> Option<&Range> {
        self.loops.iter().rev().find(|range| expr.uses(range.counter))
    }
}

struct Eliminator<'a> {
    scope: &'a Scope,
    positive: &'a mut Vec<Expr>,
    steps: u32,
}

impl Eliminator<'_> {
    fn upper(&mut self, expr: &Expr) -> Option<Expr> {
        self.steps = self.steps.checked_sub(1)?;
        if !expr.is_small() {
            return None;
        }
        let Some(range) = self.scope.innermost_in(expr) else { return Some(expr.clone()) };
        let counter = range.counter;
        let mut atoms = expr.terms().iter().flat_map(|(monomial, _)| monomial);
        if let Some(atom) =
            atoms.find(|a| a.operands().is_some() && a.mentions(&|id| id == counter))
        {
            return self.upper_through(expr, atom);
        }
        let rising = self.is_rising(&expr.slope(counter)?)?;
        let mut limits = vec![if rising { &range.end - 1 } else { range.start.clone() }];
        for condition in &self.scope.conditions {
            let Condition::NonNegative(fact) = condition else { continue };
            let wanted = Expr::constant(if rising { -1 } else { 1 });
            if self.scope.innermost_in(fact) == Some(range) && fact.slope(counter) == Some(wanted) {
                let rest = fact.substitute(counter, &Expr::default());
                limits.push(if rising { rest } else { -rest });
            }
        }
        let small = limits.iter().filter(|limit| limit.is_small());
        self.tightest(small.map(|limit| expr.substitute(counter, limit)).collect())
    }

    /// Any of `candidates` bounds the value.
    fn tightest(&mut self, candidates: Vec<Expr>) -> Option<Expr> {
        let bounds = candidates.iter().filter_map(|candidate| self.upper(candidate));
        bounds.reduce(|a, b| a.minimum(&b)).filter(Expr::is_small)
    }

    fn upper_through(&mut self, expr: &Expr, atom: &Atom) -> Option<Expr> {
        let (factor, rest) = expr.split(atom);
        let rising = self.is_rising(&factor)?;
        let with = |value: &Expr| &factor * value + &rest;
        match (atom, rising) {
            (Atom::Min(a, b), true) | (Atom::Max(a, b), false) => {
                self.tightest(vec![with(a), with(b)])
            }
            (Atom::Min(a, b) | Atom::Max(a, b), _) => {
                Some(self.upper(&with(a))?.maximum(&self.upper(&with(b))?)).filter(Expr::is_small)
            }
            (Atom::FloorDiv(_, divisor), _) if self.scope.innermost_in(divisor).is_some() => None,
            (Atom::FloorDiv(dividend, divisor), _) => match factor.divide(divisor) {
                (times, remainder) if remainder.is_zero() => {
                    self.require_non_negative(divisor - 1);
                    let limit = if rising { dividend.clone() } else { dividend - divisor + 1 };
                    self.upper(&(times * limit + &rest))
                }
                _ => {
                    let limit =
                        if rising { self.upper(dividend)? } else { -self.upper(&-dividend)? };
                    self.upper(&with(&limit.floor_div(divisor)))
                }
            },
            (Atom::Symbol(_), _) => None,
        }
    }

    /// A symbolic factor is taken to have the sign that it is written with.
    fn is_rising(&mut self, factor: &Expr) -> Option<bool> {
        if self.scope.innermost_in(factor).is_some() {
            return None;
        }
        let rising = factor.leading_term().is_none_or(|(_, coefficient)| *coefficient > 0);
        self.require_non_negative(if rising { factor.clone() } else { -factor });
        Some(rising)
    }

    fn require_non_negative(&mut self, expr: Expr) {
        let expr = primitive(&expr).1;
        if expr.as_constant().is_none() && !self.positive.contains(&expr) {
            self.positive.push(expr);
        }
    }
}

/// The least start and the greatest end of some ranges, each a start and a length in its scope.
pub fn hull<'a>(
    ranges: impl Iterator<Item = (&'a Scope, Expr, &'a Expr)>,
    positive: &mut Vec<Expr>,
) -> Option<(Expr, Expr)> {
    let mut hull: Option<(Expr, Expr)> = None;
    for (scope, start, length) in ranges {
        let begin = scope.lower_bound(&start, positive)?;
        let end = scope.upper_bound(&(start + length), positive)?;
        let (low, high) = hull.unwrap_or((begin.clone(), end.clone()));
        hull = Some((widen(&low, &begin, Expr::minimum)?, widen(&high, &end, Expr::maximum)?));
    }
    hull
}

pub fn greatest(values: Vec<Expr>) -> Option<Expr> {
    let (first, rest) = values.split_first()?;
    rest.iter().try_fold(first.clone(), |so_far, value| widen(&so_far, value, Expr::maximum))
}

/// `pick` of a running extremum and a new value. A stencil's many bounds differ from an earlier
/// one by a constant, and folding those keeps the result small.
fn widen(so_far: &Expr, new: &Expr, pick: fn(&Expr, &Expr) -> Expr) -> Option<Expr> {
    fn absorb(so_far: &Expr, new: &Expr, pick: fn(&Expr, &Expr) -> Expr) -> Option<Expr> {
        if (so_far - new).as_constant().is_some() {
            return Some(pick(so_far, new));
        }
        let (a, b) = so_far.as_atom()?.operands().filter(|(a, b)| pick(a, b) == *so_far)?;
        absorb(a, new, pick).map(|a| pick(&a, b)).or_else(|| Some(pick(a, &absorb(b, new, pick)?)))
    }
    Some(absorb(so_far, new, pick).unwrap_or_else(|| pick(so_far, new))).filter(Expr::is_small)
}

/// Takes the largest positive constant factor out of an expression.
pub fn primitive(expr: &Expr) -> (i128, Expr) {
    let content = expr.terms().iter().fold(0, |gcd, (_, c)| num_integer::gcd(gcd, *c)).max(1);
    (content, expr.floor_div(&content.into()))
}

/// The least and greatest value that the types of its symbols allow. They saturate.
pub fn interval(sdfg: &Sdfg, expr: &Expr) -> (i128, i128) {
    let of_atom = |atom: &Atom| match atom {
        Atom::Symbol(id) => {
            let bits = sdfg.ty(*id).int_bits().unwrap_or(64);
            (-1 << (bits - 1), (1 << (bits - 1)) - 1)
        }
        Atom::Min(a, b) | Atom::Max(a, b) => {
            let (a, b) = (interval(sdfg, a), interval(sdfg, b));
            let pick = if matches!(atom, Atom::Min(..)) { i128::min } else { i128::max };
            (pick(a.0, b.0), pick(a.1, b.1))
        }
        Atom::FloorDiv(dividend, divisor) => {
            let (low, high) = interval(sdfg, dividend);
            let least = divisor.as_constant().unwrap_or(1).max(1);
            (low.div_euclid(least).min(0), high.div_euclid(least).max(0))
        }
    };
    let multiply = |a: (i128, i128), b: (i128, i128)| {
        let corners =
            [(a.0, b.0), (a.0, b.1), (a.1, b.0), (a.1, b.1)].map(|(x, y)| x.saturating_mul(y));
        corners.into_iter().fold((i128::MAX, i128::MIN), |(lo, hi), c| (lo.min(c), hi.max(c)))
    };
    expr.terms().iter().fold((0, 0), |sum: (i128, i128), (monomial, coefficient)| {
        let term = monomial.iter().map(of_atom).fold((*coefficient, *coefficient), multiply);
        (sum.0.saturating_add(term.0), sum.1.saturating_add(term.1))
    })
}

/// `expr >= 0`, folded if the types of its symbols settle it.
pub fn non_negative(sdfg: &Sdfg, expr: Expr) -> Condition {
    match interval(sdfg, &expr) {
        (0.., _) => Condition::TRUE,
        (_, ..0) => Condition::FALSE,
        _ => Condition::NonNegative(expr),
    }
}

/// The value with every symbol replaced by a sample, for heuristics.
pub fn sample(expr: &Expr, value_of: &impl Fn(ContainerId) -> f64) -> f64 {
    let of_atom = |atom: &Atom| match atom {
        Atom::Symbol(id) => value_of(*id),
        Atom::Min(a, b) => sample(a, value_of).min(sample(b, value_of)),
        Atom::Max(a, b) => sample(a, value_of).max(sample(b, value_of)),
        Atom::FloorDiv(a, b) => (sample(a, value_of) / sample(b, value_of).max(1.0)).floor(),
    };
    let term = |(monomial, c): &(Vec<Atom>, i128)| {
        monomial.iter().map(of_atom).product::<f64>() * *c as f64
    };
    expr.terms().iter().map(term).sum()
}
