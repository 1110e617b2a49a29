//! Cold exits.
