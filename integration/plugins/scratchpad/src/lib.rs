//! A plugin that adds an offload target.
