//! Splits the tests at a loop's boundaries away from its interior.

use docc_plugin::{Context, Nest, Outcome, Plugin, Registered, Scheduler};

pub const NAME: &str = "boundaries";
pub const PLUGIN: Plugin =
    Plugin { name: NAME, description: "boundary tests split from the interior", register };

fn register(context: &mut Context) -> Registered {
    context.schedulers.schedulers.add(NAME, Box::new(Boundaries))
}

struct Boundaries;

impl Scheduler for Boundaries {
    fn schedule(&self, _: &mut Nest) -> Outcome {
        Ok(())
    }
}
