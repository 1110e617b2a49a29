//! Takes the load of a window's centre out of its branch. Few processors can mask narrow loads, so
//! one would keep the interior from being vectorised.

use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{ContainerId, Memlet, Node, Operation, Sdfg};
use std::slice::from_ref;

const MIN_MASKED_BYTES: u64 = 4;

fn is_narrow(from: &Memlet) -> bool {
    from.ty.bytes().is_some_and(|bytes| bytes < MIN_MASKED_BYTES)
}

fn loads(body: &[Node], under_branches: bool) -> Vec<&Memlet> {
    let nodes = body.iter().filter(|node| matches!(node, Node::Block(_)) != under_branches);
    nodes.flat_map(|node| visit::operations(from_ref(node))).flat_map(Operation::loaded).collect()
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
    Some(join_blocks([vec![Node::Block(first)], body].concat()))
}
