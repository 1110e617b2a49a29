//! Link options of the shared runtime.

fn main() {
    // The version follows the `v1` in the stub's symbols.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libdocc_rt.so.1");
    // Stubs keep pointers into the library, and its profile outlives the libraries it counts.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
