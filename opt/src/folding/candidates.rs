//! Sets aside what LLVM could never fold. Mostly, each product has a factor that is plainly data.

use super::{Folding, foldable_operands, reads};
use crate::Variables;
use docc_sdfg::{Sdfg, Tasklet, Type, visit};

/// The variables that are computed from a load, with no choice on the way.
pub(super) fn data(sdfg: &Sdfg, folding: &Folding) -> Variables {
    let (once, mut data) = (visit::assigned_once(&sdfg.body), Variables::new());
    let parameters = sdfg.parameters();
    let is_plain = |id| parameters.contains(&id) && !folding.values.contains_key(&id);
    for operation in visit::operations(&sdfg.body) {
        let is_data = operation.loaded().any(|from| is_plain(from.base))
            || operation.as_tasklet() != Some(&Tasklet::Select)
                && operation.assigned().is_some_and(|id| sdfg.ty(id).lane() != &Type::BOOL)
                && operation.reads(&|id| data.contains(&id));
        data.extend(operation.assigned().filter(|id| is_data && once.contains(id)));
    }
    data
}

pub(super) fn exist(sdfg: &Sdfg, folding: &Folding) -> bool {
    let data = data(sdfg, folding);
    let operations = visit::operations(&sdfg.body).into_iter();
    operations.flat_map(foldable_operands).any(|set| reads(set).is_disjoint(&data))
}
