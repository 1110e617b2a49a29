//! What a whole region does with each array, for targets that move arrays to a memory of their own.

use crate::access::{Access, accesses};
use crate::bounds::{LARGE, Scope, hull, non_negative, sample};
use crate::refusal::describe;
use crate::rows::Table;
use crate::{Solver, Variables};
use docc_sdfg::{Condition, ContainerId, Expr, Memlet, Node, Reason, Sdfg, Subset, visit};
use std::collections::BTreeMap;

/// With more accesses, an array is taken to be read.
const MAX_COMPARED: usize = 16;

/// The pointers behind which an array's rows lie.
pub struct RowPointers {
    /// It starts at the first one.
    pub pointers: Memlet,
    /// The index of that one, in the first dimension of the array's accesses.
    pub first: Expr,
    pub count: Expr,
    pub stride: Expr,
}

/// Everything here mentions only parameters.
pub struct ArrayUse {
    pub base: ContainerId,
    pub rows: Option<RowPointers>,
    /// Bytes from the base, or from each row's pointer.
    pub begin: Expr,
    pub end: Expr,
    /// It may read what was there on entry.
    pub is_read: bool,
    pub is_written: bool,
    /// Then it writes every byte.
    pub overwritten_when: Condition,
    /// Then every byte exists.
    pub mapped_when: Condition,
    /// Each store writes one whole piece of this size, counting from `begin`.
    pub granule: i128,
}

/// One for each array that is not the region's own, with what they rest on added to the guard.
/// Otherwise it names an array whose range cannot be told beforehand.
pub fn array_uses(sdfg: &mut Sdfg, solver: &Solver) -> Result<Vec<ArrayUse>, String> {
    let mut by_base = BTreeMap::<ContainerId, Vec<Access>>::new();
    for access in accesses(&sdfg.body, &Scope::default()) {
        if !sdfg.storage(access.memlet.base).is_transient() {
            by_base.entry(access.memlet.base).or_default().push(access);
        }
    }
    // After a jump, or inside a `while`, an access may not happen.
    let may_skip =
        |node: &Node| matches!(node, Node::Break(_) | Node::Continue(_) | Node::While { .. });
    let (last, rest) = sdfg.body.split_last().ok_or("")?;
    let is_certain = !visit::any_node(&sdfg.body, &may_skip)
        && !visit::any_node(rest, &Node::is_jump)
        && last.bodies().next().is_none();
    let region = Region {
        sdfg,
        solver,
        parameters: sdfg.parameters(),
        variant: visit::assigned(&sdfg.body),
        is_certain,
    };
    let (mut uses, mut positive) = (Vec::new(), Vec::new());
    for (&base, members) in &by_base {
        let found = region.array(base, members, &mut positive);
        uses.push(found.ok_or_else(|| describe(sdfg, base, "an array"))?);
    }
    let strides = Condition::all(positive.into_iter().map(|stride| non_negative(sdfg, stride)));
    let ends = uses.iter().flat_map(|one| [&one.begin, &one.end]);
    let fit = Condition::all(
        ends.flat_map(|at| [at + LARGE, -at + LARGE]).map(|room| non_negative(sdfg, room)),
    );
    sdfg.assume(Reason::PositiveStride, strides);
    sdfg.assume(Reason::NoWrap, fit);
    Ok(uses)
}

struct Region<'a> {
    sdfg: &'a Sdfg,
    solver: &'a Solver,
    parameters: Variables,
    variant: Variables,
    /// An access runs wherever its scope says so.
    is_certain: bool,
}

impl Region<'_> {
    fn is_closed(&self, expr: &Expr) -> bool {
        !expr.mentions(&|id| !self.parameters.contains(&id))
    }

    fn array(
        &self,
        base: ContainerId,
        members: &[Access],
        positive: &mut Vec<Expr>,
    ) -> Option<ArrayUse> {
        let rows = Table::of(self.sdfg, base).map(Table::into_pointers);
        let start = |access: &Access| {
            let Subset { dimensions, offset, .. } = &access.memlet.subset;
            let within = dimensions.iter().skip(rows.iter().len());
            within.fold(offset.clone(), |sum, one| sum + &one.index * &one.stride)
        };
        let ranges =
            members.iter().map(|one| (one.scope.as_ref(), start(one), &one.memlet.subset.bytes));
        let (begin, end) = hull(ranges, positive)?;
        if !positive.iter().chain([&begin, &end, &base.into()]).all(|expr| self.is_closed(expr)) {
            return None;
        }
        let covers = |access: &Access| match rows {
            None => self.covered_bytes(access).map_or(Condition::FALSE, |(bytes, when)| {
                Condition::all([when, Condition::zero(bytes - &end + &begin)])
            }),
            Some(_) => Condition::FALSE,
        };
        let any_covers = |wanted: &dyn Fn(&Access) -> bool| {
            Condition::any(members.iter().filter(|one| wanted(one)).take(MAX_COMPARED).map(covers))
        };
        let readable = i128::from(self.sdfg.containers[base].object.readable_bytes);
        let is_inside_object = match rows.is_none() && readable > 0 {
            true => Condition::all([begin.clone(), -&end + readable].map(Condition::non_negative)),
            false => Condition::FALSE,
        };
        let stores = || members.iter().filter(|access| access.writes);
        let size = stores().next().and_then(|store| store.memlet.subset.bytes.as_constant());
        let is_granule = |&size: &i128| {
            let is_multiple = |at: Expr| at.terms().iter().all(|term| term.1 % size == 0);
            size > 0
                && stores().all(|store| {
                    store.memlet.subset.bytes == size.into() && is_multiple(start(store) - &begin)
                })
        };
        Some(ArrayUse {
            base,
            is_read: self.reads_old_contents(members),
            is_written: stores().next().is_some(),
            overwritten_when: any_covers(&|access| access.writes),
            mapped_when: Condition::any([is_inside_object, any_covers(&|_| true)]),
            granule: size.filter(is_granule).unwrap_or(1),
            rows,
            begin,
            end,
        })
    }

    /// How many adjacent bytes an access touches in all, and when: each loop that moves it must
    /// step over just what those before it cover.
    fn covered_bytes(&self, access: &Access) -> Option<(Expr, Condition)> {
        let Access { memlet, scope, .. } = access;
        let (mut rest, mut steps, mut conditions) = (memlet.subset.start(), Vec::new(), Vec::new());
        for range in &scope.loops {
            let (slope, length) = (rest.slope(range.counter)?, &range.end - &range.start);
            if ![&slope, &range.start, &range.end].into_iter().all(|expr| self.is_closed(expr)) {
                return None;
            }
            rest = rest.substitute(range.counter, &Expr::default());
            conditions.push(Condition::non_negative(&length - 1));
            let falls = slope.leading_term().is_some_and(|term| term.1 < 0);
            steps.extend((!slope.is_zero()).then(|| (if falls { -slope } else { slope }, length)));
        }
        let size = |step: &(Expr, Expr)| sample(&step.0, &|_| 1000.0);
        steps.sort_by(|a, b| size(a).total_cmp(&size(b)));
        let mut bytes = memlet.subset.bytes.clone();
        for (stride, length) in steps {
            conditions.push(Condition::zero(&stride - &bytes));
            bytes = Some(stride * length).filter(Expr::is_small)?;
        }
        let is_sure = self.is_certain && scope.conditions.is_empty();
        (is_sure && self.is_closed(&rest) && self.is_closed(&bytes))
            .then(|| (bytes, Condition::all(conditions)))
    }

    fn reads_old_contents(&self, members: &[Access]) -> bool {
        let is_covered = |position: usize, read: &Access| {
            let writes = members.iter().enumerate().filter(|(_, access)| access.writes);
            let writes = writes.map(|(at, write)| (write, at < position));
            self.is_certain
                && members.len() <= MAX_COMPARED
                && members[0].writes
                && self.solver.is_written_first(read, writes, &self.variant)
        };
        members.iter().enumerate().any(|(at, access)| !access.writes && !is_covered(at, access))
    }
}
