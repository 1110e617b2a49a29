//! Writes questions about two iterations of a nest in isl's language.
//!
//! The counters of the two iterations are `a0, a1, ...` and `b0, b1, ...`. A product of things
//! that are fixed during the nest is one more parameter.

use crate::Variables;
use crate::bounds::{Range, Scope};
use crate::isl::Constraints;
use docc_sdfg::{Atom, Condition, Expr, Monomial, Subset};

/// How many conditions with alternatives one question takes in.
const MAX_DISJUNCTIONS: usize = 4;
/// And how many minima, maxima and quotients.
const MAX_DEFINED: usize = 10;

/// One of the two iterations.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub prefix: char,
    /// The nest's own loops around the access.
    pub loops: &'a [Range],
}

#[derive(Clone)]
pub struct Problem<'a> {
    /// What the nest sets.
    variant: &'a Variables,
    parameters: Vec<Monomial>,
    unknowns: Vec<String>,
    constraints: Vec<String>,
    disjunctions: usize,
    /// The unknowns that stand for atoms, by definition.
    defined: Vec<(String, String)>,
    /// Fixed minima, maxima and quotients are parameters, whatever they are of.
    is_opaque: bool,
}

impl<'a> Problem<'a> {
    pub fn new(variant: &'a Variables) -> Problem<'a> {
        let (parameters, unknowns, constraints) = Default::default();
        Problem {
            variant,
            parameters,
            unknowns,
            constraints,
            disjunctions: 0,
            defined: Vec::new(),
            is_opaque: false,
        }
    }

    /// The iterations of `scope`'s loops in which `wanted` holds, unless that would leave
    /// something out.
    pub fn exactly(
        variant: &'a Variables,
        scope: &Scope,
        wanted: &Condition,
    ) -> Option<Problem<'a>> {
        let mut problem = Problem { is_opaque: true, ..Problem::new(variant) };
        problem
            .add_exactly(Side { prefix: 'a', loops: &scope.loops }, std::slice::from_ref(wanted))?;
        Some(problem)
    }

    /// Adds an iteration of the side's loops in which the conditions hold, if all that is linear.
    pub fn add_exactly(&mut self, side: Side, conditions: &[Condition]) -> Option<()> {
        self.unknowns.extend((0..side.loops.len()).map(|depth| format!("{}{depth}", side.prefix)));
        let inside = side.loops.iter().flat_map(|range| {
            let counter = Expr::symbol(range.counter);
            [
                Condition::non_negative(&counter - &range.start),
                Condition::less(&counter, &range.end),
            ]
        });
        for condition in Condition::all(inside.chain(conditions.iter().cloned())).into_conjuncts() {
            let formula = match condition {
                Condition::NonNegative(_) | Condition::Zero(_) | Condition::Not(_) => {
                    self.formula(&condition, side)?
                }
                _ => (condition == Condition::FALSE).then(|| "1 = 0".into())?,
            };
            self.require(formula);
        }
        Some(())
    }

    /// Requires the first subset to lie within the second, if that is linear.
    pub fn add_containment(
        &mut self,
        (a, left): (&Subset, Side),
        (b, right): (&Subset, Side),
    ) -> Option<()> {
        (a.dimensions.len() == b.dimensions.len()).then_some(())?;
        let mut relate = |x: &Expr, relation: &str, y: &Expr| {
            let (x, y) = (self.linear(x, left)?, self.linear(y, right)?);
            self.require(format!("{x} {relation} {y}"));
            Some(())
        };
        for (x, y) in a.dimensions.iter().zip(&b.dimensions) {
            relate(&x.index, "=", &y.index)?;
            relate(&x.stride, "=", &y.stride)?;
        }
        relate(&a.offset, ">=", &b.offset)?;
        relate(&(&a.offset + &a.bytes), "<=", &(&b.offset + &b.bytes))
    }

    /// Numbers its parameters as another problem does, which has at least the same ones.
    pub fn share_parameters(&mut self, other: &Problem) {
        self.parameters.clone_from(&other.parameters);
    }

    /// Requires something of one iteration to be less than something of the other, if both are linear.
    pub fn require_less(&mut self, (a, left): (&Expr, Side), (b, right): (&Expr, Side)) {
        if let (Some(a), Some(b)) = (self.linear(a, left), self.linear(b, right)) {
            self.require(format!("{a} < {b}"));
        }
    }

    pub fn text(&self) -> String {
        let parameters: Vec<_> =
            (0..self.parameters.len()).map(|index| format!("p{index}")).collect();
        let constraints: Vec<_> = self.constraints.iter().map(|one| format!("({one})")).collect();
        let formula =
            if constraints.is_empty() { "true".into() } else { constraints.join(" and ") };
        format!("[{}] -> {{ [{}] : {formula} }}", parameters.join(", "), self.unknowns.join(", "))
    }

    pub fn require(&mut self, constraint: String) {
        self.constraints.push(constraint);
    }

    /// Adds an iteration that reaches `scope`. What is not linear is left out, which allows more.
    pub fn add_iteration(&mut self, side: Side, scope: &Scope) {
        self.unknowns.extend((0..side.loops.len()).map(|depth| format!("{}{depth}", side.prefix)));
        for range in &scope.loops {
            let counter = Expr::symbol(range.counter);
            self.require_if_linear(&Condition::non_negative(&counter - &range.start), side);
            self.require_if_linear(&Condition::less(&counter, &range.end), side);
        }
        for condition in &scope.conditions {
            let is_convex = matches!(condition, Condition::NonNegative(_) | Condition::Zero(_));
            self.disjunctions +=
                usize::from(!is_convex && !matches!(condition, Condition::Flag(_)));
            if is_convex || self.disjunctions <= MAX_DISJUNCTIONS {
                self.require_if_linear(condition, side);
            }
        }
    }

    pub fn require_if_linear(&mut self, condition: &Condition, side: Side) {
        let formula = self.formula(condition, side);
        self.constraints.extend(formula.filter(|formula| !self.constraints.contains(formula)));
    }

    /// Requires the subsets to share a byte. Returns false if that had to be left partly open.
    pub fn add_overlap(&mut self, (a, left): (&Subset, Side), (b, right): (&Subset, Side)) -> bool {
        let strides = |subset: &Subset| {
            subset.dimensions.iter().map(|d| d.stride.clone()).collect::<Vec<_>>()
        };
        if strides(a) != strides(b) {
            return false;
        }
        let mut is_complete = true;
        let mut relate = |x: &Expr, relation: &str, y: &Expr| match (
            self.linear(x, left),
            self.linear(y, right),
        ) {
            (Some(x), Some(y)) => self.require(format!("{x} {relation} {y}")),
            _ => is_complete = false,
        };
        for (x, y) in a.dimensions.iter().zip(&b.dimensions) {
            relate(&x.index, "=", &y.index);
        }
        relate(&a.offset, "<", &(&b.offset + &b.bytes));
        relate(&(&a.offset + &a.bytes), ">", &b.offset);
        is_complete
    }

    /// What isl found of the parameters, as a condition.
    pub fn condition(&self, alternatives: &[Constraints]) -> Option<Condition> {
        let expr = |row: &Vec<i64>| {
            let monomials = [Monomial::new()].into_iter().chain(self.parameters.iter().cloned());
            (row.len() == self.parameters.len() + 1)
                .then(|| Expr::from_terms(monomials.zip(row.iter().map(|&c| i128::from(c)))))
        };
        let conjunction = |constraints: &Constraints| {
            let zero = constraints.zero.iter().map(|row| expr(row).map(Condition::zero));
            let rest =
                constraints.non_negative.iter().map(|row| expr(row).map(Condition::non_negative));
            zero.chain(rest).collect::<Option<Vec<_>>>().map(Condition::all)
        };
        alternatives.iter().map(conjunction).collect::<Option<Vec<_>>>().map(Condition::any)
    }

    fn formula(&mut self, condition: &Condition, side: Side) -> Option<String> {
        let joined = |parts: Vec<String>, by: &str| {
            (!parts.is_empty()).then(|| format!("({})", parts.join(by)))
        };
        match condition {
            Condition::NonNegative(expr) => match as_both(expr) {
                Some([a, b]) => {
                    Some(format!("{} and {}", self.formula(&a, side)?, self.formula(&b, side)?))
                }
                None => Some(format!("{} >= 0", self.linear(expr, side)?)),
            },
            Condition::Zero(expr) => Some(format!("{} = 0", self.linear(expr, side)?)),
            Condition::Not(inner) => match inner.as_ref() {
                Condition::Zero(expr) => {
                    self.linear(expr, side).map(|e| format!("({e} < 0 or {e} > 0)"))
                }
                _ => None,
            },
            Condition::All(parts) => {
                joined(parts.iter().filter_map(|part| self.formula(part, side)).collect(), " and ")
            }
            Condition::Any(parts) => joined(
                parts.iter().map(|part| self.formula(part, side)).collect::<Option<_>>()?,
                " or ",
            ),
            Condition::Flag(_) => None,
        }
    }

    fn linear(&mut self, expr: &Expr, side: Side) -> Option<String> {
        let mut text = expr.constant_term().to_string();
        for (monomial, coefficient) in expr.terms().iter().filter(|term| !term.0.is_empty()) {
            let name = match monomial.as_slice() {
                [_] if self.is_opaque
                    && !monomial[0].mentions(&|id| self.variant.contains(&id)) =>
                {
                    self.parameter(monomial)
                }
                [atom] => self.atom(atom, side).or_else(|| self.parameter(monomial)),
                _ => self.parameter(monomial),
            }?;
            let sign = if *coefficient < 0 { '-' } else { '+' };
            text += &format!(" {sign} {}*{name}", coefficient.abs());
        }
        Some(text)
    }

    fn parameter(&mut self, monomial: &Monomial) -> Option<String> {
        if monomial.iter().any(|atom| atom.mentions(&|id| self.variant.contains(&id))) {
            return None;
        }
        let index = self.parameters.iter().take_while(|known| *known != monomial).count();
        if index == self.parameters.len() {
            self.parameters.push(monomial.clone());
        }
        Some(format!("p{index}"))
    }

    /// A counter, or a new unknown that is defined to equal the atom.
    fn atom(&mut self, atom: &Atom, side: Side) -> Option<String> {
        let (a, b) = match atom {
            Atom::Symbol(id) => {
                let depth = side.loops.iter().position(|range| range.counter == *id)?;
                return Some(format!("{}{depth}", side.prefix));
            }
            Atom::FloorDiv(_, divisor) if divisor.as_constant().is_none() => return None,
            Atom::Min(a, b) | Atom::Max(a, b) | Atom::FloorDiv(a, b) => (a, b),
        };
        let (left, right) = (self.linear(a, side)?, self.linear(b, side)?);
        let (definition, x) = (
            format!("{:?} {left} {right}", std::mem::discriminant(atom)),
            format!("x{}", self.unknowns.len()),
        );
        if let Some((_, known)) = self.defined.iter().find(|(other, _)| *other == definition) {
            return Some(known.clone());
        }
        if self.defined.len() >= MAX_DEFINED {
            return None;
        }
        self.require(match atom {
            Atom::Min(..) => {
                format!("{x} <= {left} and {x} <= {right} and ({x} = {left} or {x} = {right})")
            }
            Atom::Max(..) => {
                format!("{x} >= {left} and {x} >= {right} and ({x} = {left} or {x} = {right})")
            }
            _ => format!("{right}*{x} <= {left} and {left} < {right}*{x} + {right}"),
        });
        self.unknowns.push(x.clone());
        self.defined.push((definition, x.clone()));
        Some(x)
    }
}

/// `min(a, b) >= 0` as `a >= 0` and `b >= 0`, and so on. isl takes far longer over alternatives.
fn as_both(expr: &Expr) -> Option<[Condition; 2]> {
    expr.terms().iter().filter(|_| expr.is_small()).find_map(|(monomial, coefficient)| {
        let (a, b) = match (monomial.as_slice(), *coefficient > 0) {
            ([Atom::Min(a, b)], true) | ([Atom::Max(a, b)], false) => (a, b),
            _ => return None,
        };
        let rest = expr - Expr::term(monomial.clone(), *coefficient);
        let both = [a, b].map(|side| side * *coefficient + &rest);
        (extrema(expr) <= MAX_DEFINED / 2).then(|| both.map(Condition::NonNegative))
    })
}

fn extrema(expr: &Expr) -> usize {
    let atoms = expr.terms().iter().flat_map(|(monomial, _)| monomial);
    atoms.filter_map(Atom::operands).map(|(a, b)| 1 + extrema(a) + extrema(b)).sum()
}
