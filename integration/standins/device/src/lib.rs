//! A GPU in software, shared by the stand-ins for the CUDA driver and for HIP.
//!
//! It interprets PTX a warp at a time, and is as strict as it can cheaply be: the point is to fail
//! where hardware might. It must know nothing of docc's compiler or runtime, which it judges.

mod decode;
mod driver;
mod execute;
mod gpu;
mod host;
mod lanes;
mod memory;
mod module;
pub mod printf;
mod ptx;
mod report;
mod settings;
mod status;

pub use driver::{Driver, call, initialise, take_last_error};
pub use gpu::{Gpu, Timing};
pub use host::{Arguments, Out, Shape, text, write_text};
pub use lanes::{Caller, External};
pub use module::{Requirements, Toolchain};
pub use settings::{Settings, settings};
pub use status::{Fault, Status, fatal};
