//! The map dispatcher, which emits code: a kernel, and the call that launches it.

use crate::NAME;
use docc_plugin_api::{Emitter, Outcome};

pub fn launch(emitter: &mut Emitter) -> Outcome {
    // A hand-written SDFG may have this schedule under any target.
    if emitter.target() != NAME {
        emitter.lower();
        return Ok(());
    }
    let kernel = emitter.outline(|kernel| {
        let (begin, end) = kernel.bounds()?;
        kernel.iterate(begin, end);
        Ok(())
    });
    let (begin, end) = emitter.bounds()?;
    let bytes = emitter.index(i128::from(kernel.context_bytes));
    // docc has made one copy of each heap array for each worker, so no more cores may run.
    let cores = emitter.workers();
    emitter.call_void(
        "scratchpad_launch",
        &[kernel.function, kernel.context, bytes, begin, end, cores],
    );
    Ok(())
}
