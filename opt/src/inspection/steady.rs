//! A branch that folds the same values whenever it is taken need run only once, after its loop.
//! That is how a pointer which is loaded for each row that has entries leaves the loop over rows,
//! which can then use vectors.

use crate::{Variables, liveness};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    BinaryOp, Condition, Constant, Loop, Node, Operand, Operation, Sdfg, Tasklet, Type,
};

const FLAG_BITS: u32 = 32;

/// Only the folds read `extremes`, and neither their order nor their number matters.
pub fn with_steady_branches_last(
    sdfg: &mut Sdfg,
    body: Vec<Node>,
    extremes: &Variables,
) -> Vec<Node> {
    let mut rewritten = Vec::new();
    for mut node in body {
        let mut last = Vec::new();
        if let Node::Loop(counted) = &mut node {
            for index in 0..counted.body.len() {
                if !is_steady(counted, index, extremes) {
                    continue;
                }
                let Node::IfElse { then, .. } = &mut counted.body[index] else { continue };
                let taken = sdfg.add_variable("", Type::Int(FLAG_BITS));
                let [no, yes] = [0, 1].map(|bit| Operand::Constant(Constant::int(FLAG_BITS, bit)));
                let note = Operation::tasklet(
                    taken,
                    Tasklet::Binary(BinaryOp::Or),
                    vec![taken.into(), yes],
                );
                rewritten.push(Operation::copy(taken, no).into());
                let folds = std::mem::replace(then, vec![note.into()]);
                last.push(Node::when(Condition::zero(taken.into()).negate(), folds));
            }
        }
        rewritten.push(node);
        rewritten.extend(last);
    }
    join_blocks(rewritten)
}

fn is_steady(counted: &Loop, index: usize, extremes: &Variables) -> bool {
    let Node::IfElse { then, otherwise, .. } = &counted.body[index] else { return false };
    let mut varying = &visit::assigned(&counted.body) - extremes;
    varying.insert(counted.counter);
    let own = &visit::assigned(then) - extremes;
    let mut rest = counted.body.clone();
    rest[index].bodies_mut().for_each(Vec::clear);
    otherwise.is_empty()
        && !visit::escapes(then)
        && liveness::exposed(then).is_disjoint(&varying)
        && own.is_disjoint(&(&visit::read(&rest) | &visit::assigned(&rest)))
        && visit::operations(&counted.body).iter().all(|one| one.written().is_none())
}
