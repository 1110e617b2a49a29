//! Whether two groups can touch the same memory, and what the guard must check so that they do not.

use super::groups::Group;
use crate::access::Access;
use crate::bounds::non_negative;
use crate::origins::{Origin, Origins};
use crate::rows::{self, RowSet, Table};
use crate::spans::Spans;
use crate::{Refusal, Variables};
use docc_sdfg::{Assumption, ContainerId, Expr, Reason, Sdfg, Storage, Type};

const MAX_CHECKS: usize = 256;
const MAX_ROW_CHECKS: usize = 48;

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// Wherever the guard passes.
    Apart,
    /// They are one array, or may be. Dependence analysis compares their elements.
    Together,
    /// The range of one is not known.
    Unknown,
}

/// Whether two arrays that each iteration touches at the same element may also be one.
#[derive(Clone, Copy, PartialEq)]
pub enum InPlace {
    Allowed,
    Refused,
}

#[derive(Default)]
pub struct Checks {
    positive: Vec<Expr>,
    ranges: Vec<Assumption>,
    rows: Vec<[RowSet; 2]>,
    distinct_rows: Vec<RowSet>,
}

impl Checks {
    pub fn add_to(self, sdfg: &mut Sdfg) -> Result<(), Refusal> {
        if self.ranges.len() > MAX_CHECKS || self.rows.len() > MAX_ROW_CHECKS {
            return Err(Refusal::TooComplex);
        }
        for stride in self.positive {
            sdfg.assume(Reason::PositiveStride, non_negative(sdfg, stride));
        }
        sdfg.assumptions.extend(self.ranges);
        rows::check_rows(sdfg, &self.distinct_rows, &self.rows);
        Ok(())
    }
}

pub struct Separator<'a> {
    sdfg: &'a Sdfg,
    groups: &'a [Group],
    origins: Origins<'a>,
    parameters: Variables,
    spans: (&'a Spans, ContainerId),
    pub checks: Checks,
}

impl<'a> Separator<'a> {
    /// `spans` comes with a parameter that is a null pointer.
    pub fn new(sdfg: &'a Sdfg, groups: &'a [Group], spans: (&'a Spans, ContainerId)) -> Self {
        let (origins, parameters) = (Origins::new(sdfg, &sdfg.body), sdfg.parameters());
        Separator { sdfg, groups, origins, parameters, spans, checks: Checks::default() }
    }

    /// Has the guard check that the rows of each written table are distinct.
    pub fn separate_written_rows(&mut self) -> Option<()> {
        let (sdfg, groups) = (self.sdfg, self.groups);
        for group in groups.iter().filter(|group| group.writes && rows::is_rows(sdfg, group.base()))
        {
            let set = self.rows(group)?;
            self.checks.distinct_rows.push(set);
        }
        Some(())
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
            None => RowSet::plain(&group.extent(&self.parameters, self.spans, &mut positive)?),
        };
        self.checks.positive.extend(positive);
        Some(set)
    }

    /// What of a group must be clear of another. A value that the guard has loaded, such as a
    /// pivot, may lie in a row that is only read.
    fn rows_against(&mut self, group: &Group, other: &Group) -> Option<RowSet> {
        let table = Table::of(self.sdfg, group.base()).filter(|_| other.is_hidden && !other.writes);
        let Some(table) = table else { return self.rows(group) };
        let writes: Vec<Access> = group.members.iter().filter(|one| one.writes).cloned().collect();
        let table = table.used_by(&writes, &self.parameters);
        RowSet::of(table, &writes, &self.parameters, &mut self.checks.positive)
    }

    /// As `separate`, where one or both are rows.
    fn separate_rows(&mut self, a: &Group, b: &Group) -> Option<Standing> {
        let pair: [RowSet; 2] = (self.rows_against(a, b)?, self.rows_against(b, a)?).into();
        if !self.checks.rows.contains(&pair) {
            self.checks.rows.push(pair);
        }
        Some(Standing::Apart)
    }

    pub fn may_be_errno(&self, group: &Group) -> bool {
        let is_named = |origin: &Origin| matches!(origin, Origin::Object(id) if *self.sdfg.storage(*id) != Storage::Argument);
        let is_int_or_bytes = |access: &Access| matches!(access.memlet.ty, Type::Int(8 | 32));
        group.members.iter().any(is_int_or_bytes)
            && !self.origins.of(group.base()).iter().all(is_named)
    }

    pub fn separate(&mut self, a: &Group, b: &Group, in_place: InPlace) -> Standing {
        let is_hidden = a.is_hidden || b.is_hidden;
        let is_indirect = a.is_indirect || b.is_indirect;
        let types_differ = self.sdfg.classes_differ(&a.members[0].memlet, &b.members[0].memlet);
        // Otherwise types are the last resort, since a loop may store floats over doubles that it has read.
        if types_differ && (is_hidden || is_indirect) || self.origins.are_apart(a.base(), b.base())
        {
            return Standing::Apart;
        }
        let are_rows = [a, b].iter().any(|group| rows::is_rows(self.sdfg, group.base()));
        let standing = match a.base() == b.base() {
            true if are_rows || self.sdfg.storage(a.base()).is_transient() => {
                Some(Standing::Together)
            }
            true if is_indirect && !is_hidden => Some(Standing::Together),
            _ if are_rows => self.separate_rows(a, b),
            _ => self.separate_ranges(a, b, in_place),
        };
        standing.unwrap_or(if types_differ { Standing::Apart } else { Standing::Unknown })
    }

    fn separate_ranges(&mut self, a: &Group, b: &Group, in_place: InPlace) -> Option<Standing> {
        let (mut positive, is_hidden) = (Vec::new(), a.is_hidden || b.is_hidden);
        let first = a.extent(&self.parameters, self.spans, &mut positive)?;
        let second = b.extent(&self.parameters, self.spans, &mut positive)?;
        if a.base() == b.base() && !is_hidden {
            return Some(Standing::Together);
        }
        let or_same_base = in_place == InPlace::Allowed && !is_hidden && self.suits_in_place(a, b);
        self.checks.positive.extend(positive);
        self.checks.ranges.push(Assumption::Disjoint { first, second, or_same_base });
        Some(if or_same_base { Standing::Together } else { Standing::Apart })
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
        !a.is_indirect
            && !b.is_indirect
            && is_whole_object(a)
            && is_whole_object(b)
            && a.members.iter().chain(&b.members).all(is_alike)
            && model.scope.loops.iter().all(|range| model.memlet.subset.offset.uses(range.counter))
    }
}
