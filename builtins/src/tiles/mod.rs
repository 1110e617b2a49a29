//! Cuts nests into tiles and parts, for the caches, and so that other schedulers can take them.

pub mod blocks;
pub mod diagonals;
pub mod pivots;
pub mod progress;
pub mod waves;

use docc_plugin::{Context, Plugin, Registered};

pub const PLUGIN: Plugin =
    Plugin { name: "tiles", description: "blocking, time tiling and wavefronts", register };

fn register(context: &mut Context) -> Registered {
    progress::register(context)?;
    let schedulers = &mut context.schedulers.schedulers;
    schedulers.add(blocks::NAME, Box::new(blocks::Blocks))?;
    schedulers.add(waves::NAME, Box::new(waves::Waves))?;
    schedulers.add(diagonals::NAME, Box::new(diagonals::Diagonals))?;
    schedulers.add(pivots::NAME, Box::new(pivots::Pivots))
}
