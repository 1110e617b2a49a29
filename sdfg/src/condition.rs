//! Conditions of branches and assumptions.

use crate::{ContainerId, Expr};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Condition {
    /// A one-bit container is set.
    Flag(ContainerId),
    NonNegative(Expr),
    Zero(Expr),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub const TRUE: Condition = Condition::All(Vec::new());
    pub const FALSE: Condition = Condition::Any(Vec::new());

    fn known(value: bool) -> Condition {
        if value { Condition::TRUE } else { Condition::FALSE }
    }

    pub fn non_negative(expr: Expr) -> Condition {
        match expr.as_constant() {
            Some(value) => Condition::known(value >= 0),
            None => Condition::NonNegative(expr),
        }
    }

    pub fn zero(expr: Expr) -> Condition {
        match expr.as_constant() {
            Some(value) => Condition::known(value == 0),
            None => Condition::Zero(expr),
        }
    }

    pub fn less(a: &Expr, b: &Expr) -> Condition {
        Condition::non_negative(b - a - 1)
    }

    pub fn all(parts: impl IntoIterator<Item = Condition>) -> Condition {
        let mut kept = Vec::new();
        for part in parts.into_iter().flat_map(Condition::into_conjuncts) {
            if part == Condition::FALSE {
                return part;
            }
            if !kept.contains(&part) {
                kept.push(part);
            }
        }
        if kept.len() == 1 { kept.remove(0) } else { Condition::All(kept) }
    }

    pub fn any(parts: impl IntoIterator<Item = Condition>) -> Condition {
        Condition::all(parts.into_iter().map(Condition::negate)).negate()
    }

    pub fn negate(self) -> Condition {
        let negated = |parts: Vec<Condition>| parts.into_iter().map(Condition::negate).collect();
        match self {
            Condition::NonNegative(expr) => Condition::NonNegative(-expr - 1),
            Condition::Not(inner) => *inner,
            Condition::All(parts) => Condition::Any(negated(parts)),
            Condition::Any(parts) => Condition::All(negated(parts)),
            other @ (Condition::Flag(_) | Condition::Zero(_)) => Condition::Not(Box::new(other)),
        }
    }

    /// The conditions that must all hold for this one to.
    pub fn into_conjuncts(self) -> Vec<Condition> {
        match self {
            Condition::All(parts) => parts,
            other => vec![other],
        }
    }

    /// Visits every `Flag`, `NonNegative` and `Zero` inside.
    pub fn for_each_leaf<'a>(&'a self, visit: &mut impl FnMut(&'a Condition)) {
        match self {
            Condition::Not(inner) => inner.for_each_leaf(visit),
            Condition::All(parts) | Condition::Any(parts) => {
                parts.iter().for_each(|part| part.for_each_leaf(visit));
            }
            leaf => visit(leaf),
        }
    }

    pub fn for_each_read(&self, visit: &mut impl FnMut(ContainerId)) {
        self.for_each_leaf(&mut |leaf| match leaf {
            Condition::Flag(id) => visit(*id),
            Condition::NonNegative(expr) | Condition::Zero(expr) => expr.for_each_symbol(visit),
            _ => {}
        });
    }

    pub fn mentions(&self, wanted: &impl Fn(ContainerId) -> bool) -> bool {
        let mut found = false;
        self.for_each_read(&mut |id| found |= wanted(id));
        found
    }

    /// Rewrites every expression, and folds what becomes constant.
    pub fn map_exprs(&self, rewrite: &impl Fn(&Expr) -> Expr) -> Condition {
        match self {
            Condition::Flag(id) => Condition::Flag(*id),
            Condition::NonNegative(expr) => Condition::non_negative(rewrite(expr)),
            Condition::Zero(expr) => Condition::zero(rewrite(expr)),
            Condition::Not(inner) => inner.map_exprs(rewrite).negate(),
            Condition::All(parts) => Condition::all(parts.iter().map(|p| p.map_exprs(rewrite))),
            Condition::Any(parts) => Condition::any(parts.iter().map(|p| p.map_exprs(rewrite))),
        }
    }
}
