//! The plain form of a region, which `DOCC_VERIFY` runs beside the scheduled one.

use super::calls;
use docc_sdfg::{LibraryNode, Operation, Sdfg, visit};

/// From the region as it was before scheduling, with its rows' pointers loaded.
/// Fails if its effects could not be undone.
pub fn reference(mut sdfg: Sdfg) -> Result<Sdfg, &'static str> {
    let is_foreign = |operation: &Operation| {
        let codes = [LibraryNode::COPY, LibraryNode::FILL];
        operation.as_library_node().is_some_and(|node| !codes.contains(&node.code.as_str()))
    };
    let writes_in_a_call = |operation: &Operation| {
        let is_shared = |base| !sdfg.storage(base).is_transient();
        calls::is_mark(operation) && operation.written().is_some_and(|to| is_shared(to.base))
    };
    let operations = visit::operations(&sdfg.body);
    if operations.iter().any(|one| one.effects().is_opaque() || is_foreign(one)) {
        return Err("its effects cannot be undone");
    } else if operations.into_iter().any(writes_in_a_call) {
        return Err("it calls a function that writes to memory");
    }
    // The optimised code may rest on these. What checks it must not.
    sdfg.disjoint_classes = Default::default();
    calls::lower(&mut sdfg).map_err(|_| "a call in it cannot be repeated")?;
    docc_opt::remove_dead_code(&mut sdfg);
    Ok(sdfg)
}
