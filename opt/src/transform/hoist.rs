//! Takes out of innermost loops the loads and stores that stay put. LLVM cannot, where they are of
//! an array that the loop also moves through.

use super::{Site, promote};
use crate::{liveness, private_arrays};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Condition, Loop, Memlet, Node, Operation, Sdfg};

/// Does so for each innermost loop inside `parent`.
pub fn hoist_from_leaves(sdfg: &mut Sdfg, site: &Site, parent: &mut Loop) {
    let mut body = Vec::new();
    for (index, node) in parent.body.iter().enumerate() {
        let (site, Node::Loop(inner)) = (site.child(parent, index), node) else {
            body.push(node.clone());
            continue;
        };
        let mut inner = inner.clone();
        hoist_from_leaves(sdfg, &site, &mut inner);
        let hoisted = (!visit::has_loop(&inner.body)).then(|| hoist(sdfg, &site, &inner));
        body.push(hoisted.flatten().unwrap_or(inner.into()));
    }
    parent.body = body;
}

fn hoist(sdfg: &mut Sdfg, site: &Site, leaf: &Loop) -> Option<Node> {
    let mut variant = &visit::assigned(&leaf.body) | &private_arrays(leaf);
    variant.insert(leaf.counter);
    let is_variant = |id| variant.contains(&id);
    let operations = visit::operations(&leaf.body);
    let moves = |memlet: &Memlet| is_variant(memlet.base) || memlet.subset.mentions(&is_variant);
    let is_entangled = |still: &Memlet| {
        let others =
            operations.iter().flat_map(|op| op.memlets().map(|memlet| (memlet, op.written())));
        let writes_it = operations.iter().any(|op| op.written() == Some(still));
        !moves(still) && { others }.any(|(other, written)| {
            moves(other)
                && (writes_it || written == Some(other))
                && !sdfg.classes_differ(still, other)
        })
    };
    if leaf.bounds_mention(&is_variant)
        || !operations.iter().flat_map(|op| op.memlets()).any(is_entangled)
    {
        return None;
    }
    let (mut before, mut leaf, after) = match promote(sdfg, site, leaf) {
        Some(promotion) => (promotion.before, promotion.nest, promotion.after),
        None => (Vec::new(), leaf.clone(), Vec::new()),
    };
    let (dependences, scope) = (site.dependences(sdfg, &leaf), site.scope.inside(&leaf));
    let once = &visit::assigned_once(&leaf.body) - &liveness::exposed(&leaf.body);
    // Only the first block is sure to run.
    if let Some(Node::Block(first)) = leaf.body.first_mut() {
        let stays_put = |operation: &mut Operation| {
            operation.as_load().is_some_and(|(variable, from)| {
                once.contains(&variable)
                    && !moves(from)
                    && dependences.is_untouched(from, &scope, |other| other.writes)
            })
        };
        before.push(Node::Block(first.extract_if(.., stays_put).collect()));
    }
    let (before, runs) = (join_blocks(before), Condition::less(&leaf.start, &leaf.end));
    (!before.is_empty()).then(|| Node::when(runs, [before, vec![leaf.into()], after].concat()))
}
