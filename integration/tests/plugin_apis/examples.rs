//! The examples in C++ and C, in `integration/plugins`.

use std::fs;

use docc_integration::{Compiler, Language};

use crate::prefix::{Prefix, assert_says, example, printed, succeed};

fn check_constant(compiler: Compiler) {
    let (prefix, main) = (Prefix::new(), example("constant/main.cpp"));
    let plugin = prefix.cmake(compiler, &example("constant"), "-O2").join("libconstant.so");
    for level in ["-O0", "-O3"] {
        assert_eq!(prefix.output(&plugin, &main, &[level]), "replaced\n", "at {level}");
    }
    succeed(prefix.docc(Language::Cpp).arg(&main).arg("-o").arg(prefix.scratch("plain")));
    assert_eq!(printed(&prefix.scratch("plain")), "original\n");
}

#[test]
fn the_constant_function_builds_with_gcc() {
    check_constant(Compiler::Gcc);
}

#[test]
fn the_constant_function_builds_with_clang() {
    check_constant(Compiler::Clang);
}

#[test]
fn the_polynomial_is_upgraded_dispatched_and_cut_short() {
    let (prefix, main) = (Prefix::new(), example("polynomial/main.c"));
    let plugin = prefix.plugin(Compiler::Gcc, &example("polynomial/polynomial.c"), &[]);
    // The source gives 0 for both, and only the serializer tells the two lists apart.
    assert_eq!(prefix.output(&plugin, &main, &["-O0"]), "371 123.5\n");
    assert_eq!(prefix.output(&plugin, &main, &["-O3"]), "371 123.5\n");
    assert_eq!(prefix.output(&plugin, &main, &["-docc-polynomial-degree=1"]), "21 23.5\n");
    assert_eq!(prefix.output(&plugin, &main, &["-docc-polynomial-degree=0"]), "1 3.5\n");
}

#[test]
fn the_polynomials_option_is_listed_and_typed() {
    let (prefix, main) = (Prefix::new(), example("polynomial/main.c"));
    let plugin = prefix.plugin(Compiler::Clang, &example("polynomial/polynomial.c"), &[]);
    let help = succeed(prefix.docc_with(Language::C, &plugin).arg("--docc-help")).stdout_text();
    assert_says(&help, &["-docc-polynomial-degree=INTEGER", "Drop the terms"]);

    let error = |flag| prefix.error(prefix.docc_with(Language::C, &plugin).arg(&main).arg(flag));
    assert_says(&error("-docc-polynomial-degree=high"), &["does not take `high`", "=INTEGER"]);
    assert_says(&error("-docc-polynomial-degree=-1"), &["`polynomial`", "cannot be negative"]);
}

#[test]
fn the_polynomials_serializer_refuses_a_bad_node() {
    let (prefix, main) = (Prefix::new(), example("polynomial/main.c"));
    let source = fs::read_to_string(example("polynomial/polynomial.c")).unwrap();
    for (good, bad, words) in [
        ("[1, 2, 3.5]", "[]", "at least one coefficient"),
        ("[1, 2, 3.5]", "[1, null]", "`/coefficients/1` in the payload is not a number"),
        (r#"version\": 1"#, r#"version\": 3"#, "version must be 1 or 2"),
        (r#""y", "x");"#, r#""y", "x, x");"#, "one input"),
    ] {
        fs::write(prefix.scratch("bad.c"), source.replace(good, bad)).unwrap();
        let plugin = prefix.plugin(Compiler::Gcc, &prefix.scratch("bad.c"), &[]);
        let error = prefix.error(prefix.docc_with(Language::C, &plugin).arg(&main));
        assert_says(&error, &["library node `polynomial`", words]);
    }
}
