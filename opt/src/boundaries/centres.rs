//! Takes the load of a window's centre out of its branch. Few processors can mask narrow loads, so
//! one would keep the interior from being vectorised.

use super::tables::is_division;
use crate::rewrite::{renamed, twins};
use docc_sdfg::{Condition, ContainerId, Memlet, Node, Operation, Sdfg, Tasklet, visit};
use std::slice::from_ref;

const MIN_MASKED_BYTES: u64 = 4;

fn is_narrow(from: &Memlet) -> bool {
    from.ty.bytes().is_some_and(|bytes| bytes < MIN_MASKED_BYTES)
}

fn loads(body: &[Node], under_branches: bool) -> Vec<&Memlet> {
    let nodes = body.iter().filter(|node| matches!(node, Node::Block(_)) != under_branches);
    let operations = nodes.flat_map(|node| visit::operations(from_ref(node)));
    // A call may or may not read its ranges.
    operations
        .filter(|one| under_branches || one.as_tasklet().is_some())
        .flat_map(Operation::loaded)
        .collect()
}

pub fn has_narrow_branches(body: &[Node]) -> bool {
    loads(body, true).into_iter().any(is_narrow)
}

/// The body with no narrow load under a branch, if each lies between two that every iteration
/// makes. It is then in their object, and the iterations on either side load it anyway.
pub fn loaded_first(
    sdfg: &mut Sdfg,
    body: &[Node],
    counter: ContainerId,
    stores: &[Memlet],
) -> Option<Vec<Node>> {
    let (certain, assigned) = (loads(body, false), visit::assigned(body));
    let is_centre = |from: &Memlet| {
        let (start, bytes) = (from.subset.start(), &from.subset.bytes);
        let is_loaded = |at| {
            certain
                .iter()
                .any(|it| it.base == from.base && it.ty == from.ty && it.subset.start() == at)
        };
        from.is_ordinary()
            && !assigned.contains(&from.base)
            && !from.subset.mentions(&|id| assigned.contains(&id))
            && start.slope(counter).as_ref() == Some(bytes)
            && is_loaded(&start - bytes)
            && is_loaded(&start + bytes)
            && stores.iter().all(|store| sdfg.classes_differ(from, store))
    };
    let mut narrow = loads(body, true).into_iter().filter(|from| is_narrow(from));
    (!visit::escapes(body) && narrow.all(is_centre)).then_some(())?;
    let (mut first, mut body) = (Vec::new(), body.to_vec());
    for branch in body.iter_mut().filter(|node| !matches!(node, Node::Block(_))) {
        visit::operations_mut(std::slice::from_mut(branch), &mut |operation| {
            if let Some((output, from)) = operation.as_load().filter(|load| is_narrow(load.1)) {
                let early = sdfg.add_twin(output);
                first.push(Operation::load(early, from.clone()).at(operation.location));
                *operation = Operation::copy(output, early);
            }
        });
    }
    // LLVM would move the load back into a branch.
    first.extend(as_selects(sdfg, &body)?);
    Some(vec![Node::Block(first)])
}

/// The nodes as one block, if both arms of each branch can be computed whichever is taken.
fn as_selects(sdfg: &mut Sdfg, body: &[Node]) -> Option<Vec<Operation>> {
    let mut operations = Vec::new();
    for node in body {
        let (flag, arms) = match node {
            Node::Block(all) => {
                operations.extend(all.iter().cloned());
                continue;
            }
            Node::IfElse { condition, then, otherwise } => {
                match (condition, condition.clone().negate()) {
                    (&Condition::Flag(flag), _) => (flag, [then, otherwise]),
                    (_, Condition::Flag(flag)) => (flag, [otherwise, then]),
                    _ => return None,
                }
            }
            _ => return None,
        };
        let assigned = visit::assigned(from_ref(node));
        (!assigned.contains(&flag)).then_some(())?;
        let mut results = Vec::new();
        for arm in arms {
            let arm = [Node::Block(as_selects(sdfg, arm)?)];
            visit::operations(&arm).into_iter().all(is_harmless).then_some(())?;
            let own = twins(sdfg, assigned.iter().copied());
            operations.extend(own.iter().map(|(&id, &twin)| Operation::copy(twin, id)));
            operations.extend(visit::operations(&renamed(&arm, &own)).into_iter().cloned());
            results.push(own);
        }
        operations.extend(assigned.into_iter().map(|id| {
            let inputs = vec![flag.into(), results[0][&id].into(), results[1][&id].into()];
            Operation::tasklet(id, Tasklet::Select, inputs)
        }));
    }
    Some(operations)
}

fn is_harmless(operation: &Operation) -> bool {
    operation.as_tasklet().is_some() && !is_division(operation) && operation.memlets().count() == 0
}
