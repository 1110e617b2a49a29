//! Shows that the original gets to a load under a branch, by running its first iterations in the guard.
//!
//! The guard may then make that load too. The run changes nothing, so it gives up at a store that
//! could change what it reads, and after a few iterations.

use crate::inspection::{add, slice};
use crate::origins::Origins;
use crate::{Variables, rewrite};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    Condition, Constant, ContainerId, Effects, Expr, Node, Operand, Operation, Sdfg, Type,
};
use std::collections::BTreeMap;

/// Few enough to be lost in any call that is large enough, should the load not come.
const MAX_ITERATIONS: i128 = 4096;

/// The loads that stay put, are still in a raised body, and say where it writes or reads. Each set
/// has the variables of all the places that make one load.
pub(crate) fn steering_loads(raised: &Sdfg) -> Vec<Variables> {
    let (parameters, operations) = (raised.parameters(), visit::operations(&raised.body));
    let mut steering = Variables::new();
    for operation in operations.iter().rev() {
        let is_steering = operation.assigned().is_some_and(|id| steering.contains(&id));
        if is_steering {
            operation.for_each_read(&mut |id| steering.extend([id]));
        }
        operation
            .memlets()
            .for_each(|memlet| memlet.for_each_read(&mut |id| steering.extend([id])));
    }
    let mut sites = BTreeMap::<_, Variables>::new();
    for (id, from) in operations.iter().filter_map(|operation| operation.as_load()) {
        let stays_put = parameters.contains(&from.base)
            && !from.subset.mentions(&|id| !parameters.contains(&id));
        if stays_put && from.is_ordinary() && steering.contains(&id) {
            sites.entry((from.base, &from.subset, &from.ty)).or_default().insert(id);
        }
    }
    sites.into_values().collect()
}

/// Adds to a literal region's guard a flag that the original loads one of `sites`.
pub(crate) fn witness(sdfg: &mut Sdfg, sites: &Variables) -> Option<ContainerId> {
    let original = sdfg.body.clone();
    let is_site = |op: &Operation| op.assigned().is_some_and(|id| sites.contains(&id));
    let is_loop = |node: &Node| matches!(node, Node::Loop(_));
    (sites.is_subset(&visit::assigned_once(&original)) && !visit::any_node(&original, &is_loop))
        .then_some(())?;
    let (label, flag) = (sdfg.add_label(), sdfg.add_variable("reached", Type::BOOL));
    let set =
        |holds: bool| Operation::copy(flag, Operand::Constant(Constant::int(1, holds.into())));
    let mut body = original.clone();
    // The load stays, so that whatever its address rests on counts as read.
    edit(&mut body, &|operation| match is_site(&operation) {
        true => vec![Node::Block(vec![operation, set(true)]), Node::Break(label)],
        false => vec![operation.into()],
    });
    let wanted = sites | &[flag].into();
    let whole = |body: Vec<Node>| [set(false).into(), Node::Sequence { label, body }];

    // Giving up somewhere brings the branches around that into the slice, and with them more loads.
    loop {
        let sliced = slice(sdfg, &whole(body.clone()), &wanted);
        let kept = visit::operations(&sliced);
        kept.iter()
            .all(|op| op.effects() == Effects::None && op.written().is_none())
            .then_some(())?;
        let origins = Origins::new(sdfg, &original);
        let interferes = |operation: &Operation| match operation.written() {
            Some(store) => kept.iter().flat_map(|op| op.loaded()).any(|load| {
                !sdfg.classes_differ(load, store) && !origins.are_apart(load.base, store.base)
            }),
            None => !matches!(operation.effects(), Effects::None | Effects::FloatFlags),
        };
        if !visit::operations(&body).into_iter().any(interferes) {
            let limited = with_budget(sdfg, sliced);
            let twins = rewrite::twins(sdfg, visit::assigned(&limited));
            let result = twins[&flag];
            return Some(add(sdfg, rewrite::renamed(&limited, &twins), &[result].into())[&result]);
        }
        edit(&mut body, &|op| vec![if interferes(&op) { Node::Break(label) } else { op.into() }]);
        visit::operations(&body).into_iter().any(is_site).then_some(())?;
    }
}

/// Replaces each operation, and drops what can then not be reached: a slice keeps nothing that
/// only such code reads.
fn edit(body: &mut Vec<Node>, replace: &impl Fn(Operation) -> Vec<Node>) {
    let mut nodes = Vec::new();
    for mut node in std::mem::take(body) {
        node.bodies_mut().for_each(|inner| edit(inner, replace));
        match node {
            Node::Block(operations) => nodes.extend(operations.into_iter().flat_map(replace)),
            other => nodes.push(other),
        }
    }
    nodes.truncate(
        nodes.iter().position(|node| !can_complete(node)).map_or(nodes.len(), |jump| jump + 1),
    );
    *body = join_blocks(nodes);
}

fn can_complete(node: &Node) -> bool {
    let all = |body: &[Node]| body.iter().all(can_complete);
    let is_left = |body, label| visit::any_node(body, &|inner| *inner == Node::Break(label));
    match node {
        Node::While { label, body, .. } => is_left(body, *label),
        Node::Sequence { label, body } => is_left(body, *label) || all(body),
        Node::IfElse { then, otherwise, .. } => all(then) || all(otherwise),
        other => !other.is_jump(),
    }
}

fn with_budget(sdfg: &mut Sdfg, mut body: Vec<Node>) -> Vec<Node> {
    let (label, left) = (sdfg.add_label(), sdfg.add_variable("left", Type::INDEX));
    let set = |value: Expr| Node::from(Operation::copy(left, Operand::index(value)));
    visit::nodes_mut(&mut body, &mut |node| {
        if let Node::While { body, .. } = node {
            let stop = Node::when(Condition::zero(left.into()), vec![Node::Break(label)]);
            *body = join_blocks([&[stop, set(Expr::symbol(left) - 1)], &body[..]].concat());
        }
    });
    vec![set(MAX_ITERATIONS.into()), Node::Sequence { label, body }]
}
