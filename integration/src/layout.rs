//! Where things are, so that tests and tasks work from any directory.

use std::env;
use std::path::{Path, PathBuf};

use crate::Language;

/// The root of the checkout.
pub fn checkout() -> &'static Path {
    integration_dir().parent().expect("this crate is a folder of the checkout")
}

/// The folder that holds the benchmarks, hazards and examples.
pub fn integration_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Cargo's output folder. A relative `CARGO_TARGET_DIR` starts at the checkout.
pub fn target_dir() -> PathBuf {
    let chosen = env::var_os("CARGO_TARGET_DIR").filter(|dir| !dir.is_empty());
    checkout().join(chosen.unwrap_or_else(|| "target".into()))
}

/// Where `cargo build --release` leaves the plugin and the runtime.
pub fn release_dir() -> PathBuf {
    target_dir().join("release")
}

/// The folder of the plugin and the runtime under test: `DOCC_LIB_DIR`, else [`release_dir`].
pub fn lib_dir() -> PathBuf {
    let chosen = env::var_os("DOCC_LIB_DIR").filter(|dir| !dir.is_empty());
    chosen.map_or_else(release_dir, PathBuf::from)
}

/// The file to give to clang's `-fpass-plugin`.
pub fn plugin() -> PathBuf {
    lib_dir().join("libdocc.so")
}

/// docc's compiler driver for a language.
pub fn wrapper(language: Language) -> PathBuf {
    checkout().join("wrappers").join(match language {
        Language::C => "docc-cc",
        Language::Cpp => "docc-cpp",
    })
}
