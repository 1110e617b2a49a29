//! Blocks a loop whose counter bounds the loops inside it, as in a factorisation or triangular solve.
//!
//! Within one block of that loop, each inner loop is cut where its bound stops moving, which leaves
//! long rectangular parts and short triangular ones. The nest is then split between the parts as
//! far as dependences allow, with the variables that pass from one to another kept in arrays.

use super::statements::split_statements;
use super::{Site, is_reorderable, take_recomputable};
use crate::bounds::{Range, Scope};
use crate::rewrite::class_apart_from;
use crate::{Variables, liveness, private_arrays, without_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    ContainerId, Dimension, Expr, Loop, LoopKind, Memlet, Node, Operation, Sdfg, Storage, Type,
};
use std::slice::from_ref;

const MAX_LOOPS: usize = 24;
/// An array is as long as a block, times the whole range of each further loop around its variable.
const MAX_ARRAY_RANK: usize = 2;
/// Keeps an array's rows out of each other's cache sets.
const PADDING: i128 = 8;

/// A loop over blocks of `size` iterations, whose body is a list of nests.
pub fn block(sdfg: &mut Sdfg, site: &Site, nest: &Loop, size: i128) -> Option<Loop> {
    let assigned = visit::assigned(&nest.body);
    if !is_reorderable(nest)
        || !private_arrays(nest).is_empty()
        || nest.bounds_mention(&|id| assigned.contains(&id))
    {
        return None;
    }
    let counter = sdfg.add_variable("block", Type::INDEX);
    let blocks = Loop {
        location: nest.location,
        ..Loop::new(counter, 0.into(), nest.extent().ceil_div(&size.into()), Vec::new())
    };
    let start = &nest.start + Expr::symbol(counter) * size;
    let one = Loop {
        kind: LoopKind::For,
        end: nest.end.minimum(&(&start + size)),
        start,
        ..nest.clone()
    };
    let one = one.around(cut_loops(&one.body, &Scope::default().inside(&one), &assigned));
    if !(visit::loops(&nest.body).len() + 1..=MAX_LOOPS).contains(&visit::loops(&one.body).len()) {
        return None;
    }
    let blocks = blocks.around(vec![one.clone().into()]);
    let place = Place { index: Expr::symbol(one.counter) - &one.start, length: size.into() };
    let mut splitter = Splitter { sdfg, accessed: blocks.body.clone() };
    let parts = splitter.split(&site.child(&blocks, 0), &one, &[Some(place)]);
    (parts.len() > 1).then(|| blocks.around(parts.into_iter().map(Node::Loop).collect()))
}

/// `local` has the loops from the block's inward, and `assigned` all that varies in there.
fn cut_loops(body: &[Node], local: &Scope, assigned: &Variables) -> Vec<Node> {
    let cut = |node: &Node| match node {
        Node::Loop(inner) => {
            let with_body = |Range { start, end, .. }: Range| {
                let part = Loop { start, end, ..inner.around(Vec::new()) };
                Node::Loop(part.around(cut_loops(&inner.body, &local.inside(&part), assigned)))
            };
            cut_range(Range::of(inner), local, assigned).into_iter().map(with_body).collect()
        }
        other => vec![other.clone()],
    };
    body.iter().flat_map(cut).collect()
}

fn cut_range(range: Range, local: &Scope, assigned: &Variables) -> Vec<Range> {
    let moves = |bound: &Expr| bound.mentions(&|id| local.is_counter(id));
    // One further, so that the long part is clear of the diagonal however the bound is written.
    let mut strides = Vec::new();
    let (cut, fixed) = match (moves(&range.start), moves(&range.end)) {
        (true, _) => (local.upper_bound(&(&range.start + 1), &mut strides), &range.end),
        (false, true) => (local.lower_bound(&(&range.end - 1), &mut strides), &range.start),
        _ => return vec![range],
    };
    // Only a block's own bounds have the counter of the blocks in them.
    let is_of_block =
        |id| local.loops[0].start.uses(id) && !range.start.uses(id) && !range.end.uses(id);
    let is_useful = |cut: &Expr| {
        strides.is_empty()
            && cut.mentions(&is_of_block)
            && (cut - fixed).as_constant().is_none()
            && ![cut, fixed]
                .iter()
                .any(|bound| bound.mentions(&|id| assigned.contains(&id) && !local.is_counter(id)))
    };
    let Some(cut) = cut.filter(is_useful) else { return vec![range] };
    let (first_end, second_start) = match moves(&range.start) {
        true => (cut.minimum(fixed), cut),
        false => (cut.clone(), cut.maximum(fixed)),
    };
    vec![Range { end: first_end, ..range.clone() }, Range { start: second_start, ..range }]
}

/// Where an iteration of one loop is, along a dimension of an array.
#[derive(Clone)]
struct Place {
    index: Expr,
    length: Expr,
}

struct Splitter<'a> {
    sdfg: &'a mut Sdfg,
    /// Has an access of every class that a new array must be apart from.
    accessed: Vec<Node>,
}

impl Splitter<'_> {
    /// `places` are for `counted` and the loops around it; `None` where there is no bound.
    fn split(&mut self, site: &Site, counted: &Loop, places: &[Option<Place>]) -> Vec<Loop> {
        let assigned = visit::assigned(&counted.body);
        let ranges: Vec<Range> =
            counted.body.iter().filter_map(Node::as_loop).map(Range::of).collect();
        // A range is what tells the parts of one loop from those of another.
        let is_ambiguous = (1..ranges.len()).any(|at| ranges[..at].contains(&ranges[at]));
        if is_ambiguous || counted.bounds_mention(&|id| assigned.contains(&id)) {
            return vec![counted.clone()];
        } else if ranges.is_empty() {
            return split_statements(self.sdfg, counted, &site.live_after);
        }
        let mut body = Vec::new();
        for (index, node) in counted.body.iter().enumerate() {
            let (site, Node::Loop(inner)) = (site.child(counted, index), node) else {
                body.push(node.clone());
                continue;
            };
            let places = [places, &[self.place(&site, inner)]].concat();
            body.extend(self.split(&site, inner, &places).into_iter().map(Node::Loop));
        }
        let whole = counted.around(body);
        let (shared, rest) = take_recomputable(self.sdfg, site, &whole);
        let outliving = liveness::after_iteration(&whole, &site.live_after);
        let mut items = around_loops(rest);
        let mut order = self.pass_through_arrays(&mut items, &outliving, places);

        let label = self.sdfg.add_label();
        let wrapped = items.iter().map(|item| Node::Sequence { label, body: item.clone() });
        let analysed = whole.around(wrapped.chain([Node::Block(shared.clone())]).collect());
        order.extend(site.dependences(self.sdfg, &analysed).between_items());
        order.retain(|&(first, second)| first.max(second) < items.len());
        let join = |group: Vec<usize>| {
            let nodes = group.into_iter().flat_map(|index| items[index].clone());
            let body =
                join_blocks([Node::Block(shared.clone())].into_iter().chain(rejoined(nodes)));
            whole.around(without_dead_code(body, &outliving))
        };
        cycles_in_order(items.len(), &order).into_iter().map(join).collect()
    }

    fn place(&self, site: &Site, counted: &Loop) -> Option<Place> {
        let (mut strides, parameters) = (Vec::new(), self.sdfg.parameters());
        let first = site.scope.lower_bound(&counted.start, &mut strides)?;
        let length =
            (site.scope.upper_bound(&counted.end, &mut strides)? - &first).maximum(&0.into());
        let is_closed =
            [&first, &length].iter().all(|expr| !expr.mentions(&|id| !parameters.contains(&id)));
        (is_closed && strides.is_empty())
            .then(|| Place { index: Expr::symbol(counted.counter) - first, length })
    }

    /// Has the items store and load the variables that they share. Returns both orders of each pair
    /// of items that share one which has to stay a variable.
    fn pass_through_arrays(
        &mut self,
        items: &mut [Vec<Node>],
        outliving: &Variables,
        places: &[Option<Place>],
    ) -> Vec<(usize, usize)> {
        let sets: Vec<Variables> = items.iter().map(|item| visit::assigned(item)).collect();
        let needs: Vec<Variables> = items.iter().map(|item| liveness::exposed(item)).collect();
        let mut ties = Vec::new();
        for variable in sets.iter().flatten().copied().collect::<Variables>() {
            let last_use = needs.iter().rposition(|needed| needed.contains(&variable));
            if last_use.is_none() && !outliving.contains(&variable) {
                continue;
            }
            let users = (0..items.len())
                .filter(|&at| sets[at].contains(&variable) || needs[at].contains(&variable));
            let users: Vec<usize> = users.collect();
            let element = (users.len() > 1 && !outliving.contains(&variable))
                .then(|| self.array(variable, places));
            let Some(element) = element.flatten() else {
                ties.extend(
                    users.windows(2).flat_map(|pair| [(pair[0], pair[1]), (pair[1], pair[0])]),
                );
                continue;
            };
            for at in users {
                let item = &mut items[at];
                if sets[at].contains(&variable) && Some(at) < last_use {
                    item.push(Operation::store(element.clone(), variable).into());
                }
                if liveness::exposed(item).contains(&variable) {
                    item.insert(0, Operation::load(variable, element.clone()).into());
                }
            }
        }
        ties
    }

    /// This iteration's element of a new array.
    fn array(&mut self, variable: ContainerId, places: &[Option<Place>]) -> Option<Memlet> {
        let places: Vec<Place> = places.iter().cloned().collect::<Option<_>>()?;
        let ty = self.sdfg.ty(variable).clone();
        let (last, outer) = places.split_last().filter(|_| places.len() <= MAX_ARRAY_RANK)?;
        let size = i128::from(ty.bytes()?);
        let (mut bytes, mut dimensions) = ((&last.length + PADDING) * size, Vec::new());
        for Place { index, length } in outer.iter().rev() {
            dimensions.insert(0, Dimension { index: index.clone(), stride: bytes.clone() });
            bytes = bytes * length;
        }
        let name = self.sdfg.containers[variable].name.clone();
        let array = self.sdfg.add_container(
            &name,
            Type::Pointer,
            Storage::Scratch { bytes, is_shared: true },
        );
        let class = Some(class_apart_from(self.sdfg, &self.accessed));
        let mut element = Memlet { class, ..Memlet::plain(array, &last.index * size, ty) };
        element.subset.dimensions = dimensions;
        self.accessed.push(Operation::load(variable, element.clone()).into());
        Some(element)
    }
}

/// Fuses the parts of one loop that have come to stand side by side again.
fn rejoined(nodes: impl Iterator<Item = Node>) -> Vec<Node> {
    let mut all = Vec::new();
    for node in nodes {
        match (all.last_mut(), node) {
            (Some(Node::Loop(first)), Node::Loop(second))
                if Range::of(first) == Range::of(&second) =>
            {
                first.body = join_blocks(rejoined(first.body.drain(..).chain(second.body)));
            }
            (_, node) => all.push(node),
        }
    }
    all
}

/// Each loop, with the nodes next to it that it shares a variable with; and any other nodes.
fn around_loops(nodes: Vec<Node>) -> Vec<Vec<Node>> {
    let mut items: Vec<Vec<Node>> = Vec::new();
    for node in join_blocks(nodes) {
        let (own, is_loop) = (from_ref(&node), visit::has_loop(from_ref(&node)));
        let joins = |last: &&mut Vec<Node>| {
            let shares = !visit::assigned(last).is_disjoint(&liveness::exposed(own));
            shares && !(is_loop && visit::has_loop(last))
        };
        match items.last_mut().filter(joins) {
            Some(last) => last.push(node),
            None => items.push(vec![node]),
        }
    }
    items
}

/// The strongly connected components, in an order that keeps each pair and otherwise the given one.
fn cycles_in_order(count: usize, pairs: &[(usize, usize)]) -> Vec<Vec<usize>> {
    let mut precedes: Vec<Vec<bool>> = (0..count)
        .map(|a| (0..count).map(|b| a == b || pairs.contains(&(a, b))).collect())
        .collect();
    for via in 0..count {
        for from in 0..count {
            for to in 0..count {
                precedes[from][to] |= precedes[from][via] && precedes[via][to];
            }
        }
    }
    let (mut left, mut groups) = ((0..count).collect::<Vec<_>>(), Vec::new());
    while let Some(&first) =
        left.iter().find(|&&a| left.iter().all(|&b| !precedes[b][a] || precedes[a][b]))
    {
        let (group, rest) = left.iter().partition(|&&other| precedes[other][first]);
        groups.push(group);
        left = rest;
    }
    groups
}
