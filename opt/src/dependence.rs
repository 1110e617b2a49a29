//! Dependences through memory between the iterations of a nest.

use crate::access::{Access, accesses};
use crate::bounds::Scope;
use crate::origins::{Origin, Origins};
use crate::presburger::{Problem, Side};
use crate::refusal::describe;
use crate::spans::steering;
use crate::{Refusal, Variables, isl};
use docc_sdfg::{Assumption, Condition, Expr, Loop, Memlet, OperationKind, Sdfg, visit};
use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// For one region. Past either, every question is answered "they may conflict".
const MAX_QUESTIONS: usize = 1_200;
const MAX_LOOKUPS: usize = 40_000;
/// More accesses than this that differ only by a constant are taken as one range.
const MAX_NEIGHBOURS: usize = 12;
/// A check on the parameters is worth making only if it can pass with loops this long.
const USEFUL_EXTENT: i128 = 64;
const MAX_CHECKS: usize = 8;

/// isl, with a budget and a memory of its answers.
pub struct Solver {
    context: isl::Context,
    answers: RefCell<HashMap<String, bool>>,
    lookups: Cell<usize>,
}

impl Default for Solver {
    fn default() -> Solver {
        Solver { context: isl::Context::new(), answers: Default::default(), lookups: Cell::new(0) }
    }
}

impl Solver {
    pub fn is_exhausted(&self) -> bool {
        self.answers.borrow().len() >= MAX_QUESTIONS || self.lookups.get() >= MAX_LOOKUPS
    }

    /// Just when `wanted` holds in some iteration of `scope`'s loops, in terms of the parameters.
    pub(crate) fn reached_when(
        &self,
        scope: &Scope,
        wanted: &Condition,
        parameters: &Variables,
    ) -> Option<Condition> {
        let mut variant: Variables = scope
            .loops
            .iter()
            .flat_map(|range| &range.start.symbols() | &range.end.symbols())
            .collect();
        variant.extend(scope.loops.iter().map(|range| range.counter));
        let variant = &variant - parameters;
        let problem = Problem::exactly(&variant, scope, wanted)?;
        problem.condition(&self.context.set(&problem.text())?.exact_parameters()?.alternatives()?)
    }

    /// Whether some write always has put there what a read gets. Each write comes with whether it is
    /// earlier in the text. Scopes are within one iteration of a nest that sets `variant`.
    pub(crate) fn is_written_first<'a>(
        &self,
        read: &Access,
        writes: impl Iterator<Item = (&'a Access, bool)>,
        variant: &Variables,
    ) -> bool {
        let (left, mut reading) =
            (Side { prefix: 'a', loops: &read.scope.loops }, Problem::new(variant));
        reading.add_iteration(left, &read.scope);
        let iterations = |problem: &Problem| {
            self.context.set(&problem.text())?.projected(left.loops.len() as u32)
        };
        let mut uncovered = iterations(&reading);
        for (write, is_earlier) in writes {
            let (right, mut both) =
                (Side { prefix: 'b', loops: &write.scope.loops }, reading.clone());
            let common = left.loops.iter().zip(right.loops).take_while(|(a, b)| a == b).count();
            let equal_up_to =
                |depth: usize| (0..depth).map(|d| format!("a{d} = b{d} and ")).collect::<String>();
            // Equal ranges may be of two loops, unless the accesses stand side by side.
            let shared =
                if is_earlier || Rc::ptr_eq(&read.scope, &write.scope) { common } else { 0 };
            let sooner =
                (0..shared).map(|depth| format!("({}b{depth} < a{depth})", equal_up_to(depth)));
            let ways: Vec<String> = sooner
                .chain(is_earlier.then(|| format!("({}true)", equal_up_to(common))))
                .collect();
            if !ways.is_empty()
                && both.add_exactly(right, &write.scope.conditions).is_some()
                && both
                    .add_containment((&read.memlet.subset, left), (&write.memlet.subset, right))
                    .is_some()
            {
                both.require(ways.join(" or "));
                reading.share_parameters(&both);
                uncovered = uncovered
                    .zip(iterations(&both))
                    .and_then(|(rest, covered)| rest.without(&covered));
            }
        }
        uncovered.and_then(|rest| rest.is_empty()) == Some(true)
    }

    fn may_have_solution(&self, problem: &Problem) -> bool {
        self.lookups.set(self.lookups.get() + 1);
        *self.answers.borrow_mut().entry(problem.text()).or_insert_with_key(|text| {
            self.context.set(text).and_then(|set| set.is_empty()) != Some(true)
        })
    }
}

pub struct Dependences<'a> {
    sdfg: &'a Sdfg,
    solver: &'a Solver,
    /// How many loops are around the nest.
    outer: usize,
    /// All but those to arrays that are private to an iteration.
    accesses: Vec<Access>,
    variant: Variables,
}

impl<'a> Dependences<'a> {
    /// `scope` is around `nest`. Its counters are fixed, like parameters.
    pub fn new(sdfg: &'a Sdfg, solver: &'a Solver, scope: &Scope, nest: &Loop) -> Dependences<'a> {
        let mut all = accesses(&nest.body, &scope.inside(nest));
        let private = private_arrays(nest);
        if !private.is_empty() {
            let origins = Origins::new(sdfg, &nest.body);
            let is_private =
                |origin: &Origin| matches!(origin, Origin::Object(id) if private.contains(id));
            all.retain(|access| {
                let found = origins.of(access.memlet.base);
                found.is_empty() || !found.iter().all(is_private)
            });
        }
        let mut variant = visit::assigned(&nest.body);
        variant.insert(nest.counter);
        Dependences {
            sdfg,
            solver,
            outer: scope.loops.len(),
            accesses: merge_neighbours(all),
            variant,
        }
    }

    /// Whether the iterations of the outermost loop are independent.
    pub fn independent(&self) -> Result<(), Refusal> {
        self.carried().next().map_or(Ok(()), |(a, b)| Err(self.blame(a, b)))
    }

    /// A condition on the parameters under which they are. It is `TRUE` if they always are.
    pub fn independent_when(&self) -> Result<Condition, Refusal> {
        self.checks_for(self.carried())
    }

    /// The same, on the author's word for whatever cannot be worked out.
    pub fn independent_on_trust(&self) -> Result<Condition, Refusal> {
        self.checks_for(self.carried().filter(|(a, b)| self.is_decided(a, b)))
    }

    /// The arrays in which iterations may meet, if no two different ones may.
    pub fn only_within_arrays(&self) -> Option<Variables> {
        let array =
            |(a, b): (&Access, &Access)| Some(a.memlet.base).filter(|&base| base == b.memlet.base);
        self.carried().map(array).collect::<Option<_>>().filter(|_| !self.solver.is_exhausted())
    }

    fn checks_for<'b>(
        &self,
        conflicts: impl Iterator<Item = (&'b Access, &'b Access)>,
    ) -> Result<Condition, Refusal> {
        let mut checks = Vec::new();
        for (a, b) in conflicts {
            let check = (checks.len() < MAX_CHECKS).then(|| self.apart_when(a, b)).flatten();
            checks.push(check.ok_or_else(|| self.blame(a, b))?);
        }
        Ok(Condition::all(checks))
    }

    /// Whether perfectly nested loops may run in this order, given by their present depths.
    pub fn allows_order(&self, order: &[usize]) -> bool {
        let mut reversals = Vec::new();
        for (position, &inner) in order.iter().enumerate() {
            for &outer in order[position + 1..].iter().filter(|&&outer| outer < inner) {
                // `outer` decides which iteration comes first now, and `inner` would.
                let equal = (0..outer).chain(order[..position].iter().copied());
                let equal: String =
                    equal.map(|depth| format!(" and a{depth} = b{depth}")).collect();
                for (x, y) in [('a', 'b'), ('b', 'a')] {
                    reversals.push(format!(
                        "({x}{outer} < {y}{outer} and {x}{inner} > {y}{inner}{equal})"
                    ));
                }
            }
        }
        let reversed = reversals.join(" or ");
        reversals.is_empty() || !self.pairs().any(|(a, b)| self.may_conflict(a, b, &reversed))
    }

    /// Pairs of nodes of the body where the earlier one depends on an earlier iteration of the later.
    pub fn backward(&self) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for (a, b) in self.pairs().filter(|(a, b)| a.item != b.item) {
            let (a, b) = if a.item < b.item { (a, b) } else { (b, a) };
            let is_covered = found.iter().any(|&(first, last)| first <= a.item && b.item <= last);
            if !is_covered && self.may_conflict(a, b, "b0 < a0") {
                found.push((a.item, b.item));
            }
        }
        found
    }

    /// Pairs of nodes of the body where something of the first must run before something of the second.
    pub fn between_items(&self) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for (a, b) in
            self.pairs().filter(|(a, b)| a.item != b.item).flat_map(|(a, b)| [(a, b), (b, a)])
        {
            let earlier = if a.item < b.item { "a0 <= b0" } else { "a0 < b0" };
            if !found.contains(&(a.item, b.item)) && self.may_conflict(a, b, earlier) {
                found.push((a.item, b.item));
            }
        }
        found
    }

    /// Whether two accesses may conflict in iterations that stand in some relation. For a pair in
    /// either order, `relation` lists what of the first must be less than what of the second, or
    /// gives `None` if that pair does not matter.
    pub fn any_where(&self, relation: impl Fn(&Access, &Access) -> Option<Vec<[Expr; 2]>>) -> bool {
        self.pairs().flat_map(|(a, b)| [(a, b), (b, a)]).any(|(a, b)| {
            let Some(constraints) = relation(a, b) else { return false };
            let ((mut problem, _), [left, right]) = (self.meeting(a, b), self.sides(a, b));
            constraints.iter().for_each(|[x, y]| problem.require_less((x, left), (y, right)));
            self.solver.is_exhausted() || self.solver.may_have_solution(&problem)
        })
    }

    /// Whether no access of the nest for which `counts` holds can touch what `memlet` does, where
    /// that stands in `scope`.
    pub fn is_untouched(
        &self,
        memlet: &Memlet,
        scope: &Scope,
        counts: impl Fn(&Access) -> bool,
    ) -> bool {
        let own =
            Access { memlet: memlet.clone(), writes: false, scope: scope.clone().into(), item: 0 };
        let mut others =
            self.accesses.iter().filter(|other| counts(other) && !self.are_apart(&own, other));
        !others.any(|other| self.may_conflict(&own, other, "true"))
    }

    fn carried(&self) -> impl Iterator<Item = (&Access, &Access)> {
        let doubtful = self.pairs().filter(|(a, b)| !self.meet_only_in_step(a, b));
        doubtful.filter(|(a, b)| self.may_conflict(a, b, "a0 < b0 or a0 > b0"))
    }

    /// The commonest case, which needs no solver: both have one subscript that tells the iteration.
    fn meet_only_in_step(&self, a: &Access, b: &Access) -> bool {
        let (counter, first, second) =
            (a.scope.loops[self.outer].counter, &a.memlet.subset, &b.memlet.subset);
        let pace = |x: &Expr, y: &Expr| {
            let slope = x.slope(counter).filter(|_| x == y)?.as_constant()?;
            let rest = x - Expr::symbol(counter) * slope;
            (!rest.mentions(&|id| self.variant.contains(&id))).then_some(slope.abs())
        };
        let dimensions = || first.dimensions.iter().zip(&second.dimensions);
        let steps_over = |pace: i128| {
            [first, second]
                .iter()
                .all(|one| one.bytes.as_constant().is_some_and(|bytes| bytes <= pace))
        };
        self.share_base(a, b)
            && first.dimensions.len() == second.dimensions.len()
            && dimensions().all(|(x, y)| x.stride == y.stride)
            && (dimensions().any(|(x, y)| pace(&x.index, &y.index).is_some_and(|pace| pace > 0))
                || pace(&first.offset, &second.offset).is_some_and(steps_over))
    }

    /// Each pair that has a write and is not known to be disjoint, once.
    fn pairs(&self) -> impl Iterator<Item = (&Access, &Access)> {
        let writes = self.accesses.iter().enumerate().filter(|(_, access)| access.writes);
        let with_each = |(index, write)| {
            let others = self.accesses.iter().enumerate();
            others
                .filter(move |(at, other)| !other.writes || *at >= index)
                .map(move |(_, b)| (write, b))
        };
        writes.flat_map(with_each).filter(|(a, b)| !self.are_apart(a, b))
    }

    fn are_apart(&self, a: &Access, b: &Access) -> bool {
        self.sdfg.classes_differ(&a.memlet, &b.memlet)
    }

    /// Whether their subsets can be compared: they have one base, if they meet at all.
    fn share_base(&self, a: &Access, b: &Access) -> bool {
        let bases = [a.memlet.base, b.memlet.base];
        let links = |assumption: &Assumption| {
            matches!(assumption, Assumption::Disjoint { first, second, or_same_base: true }
                if bases == [first.base, second.base] || bases == [second.base, first.base])
        };
        !self.variant.contains(&bases[0])
            && (bases[0] == bases[1] || self.sdfg.assumptions.iter().any(links))
    }

    fn sides<'b>(&self, a: &'b Access, b: &'b Access) -> [Side<'b>; 2] {
        [('a', a), ('b', b)]
            .map(|(prefix, access)| Side { prefix, loops: &access.scope.loops[self.outer..] })
    }

    fn iterations(&self, a: &Access, b: &Access) -> Problem<'_> {
        let [left, right] = self.sides(a, b);
        let mut problem = Problem::new(&self.variant);
        problem.add_iteration(left, &a.scope);
        problem.add_iteration(right, &b.scope);
        problem
    }

    /// Two iterations in which the accesses meet, and whether that is stated in full.
    fn meeting(&self, a: &Access, b: &Access) -> (Problem<'_>, bool) {
        let ([left, right], mut problem) = (self.sides(a, b), self.iterations(a, b));
        let is_exact = self.share_base(a, b)
            && problem.add_overlap((&a.memlet.subset, left), (&b.memlet.subset, right));
        (problem, is_exact)
    }

    /// Whether a conflict between them is found, not just assumed for want of knowing the data.
    fn is_decided(&self, a: &Access, b: &Access) -> bool {
        let is_steered = |access: &Access| {
            let steering = steering(access, &Variables::new());
            !steering.is_disjoint(&self.variant)
        };
        self.meeting(a, b).1 && !is_steered(a) && !is_steered(b)
    }

    fn may_conflict(&self, a: &Access, b: &Access, relation: &str) -> bool {
        if self.solver.is_exhausted() {
            return true;
        }
        let (mut problem, _) = self.meeting(a, b);
        problem.require(relation.into());
        self.solver.may_have_solution(&problem)
    }

    fn apart_when(&self, a: &Access, b: &Access) -> Option<Condition> {
        let (mut conflict, is_exact) = self.meeting(a, b);
        if !is_exact || self.solver.is_exhausted() {
            return None;
        }
        conflict.require("a0 < b0 or a0 > b0".into());
        let mut long = self.iterations(a, b);
        for (side, access) in self.sides(a, b).into_iter().zip([a, b]) {
            for extent in access.scope.loops.iter().map(|range| &range.end - &range.start) {
                let least = if extent.as_constant().is_some() { 0 } else { USEFUL_EXTENT };
                long.require_if_linear(&Condition::non_negative(extent - least), side);
            }
        }
        let parameters = |problem: &Problem| self.solver.context.set(&problem.text())?.parameters();
        let (conflicting, long) = (parameters(&conflict)?, parameters(&long)?);
        if long.is_subset(&conflicting)? {
            return None;
        }
        let alternatives =
            conflicting.given(&parameters(&self.iterations(a, b))?)?.alternatives()?;
        let check = conflict.condition(&alternatives).filter(|_| alternatives.len() <= 4)?.negate();
        let known = self.sdfg.parameters();
        (check != Condition::FALSE && !check.mentions(&|id| !known.contains(&id))).then_some(check)
    }

    fn blame(&self, write: &Access, other: &Access) -> Refusal {
        let array = describe(self.sdfg, write.memlet.base, "an array");
        if self.solver.is_exhausted() {
            Refusal::TooComplex
        } else if self.is_decided(write, other) {
            Refusal::CarriedDependence { array }
        } else if write.memlet.base == other.memlet.base {
            Refusal::UnknownSubscript { array }
        } else {
            let other = describe(self.sdfg, other.memlet.base, "another array");
            Refusal::MayOverlap { written: array, other }
        }
    }
}

/// The stack arrays that start a new life in each iteration.
pub fn private_arrays(nest: &Loop) -> Variables {
    let operations = visit::operations(&nest.body);
    let births = operations.iter().filter(|operation| operation.kind == OperationKind::Fresh);
    births.filter_map(|operation| Some(operation.written()?.base)).collect()
}

/// Drops repeats, and takes the many accesses of an unrolled body or a wide window as one range.
fn merge_neighbours(all: Vec<Access>) -> Vec<Access> {
    let mut scopes = Vec::new();
    let mut families = BTreeMap::<_, Vec<Access>>::new();
    for access in all {
        let scope = scopes.iter().take_while(|known| **known != access.scope).count();
        if scope == scopes.len() {
            scopes.push(access.scope.clone());
        }
        let Memlet { base, class, subset, .. } = &access.memlet;
        let moving = &subset.offset - subset.offset.constant_term();
        let size = subset.bytes.as_constant().is_none().then(|| subset.bytes.clone());
        let key = (
            access.item,
            scope,
            *base,
            *class,
            access.writes,
            subset.dimensions.clone(),
            moving,
            size,
        );
        families.entry(key).or_default().push(access);
    }
    let merge = |mut family: Vec<Access>| {
        family.sort_by_key(|access| {
            (access.memlet.subset.offset.constant_term(), access.memlet.subset.bytes.clone())
        });
        family.dedup_by(|a, b| a.memlet.subset == b.memlet.subset);
        if family.len() > MAX_NEIGHBOURS {
            let first = family[0].memlet.subset.offset.clone();
            let ends = family
                .iter()
                .map(|access| &access.memlet.subset)
                .map(|s| &s.offset + &s.bytes - &first);
            family[0].memlet.subset.bytes =
                ends.reduce(|a, b| a.maximum(&b)).unwrap_or_else(Expr::default);
            family.truncate(1);
        }
        family
    };
    families.into_values().flat_map(merge).collect()
}
