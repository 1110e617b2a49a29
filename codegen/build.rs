//! Compiles the runtime's stubs to the bitcode that is linked into users' modules.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo:rerun-if-changed=../runtime/stub");
    let directory = |name| PathBuf::from(std::env::var_os(name).expect("cargo sets it"));
    let clang = directory("DEP_DOCC_BRIDGE_BINDIR").join("clang");
    for stub in ["stub", "device"] {
        let status = Command::new(&clang)
            .args(["-O2", "-fPIC", "-ffreestanding", "-fno-stack-protector", "-emit-llvm", "-c"])
            .args([&format!("../runtime/stub/{stub}.c"), "-o"])
            .arg(directory("OUT_DIR").join(format!("{stub}.bc")))
            .status();
        let succeeded = status.is_ok_and(|status| status.success());
        assert!(
            succeeded,
            "cannot run {}: install clang-22, or run `cargo xtask demo`",
            clang.display()
        );
    }
}
