//! A search takes few candidates, yet cannot be vectorised in order. Whether it would take any in
//! a strip can be, so that is asked first.

use super::Selection;
use super::in_strips;
use super::memory::Memory;
use crate::rewrite::{renamed, twins};
use crate::{Variables, liveness, without_dead_code};
use docc_sdfg::{
    BinaryOp, Builder, Condition, Constant, Loop, Node, Operand, Operation, Sdfg, Tasklet, Type,
    visit,
};

const STRIP: i128 = 256;
const MIN_EXTENT: i128 = 64;

/// The nest, with a sieve in each innermost loop that suits one.
pub fn sieved(sdfg: &mut Sdfg, nest: &Loop, selections: &[Selection]) -> Vec<Node> {
    if let Some(sieved) = sieve(sdfg, nest, selections) {
        return sieved;
    }
    let inner = |node: &Node| match node {
        Node::Loop(inner) => sieved(sdfg, inner, selections),
        other => vec![other.clone()],
    };
    vec![nest.around(visit::join_blocks(nest.body.iter().flat_map(inner))).into()]
}

fn sieve(sdfg: &mut Sdfg, leaf: &Loop, selections: &[Selection]) -> Option<Vec<Node>> {
    leaf.extent().as_constant().is_none_or(|extent| extent >= MIN_EXTENT).then_some(())?;
    let any = sdfg.add_variable("", Type::BOOL);
    let (mut asking, mut taking, mut results) = (Vec::new(), Vec::new(), Variables::new());
    for node in &leaf.body {
        match node {
            Node::Block(all) if all.iter().all(|one| one.as_tasklet().is_some()) => {
                asking.push(node.clone());
                taking.push(Node::Block(all.iter().filter(|one| one.is_pure()).cloned().collect()));
            }
            Node::IfElse { condition: Condition::Flag(takes), then, .. }
                if selections.iter().any(|one| one.takes == *takes) =>
            {
                let inputs = vec![any.into(), (*takes).into()];
                asking.push(Operation::tasklet(any, Tasklet::Binary(BinaryOp::Or), inputs).into());
                taking.push(node.clone());
                results.extend(visit::assigned(then));
            }
            _ => return None,
        }
    }
    results.first()?;
    let taking = leaf.around(without_dead_code(taking, &results));
    let can_repeat = (&liveness::entering(&taking) & &visit::assigned(&leaf.body))
        .is_subset(&results)
        && Memory::new(sdfg, &leaf.body)?.touched_by(&taking.body).is_empty();
    can_repeat.then_some(())?;
    let own = twins(sdfg, &visit::assigned(&taking.body) - &results);
    Some(Builder::nodes(sdfg, |builder| {
        in_strips(builder, leaf, STRIP, |builder, strip| {
            builder.push(Operation::copy(any, Operand::Constant(Constant::int(1, 0))));
            builder.push(strip.around(visit::join_blocks(asking)));
            builder.when(Condition::Flag(any), |builder| {
                builder.push(strip.around(renamed(&taking.body, &own)))
            });
        })
    }))
}
