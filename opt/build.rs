//! Links isl statically, because libLLVM exports a different isl under the same names.
//!
//! Debian's `libisl.a` is built for executables: it addresses `stderr` directly, which a shared
//! library cannot. So a copy is made that names a variable of ours instead.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo:rerun-if-changed=isl_stderr.c");
    let mut build = cc::Build::new();
    let asked = build.get_compiler().to_command().arg("-print-file-name=libisl.a").output();
    let archive =
        PathBuf::from(String::from_utf8_lossy(&asked.expect("no C compiler").stdout).trim());
    assert!(archive.is_file(), "no libisl.a: install libisl-dev, or run `cargo xtask demo`");
    println!("cargo:rerun-if-changed={}", archive.display());

    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut objcopy = Command::new("objcopy");
    objcopy
        .arg("--redefine-sym=stderr=docc_isl_stderr")
        .arg(archive)
        .arg(out.join("libdocc-isl.a"));
    assert!(
        objcopy.status().is_ok_and(|status| status.success()),
        "cannot run objcopy: install binutils"
    );
    println!("cargo:rustc-link-lib=static=docc-isl");
    build.file("isl_stderr.c").compile("docc-isl-stderr");
    println!("cargo:rustc-link-lib=dylib=gmp");
}
