//! Bounds and subscripts, each with the values it can take in every call of its kernel.
//!
//! Arguments are chosen before the code that uses them, so interval arithmetic gives the memory
//! each call needs. That keeps accesses in bounds without limiting the grammar.

use std::{array, fmt};

use super::types::Ty;

/// How many sets of arguments a kernel has.
pub const CALLS: usize = 3;

pub type PerCall<T> = [T; CALLS];

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub low: i64,
    pub high: i64,
}

impl Span {
    pub fn new(low: i64, high: i64) -> Self {
        Self { low, high }
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    pub fn count(self) -> i64 {
        self.high - self.low + 1
    }
}

/// `None` in a call that never evaluates the expression.
pub type Spans = PerCall<Option<Span>>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Sum,
    Product,
    Atom,
}

/// An integer expression that never overflows. An unsigned one never goes below zero either.
#[derive(Clone)]
pub struct Index {
    text: String,
    binding: Binding,
    pub ty: Ty,
    pub spans: Spans,
}

impl Index {
    /// `text` must need no parentheses as an operand.
    pub fn atom(text: impl Into<String>, ty: Ty, spans: Spans) -> Self {
        Self { text: text.into(), binding: Binding::Atom, ty: ty.promoted(), spans }
    }

    pub fn within(text: impl Into<String>, ty: Ty, low: i64, high: i64) -> Self {
        Self::atom(text, ty, [Some(Span::new(low, high)); CALLS])
    }

    /// An input with one known value in each call.
    pub fn exactly(text: impl Into<String>, ty: Ty, values: PerCall<i64>) -> Self {
        Self::atom(text, ty, values.map(|value| Some(Span::new(value, value))))
    }

    pub fn literal(value: i64) -> Self {
        Self::within(value.to_string(), Ty::I32, value, value)
    }

    pub fn is(&self, value: i64) -> bool {
        self.text == value.to_string()
    }

    /// Every value in every call.
    pub fn hull(&self) -> Span {
        self.spans.into_iter().flatten().reduce(Span::hull).unwrap_or(Span::new(0, 0))
    }

    pub fn may_be_negative(&self) -> bool {
        self.hull().low < 0
    }

    /// Whether `self <= other` always holds.
    pub fn never_exceeds(&self, other: &Self) -> bool {
        (self.spans.iter().zip(&other.spans))
            .all(|(a, b)| a.zip(*b).is_none_or(|(a, b)| a.high <= b.low))
    }

    pub fn plus(&self, other: &Self) -> Self {
        match (self.is(0), other.is(0)) {
            (_, true) => self.clone(),
            (true, _) => other.clone(),
            _ => self.infix("+", other, |a, b| Span::new(a.low + b.low, a.high + b.high)),
        }
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.infix("-", other, |a, b| Span::new(a.low - b.high, a.high - b.low))
    }

    pub fn offset(&self, by: i64) -> Self {
        if by < 0 { self.minus(&Self::literal(-by)) } else { self.plus(&Self::literal(by)) }
    }

    pub fn times(&self, other: &Self) -> Self {
        self.infix("*", other, |a, b| {
            let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
            corners.into_iter().fold(Span::new(corners[0], corners[0]), |span, corner| {
                span.hull(Span::new(corner, corner))
            })
        })
    }

    /// `divisor` is positive.
    pub fn over(&self, divisor: i64) -> Self {
        self.infix("/", &Self::literal(divisor), |a, _| {
            Span::new(a.low / divisor, a.high / divisor)
        })
    }

    /// `divisor` is positive.
    pub fn modulo(&self, divisor: &Self) -> Self {
        let (dividend, divisor) = self.comparable(divisor);
        dividend.infix("%", &divisor, |a, b| {
            Span::new(a.low.clamp(1 - b.high, 0), a.high.clamp(0, b.high - 1))
        })
    }

    pub fn min(&self, other: &Self) -> Self {
        self.extreme("MIN", other, i64::min)
    }

    pub fn max(&self, other: &Self) -> Self {
        self.extreme("MAX", other, i64::max)
    }

    /// A conversion that keeps the value.
    pub fn cast(&self, ty: Ty) -> Self {
        if ty == self.ty {
            return self.clone();
        }
        Self::atom(format!("({ty}){}", self.operand()), ty, self.spans)
    }

    /// Both sides, converted if need be so that C compares their true values.
    pub fn comparable(&self, other: &Self) -> (Self, Self) {
        if self.may_be_negative() || other.may_be_negative() {
            (self.signed(), other.signed())
        } else {
            (self.clone(), other.clone())
        }
    }

    /// The text, in parentheses unless it binds tightest.
    pub fn operand(&self) -> String {
        self.bound_at_least(Binding::Atom)
    }

    fn signed(&self) -> Self {
        self.cast(self.ty.signed())
    }

    fn bound_at_least(&self, binding: Binding) -> String {
        if self.binding >= binding { self.text.clone() } else { format!("({})", self.text) }
    }

    fn extreme(&self, name: &str, other: &Self, choose: fn(i64, i64) -> i64) -> Self {
        let (a, b) = self.comparable(other);
        let spans = pairwise(&a.spans, &b.spans, |a, b| {
            Some(Span::new(choose(a.low, b.low), choose(a.high, b.high)))
        });
        Self::atom(format!("{name}({a}, {b})"), a.ty.common(b.ty), spans)
    }

    fn infix(&self, op: &str, other: &Self, apply: impl Fn(Span, Span) -> Span) -> Self {
        let spans = pairwise(&self.spans, &other.spans, |a, b| Some(apply(a, b)));
        let wraps = self.ty.common(other.ty).is_unsigned()
            && spans.iter().flatten().any(|span| span.low < 0);
        let (a, b) =
            if wraps { (self.signed(), other.signed()) } else { (self.clone(), other.clone()) };
        let (binding, right) = match op {
            "+" | "-" => (Binding::Sum, Binding::Product),
            _ => (Binding::Product, Binding::Atom),
        };
        let text = format!("{} {op} {}", a.bound_at_least(binding), b.bound_at_least(right));
        Self { text, binding, ty: a.ty.common(b.ty), spans }
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Combines the spans of each call that evaluates both sides.
pub fn pairwise(a: &Spans, b: &Spans, apply: impl Fn(Span, Span) -> Option<Span>) -> Spans {
    array::from_fn(|call| apply(a[call]?, b[call]?))
}

/// Widens `spans` to cover `more`.
pub fn include(spans: &mut Spans, more: &Spans) {
    for (span, more) in spans.iter_mut().zip(more) {
        *span = span.iter().chain(more).copied().reduce(Span::hull);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsigned_arithmetic_turns_signed_only_where_it_would_wrap() {
        let (i, n) = (Index::within("i", Ty::U64, 0, 9), Index::within("n", Ty::U32, 10, 10));
        assert_eq!(n.offset(-1).minus(&i).to_string(), "n - 1 - i");
        let above = i.offset(-1).times(&n);
        assert_eq!(above.to_string(), "((long)i - 1) * n");
        assert_eq!(above.hull(), Span::new(-10, 80));
    }
}
