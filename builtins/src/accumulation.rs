//! Loops that compute in parallel what they accumulate in order.

use docc_plugin::{Context, Nest, Outcome, Plugin, Registered, Scheduler};

pub const NAME: &str = "accumulation";
pub const PLUGIN: Plugin = Plugin { name: NAME, description: "ordered accumulation", register };

fn register(context: &mut Context) -> Registered {
    context.schedulers.schedulers.add(NAME, Box::new(Accumulation))
}

struct Accumulation;

impl Scheduler for Accumulation {
    fn schedule(&self, _: &mut Nest) -> Outcome {
        Ok(())
    }
}
