//! Changes the order of perfectly nested loops.

use super::{Site, is_reorderable};
use crate::scalars::{self, Survivor};
use docc_sdfg::{Loop, Node, Sdfg, visit};

/// The loop and those that are perfectly nested in it, outermost first.
pub fn band(outermost: &Loop) -> Vec<&Loop> {
    std::iter::successors(Some(outermost), |outer| outer.only_child()).collect()
}

/// The nest with the first loops of its band in `order`, which lists their present depths.
pub fn reorder(sdfg: &Sdfg, site: &Site, nest: &Loop, order: &[usize]) -> Option<Loop> {
    if order.is_sorted() {
        return Some(nest.clone());
    }
    let mut nest = nest.clone();
    let survivors = scalars::survivors(sdfg, &nest, &site.live_after).ok()?;
    scalars::allow_any_order(&mut nest, &survivors);
    let loops = band(&nest);
    let innermost = loops[order.len() - 1];
    let assigned = visit::assigned(&innermost.body);
    let keeps_its_bounds = |(position, &depth): (usize, &usize)| {
        let is_inside = |id| order[position..].iter().any(|&other| loops[other].counter == id);
        !loops[depth].bounds_mention(&|id| is_inside(id) || assigned.contains(&id))
    };
    let is_legal = is_reorderable(&nest)
        && survivors.iter().all(Survivor::is_order_free)
        && order.iter().enumerate().all(keeps_its_bounds)
        && site.dependences(sdfg, &nest).allows_order(order);
    let wrap = |body, &depth: &usize| vec![Node::Loop(loops[depth].around(body))];
    is_legal
        .then(|| loops[order[0]].around(order[1..].iter().rev().fold(innermost.body.clone(), wrap)))
}
