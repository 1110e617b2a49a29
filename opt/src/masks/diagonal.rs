//! A test such as `j != i` or `j < i` parts the lanes only while `j` passes through the group. So
//! the loop is cut in three, and the long pieces before and after need no mask.

use super::locals::Reads;
use crate::Variables;
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Condition, ContainerId, Expr, Loop, Node, Sdfg};

const MAX_TRIPLED_OPERATIONS: usize = 80;

/// The lane's number runs from 0 up to `width`.
pub fn cut_loops(
    sdfg: &mut Sdfg,
    body: &mut Vec<Node>,
    [lane, width]: [ContainerId; 2],
    varying: &Variables,
) {
    Cutter { lane, width, varying, reads: Reads::of(body) }.body(sdfg, body);
}

struct Cutter<'a> {
    lane: ContainerId,
    width: ContainerId,
    varying: &'a Variables,
    reads: Reads,
}

impl Cutter<'_> {
    fn body(&self, sdfg: &mut Sdfg, body: &mut Vec<Node>) {
        for mut node in std::mem::take(body) {
            node.bodies_mut().for_each(|inner| self.body(sdfg, inner));
            match node.as_loop().and_then(|counted| Some((counted, self.crossing(counted)?))) {
                Some((counted, crossing)) => body.extend(self.cut(sdfg, counted, &crossing)),
                None => body.push(node),
            }
        }
    }

    /// The step at which the first lane's test changes.
    fn crossing(&self, counted: &Loop) -> Option<Expr> {
        let mut unsteady = &visit::assigned(&counted.body) | self.varying;
        unsteady.insert(counted.counter);
        if counted.bounds_mention(&|id| unsteady.contains(&id))
            || visit::operations(&counted.body).len() > MAX_TRIPLED_OPERATIONS
            || visit::has_loop(&counted.body)
        {
            return None;
        }
        let (ahead, mut found) = (Expr::symbol(counted.counter) - self.lane, Vec::new());
        visit::nodes(&counted.body, &mut |node| {
            let Node::IfElse { condition, .. } = node else { return };
            condition.for_each_leaf(&mut |leaf| {
                if let Condition::Zero(expr) | Condition::NonNegative(expr) = leaf {
                    found.extend([&ahead - expr, &ahead + expr]);
                }
            });
        });
        found.into_iter().find(|step| !step.mentions(&|id| unsteady.contains(&id)))
    }

    fn cut(&self, sdfg: &mut Sdfg, counted: &Loop, crossing: &Expr) -> [Node; 3] {
        let locals = self.reads.locals(counted);
        let distance = Expr::symbol(counted.counter) - self.lane - crossing;
        let past = crossing + self.width;
        let mut piece = |start: Expr, end: Expr, sign: i128| {
            let known = |expr: &Expr| match expr {
                _ if *expr == distance => sign.into(),
                _ if *expr == -&distance => (-sign).into(),
                other => other.clone(),
            };
            let body = decided(counted.body.clone(), &known);
            let body = locals.renewed(sdfg, &body);
            Loop { start, end, ..counted.around(body) }
        };
        let (start, end) = (&counted.start, &counted.end);
        [
            piece(start.clone(), end.minimum(crossing), -1),
            Loop { start: start.maximum(crossing), end: end.minimum(&past), ..counted.clone() },
            piece(start.maximum(&past), end.clone(), 1),
        ]
        .map(Node::Loop)
    }
}

/// Without the branches whose conditions become constant.
fn decided(body: Vec<Node>, known: &impl Fn(&Expr) -> Expr) -> Vec<Node> {
    let mut kept = Vec::new();
    for mut node in body {
        node.bodies_mut().for_each(|inner| *inner = decided(std::mem::take(inner), known));
        match node {
            Node::IfElse { condition, then, otherwise } => match condition.map_exprs(known) {
                holds if holds == Condition::TRUE => kept.extend(then),
                fails if fails == Condition::FALSE => kept.extend(otherwise),
                condition => kept.push(Node::IfElse { condition, then, otherwise }),
            },
            other => kept.push(other),
        }
        if kept.last().is_some_and(Node::is_jump) {
            break;
        }
    }
    join_blocks(kept)
}
