//! Counts a loop such as `for (d = 0; d < row.size(); d++)`, once its bound has been hoisted.

use crate::rewrite::substituted;
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    BinaryOp, Condition, Constant, IntPredicate, Loop, Node, Operand, Operation, Sdfg, Tasklet,
    Type,
};

pub fn count_loops(sdfg: &mut Sdfg, body: &mut Vec<Node>) {
    let mut done: Vec<Node> = Vec::new();
    for mut node in std::mem::take(body) {
        node.bodies_mut().for_each(|inner| count_loops(sdfg, inner));
        match done.last().and_then(|before| counted(sdfg, before, &node)) {
            Some(nodes) => done.extend(nodes),
            None => done.push(node),
        }
    }
    *body = join_blocks(done);
}

fn constant(operand: &Operand) -> Option<i128> {
    match operand {
        Operand::Constant(constant) => constant.signed(),
        _ => None,
    }
}

fn counted(sdfg: &mut Sdfg, before: &Node, node: &Node) -> Option<[Node; 2]> {
    let (Node::Block(before), Node::While { label, body, .. }) = (before, node) else {
        return None;
    };
    let [Node::Block(head), exit, rest @ ..] = body.as_slice() else { return None };
    let ([test], Node::Block(last)) = (head.as_slice(), rest.last()?) else { return None };
    let Tasklet::Compare(IntPredicate::Ult | IntPredicate::Slt) = test.as_tasklet()? else {
        return None;
    };
    let (goes_on, index) = (test.assigned()?, test.inputs[0].as_scalar()?);
    let end = test.inputs[1].as_scalar()?;
    let copied =
        |op: &Operation| (op.as_tasklet() == Some(&Tasklet::Copy)).then(|| op.inputs[0].clone());
    let start = constant(&copied(before.iter().rfind(|op| op.assigned() == Some(index))?)?)?;
    let at = last.iter().position(|op| op.assigned() == Some(index))?;
    let next = copied(&last[at])?.as_scalar()?;
    let step = last[..at].iter().rfind(|op| op.assigned() == Some(next))?;
    // An unsigned bound that reads as negative could not be reached in any run.
    let counts = *sdfg.ty(index) == Type::INDEX
        && start >= 0
        && *exit == Node::when(Condition::Flag(goes_on).negate(), vec![Node::Break(*label)])
        && !visit::escapes(rest)
        && !visit::assigned(body).contains(&end)
        && visit::assigned_once(body).contains(&index)
        && step.as_tasklet() == Some(&Tasklet::Binary(BinaryOp::Add))
        && step.inputs[0] == index.into()
        && constant(&step.inputs[1]) == Some(1)
        && !last[at..].iter().any(|op| op.reads(&|id| id == index));
    counts.then(|| {
        let counter = sdfg.add_twin(index);
        let body = substituted(&join_blocks([&body[..1], rest].concat()), index, &counter.into());
        let has_ended = Operation::copy(goes_on, Operand::Constant(Constant::int(1, 0)));
        [Loop::new(counter, start.into(), end.into(), body).into(), has_ended.into()]
    })
}
