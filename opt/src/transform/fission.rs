//! Splits a nest around its inner loops, as far as dependences allow.

use super::{Site, is_reorderable, take_recomputable};
use crate::{Variables, liveness, private_arrays, without_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{Loop, Node, Sdfg};
use std::slice::from_ref;

/// Longer bodies stay whole, since the questions grow with the square.
const MAX_ITEMS: usize = 64;

/// Loops that, run one after another, do what `counted` does. Innermost loops stay whole.
pub fn split_nest(sdfg: &Sdfg, site: &Site, counted: &Loop) -> Vec<Loop> {
    if !visit::has_loop(&counted.body) || !is_reorderable(counted) {
        return vec![counted.clone()];
    }
    let split_child = |(index, node): (usize, &Node)| match node {
        Node::Loop(inner) => split_nest(sdfg, &site.child(counted, index), inner)
            .into_iter()
            .map(Node::Loop)
            .collect(),
        other => vec![other.clone()],
    };
    let whole = counted.around(counted.body.iter().enumerate().flat_map(split_child).collect());
    let (shared, items) = take_recomputable(sdfg, site, &whole);
    let assigned = visit::assigned(&whole.body);
    if !(2..=MAX_ITEMS).contains(&items.len()) || whole.bounds_mention(&|id| assigned.contains(&id))
    {
        return vec![whole];
    }

    let mut ties = scalar_ties(&whole, &items, &site.live_after);
    // What the shared operations set still varies, although they are not among the items.
    let with_shared = whole.around([items.clone(), vec![Node::Block(shared.clone())]].concat());
    ties.extend(site.dependences(sdfg, &with_shared).backward());
    let mut pieces: Vec<Vec<Node>> = Vec::new();
    let mut start = 0;
    let cuts = (1..items.len()).filter(|&cut| !ties.iter().any(|&(a, b)| a < cut && cut <= b));
    for end in cuts.chain([items.len()]) {
        let piece = &items[std::mem::replace(&mut start, end)..end];
        match pieces.last_mut() {
            Some(last) if !visit::has_loop(last) && !visit::has_loop(piece) => {
                last.extend_from_slice(piece)
            }
            _ => pieces.push(piece.to_vec()),
        }
    }
    let live = liveness::after_iteration(&whole, &site.live_after);
    let finish = |piece: Vec<Node>| {
        let body = join_blocks([Node::Block(shared.clone())].into_iter().chain(piece));
        whole.around(without_dead_code(body, &live))
    };
    pieces.into_iter().map(finish).collect()
}

/// Pairs of items that share a variable or a private array, and so must stay in one loop.
fn scalar_ties(whole: &Loop, items: &[Node], live_after: &Variables) -> Vec<(usize, usize)> {
    let private = private_arrays(whole);
    let outliving = liveness::after_iteration(whole, live_after);
    let describe = |item: &Node| {
        let arrays = &visit::read(from_ref(item)) & &private;
        let sets = &visit::assigned(from_ref(item)) | &arrays;
        let needs = &(&liveness::exposed(from_ref(item)) | &arrays) | &(&sets & &outliving);
        (sets, needs)
    };
    let described: Vec<_> = items.iter().map(describe).collect();
    let mut ties = Vec::new();
    for (last, (sets, needs)) in described.iter().enumerate() {
        let is_tied = |(other_sets, other_needs): &(Variables, Variables)| {
            !sets.is_disjoint(other_needs) || !needs.is_disjoint(other_sets)
        };
        ties.extend(described[..last].iter().position(is_tied).map(|first| (first, last)));
    }
    ties
}
