//! Arrays of row pointers, such as `double **` and `vector<vector<T>>`, as two-dimensional arrays.
//!
//! For analysis and scheduling, all the rows that one table points to get one base, and each access
//! a first dimension that selects its row. That is true once the guard has compared the rows. The
//! base is no real address, so `load_row_pointers` must undo this before code is generated.

mod find;
mod guard;

pub use find::recognise_rows;
pub(crate) use guard::{RowSet, check_rows};

use crate::Variables;
use crate::access::Access;
use crate::bounds::greatest;
use crate::rewrite::class_apart_from;
use docc_sdfg::{
    Assumption, ContainerId, Expr, Memlet, Node, Operand, Operation, Sdfg, Subset, Type, visit,
};

/// Defines the base. Its inputs are the part of the table that is used, the index of the first row
/// there, how many rows there are, and the bytes from one pointer to the next.
pub const TABLE: &str = "memory.rows";
/// Whether no two rows of a set meet, or with two sets, whether none of one meets any of the other.
pub const APART: &str = "memory.rows_apart";
/// Whether all rows are so many bytes long. Its inputs are the pointers to their beginnings and to
/// their ends, how many rows there are, the bytes from one pointer to the next, and that length.
pub const SAME_LENGTH: &str = "memory.rows_same_length";

/// Any constant would do that is too long to be taken for a neighbour's.
const ROW_STRIDE: i128 = 1 << 32;
/// For each row that a check looks at: ten times the usual cost, and about that of sorting it.
const WORK_PER_ROW: i128 = 300;

#[derive(Clone)]
pub(crate) struct Table {
    pointers: Memlet,
    first: Expr,
    count: Expr,
    stride: Expr,
}

impl Table {
    pub fn of(sdfg: &Sdfg, base: ContainerId) -> Option<Table> {
        let definition = sdfg.assumptions.iter().find_map(|assumption| match assumption {
            Assumption::Invariant { operation, .. } if operation.assigned() == Some(base) => {
                Some(operation)
            }
            _ => None,
        })?;
        definition.as_library_node().filter(|node| node.code == TABLE)?;
        use Operand::{Memory, Symbolic};
        let [Memory(pointers), Symbolic(first, _), Symbolic(count, _), Symbolic(stride, _)] =
            definition.inputs.as_slice()
        else {
            return None;
        };
        let (pointers, first) = (pointers.clone(), first.clone());
        Some(Table { pointers, first, count: count.clone(), stride: stride.clone() })
    }

    /// The part that the accesses use, or all of it if they have no simple bounds.
    pub fn used_by(self, accesses: &[Access], parameters: &Variables) -> Table {
        let furthest = |direction: i128| {
            let mut strides = Vec::new();
            let bounds = accesses.iter().map(|Access { memlet, scope, .. }| {
                scope.upper_bound(&(&memlet.subset.dimensions[0].index * direction), &mut strides)
            });
            let bound = greatest(bounds.collect::<Option<_>>()?)?;
            (strides.is_empty() && bound.symbols().is_subset(parameters)).then(|| bound * direction)
        };
        let Some((first, last)) = furthest(-1).zip(furthest(1)) else { return self };
        let (first, end) =
            (first.maximum(&self.first), (last + 1).minimum(&(&self.first + &self.count)));
        let count = (end - &first).maximum(&0.into());
        let subset = Subset::flat(self.pointer_to(&first).subset.offset, &count * &self.stride);
        Table { pointers: Memlet { subset, ..self.pointers }, first, count, stride: self.stride }
    }

    pub fn into_pointers(self) -> crate::ranges::RowPointers {
        let Table { pointers, first, count, stride, .. } = self;
        crate::ranges::RowPointers { pointers, first, count, stride }
    }

    fn pointer_to(&self, row: &Expr) -> Memlet {
        let offset = &self.pointers.subset.offset + (row - &self.first) * &self.stride;
        Memlet {
            subset: Subset::flat(offset, 8.into()),
            ty: Type::Pointer,
            ..self.pointers.clone()
        }
    }
}

pub(crate) fn is_rows(sdfg: &Sdfg, base: ContainerId) -> bool {
    Table::of(sdfg, base).is_some()
}

/// Gives each access to a row a load of that row's pointer. LLVM hoists and merges those.
pub fn load_row_pointers(sdfg: &mut Sdfg) {
    let mut body = std::mem::take(&mut sdfg.body);
    load_in(sdfg, &mut body);
    sdfg.body = body;
    for index in 0..sdfg.assumptions.len() {
        let mut body = sdfg.assumptions[index].inspection().to_vec();
        if !body.is_empty() {
            load_in(sdfg, &mut body);
            sdfg.assumptions[index] = Assumption::Inspection { body };
        }
    }
}

fn load_in(sdfg: &mut Sdfg, body: &mut [Node]) {
    let bases = visit::read(body).into_iter().filter(|&id| *sdfg.ty(id) == Type::Pointer);
    let tables: std::collections::BTreeMap<_, _> =
        bases.filter_map(|base| Some((base, Table::of(sdfg, base)?))).collect();
    if tables.is_empty() {
        return;
    }
    // The guard has shown that nothing writes a table.
    let class = Some(class_apart_from(sdfg, body));
    visit::nodes_mut(body, &mut |node| {
        let Node::Block(operations) = node else { return };
        for mut operation in std::mem::take(operations) {
            let location = operation.location;
            for memlet in operation.memlets_mut() {
                let Some(table) = tables.get(&memlet.base) else { continue };
                let pointer = table.pointer_to(&memlet.subset.dimensions.remove(0).index);
                memlet.base = sdfg.add_variable("row", Type::Pointer);
                operations
                    .push(Operation::load(memlet.base, Memlet { class, ..pointer }).at(location));
            }
            operations.push(operation);
        }
    });
}
