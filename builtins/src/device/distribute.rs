//! Cuts the body of independent loops around the maps inside it, so that those join the grid. The
//! variables that cross a cut become arrays on the device.

use super::grid::{of_maps, site_at};
use super::plan::{Plan, Planner};
use super::step::{Axis, Step};
use crate::is_short;
use docc_opt::rewrite::class_apart_from;
use docc_opt::transform::{Site, band, sink_recomputable, take_recomputable};
use docc_opt::{Variables, liveness, private_arrays, scalars, without_dead_code};
use docc_sdfg::visit::{self, join_blocks};
use docc_sdfg::{
    ContainerId, Dimension, Expr, Loop, Memlet, Node, Operation, Storage, Subset, Type,
};
use std::collections::BTreeMap;

const MAX_PIECES: usize = 8;
const MAX_CROSSING: usize = 8;

impl Planner<'_> {
    /// The first `depth` loops of the nest are maps, so their iterations may interleave in any way.
    pub fn distributed(&mut self, nest: &Loop, depth: usize, site: &Site) -> Option<Plan> {
        let loops = &band(nest)[..depth];
        let (innermost, own) = (loops[depth - 1], site_at(site, nest, depth - 1));
        if innermost.only_child().is_some()
            || !visit::has_loop(&innermost.body)
            || !private_arrays(nest).is_empty()
        {
            return None;
        }
        let (shared, items) = take_recomputable(self.sdfg, &own, innermost);
        let shared = Node::Block(shared);
        let pieces = self.cut(&innermost.around([vec![shared.clone()], items].concat()), &own)?;

        let (mut set, mut crossing) = (Variables::new(), Vec::new());
        for (index, piece) in pieces.iter().enumerate() {
            let stored =
                &visit::assigned(piece) & &liveness::exposed(&pieces[index + 1..].concat());
            crossing.push((&liveness::before(piece, &stored) & &set, stored));
            set.extend(visit::assigned(piece));
        }
        let expanded: Variables =
            crossing.iter().flat_map(|(loaded, stored)| loaded | stored).collect();
        let axes = of_maps(nest, depth, Vec::new()).axes;
        if expanded.len() > MAX_CROSSING || axes.len() < depth {
            return None;
        }
        let mut elements = BTreeMap::new();
        for &variable in &expanded {
            elements.insert(variable, self.expand(variable, &axes, nest, site)?);
        }

        let mut plan = Plan::default();
        for (piece, (loaded, stored)) in pieces.into_iter().zip(crossing) {
            let loads = loaded.iter().map(|id| Operation::load(*id, elements[id].clone()).into());
            let stores = stored.iter().map(|id| Operation::store(elements[id].clone(), *id).into());
            let body =
                join_blocks([shared.clone()].into_iter().chain(loads).chain(piece).chain(stores));
            let wrap = |body, around: &&Loop| vec![Node::Loop(around.around(body))];
            let body = without_dead_code(body, &Variables::new());
            let mut part = nest.around(loops[1..].iter().rev().fold(body, wrap));
            sink_recomputable(self.sdfg, site, &mut part);
            let is_deeper = band(&part).len() > depth;
            let found = is_deeper.then(|| self.nest(&part, site)).flatten();
            plan = plan.then(
                found.unwrap_or_else(|| Step::Grid(of_maps(&part, depth, Vec::new())).into()),
            );
        }
        Some(plan)
    }

    /// Each map of the body as a piece, and what lies between them. The body's first node, which sets
    /// what every piece computes for itself, is in none.
    fn cut(&self, whole: &Loop, site: &Site) -> Option<Vec<Vec<Node>>> {
        let (mut pieces, mut maps) = (vec![Vec::new()], 0);
        for (index, node) in whole.body.iter().enumerate().skip(1) {
            let is_map = |inner: &&Loop| {
                let site = site.child(whole, index);
                !is_short(inner)
                    && scalars::survivors(self.sdfg, inner, &site.live_after)
                        .is_ok_and(|found| found.is_empty())
                    && site.dependences(self.sdfg, inner).independent().is_ok()
            };
            if node.as_loop().filter(is_map).is_some() {
                pieces.extend([vec![node.clone()], Vec::new()]);
                maps += 1;
            } else {
                pieces.last_mut()?.push(node.clone());
            }
        }
        pieces.retain(|piece| !piece.is_empty());
        (maps > 0 && pieces.len() <= MAX_PIECES).then_some(pieces)
    }

    /// The element of a new array that holds the variable for one iteration.
    fn expand(
        &mut self,
        variable: ContainerId,
        axes: &[Axis],
        nest: &Loop,
        site: &Site,
    ) -> Option<Memlet> {
        let (ty, parameters) = (self.sdfg.ty(variable).clone(), self.sdfg.parameters());
        let size = Expr::constant(ty.bytes()?.into());
        let (mut bytes, mut dimensions) = (size.clone(), Vec::new());
        for Axis { counted, first, end } in axes {
            let mut strides = Vec::new();
            let longest = site.scope.upper_bound(&(end - first), &mut strides)?;
            if !strides.is_empty() || !longest.symbols().is_subset(&parameters) {
                return None;
            }
            dimensions
                .insert(0, Dimension { index: -first + counted.counter, stride: bytes.clone() });
            bytes = Some(bytes * longest.maximum(&0.into())).filter(Expr::is_small)?;
        }
        let name = self.sdfg.containers[variable].name.clone();
        let array = self.sdfg.add_container(
            &name,
            Type::Pointer,
            Storage::Scratch { bytes, is_shared: true },
        );
        let class = Some(class_apart_from(self.sdfg, &nest.body));
        let subset = Subset { dimensions, offset: Expr::default(), bytes: size };
        Some(Memlet { subset, class, ..Memlet::plain(array, Expr::default(), ty) })
    }
}
