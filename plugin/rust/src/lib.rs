//! The safe way to write a plugin in Rust.
