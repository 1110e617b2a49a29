//! Contractions: nests whose accesses have the shape of a matrix product.
//!
//! One becomes a packed, cache-blocked and register-tiled kernel that is made of the nest's own
//! tasklets. Each element still takes its terms in the original order, so the bits stay.

mod blocking;
mod kernel;
mod matching;
mod packing;
mod product;
mod tiling;

use docc_plugin::{Context, Nest, OptionKind, Outcome, Plugin, Registered, Scheduler};
use docc_sdfg::Node;
pub use matching::{Found, find_product};
pub use product::{Product, Side};

pub const NAME: &str = "einsum";
/// The tile target for processors with vector registers and caches.
pub const TILES: &str = "processor";
pub const PLUGIN: Plugin =
    Plugin { name: NAME, description: "matrix products and their kin", register };

const NOMINAL_GAIN: f64 = 20.0;
const GAIN_ALONE: f64 = 6.0;

fn register(context: &mut Context) -> Registered {
    let help = "Recognise matrix products and their kin, as is done without this flag too.";
    context.options.declare(NAME, OptionKind::Switch, help)?;
    context.schedulers.schedulers.add(NAME, Box::new(Einsum))?;
    context.tile_targets.add(TILES, Box::new(blocking::Processor))
}

struct Einsum;

impl Scheduler for Einsum {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        let tiles = nest.context.tile_targets.get(&nest.target.tiles).filter(|_| !nest.is_tuned);
        let Some(tiles) = tiles else { return Ok(()) };
        let Some(Found { product, runs, pays }) = find_product(nest.sdfg, &nest.site, &nest.root)
        else {
            return Ok(());
        };
        nest.runs_when(runs);
        nest.pays_when(pays);
        let blocking = tiles.blocking(&nest.machine, &product.shape(nest.sdfg))?;
        let shares_batches = product.batches.iter().any(|batch| batch.is_map());
        let workers = if shares_batches { 1.into() } else { nest.workers() };

        let mut nodes = tiling::tile(nest.sdfg, &product, &blocking, &workers);
        for batch in product.batches.iter().rev() {
            nodes = vec![batch.around(nodes).into()];
        }
        let Some(Node::Loop(mut root)) = nodes.pop() else { unreachable!("a loop was added last") };
        root.location = nest.root.location;
        nest.before.extend(nodes);
        (nest.root, nest.is_tuned) = (root, true);
        let columns = blocking.register_vectors * blocking.lanes;
        let description = format!(
            "it is a matrix product, packed and run in {}x{columns} register tiles",
            blocking.register_rows
        );
        nest.gain_alone = GAIN_ALONE;
        nest.improved("Contraction", description, NOMINAL_GAIN);
        Ok(())
    }
}
