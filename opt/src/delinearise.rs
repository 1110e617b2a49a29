//! Recovers dimensions from flat subsets, so that `a[i * n + j]` becomes `a[i][j]`.
//!
//! Splitting an offset into `index * stride + rest` is always true. It helps when equal addresses
//! imply equal indices, and that holds if all the rests of an array, taken together, span no more
//! than one stride. The guard checks just that, so any choice of strides is safe.

use crate::Variables;
use crate::access::{Access, accesses};
use crate::bounds::{LARGE, Scope, hull, non_negative, primitive, sample};
use crate::rounds::period;
use docc_sdfg::{
    Assumption, Atom, Condition, ContainerId, Dimension, Expr, Reason, Sdfg, Subset, visit,
};
use num_integer::gcd;
use std::collections::{BTreeMap, BTreeSet};

/// In elements or rows. A smaller distance is more likely one between fields or neighbours.
const MIN_PLANE: i128 = 16;

pub fn delinearise(sdfg: &mut Sdfg) {
    let mut all = accesses(&sdfg.body, &Scope::default());
    let parameters = sdfg.parameters();
    let arrays = same_arrays(sdfg);
    let array_of =
        |access: &Access| *arrays.get(&access.memlet.base).unwrap_or(&access.memlet.base);
    let is_closed = |access: &Access| {
        let is_variant = |id| !parameters.contains(&id) && !access.scope.is_counter(id);
        !access.memlet.subset.mentions(&is_variant)
    };
    let written: Variables = all.iter().filter(|access| access.writes).map(array_of).collect();
    for array in written {
        let mut members: Vec<&mut Access> = all
            .iter_mut()
            .filter(|access| array_of(access) == array && is_closed(access))
            .collect();
        let unwrapped =
            cannot_wrap(sdfg, &members).filter(|checks| are_checkable(checks, &parameters));
        let inside = split_array(sdfg, &parameters, &mut members);
        for (reason, condition) in unwrapped.into_iter().chain(inside).flatten() {
            sdfg.assume(reason, condition);
        }
    }
    let mut subsets = all.into_iter().map(|access| access.memlet.subset);
    visit::operations_mut(&mut sdfg.body, &mut |operation| {
        operation
            .memlets_mut()
            .zip(&mut subsets)
            .for_each(|(memlet, subset)| memlet.subset = subset);
    });
}

/// Maps bases that the guard lets be equal to one of them.
fn same_arrays(sdfg: &Sdfg) -> BTreeMap<ContainerId, ContainerId> {
    let mut arrays = BTreeMap::new();
    for assumption in &sdfg.assumptions {
        if let Assumption::Disjoint { first, second, or_same_base: true } = assumption {
            let [a, b] = [first.base, second.base].map(|base| *arrays.entry(base).or_insert(base));
            arrays.values_mut().filter(|array| **array == b).for_each(|array| *array = a);
        }
    }
    arrays
}

type Checks = Vec<(Reason, Condition)>;

fn are_checkable(checks: &Checks, parameters: &Variables) -> bool {
    let is_unknown = |id| !parameters.contains(&id);
    checks.iter().all(|(_, check)| *check != Condition::FALSE && !check.mentions(&is_unknown))
}

/// The conditions under which the offsets of `subsets`, which stand where `members` do, lie within
/// `limit` bytes of each other.
fn span_within(
    sdfg: &Sdfg,
    members: &[&mut Access],
    subsets: &[Subset],
    (reason, limit): (Reason, &Expr),
) -> Option<Checks> {
    let mut positive = Vec::new();
    let ranges = subsets
        .iter()
        .zip(members)
        .map(|(subset, access)| (access.scope.as_ref(), subset.offset.clone(), &subset.bytes));
    let (begin, end) = hull(ranges, &mut positive)?;
    let fits = non_negative(sdfg, primitive(&(limit - end + begin)).1);
    let strides = positive.into_iter().map(|stride| non_negative(sdfg, stride));
    Some(strides.map(|check| (Reason::PositiveStride, check)).chain([(reason, fits)]).collect())
}

fn subsets_of(members: &[&mut Access]) -> Vec<Subset> {
    members.iter().map(|access| access.memlet.subset.clone()).collect()
}

/// Addresses that differ as numbers must not meet by wrapping.
fn cannot_wrap(sdfg: &Sdfg, members: &[&mut Access]) -> Option<Checks> {
    span_within(sdfg, members, &subsets_of(members), (Reason::NoWrap, &LARGE.into()))
}

/// Gives the accesses dimensions, if that can hold, and returns what the guard must check.
fn split_array(sdfg: &Sdfg, parameters: &Variables, members: &mut [&mut Access]) -> Option<Checks> {
    let (mut subsets, mut checks) = (subsets_of(members), Checks::new());
    let rounds = period(sdfg);
    let planes = rounds.and_then(|_| plane_stride(members));
    for stride in planes.into_iter().chain(strides(members, rounds)?) {
        for (subset, access) in subsets.iter_mut().zip(members.iter()) {
            let index = quotient(&subset.offset, &stride, &access.scope);
            subset.offset = &subset.offset - &index * &stride;
            subset.dimensions.push(Dimension { index, stride: stride.clone() });
        }
        checks.push((Reason::PositiveStride, non_negative(sdfg, primitive(&stride).1 - 1)));
        checks.extend(span_within(sdfg, members, &subsets, (Reason::InsideDimension, &stride))?);
    }
    // Where the loops' bounds vary in unknown ways, a flat subset says all that is known.
    are_checkable(&checks, parameters).then(|| {
        members.iter_mut().zip(subsets).for_each(|(access, subset)| access.memlet.subset = subset);
        checks
    })
}

/// No counter moves from one plane of `u[t % 2][i]` to the other once the steps are unrolled. So
/// this is the least distance between the first stores of the steps, if they are otherwise alike.
fn plane_stride(members: &[&mut Access]) -> Option<Expr> {
    let mut firsts: Vec<_> = members.iter().filter(|access| access.writes).collect();
    firsts.dedup_by_key(|access| access.scope.conditions.first().cloned());
    let parts = |access: &Access| {
        let terms = access.memlet.subset.offset.terms().iter().cloned();
        let moves = |atom: &Atom| atom.mentions(&|id| access.scope.is_counter(id));
        let (moving, fixed): (Vec<_>, Vec<_>) = terms.partition(|term| term.0.iter().any(moves));
        let slopes = access
            .scope
            .loops
            .iter()
            .map(|range| Expr::from_terms(moving.clone()).slope(range.counter));
        Some((slopes.collect::<Option<Vec<Expr>>>()?, Expr::from_terms(fixed)))
    };
    let (slopes, origin) = parts(firsts.first()?)?;
    let gap = |access: &&&mut Access| {
        let gap = parts(access).filter(|(own, _)| *own == slopes)?.1 - &origin;
        Some(primitive(&(&gap * gap.leading_term()?.1.signum())))
    };
    let (content, shape) = firsts.iter().filter_map(gap).min()?;
    let gap = &shape * content;
    let is_inside = |slope: &Expr| match (slope.as_constant(), gap.as_constant()) {
        (Some(slope), Some(gap)) => gap >= MIN_PLANE * slope.abs(),
        _ => gap.degree() >= slope.degree() && primitive(slope).1 != shape,
    };
    (slopes.first()?.is_zero() && slopes.iter().all(is_inside)).then_some(gap)
}

/// The strides that the counters move by, largest first, leaving out the innermost.
fn strides(members: &[&mut Access], rounds: Option<(ContainerId, i128)>) -> Option<Vec<Expr>> {
    let mut symbolic: Vec<(Expr, i128)> = Vec::new();
    let mut constant: BTreeSet<Vec<(i128, bool)>> = BTreeSet::new();
    for access in members {
        let mut own = Vec::new();
        for range in &access.scope.loops {
            let slope = access.memlet.subset.offset.slope(range.counter).unwrap_or_default();
            if slope.mentions(&|id| access.scope.is_counter(id)) {
                return None;
            }
            let Some((_, sign)) = slope.leading_term() else { continue };
            let (content, shape) = primitive(&(&slope * sign.signum()));
            // It is each step of a round that moves by a row.
            let steps =
                rounds.filter(|(counter, _)| *counter == range.counter).map_or(1, |it| it.1);
            let content = content / gcd(content, steps);
            match symbolic.iter_mut().find(|(known, _)| *known == shape) {
                _ if shape.degree() == 0 => {
                    own.push((content, (&range.end - &range.start).as_constant().is_none()));
                }
                Some((_, scale)) => *scale = gcd(*scale, content),
                None => symbolic.push((shape, content)),
            }
        }
        constant.insert(own);
    }
    // A diagonal moves by `n + 1`, but its rows are `n` long.
    symbolic.sort_by_key(|(shape, _)| (std::cmp::Reverse(shape.degree()), shape.terms().len()));
    let mut leads = BTreeSet::new();
    symbolic.retain(|(shape, _)| leads.insert(shape.leading_term().map(|term| term.0.clone())));
    let symbolic = symbolic.into_iter().map(|(shape, scale)| shape * scale);
    Some(symbolic.chain(constant_strides(&constant).into_iter().map(Expr::constant)).collect())
}

/// isl reads constant strides as they are, but cannot know that a counter with an unknown range
/// stays in its row. Each entry is one access's slopes, with whether their ranges are unknown.
fn constant_strides(slopes: &BTreeSet<Vec<(i128, bool)>>) -> Vec<i128> {
    let mut rows = BTreeSet::new();
    for own in slopes {
        let holds_a_row =
            |outer: i128| own.iter().any(|&(inner, unknown)| unknown && outer >= 2 * inner);
        rows.extend(own.iter().map(|slope| slope.0).filter(|&slope| holds_a_row(slope)));
    }
    let go_together = |a: i128, b: i128| {
        slopes
            .iter()
            .any(|own| [a, b].iter().all(|wanted| own.iter().any(|slope| slope.0 == *wanted)))
    };
    let mut strides: Vec<i128> = Vec::new();
    for row in rows {
        if strides.last().is_none_or(|&inner| go_together(inner, row)) {
            strides.push(row);
        }
    }
    strides.reverse();
    strides
}

/// The multiple of `stride` that leaves the rest of `offset` nearest the start of a row.
fn quotient(offset: &Expr, stride: &Expr, scope: &Scope) -> Expr {
    let index = match stride.as_constant() {
        Some(stride) => {
            let nearest = |(monomial, coefficient): &(_, i128)| {
                (Vec::clone(monomial), (2 * coefficient + stride - 1).div_euclid(2 * stride))
            };
            let whole = offset.terms().iter().filter(|(m, c)| !m.is_empty() && c.abs() >= stride);
            Expr::from_terms(whole.map(nearest))
        }
        None => offset.divide(stride).0,
    };
    let Some(lowest) = scope.lower_bound(&(offset - &index * stride), &mut Vec::new()) else {
        return index;
    };
    let is_extent = |id| stride.uses(id) || scope.loops.iter().any(|range| range.end.uses(id));
    let is_symbolic = stride.degree() > 0;
    let typical = |id| if is_symbolic && is_extent(id) { 1000.0 } else { 1.0 };
    let rows = (sample(&lowest, &typical) / sample(stride, &typical)).floor() as i128;
    index + if is_symbolic { rows.clamp(-2, 0) } else { rows }
}
