//! `cargo xtask install`, without its build.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use docc_integration::profile::Route;
use docc_integration::{Compiler, Language, Run, Source, layout};

use crate::install::install;
use crate::prefix::{Prefix, assert_says, succeed};

const PROGRAM: &str = r#"
    double a[100000];
    int main(void) {
      for (int i = 0; i < 100000; i++) a[i] = a[i] / 3 + i;
    }"#;

fn listing(prefix: &Prefix) -> Vec<String> {
    let found = succeed(Command::new("find").current_dir(&prefix.root)).stdout_text();
    let mut paths: Vec<String> = found.lines().map(String::from).collect();
    paths.sort();
    paths
}

#[test]
fn programs_get_threads_from_either_runtime_of_a_moved_install() {
    let (prefix, source) = (Prefix::new(), Source::new(Language::C, PROGRAM).unwrap());
    let [object, linked, loading] = ["main.o", "linked", "loading"].map(|it| prefix.scratch(it));
    succeed(prefix.docc(Language::C).args(["-O2", "-c", "-o"]).arg(&object).arg(source.path()));
    succeed(prefix.docc(Language::C).arg(&object).arg("-o").arg(&linked));
    succeed(Compiler::Gcc.command(Language::C).arg(&object).arg("-o").arg(&loading));

    let runs_on_threads = |program| {
        let output = Run::new(program).threads(2).any_size().profiled().output().unwrap();
        output.profile().is_ok_and(|entries| {
            entries.iter().any(|entry| matches!(entry.route, Route::Optimised { threads: 2, .. }))
        })
    };
    assert!(runs_on_threads(&loading));
    fs::remove_dir_all(&prefix.root).unwrap();
    assert!(runs_on_threads(&linked) && !runs_on_threads(&loading));
}

#[test]
fn installing_again_replaces_files_without_writing_over_them() {
    let prefix = Prefix::new();
    let (before, plugin) = (listing(&prefix), prefix.root.join("lib/docc/libdocc.so"));
    let in_use = File::open(&plugin).unwrap();
    install(&layout::lib_dir(), &prefix.root).unwrap();
    assert_ne!(in_use.metadata().unwrap().ino(), fs::metadata(&plugin).unwrap().ino());
    assert_eq!(listing(&prefix), before);
    // The runtime as cargo builds it would take the place of libm's functions.
    assert!(!before.iter().any(|path| path.ends_with("libdocc_rt.a")));
}

#[test]
fn the_installed_schema_is_the_installed_tools() {
    let prefix = Prefix::new();
    let printed = succeed(Command::new(prefix.root.join("bin/docc-tool")).arg("schema")).stdout;
    assert!(printed == fs::read(prefix.root.join("share/docc/sdfg.v1.schema.json")).unwrap());
}

#[test]
fn an_incomplete_build_installs_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let prefix = scratch.path().join("prefix");
    let error = install(scratch.path(), &prefix).unwrap_err();
    assert_says(&error.to_string(), &["is missing", "cargo build --release"]);
    assert!(!prefix.exists());
}
