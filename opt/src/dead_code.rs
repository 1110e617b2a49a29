//! Removes what nothing needs: mostly the address arithmetic that subsets have replaced.

use crate::Variables;
use crate::liveness::{Jumps, after_iteration, step_back};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Assumption, Node, Sdfg, Storage};

pub fn remove_dead_code(sdfg: &mut Sdfg) {
    sdfg.body = without_dead_code(std::mem::take(&mut sdfg.body), &Variables::new());

    let mut needed = visit::read(&sdfg.body);
    let inspected: Variables =
        sdfg.assumptions.iter().flat_map(|one| visit::read(one.inspection())).collect();
    for (id, container) in &mut sdfg.containers {
        if container.storage.on_heap().is_some()
            && !needed.contains(&id)
            && !inspected.contains(&id)
        {
            container.storage = Storage::Variable;
        }
    }
    needed.extend(sdfg.sizes_read());
    needed.extend(sdfg.work.iter().flat_map(|work| work.symbols()));
    let is_needed = |assumption: &Assumption| {
        let kept = assumption.assigned().is_none_or(|id| needed.contains(&id));
        if kept {
            assumption.for_each_read(&mut |id| needed.extend([id]));
        }
        kept
    };
    sdfg.assumptions = sdfg.assumptions.drain(..).rev().filter(is_needed).collect();
    sdfg.assumptions.reverse();
}

pub fn without_dead_code(body: Vec<Node>, live_after: &Variables) -> Vec<Node> {
    // Liveness finds values that are overwritten, and marking those that feed only themselves.
    let mut body = body;
    loop {
        let size = visit::operations(&body).len();
        let useful = useful_variables(&body, live_after);
        body = sweep(body, &mut live_after.clone(), &useful, &mut Jumps::default());
        if visit::operations(&body).len() == size {
            return body;
        }
    }
}

fn useful_variables(body: &[Node], live_after: &Variables) -> Variables {
    let mut useful = live_after.clone();
    visit::nodes(body, &mut |node| {
        if !matches!(node, Node::Block(_)) {
            node.for_each_own_read(&mut |id| useful.extend([id]));
        }
        let reductions = node.as_loop().map_or(&[][..], |counted| counted.reductions());
        useful.extend(reductions.iter().flat_map(|reduction| reduction.variables()));
    });
    let operations = visit::operations(body);
    loop {
        let known = useful.len();
        for operation in operations.iter().rev() {
            if !operation.is_pure() || operation.assigned().is_some_and(|id| useful.contains(&id)) {
                operation.for_each_read(&mut |id| useful.extend([id]));
            }
        }
        if useful.len() == known {
            return useful;
        }
    }
}

/// Turns `live` from what is live after `body` into what is live before it.
fn sweep(
    body: Vec<Node>,
    live: &mut Variables,
    useful: &Variables,
    jumps: &mut Jumps,
) -> Vec<Node> {
    let mut kept = Vec::new();
    for mut node in body.into_iter().rev() {
        let swept = |body: &mut Vec<Node>, mut at_end: Variables, jumps: &mut Jumps| {
            *body = sweep(std::mem::take(body), &mut at_end, useful, jumps);
        };
        let at_head =
            matches!(node, Node::While { .. }).then(|| jumps.before_node(&node, live.clone()));
        match &mut node {
            Node::Block(operations) => {
                let mut live = live.clone();
                operations.reverse();
                operations.retain(|operation| {
                    let wanted = |id| live.contains(&id) && useful.contains(&id);
                    let keep = !operation.is_pure() || operation.assigned().is_some_and(wanted);
                    if keep {
                        step_back(operation, &mut live);
                    }
                    keep
                });
                operations.reverse();
            }
            Node::Sequence { label, body } => {
                jumps.inside(*label, live.clone(), Variables::new(), |j| {
                    swept(body, live.clone(), j)
                });
            }
            Node::While { label, body, .. } => {
                let at_head = at_head.unwrap_or_default();
                jumps.inside(*label, live.clone(), at_head.clone(), |j| swept(body, at_head, j));
            }
            Node::Loop(counted) => {
                let at_end = after_iteration(counted, live);
                swept(&mut counted.body, at_end, jumps);
            }
            Node::IfElse { then, otherwise, .. } => {
                swept(then, live.clone(), jumps);
                swept(otherwise, live.clone(), jumps);
            }
            Node::Break(_) | Node::Continue(_) | Node::Return(_) => {}
        }
        let can_go = matches!(node, Node::Sequence { .. } | Node::Loop(_) | Node::IfElse { .. });
        if !(can_go && node.bodies().all(Vec::is_empty)) {
            *live = jumps.before_node(&node, std::mem::take(live));
            kept.push(node);
        }
    }
    join_blocks(kept.into_iter().rev())
}
