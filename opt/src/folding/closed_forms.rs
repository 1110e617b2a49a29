//! The integers that LLVM can work out for the end of a loop, however long that is.

use crate::{Variables, liveness};
use docc_sdfg::{BinaryOp, CastOp, ContainerId, Loop, Node, Operation, Tasklet, visit};

/// What the last value of `variable` is a polynomial of, as a count of a triangle's points is of its side.
pub(super) fn inputs(counted: &Loop, variable: ContainerId) -> Option<Variables> {
    let (mut steps, mut loops) = (Vec::new(), vec![counted]);
    let mut irregular = Variables::new();
    gather(&counted.body, &mut steps, &mut loops, &mut irregular);
    let (mut open, mut seen) = (vec![variable], Variables::new());
    while let Some(id) = open.pop() {
        if irregular.contains(&id) {
            return None;
        } else if seen.insert(id) {
            let sources = steps.iter().filter(|step| step.assigned() == Some(id));
            sources.for_each(|step| step.for_each_read(&mut |read| open.push(read)));
            for one in &loops {
                if one.counter == id {
                    open.extend(one.start.symbols());
                }
                if one.counter == id || visit::assigned(&one.body).contains(&id) {
                    open.extend(one.extent().symbols());
                }
            }
        }
    }
    let mut own = &visit::assigned(&counted.body) - &liveness::entering(counted);
    own.extend(loops.iter().map(|one| one.counter));
    Some(&seen - &own)
}

fn gather<'a>(
    body: &'a [Node],
    steps: &mut Vec<&'a Operation>,
    loops: &mut Vec<&'a Loop>,
    irregular: &mut Variables,
) {
    for node in body {
        match node {
            Node::Block(operations) => {
                let (regular, others): (Vec<_>, Vec<_>) =
                    operations.iter().partition(|one| is_polynomial(one));
                steps.extend(regular);
                irregular.extend(others.into_iter().filter_map(Operation::assigned));
            }
            Node::Loop(inner) => {
                loops.push(inner);
                gather(&inner.body, steps, loops, irregular);
            }
            _ => irregular.extend(visit::assigned(std::slice::from_ref(node))),
        }
    }
}

fn is_polynomial(operation: &Operation) -> bool {
    use {BinaryOp::*, CastOp::*};
    let is_plain = |tasklet: &Tasklet| {
        matches!(
            tasklet,
            Tasklet::Copy
                | Tasklet::Binary(Add | Sub | Mul | Shl)
                | Tasklet::Cast(SExt | ZExt | Trunc)
        )
    };
    operation.loaded().next().is_none() && operation.as_tasklet().is_some_and(is_plain)
}
