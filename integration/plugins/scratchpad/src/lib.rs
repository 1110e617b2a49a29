//! `-docc-tune=scratchpad`: an offload target for an imaginary device with its own memory, which
//! `runtime.c` simulates. `docs/adding-a-target.md` walks through it.

#![forbid(unsafe_code)]

mod launch;
mod reduce;
mod scheduler;
mod tiles;
mod transfers;

use docc_plugin_api::{Context, Dispatcher, Outcome, Plugin, Target, export_plugin};

/// Of the plugin, and of its target, scheduler, schedule type and tile target.
const NAME: &str = "scratchpad";

export_plugin!(Plugin {
    register,
    ..Plugin::new(NAME, env!("CARGO_PKG_VERSION"), "a simulated device with its own memory")
});

fn register(context: &mut Context) -> Outcome {
    let schedulers = &["einsum", "parallelization", NAME];
    context.add_target(NAME, &Target { schedulers, tiles: NAME, is_parallel: true });
    context.add_scheduler(NAME, scheduler::offload);
    transfers::register(context);
    context.add_map_dispatcher(NAME, Dispatcher::emitting(launch::launch));
    context.add_reduce_dispatcher(NAME, Dispatcher::rewriting(reduce::into_map));
    context.add_tile_target(NAME, tiles::blocking);
    context.add_option(&tiles::SIDE);
    Ok(())
}
