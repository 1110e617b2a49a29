//! Splits an innermost loop into its statements, where those have nothing to do with each other.

use crate::{Variables, liveness, without_dead_code};
use docc_sdfg::{Loop, Memlet, Node, Operation, Sdfg, visit};

const MAX_STATEMENTS: usize = 4;

/// One loop for each store and each running value, with what that needs. Loads may be repeated.
pub fn split_statements(sdfg: &Sdfg, leaf: &Loop, live_after: &Variables) -> Vec<Loop> {
    let [Node::Block(operations)] = leaf.body.as_slice() else { return vec![leaf.clone()] };
    let assigned = visit::assigned(&leaf.body);
    let outliving = &liveness::after_iteration(leaf, live_after) & &assigned;
    let keeping = |effect: Option<usize>, live: Variables| {
        let kept =
            operations.iter().enumerate().filter(|(at, op)| op.is_pure() || Some(*at) == effect);
        let body = vec![Node::Block(kept.map(|(_, operation)| operation.clone()).collect())];
        // What is carried round the loop is live at its end too.
        let carried = &liveness::exposed(&without_dead_code(body.clone(), &live)) & &assigned;
        leaf.around(without_dead_code(body, &(&live | &carried)))
    };
    let stores = (0..operations.len())
        .filter(|&at| !operations[at].is_pure())
        .map(|at| keeping(Some(at), Variables::new()));
    let parts: Vec<Loop> =
        stores.chain(outliving.iter().map(|&id| keeping(None, [id].into()))).collect();

    let memlets = |part: &Loop| -> Vec<Memlet> {
        visit::operations(&part.body).into_iter().flat_map(Operation::memlets).cloned().collect()
    };
    let disturbs = |writer: &Loop, other: &Loop| {
        let mut written =
            visit::operations(&writer.body).into_iter().filter_map(Operation::written);
        let shared = &(&visit::assigned(&writer.body) & &outliving)
            & &(&visit::assigned(&other.body) | &visit::read(&other.body));
        !shared.is_empty()
            || written.any(|store| {
                memlets(other).iter().any(|memlet| !sdfg.classes_differ(store, memlet))
            })
    };
    let mut pairs = (0..parts.len()).flat_map(|a| (0..parts.len()).map(move |b| (a, b)));
    let can_split = (2..=MAX_STATEMENTS).contains(&parts.len())
        && operations.iter().all(|operation| operation.as_tasklet().is_some())
        && !leaf.bounds_mention(&|id| assigned.contains(&id))
        && !pairs.any(|(a, b)| a != b && disturbs(&parts[a], &parts[b]));
    if can_split { parts } else { vec![leaf.clone()] }
}
