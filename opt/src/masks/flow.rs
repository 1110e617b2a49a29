//! Brings control flow into the few forms that masks are made for.

use super::locals::Reads;
use crate::Variables;
use crate::rewrite::substituted;
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Builder, Condition, ContainerId, Expr, Loop, Node, Sdfg, Type};

const MAX_UNROLLED_STEPS: i128 = 4;
const MAX_UNROLLED_OPERATIONS: usize = 16;

fn ends_in_a_jump(body: &[Node]) -> bool {
    body.last().is_some_and(Node::is_jump)
}

/// With no `Continue`, and with no arm beside one that jumps away.
pub fn simplified(sdfg: &mut Sdfg, body: Vec<Node>) -> Vec<Node> {
    let mut simple = Vec::new();
    for mut node in body {
        if let Node::While { label, body, .. } = &mut node {
            let again = Node::Continue(*label);
            if visit::any_node(body, &|inner| *inner == again) {
                let step = sdfg.add_label();
                visit::nodes_mut(body, &mut |inner| {
                    if *inner == again {
                        *inner = Node::Break(step);
                    }
                });
                *body = vec![Node::Sequence { label: step, body: std::mem::take(body) }];
            }
        }
        node.bodies_mut().for_each(|inner| *inner = simplified(sdfg, std::mem::take(inner)));
        match node {
            Node::IfElse { condition, then, otherwise } if ends_in_a_jump(&then) => {
                simple.push(Node::when(condition, then));
                simple.extend(otherwise);
            }
            Node::IfElse { condition, then, otherwise } if ends_in_a_jump(&otherwise) => {
                simple.push(Node::when(condition.negate(), otherwise));
                simple.extend(then);
            }
            other => simple.push(other),
        }
    }
    join_blocks(simple)
}

/// A loop over three coordinates hides that each lane loads the same three again and again.
pub fn unroll_short_loops(sdfg: &mut Sdfg, body: &mut Vec<Node>) {
    fn unroll(sdfg: &mut Sdfg, body: &mut Vec<Node>, reads: &Reads) {
        let mut unrolled = Vec::new();
        for mut node in std::mem::take(body) {
            let is_small = |counted: &&Loop| {
                !visit::has_loop(&counted.body)
                    && visit::operations(&counted.body).len() <= MAX_UNROLLED_OPERATIONS
            };
            let short = node.as_loop().filter(is_small).and_then(|counted| {
                let (start, end) = (counted.start.as_constant()?, counted.end.as_constant()?);
                (end - start <= MAX_UNROLLED_STEPS).then_some((counted, start..end))
            });
            if let Some((counted, steps)) = short {
                let locals = reads.locals(counted);
                for step in steps {
                    let own = substituted(&counted.body, counted.counter, &step.into());
                    unrolled.extend(locals.renewed(sdfg, &own));
                }
            } else {
                node.bodies_mut().for_each(|inner| unroll(sdfg, inner, reads));
                unrolled.push(node);
            }
        }
        *body = join_blocks(unrolled);
    }
    let reads = Reads::of(body);
    unroll(sdfg, body, &reads);
}

/// Where one bound of a loop moves with the lane's number, all lanes go over the same range, and
/// each skips what is not its own. So they all read the same elements.
pub fn square_triangles(body: &mut [Node], [lane, width]: [ContainerId; 2], varying: &Variables) {
    let varies = |expr: &Expr| expr.mentions(&|id| varying.contains(&id));
    visit::nodes_mut(body, &mut |node| {
        let Node::Loop(counted) = node else { return };
        let (start, end, step) = (&counted.start, &counted.end, Expr::symbol(counted.counter));
        let (start, end, is_own) = match (varies(start), varies(end)) {
            (true, false) => (start - lane, end.clone(), Condition::less(&step, start).negate()),
            (false, true) => (start.clone(), end - lane + width, Condition::less(&step, end)),
            _ => return,
        };
        let changed = visit::assigned(&counted.body);
        if !varies(&start) && !varies(&end) && !counted.bounds_mention(&|id| changed.contains(&id))
        {
            let body = vec![Node::when(is_own, std::mem::take(&mut counted.body))];
            *counted = Loop { start, end, ..counted.around(body) };
        }
    });
}

/// Gives the loops whose bounds differ by lane a counter that does not. Returns whether there were any.
pub fn align_loops(sdfg: &mut Sdfg, body: &mut Vec<Node>, varying: &Variables) -> Option<bool> {
    let (mut aligned, mut found) = (Vec::new(), false);
    for mut node in std::mem::take(body) {
        for inner in node.bodies_mut() {
            found |= align_loops(sdfg, inner, varying)?;
        }
        match node {
            Node::Loop(counted) if counted.bounds_mention(&|id| varying.contains(&id)) => {
                let changed = visit::assigned(&counted.body);
                (!counted.bounds_mention(&|id| changed.contains(&id))).then_some(())?;
                aligned.extend(align(sdfg, counted, varying));
                found = true;
            }
            other => aligned.push(other),
        }
    }
    *body = join_blocks(aligned);
    Some(found)
}

fn align(sdfg: &mut Sdfg, counted: Loop, varying: &Variables) -> Vec<Node> {
    let varies = |expr: &Expr| expr.mentions(&|id| varying.contains(&id));
    let (step, extent) = (sdfg.add_variable("step", Type::INDEX), counted.extent());
    let body = substituted(&counted.body, counted.counter, &(&counted.start + step));
    if !varies(&extent) {
        return vec![Loop::new(step, 0.into(), extent, body).into()];
    }
    Builder::nodes(sdfg, |builder| {
        let steps = builder.define("steps", extent);
        builder.assign(step, 0.into());
        builder.forever(|builder, label| {
            let is_over = Condition::non_negative(Expr::symbol(step) - steps);
            builder.push(Node::when(is_over, vec![Node::Break(label)]));
            builder.extend(body);
            builder.assign(step, Expr::symbol(step) + 1);
        });
    })
}
