//! `docc-tool`: works on stored SDFGs.

fn main() {}
