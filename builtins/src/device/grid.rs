//! Finds the loops of a nest that can be a grid.

use super::nodes::fits_a_slot;
use super::plan::{Assumptions, Plan, Planner, cheapest, in_order};
use super::step::{Axis, Grid, Step};
use crate::is_short;
use docc_opt::access::stride_cost;
use docc_opt::bounds::Scope;
use docc_opt::scalars::{self, Survivor};
use docc_opt::transform::{Privatised, Site, band, privatise, promote, reorder, without_relays};
use docc_opt::{Refusal, liveness};
use docc_sdfg::{Condition, ContainerId, Loop, Reason, Reduction, visit};

const MAX_BAND: usize = 6;
const MAX_REDUCED: usize = 4;

/// For a nest whose first `depth` loops are independent. It may leave some of those in the body.
pub fn of_maps(nest: &Loop, depth: usize, reductions: Vec<Reduction>) -> Grid {
    let (mut axes, mut scope, mut body) = (Vec::new(), Scope::default(), &nest.body);
    for counted in band(nest).into_iter().take(depth) {
        let mut strides = Vec::new();
        let first = scope.lower_bound(&counted.start, &mut strides);
        let end = scope.upper_bound(&counted.end, &mut strides);
        let Some((first, end)) = first.zip(end).filter(|_| strides.is_empty()) else { break };
        axes.push(Axis { counted: counted.around(Vec::new()), first, end });
        (scope, body) = (scope.inside(counted), &counted.body);
    }
    if axes.is_empty() {
        axes.push(Axis::of(nest.around(Vec::new())));
    }
    axes.reverse();
    axes.sort_by_key(|axis| stride_cost(body, axis.counted.counter));
    Grid { axes, body: body.clone(), reductions }
}

pub fn site_at<'a>(site: &Site<'a>, nest: &Loop, depth: usize) -> Site<'a> {
    band(nest)[..depth].iter().fold(site.clone(), |site, outer| site.child(outer, 0))
}

impl Planner<'_> {
    /// The nest as a grid, with every independent loop of its band that can be moved outwards.
    pub fn grid(&mut self, nest: &Loop, site: &Site) -> Option<Plan> {
        if self.is_declared {
            let depth = band(nest).into_iter().take_while(|counted| counted.is_map()).count();
            let is_reduction = !nest.reductions().is_empty() && self.can_reduce(nest.reductions());
            return (depth > 0 || is_reduction).then(|| {
                Step::Grid(of_maps(nest, depth.max(1), nest.reductions().to_vec())).into()
            });
        }
        let (nest, depth, assumptions) = self.with_maps_first(nest, site)?;
        let survivors = scalars::survivors(self.sdfg, &nest, &site.live_after).ok()?;
        let mut whole = nest.clone();
        let reductions = scalars::into_reductions(self.sdfg, &mut whole, &survivors);
        // A stamp is the outer counter alone, so a last value takes one thread for each of those.
        let depth = if survivors.iter().all(Survivor::is_order_free) { depth } else { 1 };
        let is_idle = band(&nest)[..depth].iter().all(|counted| is_short(counted));
        if !self.can_reduce(&reductions) {
            return None;
        }
        let whole = (!is_idle).then(|| Plan::from(Step::Grid(of_maps(&whole, depth, reductions))));
        let in_pieces =
            survivors.is_empty().then(|| self.distributed(&nest, depth, site)).flatten();
        let best = cheapest(whole.into_iter().chain(in_pieces))?;
        Some(best.then(Plan { steps: Vec::new(), assumptions }))
    }

    fn can_reduce(&self, reductions: &[Reduction]) -> bool {
        let variables: Vec<ContainerId> =
            reductions.iter().flat_map(Reduction::variables).collect();
        variables.len() <= MAX_REDUCED && variables.iter().all(|&id| fits_a_slot(self.sdfg.ty(id)))
    }

    /// The reordered nest, how many of its loops are independent, and what that rests on.
    fn with_maps_first(&mut self, nest: &Loop, site: &Site) -> Option<(Loop, usize, Assumptions)> {
        let mut nest = without_relays(site, nest).unwrap_or_else(|| nest.clone());
        let (length, mut depth, mut assumptions) = (band(&nest).len().min(MAX_BAND), 0, Vec::new());
        for next in 0..length {
            let order: Vec<usize> = (0..depth).chain([next]).chain(depth..next).collect();
            let Some(moved) = reorder(self.sdfg, site, &nest, &order) else { continue };
            // The guard can only be asked about a loop that no other plan could do without.
            let may_assume = site.scope.loops.is_empty() && next == 0;
            match self.independence(&moved, depth, site, may_assume) {
                Ok(condition) => assumptions.push((Reason::Independent, condition)),
                Err(obstacle) => {
                    self.obstacle.get_or_insert(obstacle);
                    continue;
                }
            }
            (nest, depth) = (moved, depth + 1);
        }
        (depth > 0).then_some((nest, depth, assumptions))
    }

    /// Of the loop at `depth`. It must reduce just what the outermost does.
    fn independence(
        &self,
        nest: &Loop,
        depth: usize,
        site: &Site,
        may_assume: bool,
    ) -> Result<Condition, Refusal> {
        let (counted, own) = (band(nest)[depth], site_at(site, nest, depth));
        let survivors = scalars::survivors(self.sdfg, counted, &own.live_after)?;
        let assigned = visit::assigned(&counted.body);
        let is_alike = survivors.iter().all(Survivor::is_order_free)
            && scalars::carried(counted) == scalars::carried(nest)
            && !counted.bounds_mention(&|id| assigned.contains(&id));
        if depth > 0 && !is_alike {
            return Err(Refusal::TooComplex);
        }
        let dependences = own.dependences(self.sdfg, counted);
        if may_assume {
            dependences.independent_when()
        } else {
            dependences.independent().map(|()| Condition::TRUE)
        }
    }

    /// `*total += a[i]` is a reduction once the total is in a variable.
    pub fn promoted(&mut self, nest: &Loop, site: &Site) -> Option<Plan> {
        let promotion = promote(self.sdfg, site, nest)?;
        let live_after = liveness::before(&promotion.after, &site.live_after);
        let live_before = liveness::before(&[promotion.nest.clone().into()], &live_after);
        let grid = self.grid(&promotion.nest, &Site { live_after, ..site.clone() })?;
        let whole = in_order(promotion.before, &live_before).then(grid);
        Some(whole.then(in_order(promotion.after, &site.live_after)).when(promotion.runs))
    }

    /// Iterations may be independent but for an array that each uses as its workspace.
    pub fn privatised(&mut self, nest: &Loop, site: &Site) -> Option<Plan> {
        let is_known = !nest.bounds_mention(&|id| !self.sdfg.parameters().contains(&id));
        let found =
            (is_known && visit::has_loop(&nest.body)).then(|| privatise(self.sdfg, site, nest));
        let Privatised { nest: rest, last, positive } = found.flatten()?;
        let live_after = liveness::before(std::slice::from_ref(&last), &site.live_after);
        let own = Site { live_after, ..site.clone() };
        scalars::survivors(self.sdfg, &rest, &own.live_after).ok().filter(Vec::is_empty)?;
        own.dependences(self.sdfg, &rest).independent().ok()?;
        let strides = Condition::all(positive.into_iter().map(Condition::non_negative));
        let steps = vec![Step::Grid(of_maps(&rest, 1, Vec::new()))];
        let grid = Plan { steps, assumptions: vec![(Reason::PositiveStride, strides)] };
        Some(grid.then(self.body(&[last], site)))
    }
}
