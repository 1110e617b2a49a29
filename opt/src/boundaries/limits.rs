//! What the interior takes for granted, and the range of the counter in which that holds.

use crate::Variables;
use crate::bounds::LARGE;
use docc_sdfg::{Atom, Builder, Condition, ContainerId, Expr, Operand, Sdfg, Tasklet, Type};

const MAX_LIMITS: usize = 96;
/// In bits: how large a limit's symbols may be. The most that cannot make it overflow is taken.
const MAGNITUDES: [u32; 4] = [40, 31, 24, 16];

/// Expressions that must not be negative. Each is linear in the counter.
#[derive(Clone)]
pub struct Limits {
    counter: ContainerId,
    all: Vec<Expr>,
}

impl Limits {
    pub fn new(counter: ContainerId) -> Limits {
        Limits { counter, all: Vec::new() }
    }

    /// Adds all of them, with what solving them needs, or none.
    pub fn add(&mut self, sdfg: &Sdfg, limits: Vec<Expr>) -> Option<()> {
        let mut more = Vec::new();
        for limit in limits {
            let (slope, rest) = self.parts(&limit)?;
            if let Some((_, coefficient)) = slope.leading_term() {
                more.push(&slope * coefficient.signum() - 1);
            }
            more.extend(without_overflow(sdfg, &rest)?);
            more.extend(without_overflow(sdfg, &slope)?);
            more.push(limit);
        }
        more.retain(|limit| limit.as_constant().is_none_or(|value| value < 0));
        let mut all = self.all.clone();
        for limit in more {
            match all.iter_mut().find(|known| (&**known - &limit).as_constant().is_some()) {
                Some(known) => *known = known.minimum(&limit),
                None => all.push(limit),
            }
        }
        (all.len() <= MAX_LIMITS).then(|| self.all = all)
    }

    fn parts(&self, limit: &Expr) -> Option<(Expr, Expr)> {
        Some((limit.slope(self.counter)?, limit.substitute(self.counter, &Expr::default())))
    }

    pub fn symbols(&self) -> Variables {
        self.all.iter().flat_map(Expr::symbols).collect()
    }

    /// Whether the counter's bounds depend on any of these.
    pub fn move_with(&self, wanted: &impl Fn(ContainerId) -> bool) -> bool {
        self.all.iter().any(|limit| limit.uses(self.counter) && limit.mentions(wanted))
    }

    /// Computes the part of a range in which all of them hold. What is left on either side are ranges too.
    pub fn emit(&self, builder: &mut Builder, start: &Expr, end: &Expr) -> (Expr, Expr) {
        let (mut low, mut high, mut slack) = (start.clone(), end.clone(), Expr::default());
        for limit in &self.all {
            let (slope, rest) = self.parts(limit).expect("it was checked when it was added");
            let (bound, value, pick): (_, _, fn(&Expr, &Expr) -> Expr) = match slope.leading_term()
            {
                None => (&mut slack, rest, Expr::minimum),
                Some((_, 1..)) => (&mut low, -rest.floor_div(&slope), Expr::maximum),
                Some(_) => (&mut high, rest.floor_div(&-slope) + 1, Expr::minimum),
            };
            // A test that is never reached may read a variable that has no value.
            let frozen = builder.compute(Type::INDEX, Tasklet::Freeze, vec![Operand::index(value)]);
            *bound = builder.define("limit", pick(bound, &frozen.into()));
        }
        let low = builder.define("low", low.minimum(end));
        let last = builder.sdfg().add_variable("high", Type::INDEX);
        builder.if_else(
            Condition::non_negative(slack),
            |builder| builder.assign(last, high.maximum(&low)),
            |builder| builder.assign(last, low.clone()),
        );
        (low, last.into())
    }
}

/// Limits on its symbols, within which 64 bits are enough to compute it. These fail if they wrap.
fn without_overflow(sdfg: &Sdfg, expr: &Expr) -> Option<Vec<Expr>> {
    // Those that rule out wrapping have the largest constants.
    let room = 3.0 * LARGE as f64;
    let bits =
        MAGNITUDES.into_iter().find(|&bits| magnitude(expr, (1u64 << bits) as f64) < room)?;
    let mut limits = Vec::new();
    for id in expr.symbols() {
        if sdfg.ty(id).int_bits()? - 1 > bits {
            limits.extend([Expr::symbol(id) + (1 << bits), -Expr::symbol(id) + (1 << bits)]);
        }
    }
    Some(limits)
}

/// No less than any value met in computing it, if no symbol's exceeds `most`.
fn magnitude(expr: &Expr, most: f64) -> f64 {
    let of_atom = |atom: &Atom| match atom.operands() {
        Some((a, b)) => magnitude(a, most).max(magnitude(b, most)),
        None => most,
    };
    let term = |(monomial, coefficient): &(Vec<Atom>, i128)| {
        monomial.iter().map(of_atom).product::<f64>() * coefficient.abs() as f64
    };
    expr.terms().iter().map(term).sum()
}
