//! Splits the tests at a loop's boundaries away from its interior.

use docc_opt::boundaries::split_boundaries;
use docc_plugin::{Context, Nest, Outcome, Plugin, Registered, Scheduler};
use docc_sdfg::Sdfg;

pub const NAME: &str = "boundaries";
pub const PLUGIN: Plugin =
    Plugin { name: NAME, description: "boundary tests split from the interior", register };

const NOMINAL_GAIN: f64 = 2.0;

fn register(context: &mut Context) -> Registered {
    context.schedulers.schedulers.add(NAME, Box::new(Boundaries))
}

struct Boundaries;

impl Scheduler for Boundaries {
    fn schedule(&self, nest: &mut Nest) -> Outcome {
        // The loops inside a serial one do better as regions.
        let is_serial = nest.root.schedule().is_none();
        if nest.is_tuned || is_serial && nest.improvements.is_empty() && !nest.is_part {
            return Ok(());
        }
        let is_parallel = nest.target.is_parallel;
        let workers = |sdfg: &mut Sdfg| if is_parallel { sdfg.workers().into() } else { 1.into() };
        let Some(split) =
            split_boundaries(nest.sdfg, &nest.site, &nest.root, nest.machine.vector_bytes, workers)
        else {
            return Ok(());
        };
        nest.before.extend(split.before);
        nest.root = split.root;
        nest.improved("Reordered", "its boundary tests are split from its interior", NOMINAL_GAIN);
        nest.is_tuned = split.is_finished && !is_serial;
        if split.is_in_registers {
            let description = "neighbouring outer iterations run in vector registers";
            nest.improved("Reordered", description, NOMINAL_GAIN);
        }
        Ok(())
    }
}
