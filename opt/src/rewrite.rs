//! Edits that go through every expression, memlet or variable of some nodes.

use docc_sdfg::{Condition, ContainerId, Expr, Memlet, Node, Operand, Place, Sdfg, visit};
use std::collections::BTreeMap;

pub type Renaming = BTreeMap<ContainerId, ContainerId>;

pub fn memlets_mut(body: &mut [Node], visit: &mut impl FnMut(&mut Memlet)) {
    visit::operations_mut(body, &mut |operation| operation.memlets_mut().for_each(&mut *visit));
}

fn operands_mut(body: &mut [Node], visit: &mut impl FnMut(&mut Operand)) {
    visit::nodes_mut(body, &mut |node| match node {
        Node::Block(all) => all.iter_mut().flat_map(|op| &mut op.inputs).for_each(&mut *visit),
        Node::Return(values) => values.iter_mut().for_each(&mut *visit),
        _ => {}
    });
}

fn map_exprs(body: &mut [Node], rewrite: &impl Fn(&Expr) -> Expr) {
    let apply = |expr: &mut Expr| *expr = rewrite(expr);
    memlets_mut(body, &mut |Memlet { subset, .. }| {
        let dimensions = subset.dimensions.iter_mut().flat_map(|d| [&mut d.index, &mut d.stride]);
        dimensions.chain([&mut subset.offset, &mut subset.bytes]).for_each(apply);
    });
    operands_mut(body, &mut |operand| {
        if let Operand::Symbolic(expr, _) = operand {
            apply(expr);
        }
    });
    visit::nodes_mut(body, &mut |node| match node {
        Node::Loop(counted) => [&mut counted.start, &mut counted.end].into_iter().for_each(apply),
        Node::IfElse { condition, .. } => *condition = condition.map_exprs(rewrite),
        _ => {}
    });
}

/// The nodes with a value in place of a counter that they do not set.
pub fn substituted(body: &[Node], counter: ContainerId, value: &Expr) -> Vec<Node> {
    let mut body = body.to_vec();
    map_exprs(&mut body, &|expr| expr.substitute(counter, value));
    operands_mut(&mut body, &mut |operand| {
        if operand.as_scalar() == Some(counter) {
            *operand = Operand::index(value.clone());
        }
    });
    body
}

/// The nodes with other containers in the place of some, all at once.
pub fn renamed(body: &[Node], renaming: &Renaming) -> Vec<Node> {
    fn rename_flags(condition: &mut Condition, rename: &impl Fn(&mut ContainerId)) {
        match condition {
            Condition::Flag(id) => rename(id),
            Condition::Not(inner) => rename_flags(inner, rename),
            Condition::All(parts) | Condition::Any(parts) => {
                parts.iter_mut().for_each(|part| rename_flags(part, rename));
            }
            Condition::NonNegative(_) | Condition::Zero(_) => {}
        }
    }
    let rename = |id: &mut ContainerId| *id = *renaming.get(id).unwrap_or(id);
    let mut body = body.to_vec();
    map_exprs(&mut body, &|expr| match expr.mentions(&|id| renaming.contains_key(&id)) {
        true => expr.substitute_with(&|id| renaming.get(&id).map(|&new| new.into())),
        false => expr.clone(),
    });
    memlets_mut(&mut body, &mut |memlet| rename(&mut memlet.base));
    operands_mut(&mut body, &mut |operand| {
        if let Operand::Scalar(id) = operand {
            rename(id);
        }
    });
    visit::operations_mut(&mut body, &mut |operation| {
        if let Some(Place::Scalar(id)) = &mut operation.output {
            rename(id);
        }
    });
    visit::nodes_mut(&mut body, &mut |node| match node {
        Node::Loop(counted) => {
            assert!(counted.reductions().is_empty(), "reductions are found after renaming");
            rename(&mut counted.counter);
        }
        Node::IfElse { condition, .. } => rename_flags(condition, &rename),
        _ => {}
    });
    body
}

/// A twin for each of the variables.
pub fn twins(sdfg: &mut Sdfg, variables: impl IntoIterator<Item = ContainerId>) -> Renaming {
    variables.into_iter().map(|id| (id, sdfg.add_twin(id))).collect()
}

/// A new alias class, disjoint from those of all the accesses in `body`.
pub fn class_apart_from(sdfg: &mut Sdfg, body: &[Node]) -> docc_sdfg::AliasClass {
    let class = sdfg.add_class();
    let memlets = visit::operations(body).into_iter().flat_map(|operation| operation.memlets());
    memlets
        .filter_map(|memlet| memlet.class)
        .for_each(|other| sdfg.disjoint_classes.insert(class, other));
    class
}
