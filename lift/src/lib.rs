//! From LLVM IR to SDFGs. The translation is literal: every loop becomes a `While` and every
//! address a variable, so the result needs no assumptions. It knows nothing of schedules or targets.

mod alias;
mod allocations;
mod calls;
mod cold;
mod constants;
mod instructions;
mod names;
mod pointers;
mod pragmas;
mod prepare;
mod refusal;
mod region;
mod searches;
mod structure;
mod summaries;
mod temporaries;
mod tidy;
mod triage;
mod twin;
mod types;
mod values;

pub use constants::stored_and_other_products;
pub use names::demangle;
pub use prepare::{check_function, prepare};
pub use refusal::Unliftable;
pub use region::{Form, Region, lift};
pub use summaries::Summaries;
pub use triage::{Dismissal, Triage, has_callback};
pub use twin::{Twin, deserves_twin};
pub use types::signature;
