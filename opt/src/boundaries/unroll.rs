//! Unrolls an interior's windows of a fixed size, so that its own loop is the one that is vectorised.

use crate::rewrite::substituted;
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Condition, Node};

const MAX_LENGTH: i128 = 32;
const MAX_OPERATIONS: usize = 700;

/// The body without those of its loops that are short enough.
pub fn unrolled(body: &[Node]) -> Vec<Node> {
    fn unroll(body: &[Node], room: usize) -> Option<Vec<Node>> {
        let mut nodes = Vec::new();
        for node in body {
            let Node::Loop(inner) = node else {
                let mut node = node.clone();
                for inner in node.bodies_mut() {
                    *inner = unroll(inner, room)?;
                }
                nodes.push(node);
                continue;
            };
            let length = inner.extent().as_constant().filter(|&length| length <= MAX_LENGTH)?;
            let once = unroll(&inner.body, room / length.max(1) as usize)?;
            for step in 0..length {
                nodes.extend(taken(substituted(&once, inner.counter, &(&inner.start + step))));
            }
        }
        (visit::operations(&nodes).len() <= room).then(|| join_blocks(nodes))
    }
    unroll(body, MAX_OPERATIONS).unwrap_or_else(|| body.to_vec())
}

/// The nodes, with just the arm that runs of each branch that is settled.
fn taken(body: Vec<Node>) -> Vec<Node> {
    let of_node = |node| match node {
        Node::IfElse { condition, then, otherwise }
            if !visit::escapes(&then)
                && !visit::escapes(&otherwise)
                && [Condition::TRUE, Condition::FALSE].contains(&condition) =>
        {
            taken(if condition == Condition::TRUE { then } else { otherwise })
        }
        other => vec![other],
    };
    body.into_iter().flat_map(of_node).collect()
}
