//! Factorisations, triangular solves and triangular products, in blocks whose updates are products.

use crate::is_shorter_than;
use docc_opt::Solver;
use docc_opt::transform::{Site, band, block, reorder};
use docc_plugin::{Nest, Outcome, Scheduler};
use docc_sdfg::{Condition, Loop, Node, visit};

pub const NAME: &str = "tiles.blocks";

/// Larger blocks make better products, and leave more work beside them. A register tile's width
/// divides it.
const BLOCK: i128 = 48;
/// A part may be blocked again along another loop, as the row-by-row forms of LU need.
const MAX_LEVELS: usize = 2;
/// Below this, one block's part of a two-loop nest is not worth a fork.
const MIN_SHALLOW: i128 = 512;
const NOMINAL_GAIN: f64 = 10.0;
const GAIN_ALONE: f64 = 6.0;

pub struct Blocks;

impl Scheduler for Blocks {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        if nest.is_tuned || nest.blocked.len() == MAX_LEVELS || !visit::has_loop(&nest.root.body) {
            return Ok(());
        }
        // Two loops have no product in them, but blocks let the rows of a solve be interleaved.
        let is_shallow = visit::depth(&nest.root.body) == 1;
        if is_shallow && (nest.is_part || is_a_map(nest, &nest.root)) {
            return Ok(());
        }
        let loops = band(&nest.root);
        let bounds_a_loop = |candidate: &Loop| {
            let inner = visit::loops(&candidate.body);
            inner.iter().any(|inner| inner.bounds_mention(&|id| id == candidate.counter))
        };
        let suits = |&depth: &usize| {
            bounds_a_loop(loops[depth])
                && !nest.blocked.contains(&loops[depth].counter)
                && !is_shorter_than(loops[depth], 2 * BLOCK)
        };
        let Some(depth) = (0..loops.len()).find(suits) else { return Ok(()) };
        // With a budget of its own, running out costs only this attempt.
        let solver = Solver::default();
        let site = Site { solver: &solver, ..nest.site.clone() };
        let order: Vec<usize> = [depth].into_iter().chain(0..depth).collect();
        let Some(ordered) = reorder(nest.sdfg, &site, &nest.root, &order) else { return Ok(()) };
        let mut sdfg = nest.sdfg.clone();
        let Some(blocks) = block(&mut sdfg, &site, &ordered, BLOCK) else { return Ok(()) };

        let (mut body, mut improvements, mut pays) = (Vec::new(), Vec::new(), false);
        for (index, part) in blocks.body.iter().filter_map(Node::as_loop).enumerate() {
            let solver = Solver::default();
            let site = Site { solver: &solver, ..site.child(&blocks, index) };
            let mut inner = nest.part(&mut sdfg, site, part.clone());
            inner.blocked.push(ordered.counter);
            inner.run_schedulers()?;
            // A part that stays in the cache for a whole block gains even if it is no product.
            let is_reused = inner.root.counter != ordered.counter && visit::depth(&part.body) >= 2;
            pays |= !inner.improvements.is_empty()
                && (inner.is_tuned
                    || is_shallow
                    || is_reused && !is_a_map(nest, &nest.root) && !is_a_map(nest, &ordered));
            improvements.extend(inner.improvements.clone());
            body.extend(inner.into_nodes());
        }
        if !pays {
            return Ok(());
        }
        *nest.sdfg = sdfg;
        nest.pays_when(Condition::non_negative(
            ordered.extent() - if is_shallow { MIN_SHALLOW } else { BLOCK },
        ));
        nest.finish(blocks.around(body), improvements);
        nest.gain_alone = if is_shallow { 1.0 } else { GAIN_ALONE };
        nest.improved("Blocked", "it runs in blocks", NOMINAL_GAIN);
        Ok(())
    }
}

/// Then it needs no blocks to be shared out.
fn is_a_map(nest: &Nest, root: &Loop) -> bool {
    nest.site.dependences(nest.sdfg, root).independent().is_ok()
}
