//! Loops that accumulate.
