//! What a region's body takes for granted. Together the assumptions are its guard: they are checked
//! in order before the body runs, and the original code runs if one fails.

use crate::{Condition, ContainerId, Expr, Node, Operation, visit};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Reason {
    NoWrap,
    InsideDimension,
    PositiveStride,
    /// Iterations conflict only for other values of the parameters.
    Independent,
    NotEmpty,
    RowsApart,
    /// Constant folding would have changed the original's result.
    NotFolded,
    /// The schedule pays. Unlike the others, the body is still correct without it.
    Profitable,
    /// There are enough workers to repay what threads cost, such as inspections. The body is correct without this too.
    Repaid,
    /// Nothing that is read at a computed place lies in an array that is written.
    ReadsApart,
    /// No iteration leaves the loop.
    NoExit,
    /// The indices that were read from memory keep the iterations apart.
    DistinctIndices,
    /// clang would not have folded a result into later code. The caller tests it, at compile time.
    ResultsNotFolded,
}

impl Reason {
    /// What it means for the assumption to have failed, in the user's terms.
    pub fn failure(self) -> &'static str {
        match self {
            Reason::NoWrap => "a counter or subscript may wrap around",
            Reason::InsideDimension => "a subscript leaves its row",
            Reason::PositiveStride => "a stride is not positive",
            Reason::Independent => "iterations depend on each other for these arguments",
            Reason::NotEmpty => "a loop runs no iterations",
            Reason::RowsApart => "rows overlap",
            Reason::NotFolded | Reason::ResultsNotFolded => "clang folds its constant arguments",
            Reason::Profitable => "too small in one dimension",
            Reason::Repaid => "too few threads to gain",
            Reason::ReadsApart => "arrays overlap",
            Reason::NoExit => "an iteration leaves the loop",
            Reason::DistinctIndices => "two iterations have one index",
        }
    }
}

/// The bytes from `base + begin` up to `base + end`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Extent {
    pub base: ContainerId,
    pub begin: Expr,
    pub end: Expr,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub enum Assumption {
    /// Fails also when evaluating the condition overflows.
    Holds {
        reason: Reason,
        condition: Condition,
    },
    /// The operation yields one value throughout, so it runs once, here. It fails unless `when`
    /// shows that the original would have run it too.
    Invariant {
        when: Condition,
        operation: Operation,
    },
    Disjoint {
        first: Extent,
        second: Extent,
        or_same_base: bool,
    },
    /// Sets `flag` if the host compiler knows all these values once it has inlined. Never fails.
    Known {
        flag: ContainerId,
        values: Vec<ContainerId>,
    },
    /// Looks ahead at the data. It writes only transient arrays, and leaves what it finds in
    /// variables, which later assumptions may read. Never fails.
    Inspection {
        body: Vec<Node>,
    },
}

impl Assumption {
    pub fn assigned(&self) -> Option<ContainerId> {
        match self {
            Assumption::Invariant { operation, .. } => operation.assigned(),
            Assumption::Known { flag, .. } => Some(*flag),
            Assumption::Holds { .. }
            | Assumption::Disjoint { .. }
            | Assumption::Inspection { .. } => None,
        }
    }

    /// The code of an inspection; for the others, none.
    pub fn inspection(&self) -> &[Node] {
        match self {
            Assumption::Inspection { body } => body,
            _ => &[],
        }
    }

    pub fn for_each_read(&self, visit: &mut impl FnMut(ContainerId)) {
        match self {
            Assumption::Holds { condition, .. } => condition.for_each_read(visit),
            Assumption::Invariant { when, operation } => {
                when.for_each_read(visit);
                operation.for_each_read(visit);
            }
            Assumption::Disjoint { first, second, .. } => {
                for extent in [first, second] {
                    visit(extent.base);
                    extent.begin.for_each_symbol(visit);
                    extent.end.for_each_symbol(visit);
                }
            }
            Assumption::Known { values, .. } => values.iter().copied().for_each(visit),
            Assumption::Inspection { body } => {
                visit::read(body).difference(&visit::assigned(body)).copied().for_each(visit);
            }
        }
    }
}
