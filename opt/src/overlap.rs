//! Settles which accesses can touch the same memory: by what is known of objects and types, or by
//! comparing address ranges in the guard. The answers are left as alias classes.

use crate::access::{Access, accesses};
use crate::bounds::{Scope, hull, non_negative};
use crate::origins::{Origin, Origins};
use crate::refusal::describe;
use crate::rounds::written_back;
use crate::rows::{self, RowSet, Table};
use crate::{Refusal, Variables};
use docc_sdfg::{
    AliasClass, Assumption, Call, Condition, ContainerId, Effects, Expr, Extent, Memlet, Operation,
    OperationKind, Pairs, Place, Reason, Sdfg, Storage, Type, visit,
};

const MAX_GROUPS: usize = 96;
const MAX_CHECKS: usize = 256;
const MAX_ROW_CHECKS: usize = 48;

/// Accesses with one base and one class.
struct Group {
    members: Vec<Access>,
    writes: bool,
    /// It is no memlet of the body, so dependence analysis would not notice a conflict with it.
    is_hidden: bool,
}

impl Group {
    fn base(&self) -> ContainerId {
        self.members[0].memlet.base
    }

    fn class(&self) -> Option<AliasClass> {
        self.members[0].memlet.class
    }

    fn hidden(memlet: Memlet, writes: bool) -> Group {
        let access = Access { memlet, writes, scope: Default::default(), item: 0 };
        Group { members: vec![access], writes, is_hidden: true }
    }

    /// All the bytes that it may touch, if the strides added to `positive` are.
    fn extent(&self, parameters: &Variables, positive: &mut Vec<Expr>) -> Option<Extent> {
        let ranges = self.members.iter().map(|Access { memlet, scope, .. }| {
            (scope.as_ref(), memlet.subset.start(), &memlet.subset.bytes)
        });
        let (begin, end) = hull(ranges, positive)?;
        let base = Expr::symbol(self.base());
        let is_closed = |expr: &Expr| !expr.mentions(&|id| !parameters.contains(&id));
        let is_checkable = positive.iter().chain([&begin, &end, &base]).all(is_closed);
        is_checkable.then(|| Extent { base: self.base(), begin, end })
    }
}

/// The same, with arrays of row pointers taken as two-dimensional where that works out.
pub fn separate_objects_and_rows(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let loads_a_pointer =
        |op: &&Operation| op.as_load().is_some_and(|load| load.1.ty == Type::Pointer);
    if visit::operations(&sdfg.body).iter().any(loads_a_pointer) {
        let mut with_rows = sdfg.clone();
        if rows::recognise_rows(&mut with_rows) && separate_objects(&mut with_rows).is_ok() {
            *sdfg = with_rows;
            return Ok(());
        }
    }
    separate_objects(sdfg)
}

pub fn separate_objects(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let errno = errno_group(sdfg);
    let mut groups: Vec<Group> = Vec::new();
    let mut group_of_access = Vec::new();
    let (closing, cells) = written_back(sdfg).unwrap_or_default();
    for access in accesses(&sdfg.body, &Scope::default()) {
        // It stands for accesses all through the original loop, which nothing else may meet.
        let is_hidden = access.writes && access.item == closing && cells.contains(&&access.memlet);
        let key = (access.memlet.base, access.memlet.class);
        let is_other =
            |group: &&Group| is_hidden || group.is_hidden || (group.base(), group.class()) != key;
        let index = groups.iter().take_while(is_other).count();
        if index == MAX_GROUPS {
            return Err(Refusal::TooComplex);
        } else if index == groups.len() {
            groups.push(Group { members: Vec::new(), writes: false, is_hidden });
        }
        groups[index].writes |= access.writes;
        groups[index].members.push(access);
        group_of_access.push(index);
    }
    for assumption in &sdfg.assumptions {
        if let Assumption::Invariant { operation, .. } = assumption {
            let loads = operation.loaded().filter(|memlet| !cells.contains(memlet));
            groups.extend(loads.map(|memlet| Group::hidden(memlet.clone(), false)));
        }
    }

    let mut separator = Separator::new(sdfg, &groups);
    let mut apart = Vec::new();
    for (i, a) in groups.iter().enumerate() {
        for (j, b) in groups[..i].iter().enumerate().filter(|(_, b)| a.writes || b.writes) {
            if separator.separate(a, b)? && !a.is_hidden {
                apart.push((i, j));
            }
        }
        if let Some(errno) = errno.as_ref().filter(|_| separator.may_be_errno(a)) {
            separator.separate(errno, a)?;
        }
    }
    let written_tables =
        groups.iter().filter(|group| group.writes && rows::is_rows(sdfg, group.base()));
    let distinct: Option<Vec<RowSet>> = written_tables.map(|group| separator.rows(group)).collect();
    let distinct = distinct.ok_or(Refusal::TooComplex)?;
    let Separator { checks, row_checks, positive, .. } = separator;
    if checks.len() > MAX_CHECKS || row_checks.len() > MAX_ROW_CHECKS {
        return Err(Refusal::TooComplex);
    }
    for stride in positive {
        sdfg.assume(Reason::PositiveStride, non_negative(sdfg, stride));
    }
    sdfg.assumptions.extend(checks);
    rows::check_rows(sdfg, &distinct, &row_checks);

    // The guard's loads keep the classes that they were lifted with.
    let new_classes: Vec<AliasClass> = groups.iter().map(|_| sdfg.add_class()).collect();
    let class = |group: usize| new_classes[group];
    sdfg.disjoint_classes = Pairs::default();
    apart.into_iter().for_each(|(a, b)| sdfg.disjoint_classes.insert(class(a), class(b)));
    let mut classes = group_of_access.into_iter().map(class);
    visit::operations_mut(&mut sdfg.body, &mut |operation| {
        operation.memlets_mut().for_each(|memlet| memlet.class = classes.next());
    });
    Ok(())
}

/// Each worker has its own `errno`, so the body must not reach the caller's through a pointer.
fn errno_group(sdfg: &mut Sdfg) -> Option<Group> {
    visit::operations(&sdfg.body).iter().find(|op| op.effects() == Effects::Errno)?;
    let address = sdfg.add_variable("errno", Type::Pointer);
    let call = OperationKind::Call(Call::plain("__errno_location", Effects::None));
    let operation = Operation::new(call, Vec::new(), Some(Place::Scalar(address)));
    sdfg.assumptions.push(Assumption::Invariant { when: Condition::TRUE, operation });
    Some(Group::hidden(Memlet::plain(address, Expr::default(), Type::Int(32)), true))
}

struct Separator<'a> {
    sdfg: &'a Sdfg,
    groups: &'a [Group],
    origins: Origins<'a>,
    parameters: Variables,
    checks: Vec<Assumption>,
    row_checks: Vec<[RowSet; 2]>,
    positive: Vec<Expr>,
}

impl<'a> Separator<'a> {
    fn new(sdfg: &'a Sdfg, groups: &'a [Group]) -> Separator<'a> {
        let (origins, parameters) = (Origins::new(sdfg, &sdfg.body), sdfg.parameters());
        let (checks, row_checks, positive) = Default::default();
        Separator { sdfg, groups, origins, parameters, checks, row_checks, positive }
    }

    /// All that is touched of a group's table, whatever its class; or the group's own range.
    fn rows(&mut self, group: &Group) -> Option<RowSet> {
        let mut positive = Vec::new();
        let set = match Table::of(self.sdfg, group.base()) {
            Some(table) => {
                let same = self.groups.iter().filter(|other| other.base() == group.base());
                let all: Vec<Access> = same.flat_map(|other| other.members.clone()).collect();
                RowSet::of(table, &all, &self.parameters, &mut positive)?
            }
            None => RowSet::plain(&group.extent(&self.parameters, &mut positive)?),
        };
        self.positive.extend(positive);
        Some(set)
    }

    /// What of a group must be clear of another. A value that the guard has loaded, such as a
    /// pivot, may lie in a row that is only read.
    fn rows_against(&mut self, group: &Group, other: &Group) -> Option<RowSet> {
        let table = Table::of(self.sdfg, group.base()).filter(|_| other.is_hidden && !other.writes);
        let Some(table) = table else { return self.rows(group) };
        let writes: Vec<Access> = group.members.iter().filter(|one| one.writes).cloned().collect();
        let table = table.used_by(&writes, &self.parameters);
        RowSet::of(table, &writes, &self.parameters, &mut self.positive)
    }

    /// As `separate`, where one or both are rows.
    fn separate_rows(&mut self, a: &Group, b: &Group, types_differ: bool) -> Result<bool, Refusal> {
        if a.base() == b.base() {
            return Ok(false);
        }
        match self.rows_against(a, b).zip(self.rows_against(b, a)) {
            Some(pair) if !self.row_checks.contains(&pair.clone().into()) => {
                self.row_checks.push(pair.into())
            }
            Some(_) => {}
            None if a.is_hidden || b.is_hidden => return Err(Refusal::TooComplex),
            None => return Ok(types_differ),
        }
        Ok(true)
    }

    fn may_be_errno(&self, group: &Group) -> bool {
        let is_named = |origin: &Origin| matches!(origin, Origin::Object(id) if *self.sdfg.storage(*id) != Storage::Argument);
        let is_int_or_bytes = |access: &Access| matches!(access.memlet.ty, Type::Int(8 | 32));
        group.members.iter().any(is_int_or_bytes)
            && !self.origins.of(group.base()).iter().all(is_named)
    }

    /// Returns whether the two groups are disjoint wherever the guard passes.
    fn separate(&mut self, a: &Group, b: &Group) -> Result<bool, Refusal> {
        let is_hidden = a.is_hidden || b.is_hidden;
        let types_differ = self.sdfg.classes_differ(&a.members[0].memlet, &b.members[0].memlet);
        if types_differ && is_hidden || self.origins.are_apart(a.base(), b.base()) {
            return Ok(true);
        }
        if [a, b].iter().any(|group| rows::is_rows(self.sdfg, group.base())) {
            return self.separate_rows(a, b, types_differ);
        }
        let mut positive = Vec::new();
        let [first, second] = [a, b].map(|group| group.extent(&self.parameters, &mut positive));
        let Some((first, second)) = first.zip(second) else {
            let (written, other) = if a.writes { (a, b) } else { (b, a) };
            let [written, other] =
                [(written, "an array that it writes"), (other, "a value that it reads")]
                    .map(|(group, anonymous)| describe(self.sdfg, group.base(), anonymous));
            return if is_hidden {
                Err(Refusal::MayOverlap { written, other })
            } else {
                Ok(types_differ)
            };
        };
        // Types are the last resort, since a loop may store floats over doubles that it has read.
        if a.base() == b.base() && !is_hidden {
            return Ok(false);
        }
        let or_same_base = !is_hidden && self.suits_in_place(a, b);
        self.positive.extend(positive);
        self.checks.push(Assumption::Disjoint { first, second, or_same_base });
        Ok(!or_same_base)
    }

    /// Whether both touch one element per iteration, the same one, so that being a single array
    /// would add no dependence between iterations.
    fn suits_in_place(&self, a: &Group, b: &Group) -> bool {
        let is_whole_object = |group: &Group| {
            self.groups
                .iter()
                .filter(|other| !other.is_hidden && other.base() == group.base())
                .count()
                == 1
        };
        let model = &a.members[0];
        let is_alike = |access: &Access| {
            access.memlet.subset == model.memlet.subset && access.scope.loops == model.scope.loops
        };
        is_whole_object(a)
            && is_whole_object(b)
            && a.members.iter().chain(&b.members).all(is_alike)
            && model.scope.loops.iter().all(|range| model.memlet.subset.offset.uses(range.counter))
    }
}
