//! Operations that give the same value anywhere in an iteration, and so can be repeated or moved.

use super::Site;
use crate::{Variables, liveness, private_arrays, without_dead_code};
use docc_sdfg::visit::{self, join_blocks, split_blocks};
use docc_sdfg::{Loop, Node, Operation, Sdfg};

/// Divides a loop's body into those operations, in order, and the rest, one operation to a block.
pub fn take_recomputable(sdfg: &Sdfg, site: &Site, counted: &Loop) -> (Vec<Operation>, Vec<Node>) {
    let assigned_once = visit::assigned_once(&counted.body);
    let outliving = liveness::after_iteration(counted, &site.live_after);
    let mut unsettled: Variables = &visit::assigned(&counted.body) | &private_arrays(counted);
    let (dependences, scope) = (site.dependences(sdfg, counted), site.scope.inside(counted));

    let (mut taken, mut rest) = (Vec::new(), Vec::new());
    for node in split_blocks(&counted.body) {
        let recomputable = match &node {
            Node::Block(block) => block.first().filter(|operation| {
                operation.as_tasklet().is_some()
                    && operation.is_pure()
                    && operation
                        .assigned()
                        .is_some_and(|id| assigned_once.contains(&id) && !outliving.contains(&id))
                    && !operation.reads(&|id| unsettled.contains(&id))
                    && operation.loaded().all(|memlet| {
                        dependences.is_untouched(memlet, &scope, |other| other.writes)
                    })
            }),
            _ => None,
        };
        match recomputable {
            Some(operation) => {
                unsettled.retain(|&id| Some(id) != operation.assigned());
                taken.push(operation.clone());
            }
            None => rest.push(node),
        }
    }
    (taken, rest)
}

/// Moves such operations into an only inner loop, which makes the nest perfect. LLVM hoists again
/// whatever the final order leaves invariant.
pub fn sink_recomputable(sdfg: &Sdfg, site: &Site, counted: &mut Loop) {
    if !counted.body.iter().any(|node| node.as_loop().is_some()) {
        return;
    }
    if counted.only_child().is_none()
        && let (operations, rest) = take_recomputable(sdfg, site, counted)
        && let [Node::Loop(inner)] = rest.as_slice()
        && !inner.bounds_mention(&|id| operations.iter().any(|op| op.assigned() == Some(id)))
    {
        let body = join_blocks([Node::Block(operations)].into_iter().chain(inner.body.clone()));
        let live = liveness::after_iteration(counted, &site.live_after);
        counted.body = without_dead_code(vec![inner.around(body).into()], &live);
    }
    for index in 0..counted.body.len() {
        let site = site.child(counted, index);
        if let Node::Loop(inner) = &mut counted.body[index] {
            sink_recomputable(sdfg, &site, inner);
        }
    }
}

/// The loop with such operations of each branch in its body repeated in the nodes that need them.
pub(super) fn repeat_in_branches(sdfg: &Sdfg, site: &Site, counted: &Loop) -> Loop {
    let mut result = counted.clone();
    for (index, node) in result.body.iter_mut().enumerate() {
        let Node::IfElse { then, .. } = node else { continue };
        let inside = site.child(counted, index);
        let around = Site { live_after: inside.live_after.clone(), ..site.clone() };
        let (operations, rest) = take_recomputable(sdfg, &around, &counted.around(then.clone()));
        let mut rest = join_blocks(rest);
        if !operations.is_empty()
            && visit::has_loop(&rest)
            && repeat_in_each(&operations, &mut rest).is_some()
        {
            *then = without_dead_code(rest, &inside.live_after);
            for at in 0..then.len() {
                let live_after = liveness::before(&then[at + 1..], &inside.live_after);
                if let Node::Loop(sweep) = &mut then[at] {
                    sink_recomputable(sdfg, &Site { live_after, ..inside.clone() }, sweep);
                }
            }
        }
    }
    result
}

fn repeat_in_each(operations: &[Operation], nodes: &mut [Node]) -> Option<()> {
    let is_set = |id| operations.iter().any(|operation| operation.assigned() == Some(id));
    nodes.iter_mut().try_for_each(|node| match node {
        Node::Block(own) => {
            own.splice(..0, operations.iter().cloned());
            Some(())
        }
        Node::Loop(inner) if !inner.bounds_mention(&is_set) => {
            let body = std::mem::take(&mut inner.body);
            inner.body = join_blocks([Node::Block(operations.to_vec())].into_iter().chain(body));
            Some(())
        }
        Node::IfElse { condition, then, otherwise } if !condition.mentions(&is_set) => {
            repeat_in_each(operations, then).and(repeat_in_each(operations, otherwise))
        }
        _ => None,
    })
}
