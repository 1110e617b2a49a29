//! The safe way to write a plugin in Rust. It links against neither docc nor LLVM.
//!
//! ```
//! use docc_plugin_api::sdfg::{Builder, Constant, Node, Operand, Type};
//! use docc_plugin_api::{Lookup, Outcome, Plugin, export_plugin};
//!
//! export_plugin!(Plugin { lookup, ..Plugin::new("answer", "1.0", "makes answer() return 42") });
//!
//! fn lookup(lookup: &mut Lookup) -> Outcome {
//!     if lookup.name() == "answer" {
//!         lookup.answer(&Builder::function("answer", vec![Type::Int(32)], |builder| {
//!             builder.push(Node::Return(vec![Operand::Constant(Constant::int(32, 42))]));
//!         }));
//!     }
//!     Ok(())
//! }
//! ```
//!
//! A callback that returns an error or panics stops the compilation with one message. So does a
//! request that docc cannot carry out, once the callback has returned; until then, that handle
//! ignores further requests. That is why a handle's methods return no errors.

mod call;
mod context;
mod emitter;
mod flag;
mod lookup;
mod plugin;
mod scheduling;
mod text;
mod trampoline;
mod views;

pub use call::Call;
pub use context::{Context, Dispatcher, NodeKind, Target};
pub use docc_plugin_abi::{ANY_TARGET, Blocking, Machine, Product};
pub use docc_sdfg as sdfg;
pub use emitter::{Emitter, Outlined, Value};
pub use flag::Flag;
pub use lookup::Lookup;
pub use plugin::{Descriptor, Plugin};
pub use scheduling::{Nest, Tiling, Touched};
pub use serde_json;
pub use views::{Payload, Rewrite};

/// Any error will do, or a string. docc puts the plugin's name in front.
pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;
