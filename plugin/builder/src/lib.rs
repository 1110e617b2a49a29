//! The C library with which plugins build and read SDFGs.
