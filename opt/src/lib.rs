//! Analyses and transformations of SDFGs. This crate knows nothing of LLVM or of any target.

pub mod access;
pub mod accumulation;
pub mod boundaries;
pub mod bounds;
mod dead_code;
mod delinearise;
mod dependence;
pub mod exits;
mod extract;
mod extrema;
mod folding;
mod footprint;
mod hopes;
pub mod inspection;
mod isl;
pub mod liveness;
mod loaded_bounds;
pub mod masks;
mod origins;
mod overlap;
mod presburger;
mod raise;
pub mod ranges;
mod refusal;
pub mod rewrite;
mod rotation;
mod rounds;
pub mod rows;
pub mod scalars;
mod selections;
mod spans;
mod touched;
pub mod transform;
pub mod work;

pub use dead_code::{remove_dead_code, without_dead_code};
pub use delinearise::delinearise;
pub use dependence::{Dependences, Solver, private_arrays};
pub use extract::{extract_regions, is_scheduled};
pub use extrema::recognise_extrema;
pub use folding::{
    depends_on_folding, follow_and_pin_folding, follow_constant_folding, leaves_literals_to_fold,
};
pub use footprint::{Footprint, Use, Written};
pub use loaded_bounds::raise_hopefully;
pub use overlap::{
    separate_looking_ahead, separate_objects, separate_objects_and_rows, separate_without_in_place,
};
pub use raise::{raise, require_countable_shape, why_uncounted};
pub use refusal::{Refusal, describe, require_known_effects, require_known_effects_or_output};
pub use rotation::unroll_rotation;
pub use rounds::has_rounds;
pub use selections::select_values;
pub use touched::{Touched, touched};

use docc_sdfg::ContainerId;

pub type Variables = std::collections::BTreeSet<ContainerId>;
