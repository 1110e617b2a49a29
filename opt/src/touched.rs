//! The ranges of the program's memory that a nest touches, for targets that must move them.

use crate::access::{Access, accesses};
use crate::bounds::{Scope, hull, non_negative};
use docc_sdfg::{Condition, ContainerId, Expr, Extent, Loop, Node, Reason, Sdfg, visit};
use std::collections::BTreeMap;

pub struct Touched {
    /// Its bounds mention only parameters.
    pub extent: Extent,
    pub is_read: bool,
    pub is_written: bool,
    /// Its ends may be untouched although the nest runs.
    pub is_conditional: bool,
}

/// What the guard must check for the ranges to hold.
pub type Provisos = [(Reason, Condition); 2];

/// One range for each base other than a transient array.
pub fn touched(sdfg: &Sdfg, nest: &Loop) -> Option<(Vec<Touched>, Provisos)> {
    let mut by_base = BTreeMap::<ContainerId, Vec<Access>>::new();
    for access in accesses(&nest.body, &Scope::default().inside(nest)) {
        let base = access.memlet.base;
        if !sdfg.storage(base).is_transient() {
            by_base.entry(base).or_default().push(access);
        }
    }
    let parameters = sdfg.parameters();
    let is_variant = |id| !parameters.contains(&id);
    let has_jumps = visit::any_node(&nest.body, &Node::is_jump);
    let (mut all, mut positive) = (Vec::new(), Vec::new());
    for (base, members) in by_base {
        let ranges = members.iter().map(|Access { memlet, scope, .. }| {
            (scope.as_ref(), memlet.subset.start(), &memlet.subset.bytes)
        });
        let (begin, end) = hull(ranges, &mut positive)?;
        if is_variant(base)
            || positive.iter().chain([&begin, &end]).any(|at| at.mentions(&is_variant))
        {
            return None;
        }
        let may_be_skipped = |access: &Access| {
            let inner = &access.scope.loops[1..];
            !access.scope.conditions.is_empty()
                || inner.iter().any(|range| (&range.end - &range.start).mentions(&is_variant))
        };
        // The bounds on a quotient, a minimum or a maximum need not be reached.
        let is_estimated = |access: &Access| {
            let limits = access.scope.loops.iter().flat_map(|range| [&range.start, &range.end]);
            limits.chain(access.memlet.subset.exprs()).any(|at| is_bent(at, &is_variant))
        };
        all.push(Touched {
            extent: Extent { base, begin, end },
            is_read: members.iter().any(|access| !access.writes),
            is_written: members.iter().any(|access| access.writes),
            is_conditional: has_jumps
                || members.iter().any(|one| may_be_skipped(one) || is_estimated(one)),
        });
    }
    // A loop without iterations touches nothing, whatever its bounds say.
    let loops = visit::loops(&nest.body).into_iter().chain([nest]).map(Loop::extent);
    let last = loops.filter(|extent| !extent.mentions(&is_variant)).map(|extent| extent - 1);
    let provisos = [(Reason::NotEmpty, last.collect()), (Reason::PositiveStride, positive)];
    let condition =
        |all: Vec<Expr>| Condition::all(all.into_iter().map(|at| non_negative(sdfg, at)));
    Some((all, provisos.map(|(reason, exprs)| (reason, condition(exprs)))))
}

fn is_bent(expr: &Expr, is_variant: &impl Fn(ContainerId) -> bool) -> bool {
    let mut atoms = expr.terms().iter().flat_map(|(monomial, _)| monomial);
    atoms.any(|atom| atom.operands().is_some() && atom.mentions(is_variant))
}
