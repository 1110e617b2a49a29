//! The builder library, from C and from C++.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use docc_integration::Compiler;

use crate::prefix::{Prefix, assert_says, printed, program, succeed};

#[test]
fn the_header_declares_exactly_what_the_library_exports() {
    let prefix = Prefix::new();
    let header = fs::read_to_string(prefix.root.join("include/docc/sdfg.h")).unwrap();
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let before_parentheses =
        header.split('(').filter_map(|text| text.rsplit(|c| !is_in_name(c)).next());
    let mut declared: BTreeSet<_> =
        before_parentheses.filter(|it| it.starts_with("docc_")).collect();
    assert!(declared.remove("docc_sdfg_format"), "the header defines this one itself");

    let mut nm = Command::new("nm");
    nm.args(["--dynamic", "--defined-only", "--format=just-symbols"]);
    let exported = succeed(nm.arg(prefix.root.join("lib/libdocc_sdfg.so.1"))).stdout_text();
    assert_eq!(exported.lines().collect::<BTreeSet<_>>(), declared);
}

#[test]
fn every_construct_runs_in_a_replacement() {
    let prefix = Prefix::new();
    let plugin = prefix.plugin(Compiler::Clang, &program("tour.cpp"), &[]);
    let expected = "\
        invariant 1\n\
        reduce 55 30\n\
        row 0 2\n\
        row 1 4\n\
        while 4\n\
        scalars 2 5\n\
        lanes 40 9 5\n\
        fields 8 5\n\
        calls 110 -3\n\
        printed 13\n\
        atomics 30 1 77 77\n\
        memory 0 7 1\n\
        globals 42 11 12 13 16\n\
        ran 1, giving 0.5 2.5\n\
        refused 0 0\n";
    for level in ["-O0", "-O3"] {
        let flags = [level, "-g", "-lm", "-docc-spec-constant=7=13"];
        assert_eq!(prefix.output(&plugin, &program("toured.c"), &flags), expected, "at {level}");
    }
}

#[test]
fn a_program_without_llvm_builds_edits_and_serialises() {
    let prefix = Prefix::new();
    let built = prefix.cmake(Compiler::Gcc, &program("standalone"), "").join("standalone");
    let libraries = succeed(Command::new("ldd").arg(&built)).stdout_text();
    assert!(libraries.contains("libdocc_sdfg.so.1") && !libraries.contains("LLVM"), "{libraries}");

    let expected = r#"sdfg "edited" -> ():
  v0: i32 argument "n"
  v1: ptr argument "x"
  if ((-v0 >= 0 or v0 - 9 >= 0) and not v0 - 20 == 0):
  else:
    map v2 in 1 .. min(8, v0) second:
      v1[-8*v2]:f64 = fmul(v1[8*v2]:f64, 0.1) no_nans contract
      v1[8*v2]:f64 = fmul(v1[8*v2]:f64, 0.1) no_nans contract
"#;
    assert_eq!(docc_sdfg::json::read(&printed(&built)).unwrap().to_string(), expected);
}

#[test]
fn each_misuse_of_the_c_library_is_a_sticky_error() {
    let prefix = Prefix::new();
    let built = prefix.scratch("misuse");
    succeed(prefix.against(Compiler::Gcc, &program("misuse.c")).arg("-o").arg(&built));
    let expected = [
        "the SDFG handle is null, or has been freed",
        "the SDFG handle is null, or has been freed",
        "docc_sdfg_new: a name that it needs is missing",
        "docc_sdfg_from_json: no SDFG in it is named `other`",
        "line 1 column 1",
        "a view cannot have a module's declarations",
        "the node is null",
        "the node is not one of this SDFG's",
        "the node is not one of this SDFG's",
        "the node has been removed",
        "the root and branches stay where they are",
        "a node cannot be moved into itself",
        "position 5 is past the parent's end",
        "a block holds only operations",
        "the node has no child 1",
        "levels deep",
        "a string that it needs is null",
        "a string is not UTF-8",
        "`x` is already declared",
        "`frobnicate` is no tasklet",
        "docc_sdfg_add_tasklet: `v2 = fadd(v0, v0)`",
        "`m` is not declared",
        "99 names no effects",
        "which `%f` does not take",
        "the payload is no JSON",
        "a For cannot reduce",
        "has bits that are no flags",
        "location 1 is not declared",
        "is read before the body starts",
        "docc_sdfg_to_json: SDFG `f` is invalid",
    ];
    let errors = printed(&built);
    assert_eq!(errors.lines().count(), expected.len(), "{errors}");
    errors.lines().zip(expected).for_each(|(error, words)| assert_says(error, &[words]));
}
