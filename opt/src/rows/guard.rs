//! The part of the guard that compares rows.

use super::{APART, Table, WORK_PER_ROW};
use crate::Variables;
use crate::access::Access;
use crate::bounds::{LARGE, greatest, hull, non_negative};
use docc_sdfg::{
    Assumption, Condition, Expr, Extent, LibraryNode, Memlet, Operand, Operation, OperationKind,
    Place, Reason, Sdfg, Subset, Type,
};

/// The same bytes of each row of a table, or with no table, one plain range.
#[derive(Clone, PartialEq)]
pub(crate) struct RowSet {
    start: Memlet,
    /// How many rows, and the bytes between their pointers. 0 says that `start` is the data itself.
    count: Expr,
    stride: Expr,
    begin: Expr,
    end: Expr,
    /// The first row ends by the first of these, and each next one by so much more. The rows of a
    /// triangular matrix may lie closer together than its longest is long.
    diagonal: [Expr; 2],
}

impl RowSet {
    pub fn plain(extent: &Extent) -> RowSet {
        let Extent { base, begin, end } = extent.clone();
        let subset = Subset::flat(Expr::default(), Expr::default());
        let start = Memlet { subset, ..Memlet::plain(base, Expr::default(), Type::BYTE) };
        RowSet {
            start,
            count: 1.into(),
            stride: 0.into(),
            diagonal: [end.clone(), 0.into()],
            begin,
            end,
        }
    }

    /// All that the accesses may touch, if the strides added to `positive` are.
    pub fn of(
        table: Table,
        accesses: &[Access],
        parameters: &Variables,
        positive: &mut Vec<Expr>,
    ) -> Option<RowSet> {
        let ranges = accesses.iter().map(|Access { memlet, scope, .. }| {
            (scope.as_ref(), memlet.subset.offset.clone(), &memlet.subset.bytes)
        });
        let (begin, end) = hull(ranges, positive)?;
        let step = accesses[0].memlet.subset.bytes.as_constant().unwrap_or(0);
        let past_the_diagonal = |Access { memlet: Memlet { subset, .. }, scope, .. }: &Access| {
            let (past, mut strides) =
                (&subset.offset + &subset.bytes - &subset.dimensions[0].index * step, Vec::new());
            scope
                .upper_bound(&past, &mut strides)
                .filter(|past| strides.is_empty() && past.degree() == 0)
        };
        let diagonal = match accesses
            .iter()
            .map(past_the_diagonal)
            .collect::<Option<_>>()
            .and_then(greatest)
        {
            Some(past) => [past + &table.first * step, step.into()],
            None => [end.clone(), 0.into()],
        };
        let is_variant = |id| !parameters.contains(&id);
        let is_closed =
            !positive.iter().chain([&begin, &end]).any(|expr| expr.mentions(&is_variant));
        is_closed.then_some(RowSet {
            start: table.pointers,
            count: table.count,
            stride: table.stride,
            begin,
            end,
            diagonal,
        })
    }

    fn numbers(&self) -> [&Expr; 6] {
        [&self.count, &self.stride, &self.begin, &self.end, &self.diagonal[0], &self.diagonal[1]]
    }
}

/// Has the guard check that no two rows of a set meet, and that no pair of sets do.
pub(crate) fn check_rows(sdfg: &mut Sdfg, distinct: &[RowSet], apart: &[[RowSet; 2]]) {
    let rows = distinct
        .iter()
        .chain(apart.iter().flatten())
        .fold(Expr::default(), |sum, set| sum + &set.count);
    if let Some(work) = sdfg.work.clone().filter(|_| !rows.is_zero()) {
        sdfg.assume(Reason::Profitable, Condition::non_negative(work - rows * WORK_PER_ROW));
    }
    distinct.chunks(1).chain(apart.iter().map(|pair| &pair[..])).for_each(|sets| check(sdfg, sets));
}

fn check(sdfg: &mut Sdfg, sets: &[RowSet]) {
    let mut inputs = Vec::new();
    for set in sets {
        for number in set.numbers() {
            let fits = [-number, number.clone()].map(|side| non_negative(sdfg, side + LARGE));
            sdfg.assume(Reason::NoWrap, Condition::all(fits));
        }
        inputs.push(Operand::Memory(set.start.clone()));
        inputs.extend(set.numbers().map(|number| Operand::index(number.clone())));
    }
    let are_apart = sdfg.add_variable("", Type::BOOL);
    let node = OperationKind::Library(LibraryNode::plain(APART));
    let operation = Operation::new(node, inputs, Some(Place::Scalar(are_apart)));
    sdfg.assumptions.push(Assumption::Invariant { when: Condition::TRUE, operation });
    sdfg.assume(Reason::RowsApart, Condition::Flag(are_apart));
}
