//! Nests in which one row or column feeds all the others, as in Floyd and Warshall's algorithm.

use docc_opt::transform::{Site, hoist_from_leaves, split_at_pivot};
use docc_plugin::{Nest, Outcome, Scheduler};
use docc_sdfg::{Loop, Node, Sdfg, visit};

pub const NAME: &str = "tiles.pivots";

const NOMINAL_GAIN: f64 = 5.0;

pub struct Pivots;

impl Scheduler for Pivots {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        let parts = (!nest.is_tuned && !nest.is_part)
            .then(|| split_at_pivot(nest.sdfg, &nest.site, &nest.root));
        let Some([before, mut pivot, after]) = parts.flatten() else { return Ok(()) };
        let (mut sdfg, mut improvements) = (nest.sdfg.clone(), Vec::new());
        let mut schedule = |mut part: Loop| {
            split_leaves(&sdfg, &nest.site, &mut part);
            let mut inner = nest.part(&mut sdfg, nest.site.clone(), part);
            inner.run_schedulers()?;
            improvements.extend(inner.improvements.clone());
            Ok(inner.into_nodes())
        };
        let (before, after) = (schedule(before)?, schedule(after)?);
        if improvements.is_empty() {
            return Ok(());
        }
        split_leaves(&sdfg, &nest.site, &mut pivot);
        hoist_from_leaves(&mut sdfg, &nest.site, &mut pivot);
        *nest.sdfg = sdfg;
        nest.before.extend(before);
        nest.after.splice(..0, after);
        nest.finish(pivot, improvements);
        nest.improved(
            "Split",
            "it is split around the one iteration that the others depend on",
            NOMINAL_GAIN,
        );
        Ok(())
    }
}

fn split_leaves(sdfg: &Sdfg, site: &Site, parent: &mut Loop) {
    let split = |(index, node): (usize, &Node)| {
        let leaf = node.as_loop().filter(|inner| !visit::has_loop(&inner.body));
        let parts = leaf.and_then(|leaf| split_at_pivot(sdfg, &site.child(parent, index), leaf));
        parts.map_or(vec![node.clone()], |parts| parts.map(Node::Loop).into())
    };
    parent.body = parent.body.iter().enumerate().flat_map(split).collect();
}
