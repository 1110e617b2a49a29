//! Link options of the builder library.

fn main() {
    // Cargo's name for the file differs, because the `docc-sdfg` crate has this one.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libdocc_sdfg.so.1");
    println!("cargo::rerun-if-changed=build.rs");
}
