//! Sets aside what LLVM could never fold. Mostly, each product has a factor that is plainly data.

use super::definitions::{Definitions, may_cancel};
use super::{Folding, foldable_operands, reads};
use crate::Variables;
use docc_sdfg::{Operation, Sdfg, Tasklet, Type, visit};

/// The variables that are computed from a load, with no choice on the way.
fn data(sdfg: &Sdfg, folding: &Folding) -> Variables {
    let (once, mut data) = (visit::assigned_once(&sdfg.body), Variables::new());
    let parameters = sdfg.parameters();
    let is_plain = |id| parameters.contains(&id) && !folding.values.contains_key(&id);
    let definitions = Definitions::new(&sdfg.body);
    let stepped = &(&visit::assigned(&sdfg.body) - &once)
        - &visit::loops(&sdfg.body).iter().map(|one| one.counter).collect();
    // As in `j - first[i]`, where `j` started from that.
    let may_be_progress = |operation: &Operation, id| {
        let is_stepped = |id| stepped.contains(&id) && sdfg.ty(id).is_symbolic();
        may_cancel(operation) && definitions.value(id).mentions(&is_stepped)
    };
    for operation in visit::operations(&sdfg.body) {
        let is_data = operation.loaded().any(|from| is_plain(from.base))
            || operation.as_tasklet() != Some(&Tasklet::Select)
                && operation.assigned().is_some_and(|id| sdfg.ty(id).lane() != &Type::BOOL)
                && operation.reads(&|id| data.contains(&id))
                && operation.assigned().is_some_and(|id| !may_be_progress(operation, id));
        data.extend(operation.assigned().filter(|id| is_data && once.contains(id)));
    }
    data
}

pub(super) fn exist(sdfg: &Sdfg, folding: &Folding) -> bool {
    let data = data(sdfg, folding);
    let operations = visit::operations(&sdfg.body).into_iter();
    operations.flat_map(foldable_operands).any(|set| reads(set).is_disjoint(&data))
}
