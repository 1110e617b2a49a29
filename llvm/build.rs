//! Compiles the C++ bridge, and links the shared libLLVM that clang itself uses.

use std::process::Command;

fn llvm_config(query: &str) -> String {
    let tool = std::env::var("LLVM_CONFIG").unwrap_or_else(|_| "llvm-config-22".into());
    match Command::new(&tool).arg(query).output() {
        Ok(output) if output.status.success() => {
            String::from_utf8_lossy(&output.stdout).trim().to_owned()
        }
        _ => panic!("cannot run `{tool}`: install llvm-22-dev, or run `cargo xtask demo`"),
    }
}

fn main() {
    println!("cargo:rerun-if-changed=bridge");
    println!("cargo:rerun-if-env-changed=LLVM_CONFIG");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .define("NDEBUG", None)
        .flags(["-fno-exceptions", "-fvisibility=hidden", "-isystem", &llvm_config("--includedir")])
        .files(
            [
                "device",
                "divisions",
                "forwarding",
                "host",
                "ir",
                "late_constants",
                "rehearsal",
                "rounded_products",
            ]
            .map(|name| format!("bridge/{name}.cpp")),
        )
        .compile("docc-bridge");
    println!("cargo:rustc-link-search=native={}", llvm_config("--libdir"));
    println!("cargo:rustc-link-lib=dylib=LLVM-22");
    println!("cargo:rustc-env=LLVM_BINDIR={}", llvm_config("--bindir"));
    println!("cargo:bindir={}", llvm_config("--bindir"));
}
