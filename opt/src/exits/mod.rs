//! Cold exits, such as `assert`, `.at()` and `throw`. The lifter leaves a mark for each. The guard
//! finds out that none fires, and otherwise leaves the whole call to the original loop.
//!
//! A test on counters and parameters becomes a condition, and one on data an inspection. The guard
//! must not load anything that the original, having left, would not.

mod conditions;
mod inspect;
mod order;
mod probe;
mod spelling;
mod unwritten;

pub use conditions::settle_by_conditions;
pub use inspect::{settle_by_inspection, stop_at_the_first};
pub use spelling::spell_out_tests;

use docc_sdfg::{Assumption, Call, Operation, Reason, Sdfg, visit};

pub(crate) fn is_exit(operation: &Operation) -> bool {
    operation.callee().is_some_and(|name| name == Call::EXIT)
}

fn has_exits(sdfg: &Sdfg) -> bool {
    visit::operations(&sdfg.body).into_iter().any(is_exit)
}

/// Whether the guard checks that no exit fires.
pub fn are_ruled_out(sdfg: &Sdfg) -> bool {
    let checks = |one: &Assumption| matches!(one, Assumption::Holds { reason: Reason::NoExit, .. });
    sdfg.assumptions.iter().any(checks)
}

/// Whether it may fault, or raise a signal, where the original does not run it.
fn may_trap(sdfg: &Sdfg, operation: &Operation) -> bool {
    use docc_sdfg::{Operand, Tasklet};
    match (operation.as_tasklet(), operation.inputs.as_slice()) {
        (None, _) => true,
        (Some(Tasklet::Binary(op)), [_, divisor]) if op.is_integer_division() => {
            !matches!(divisor, Operand::Constant(value) if value.signed().is_some_and(|n| n > 0))
        }
        _ => !operation.loaded().all(|memlet| sdfg.is_readable(memlet)),
    }
}
