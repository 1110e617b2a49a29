//! What a plugin sees: the `Context`, its eight registries, and the traits that their entries
//! implement. Built-in targets use it as any other plugin would, and this crate knows none of them.
//! `external` serves the same registries to shared libraries, through the C ABI.

mod context;
mod emitter;
mod external;
mod failure;
mod offload;
mod options;
mod rewriting;
mod scheduler;
mod serializers;
mod tiles;

pub use context::{
    ANY_TARGET, Context, Duplicate, Key, Plugin, Registered, Registry, SchedulerRegistry,
};
pub use docc_plugin_abi::{Blocking, Machine};
pub use emitter::{
    Emitter, LibraryDispatcher, LoopDispatcher, NodeDispatcher, NodeKind, Outlined, Piece,
};
pub use external::{Library, load_libraries};
pub use failure::{Failure, Outcome};
pub use offload::{Offer, Offloaded, Offloader, PLAIN_TRANSFERS};
pub use options::{OptionError, OptionKind, OptionRegistry, Options};
pub use rewriting::{Rewriter, expand_library_nodes, rewrite_for_target};
pub use scheduler::{Improvement, NO_TARGET, Nest, Scheduler, Target};
pub use serializers::LibrarySerializer;
pub use tiles::{ProductShape, TileTarget};
