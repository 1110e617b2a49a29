//! What a plugin sees: the `Context`, its eight registries, and the traits that their entries
//! implement. Built-in targets use it as any other plugin would, and this crate knows none of them.

mod context;
mod emitter;
mod options;
mod scheduler;
mod tiles;

pub use context::{ANY_TARGET, Context, Plugin, Registry};
pub use emitter::{
    EmitError, Emitted, Emitter, LibraryDispatcher, LibrarySerializer, LoopDispatcher,
    NodeDispatcher, NodeKind, Outlined, Piece,
};
pub use options::{OptionError, OptionKind, OptionRegistry, Options};
pub use scheduler::{Improvement, Nest, Scheduler, SchedulerRegistry, Target};
pub use tiles::{Blocking, Machine, ProductShape, TileTarget};
