//! What a plugin's author uses: an installed docc, its C and C++ headers, and its CMake package.

mod builder;
mod cmake;
mod examples;
#[path = "../../../xtask/src/install.rs"]
mod install;
mod installing;
mod prefix;
mod registries;
