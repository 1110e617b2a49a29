use docc_integration::layout;
use docc_integration::standins::{StandIn, Vendor};

use crate::package::package;
use crate::prefix::{Prefix, assert_says};
use crate::support::{assert_optimised, shell};

#[test]
fn either_package_compiles_a_faster_program() {
    let prefix = Prefix::new();
    package(&layout::lib_dir(), &prefix.scratch("out")).unwrap();
    let output = shell(
        &prefix,
        r#"rm -r "$PREFIX"; mkdir tar; tar -xf out/*.tar.gz -C tar --strip-components=1; dpkg-deb -x out/*.deb deb
        for root in tar deb/usr; do
          $root/bin/docc -O2 -c "$PROJECT/kernel.c"; $root/bin/docc-cpp "$PROJECT/main.cpp" kernel.o -o $root/program
          test -f $root/share/man/man1/docc.1 -a -f $root/share/doc/docc/docs/usage.md
        done
        mkdir debian; printf 'Source: x\nBuild-Depends: %s\n\nPackage: x\nArchitecture: any\n' "$(dpkg-deb -f out/*.deb Depends)" > debian/control
        dpkg-checkbuilddeps -I; cat debian/control"#,
    );
    assert_says(&output.stdout_text(), &["clang-22", "libllvm22", "libc6 (>="]);
    assert_optimised(&prefix.scratch("tar/program"));
    assert_optimised(&prefix.scratch("deb/usr/program"));
}

#[test]
fn the_doctor_says_what_works_and_how_to_get_the_rest() {
    let prefix = Prefix::new();
    let run =
        docc_integration::Run::new(&prefix.root.join("bin/docc-tool")).args(&["doctor"]).threads(2);
    let output =
        StandIn::new(Vendor::Cuda).unwrap().attach(run).output().unwrap().succeeded().unwrap();
    let expected = [
        "openmp: works\n    2 threads\n",
        "cuda: works\n    cuda 0: ",
        "tenstorrent: unavailable\n    Metalium: no TT-Metalium: TT_METAL_HOME is not set\n    It takes",
    ];
    assert_says(&output.stdout_text(), &expected);
}

#[test]
fn the_doctor_fails_without_clang() {
    let output =
        shell(&Prefix::new(), "if DOCC_CLANG=no-such-clang docc-tool doctor; then exit 1; fi");
    assert_says(&output.stdout_text(), &["sequential: unavailable", "no-such-clang not found"]);
}

#[test]
fn the_doctor_fails_if_nothing_is_optimised() {
    let script = r#"printf '#!/bin/sh\nexec clang-22 "$@" -O0\n' > shim; chmod +x shim
        if DOCC_CLANG=$PWD/shim docc-tool doctor; then exit 1; fi"#;
    let expected = "sequential: unavailable\n    no loop was optimised";
    assert_says(&shell(&Prefix::new(), script).stdout_text(), &[expected]);
}

#[test]
fn the_readmes_first_steps_reach_an_optimised_program_and_its_report() {
    let readme = std::fs::read_to_string(layout::checkout().join("README.md")).unwrap();
    let section = readme.split_once("## First steps").unwrap().1;
    let steps = section.split("```").nth(1).unwrap().strip_prefix("sh\n").unwrap();
    let prefix = Prefix::new();
    let printed = shell(&prefix, &steps.replace("/usr", "\"$PREFIX\"")).stdout_text();
    let lines: Vec<&str> = printed.lines().collect();
    assert_eq!(lines[..3], lines[3..6]);
    assert_says(&printed, &["in multiply", "ran: optimised", "docc-report.html"]);
    assert!(prefix.scratch("docc-report.html").is_file());
}
