//! Makes one loop of two, with the same iterations in the same order.

use super::Site;
use crate::Variables;
use crate::rewrite::{Renaming, renamed, substituted};
use docc_sdfg::{ContainerId, Expr, Loop, Node, Operand, Operation, Sdfg, Tasklet, Type, visit};

/// For a loop whose body is another, with bounds that stay put.
pub fn collapse(sdfg: &mut Sdfg, outer: &Loop) -> Option<Loop> {
    let (inner, assigned) = (outer.only_child()?, visit::assigned(&outer.body));
    if inner.bounds_mention(&|id| id == outer.counter || assigned.contains(&id)) {
        return None;
    }
    let [height, width] = [outer, inner].map(|counted| counted.extent().maximum(&0.into()));
    let counter = sdfg.add_variable("", Type::INDEX);
    let row = Expr::symbol(counter).floor_div(&width);
    let body = substituted(&inner.body, inner.counter, &(&inner.start + counter - &row * &width));
    let body = substituted(&body, outer.counter, &(&outer.start + row));
    Some(Loop { location: outer.location, ..Loop::new(counter, 0.into(), height * width, body) })
}

/// A sum over nested loops has a variable for each, copied on the way in and out. This gives them
/// one, which makes the nest perfect.
pub fn without_relays(site: &Site, outer: &Loop) -> Option<Loop> {
    let [Node::Block(before), Node::Loop(inner), Node::Block(after)] = outer.body.as_slice() else {
        return None;
    };
    let inner = without_relays(&site.child(outer, 1), inner).unwrap_or_else(|| inner.clone());
    let (inwards, outwards) = (origins(before)?, origins(after)?);
    let inner = [Node::Loop(inner)];
    let used = &visit::read(&inner) | &visit::assigned(&inner);
    let sums: Variables = inwards.values().copied().collect();
    let is_dead = |id: &ContainerId| sums.contains(id) || !site.live_after.contains(id);
    (inwards.iter().all(|(relay, sum)| outwards.get(sum) == Some(relay))
        && outwards.keys().all(|id| !used.contains(id) && !inwards.contains_key(id))
        && inwards.keys().chain(outwards.keys()).all(is_dead))
    .then(|| outer.around(renamed(&inner, &inwards)))
}

/// For a block of nothing but copies: whose value, from before the block, each variable ends with.
fn origins(block: &[Operation]) -> Option<Renaming> {
    let mut origins = Renaming::new();
    for copy in block {
        let (Tasklet::Copy, [Operand::Scalar(source)]) = (copy.as_tasklet()?, &copy.inputs[..])
        else {
            return None;
        };
        origins.insert(copy.assigned()?, *origins.get(source).unwrap_or(source));
    }
    Some(origins)
}
