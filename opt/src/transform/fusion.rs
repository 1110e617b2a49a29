//! Fuses neighbouring maps that go through the same array, so that it comes from memory once.

use super::{Site, is_reorderable};
use crate::bounds::Scope;
use crate::rewrite::substituted;
use crate::{Refusal, Solver, Variables, liveness, scalars};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Expr, Loop, Node, Operand, Operation, Sdfg, Tasklet};
use std::slice::from_ref;

/// Makes one map of all the outermost loops, or refuses.
pub fn fuse_nests(sdfg: &mut Sdfg) -> Result<(), Refusal> {
    let last =
        sdfg.body.iter().rposition(|node| node.as_loop().is_some()).ok_or(Refusal::NoGain)?;
    let (nests, after) = sdfg.body.split_at(last + 1);
    let (mut before, mut fused) = (Vec::new(), None::<Loop>);
    for node in nests {
        match (node, &fused) {
            (Node::Loop(next), None) => fused = Some(next.clone()),
            (Node::Loop(next), Some(so_far)) => {
                fused = Some(fuse(so_far, next).ok_or(Refusal::NoGain)?)
            }
            (_, Some(so_far)) if !can_precede(node, so_far) => return Err(Refusal::NoGain),
            _ => before.push(node.clone()),
        }
    }
    let (fused, solver) = (fused.ok_or(Refusal::NoGain)?, Solver::default());
    let site =
        Site { solver: &solver, scope: Scope::default(), live_after: liveness::exposed(after) };
    let is_private = scalars::survivors(sdfg, &fused, &site.live_after)?.is_empty();
    if !is_private || !is_reorderable(&fused) || visit::has_loop(&before) || visit::has_loop(after)
    {
        return Err(Refusal::NoGain);
    }
    // With no dependence between iterations, none is reversed.
    site.dependences(sdfg, &fused).independent()?;
    sdfg.body = join_blocks([&before, from_ref(&fused.into()), after].concat());
    Ok(())
}

fn can_precede(node: &Node, nest: &Loop) -> bool {
    let (own, nest) = (from_ref(node), [Node::from(nest.clone())]);
    let only_computes =
        visit::operations(own).iter().all(|op| op.is_pure() && op.loaded().next().is_none());
    matches!(node, Node::Block(_))
        && only_computes
        && visit::read(own).is_disjoint(&visit::assigned(&nest))
        && visit::assigned(own).is_disjoint(&(&visit::read(&nest) | &visit::assigned(&nest)))
}

fn fuse(first: &Loop, second: &Loop) -> Option<Loop> {
    let is_legal = first.extent() == second.extent()
        && !may_store_a_constant(first)
        && liveness::exposed(&[second.clone().into()])
            .is_disjoint(&visit::assigned(&[first.clone().into()]));
    let shifted = Expr::symbol(first.counter) - &first.start + &second.start;
    (is_legal && pays(first, second)).then(|| {
        first.around(join_blocks(
            [first.body.clone(), substituted(&second.body, second.counter, &shifted)].concat(),
        ))
    })
}

fn pays(first: &Loop, second: &Loop) -> bool {
    let streamed = |counted: &Loop| -> Variables {
        let memlets = visit::operations(&counted.body).into_iter().flat_map(|op| op.memlets());
        memlets
            .filter(|memlet| memlet.subset.mentions(&|id| id == counted.counter))
            .map(|memlet| memlet.base)
            .collect()
    };
    // A call or a branch beside the other loop's work would keep it out of the vector units, and a
    // deep nest has better things to keep in the cache.
    let is_simple = |counted: &Loop| {
        visit::operations(&counted.body).iter().all(|op| op.as_tasklet().is_some())
            && (matches!(counted.body[..], [Node::Block(_)]) || visit::depth(&counted.body) == 1)
    };
    visit::depth(&first.body) == visit::depth(&second.body)
        && is_simple(first)
        && is_simple(second)
        && !streamed(first).is_disjoint(&streamed(second))
}

/// Within one loop LLVM forwards a stored constant to its loads, and then rounds a product of two
/// constants on its own. Between clang's loops it does neither.
fn may_store_a_constant(counted: &Loop) -> bool {
    let operations = visit::operations(&counted.body);
    // Inner counters count as constants, since their loops may be unrolled.
    let mut varying: Variables = operations.iter().filter_map(|op| op.assigned()).collect();
    varying.insert(counted.counter);
    let varies = |operation: &Operation, varying: &Variables| {
        let input_varies = |input: &Operand| {
            let mut found = false;
            input.for_each_read(&mut |id| found |= varying.contains(&id));
            found
        };
        match operation.as_tasklet() {
            Some(Tasklet::Select) => operation.inputs[1..].iter().all(input_varies),
            _ => operation.inputs.iter().any(input_varies),
        }
    };
    while let Some(constant) = operations
        .iter()
        .find_map(|op| op.assigned().filter(|id| varying.contains(id) && !varies(op, &varying)))
    {
        varying.remove(&constant);
    }
    operations.iter().any(|op| op.written().is_some() && !varies(op, &varying))
}
