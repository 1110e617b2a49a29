//! Symbolic integer expressions, kept as canonical polynomials so that equal ones compare equal.
//!
//! An expression means a mathematical integer. Generated code computes it in 64 bits, which is
//! exact wherever the region's assumptions hold.

use crate::ContainerId;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Mul, Neg, Sub};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Atom {
    /// An integer container read as signed, or a pointer's address.
    Symbol(ContainerId),
    Min(Expr, Expr),
    Max(Expr, Expr),
    /// The quotient, rounded down. A divisor below 1 counts as 1.
    FloorDiv(Expr, Expr),
}

impl Atom {
    pub fn operands(&self) -> Option<(&Expr, &Expr)> {
        match self {
            Atom::Symbol(_) => None,
            Atom::Min(a, b) | Atom::Max(a, b) | Atom::FloorDiv(a, b) => Some((a, b)),
        }
    }

    pub fn mentions(&self, wanted: &impl Fn(ContainerId) -> bool) -> bool {
        match self {
            Atom::Symbol(id) => wanted(*id),
            Atom::Min(a, b) | Atom::Max(a, b) | Atom::FloorDiv(a, b) => {
                a.mentions(wanted) || b.mentions(wanted)
            }
        }
    }
}

/// What arithmetic on expressions unwinds with when a coefficient outgrows 128 bits. Only absurd
/// constants get there, so it is caught once, around a whole region, and not at each operator.
pub struct CoefficientOverflow;

fn overflow() -> i128 {
    std::panic::resume_unwind(Box::new(CoefficientOverflow))
}

/// A product of atoms, sorted. The empty one is 1.
pub type Monomial = Vec<Atom>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "Vec<(Monomial, i128)>")]
pub struct Expr(Vec<(Monomial, i128)>);

impl Expr {
    pub fn constant(value: i128) -> Expr {
        Expr::term(Vec::new(), value)
    }

    pub fn symbol(id: ContainerId) -> Expr {
        Expr::atom(Atom::Symbol(id))
    }

    pub fn atom(atom: Atom) -> Expr {
        Expr::term(vec![atom], 1)
    }

    pub fn term(monomial: Monomial, coefficient: i128) -> Expr {
        Expr::from_terms([(monomial, coefficient)])
    }

    pub fn from_terms(terms: impl IntoIterator<Item = (Monomial, i128)>) -> Expr {
        let mut sums = BTreeMap::<Monomial, i128>::new();
        for (mut monomial, coefficient) in terms {
            monomial.sort();
            let sum = sums.entry(monomial).or_default();
            *sum = sum.checked_add(coefficient).unwrap_or_else(overflow);
        }
        Expr(sums.into_iter().filter(|(_, sum)| *sum != 0).collect())
    }

    /// The terms, none with a zero coefficient. A constant term comes first.
    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn constant_term(&self) -> i128 {
        self.0.first().filter(|(monomial, _)| monomial.is_empty()).map_or(0, |term| term.1)
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.0.iter().all(|(monomial, _)| monomial.is_empty()).then(|| self.constant_term())
    }

    pub fn as_atom(&self) -> Option<&Atom> {
        match self.terms() {
            [(monomial, 1)] if monomial.len() == 1 => monomial.first(),
            _ => None,
        }
    }

    pub fn as_symbol(&self) -> Option<ContainerId> {
        match self.as_atom()? {
            Atom::Symbol(id) => Some(*id),
            _ => None,
        }
    }

    pub fn degree(&self) -> usize {
        self.0.iter().map(|(monomial, _)| monomial.len()).max().unwrap_or(0)
    }

    pub fn minimum(&self, other: &Expr) -> Expr {
        match (self - other).as_constant() {
            Some(difference) => if difference <= 0 { self } else { other }.clone(),
            None => Expr::atom(Atom::Min(self.min(other).clone(), self.max(other).clone())),
        }
    }

    pub fn maximum(&self, other: &Expr) -> Expr {
        match (self - other).as_constant() {
            Some(difference) => if difference >= 0 { self } else { other }.clone(),
            None => Expr::atom(Atom::Max(self.min(other).clone(), self.max(other).clone())),
        }
    }

    pub fn floor_div(&self, divisor: &Expr) -> Expr {
        let Some(divisor) = divisor.as_constant().map(|value| value.max(1)) else {
            return Expr::atom(Atom::FloorDiv(self.clone(), divisor.clone()));
        };
        let (whole, rest): (Vec<_>, Vec<_>) =
            self.0.iter().cloned().partition(|(_, coefficient)| coefficient % divisor == 0);
        let whole = Expr(whole.into_iter().map(|(m, c)| (m, c / divisor)).collect());
        let rest = Expr(rest);
        match rest.as_constant() {
            Some(value) => whole + value.div_euclid(divisor),
            None => whole + Expr::atom(Atom::FloorDiv(rest, Expr::constant(divisor))),
        }
    }

    pub fn ceil_div(&self, divisor: &Expr) -> Expr {
        (self + divisor - 1).floor_div(divisor)
    }

    pub fn mentions(&self, wanted: &impl Fn(ContainerId) -> bool) -> bool {
        self.0.iter().flat_map(|(monomial, _)| monomial).any(|atom| atom.mentions(wanted))
    }

    pub fn uses(&self, id: ContainerId) -> bool {
        self.mentions(&|other| other == id)
    }

    pub fn for_each_symbol(&self, visit: &mut impl FnMut(ContainerId)) {
        for atom in self.0.iter().flat_map(|(monomial, _)| monomial) {
            match atom {
                Atom::Symbol(id) => visit(*id),
                Atom::Min(a, b) | Atom::Max(a, b) | Atom::FloorDiv(a, b) => {
                    a.for_each_symbol(visit);
                    b.for_each_symbol(visit);
                }
            }
        }
    }

    pub fn symbols(&self) -> BTreeSet<ContainerId> {
        let mut symbols = BTreeSet::new();
        self.for_each_symbol(&mut |id| {
            symbols.insert(id);
        });
        symbols
    }

    /// Replaces, all at once, each symbol for which `value_of` has an answer.
    pub fn substitute_with(&self, value_of: &impl Fn(ContainerId) -> Option<Expr>) -> Expr {
        let inner = |expr: &Expr| expr.substitute_with(value_of);
        let product = |(monomial, coefficient): &(Monomial, i128)| {
            monomial.iter().fold(Expr::constant(*coefficient), |product, atom| {
                product
                    * match atom {
                        Atom::Symbol(id) => value_of(*id).unwrap_or_else(|| Expr::symbol(*id)),
                        Atom::Min(a, b) => inner(a).minimum(&inner(b)),
                        Atom::Max(a, b) => inner(a).maximum(&inner(b)),
                        Atom::FloorDiv(a, b) => inner(a).floor_div(&inner(b)),
                    }
            })
        };
        Expr::from_terms(self.0.iter().flat_map(|term| product(term).0))
    }

    pub fn substitute(&self, id: ContainerId, value: &Expr) -> Expr {
        if !self.uses(id) {
            return self.clone();
        }
        self.substitute_with(&|other| (other == id).then(|| value.clone()))
    }

    /// Writes `self` as `factor * atom + rest`, taking one power of the atom out of each term.
    pub fn split(&self, atom: &Atom) -> (Expr, Expr) {
        let (mut factor, mut rest) = (Vec::new(), Vec::new());
        for (mut monomial, coefficient) in self.0.iter().cloned() {
            match monomial.iter().position(|candidate| candidate == atom) {
                Some(position) => {
                    monomial.remove(position);
                    factor.push((monomial, coefficient));
                }
                None => rest.push((monomial, coefficient)),
            }
        }
        (Expr::from_terms(factor), Expr(rest))
    }

    /// The term of the highest degree.
    pub fn leading_term(&self) -> Option<&(Monomial, i128)> {
        self.0.iter().max_by_key(|(monomial, _)| (monomial.len(), monomial))
    }

    /// Writes `self` as `quotient * divisor + remainder`, by long division.
    pub fn divide(&self, divisor: &Expr) -> (Expr, Expr) {
        let (mut quotient, mut remainder) = (Expr::default(), self.clone());
        let Some((lead, scale)) = divisor.leading_term() else { return (quotient, remainder) };
        let cofactor = |(monomial, coefficient): &(Monomial, i128)| {
            let mut rest = monomial.clone();
            for atom in lead {
                rest.remove(rest.iter().position(|candidate| candidate == atom)?);
            }
            (coefficient % scale == 0).then(|| Expr::term(rest, coefficient / scale))
        };
        while let Some(part) = remainder.0.iter().find_map(cofactor) {
            remainder = remainder - &part * divisor;
            quotient = quotient + part;
            if !remainder.is_small() || !quotient.is_small() {
                return (Expr::default(), self.clone());
            }
        }
        (quotient, remainder)
    }

    /// How much the expression grows when `id` grows by one, if that does not depend on `id`.
    pub fn slope(&self, id: ContainerId) -> Option<Expr> {
        let (factor, rest) = self.split(&Atom::Symbol(id));
        (!factor.uses(id) && !rest.uses(id)).then_some(factor)
    }

    /// How many terms and atoms it has, those inside atoms included.
    pub(crate) fn size(&self) -> usize {
        let of_atom = |atom: &Atom| 1 + atom.operands().map_or(0, |(a, b)| a.size() + b.size());
        self.0.iter().map(|(monomial, _)| 1 + monomial.iter().map(of_atom).sum::<usize>()).sum()
    }

    /// The size of `self * other`, if no terms merge.
    pub(crate) fn size_of_product(&self, other: &Expr) -> usize {
        let (own, others) = (self.0.len(), other.0.len());
        self.size() * others + other.size() * own - own * others
    }

    /// The sum of its coefficients' sizes. No coefficient of a product exceeds the product of these.
    pub(crate) fn magnitude(&self) -> u128 {
        self.0.iter().fold(0, |sum, term| sum.saturating_add(term.1.unsigned_abs()))
    }

    /// Whether every coefficient fits in 64 bits, those inside atoms included.
    pub(crate) fn has_word_coefficients(&self) -> bool {
        self.0.iter().all(|(monomial, coefficient)| {
            let mut nested = monomial.iter().filter_map(Atom::operands);
            i64::try_from(*coefficient).is_ok()
                && nested.all(|(a, b)| a.has_word_coefficients() && b.has_word_coefficients())
        })
    }

    /// Whether it is within the limits under which one more product or sum cannot overflow.
    pub fn is_small(&self) -> bool {
        fn size(expr: &Expr) -> usize {
            let term = |(monomial, coefficient): &(Monomial, i128)| {
                let nested = monomial.iter().filter_map(Atom::operands);
                let own = if coefficient.unsigned_abs() > 1 << 61 { MAX_SIZE } else { 1 };
                own + monomial.len() + nested.map(|(a, b)| size(a) + size(b)).sum::<usize>()
            };
            expr.0.iter().map(term).sum()
        }
        const MAX_SIZE: usize = 400;
        self.0.len() <= 48 && self.degree() <= 12 && size(self) < MAX_SIZE
    }
}

impl TryFrom<Vec<(Monomial, i128)>> for Expr {
    type Error = &'static str;

    fn try_from(terms: Vec<(Monomial, i128)>) -> Result<Expr, Self::Error> {
        if terms.iter().any(|(_, coefficient)| i64::try_from(*coefficient).is_err()) {
            return Err("a coefficient does not fit in 64 bits");
        }
        Ok(Expr::from_terms(terms))
    }
}

impl From<i128> for Expr {
    fn from(value: i128) -> Expr {
        Expr::constant(value)
    }
}

impl From<ContainerId> for Expr {
    fn from(id: ContainerId) -> Expr {
        Expr::symbol(id)
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Expr) -> Expr {
        expr.clone()
    }
}

fn sum(a: Expr, b: Expr) -> Expr {
    Expr::from_terms(a.0.into_iter().chain(b.0))
}

fn difference(a: Expr, b: Expr) -> Expr {
    sum(a, -b)
}

fn product(a: Expr, b: Expr) -> Expr {
    Expr::from_terms(a.0.iter().flat_map(|(left, x)| {
        b.0.iter().map(move |(right, y)| {
            ([left.as_slice(), right].concat(), x.checked_mul(*y).unwrap_or_else(overflow))
        })
    }))
}

macro_rules! operator {
    ($trait:ident, $method:ident, $function:ident) => {
        impl<T: Into<Expr>> $trait<T> for Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                $function(self, other.into())
            }
        }
        impl<T: Into<Expr>> $trait<T> for &Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                $function(self.clone(), other.into())
            }
        }
    };
}
operator!(Add, add, sum);
operator!(Sub, sub, difference);
operator!(Mul, mul, product);

impl Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        Expr(self.0.into_iter().map(|(monomial, coefficient)| (monomial, -coefficient)).collect())
    }
}

impl Neg for &Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        -self.clone()
    }
}
