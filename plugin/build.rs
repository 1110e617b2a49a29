//! Compiles the one piece of C++ that catches a plugin's exceptions.

fn main() {
    println!("cargo:rerun-if-changed=catch.cpp");
    println!("cargo:rerun-if-changed=include/docc/plugin.h");
    cc::Build::new()
        .cpp(true)
        .std("c++17")
        .flag("-fvisibility=hidden")
        .include("include")
        .file("catch.cpp")
        .compile("docc-catch");
}
