//! What a user types: the drivers, the flags, and what happens when either is wrong.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use docc_integration::profile::Route;
use docc_integration::{
    Compiler, Language, Listing, Output, Run, Source, check_c, layout, process,
};
use tempfile::TempDir;

/// Large enough to deserve threads with no variable set.
const PROGRAM: &str = r#"
    #include "check.h"
    __attribute__((noinline)) void scale(double *a, int n) {
      for (int i = 0; i < n; i++) a[i] = a[i] / 3 + i;
    }
    __attribute__((noinline)) void columns(double *a, int n) {
      for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++) a[i * n + j] += j;
    }
    int main(void) {
      int n = opaque(2500);
      double *a = new_zeroed(n * n, sizeof *a);
      scale(a, n * n);
      columns(a, n);
      REPORT("a", a, n * n);
    }"#;

fn source() -> Source {
    Source::new(Language::C, PROGRAM).unwrap()
}

static EXPECTED: LazyLock<Output> = LazyLock::new(|| {
    let built = Compiler::Clang.build(&source(), &["-O2"]).unwrap();
    built.run().output().unwrap().succeeded().unwrap()
});

fn capture(command: &mut Command) -> Output {
    process::capture(command, Duration::from_secs(300)).unwrap()
}

#[track_caller]
fn succeed(command: &mut Command) -> Output {
    capture(command).succeeded().unwrap()
}

/// The wrapper, without the harness's `-docc-strict`.
fn wrapper() -> Command {
    let mut command = Command::new(layout::wrapper(Language::C));
    command.env("DOCC_LIB_DIR", layout::lib_dir());
    command
}

/// Asserts that compiling fails, with all those words.
#[track_caller]
fn assert_error(command: &mut Command, words: &[&str]) {
    let output = capture(command.args(["-O2", "-S", "-o", "-"]).arg(source().path()));
    assert!(!output.status.success(), "{}", output.stderr);
    for word in ["error: "].iter().chain(words) {
        assert!(output.stderr.contains(word), "no \"{word}\" in: {}", output.stderr);
    }
}

/// Checks the program's output, and returns the size of `scale`'s team.
#[track_caller]
fn team_of_scale(program: &Path) -> usize {
    let output = Run::new(program).threads(2).profiled().output().unwrap();
    output.same_as(&EXPECTED).unwrap();
    let profile = output.profile().unwrap();
    match profile.iter().find(|entry| entry.function == "scale").map(|entry| &entry.route) {
        Some(Route::Optimised { threads, .. }) => *threads,
        _ => panic!("`scale` was not optimised: {}", output.stderr),
    }
}

/// The names of the remarks for the loops that were optimised.
fn optimisations(flags: &[&str]) -> Vec<String> {
    let flags = [flags, &["-c", "-Rpass=docc"]].concat();
    let remarks = Compiler::Docc.build(&source(), &flags).unwrap().remarks().unwrap();
    remarks.into_iter().map(|remark| remark.name).collect()
}

fn assembly(compiler: Compiler, flags: &[&str]) -> Listing {
    Listing::new(compiler, &source(), flags).unwrap()
}

#[test]
fn plain_clang_needs_only_the_plugin() {
    let folder = TempDir::new().unwrap();
    let (plugin, program) = (layout::plugin(), folder.path().join("x"));
    let mut clang = Compiler::Clang.command(Language::C);
    clang.arg("-O3").arg(format!("-fpass-plugin={}", plugin.display()));
    succeed(clang.arg(source().path()).arg("-o").arg(&program));
    assert_eq!(team_of_scale(&program), 2);
}

#[test]
fn gcc_links_the_wrappers_object() {
    let object = Compiler::Docc.build(&source(), &["-O2", "-c"]).unwrap();
    let program = object.path().with_file_name("x");
    succeed(Command::new("gcc").arg(object.path()).arg("-o").arg(&program));
    assert_eq!(team_of_scale(&program), 2);
}

#[test]
fn a_kernel_stays_serial_inside_a_libgomp_region() {
    let kernel =
        "void scale(double *a, int n) { for (int i = 0; i < n; i++) a[i] = a[i] / 3 + i; }";
    let caller = r#"
        #include "check.h"
        void scale(double *, int);
        int main(void) {
          int n = 5000000;
          double *a = new_doubles(2 * n);
          #pragma omp parallel for num_threads(2)
          for (int half = 0; half < 2; half++) scale(a + half * n, n);
          REPORT("a", a, 2 * n);
        }"#;
    let [kernel, caller] = [kernel, caller].map(|text| Source::new(Language::C, text).unwrap());
    let [expected, found] = [Compiler::Clang, Compiler::Docc].map(|compiler| {
        let object = compiler.build(&kernel, &["-O2", "-c"]).unwrap();
        let built = Compiler::Gcc.build(&caller, &[Path::new("-fopenmp"), &object.path()]);
        built.unwrap().run().threads(2).profiled().output().unwrap().succeeded().unwrap()
    });
    found.same_as(&expected).unwrap();
    let profile = found.profile().unwrap();
    let [entry] = &profile[..] else { panic!("{profile:?}") };
    let Route::Optimised { threads, why, .. } = &entry.route else { panic!("{entry:?}") };
    assert_eq!((entry.calls, *threads, why.as_deref()), (2, 1, Some("inside a parallel region")));
}

#[test]
fn the_target_is_chosen_by_flag() {
    assert_eq!(optimisations(&["-O1", "-docc-tune=openmp"]).len(), 2);
    assert_eq!(optimisations(&["-O2", "-docc-tune=openmp"])[0], "Parallel");

    let checked = check_c(PROGRAM, &["-O2", "-docc-tune=sequential"]);
    checked.remark("a[i] / 3", "NoGain").optimised("j < n", "Reordered");
    let mut routes = checked.profile.iter().map(|entry| &entry.route);
    assert!(routes.all(|route| matches!(route, Route::Optimised { threads: 1, .. })));
}

#[test]
fn the_default_target_follows_the_level() {
    for level in ["-O2", "-O3"] {
        assert!(optimisations(&[level]).contains(&"Parallel".into()), "{level}");
    }
    for level in ["-O0", "-O1", "-Os", "-Oz", "-Og"] {
        assert_eq!(optimisations(&[level]), [""; 0], "{level}");
    }
}

#[test]
fn switched_off_it_is_clang() {
    let expected = assembly(Compiler::Clang, &["-O2"]).text;
    for flag in ["-docc-tune=none", "-docc-noop", "-docc-func-blacklist=."] {
        assert_eq!(assembly(Compiler::Docc, &["-O2", flag]).text, expected, "{flag}");
    }
}

#[test]
fn the_blacklist_skips_only_what_it_matches() {
    let clang = assembly(Compiler::Clang, &["-O2"]);
    let docc = assembly(Compiler::Docc, &["-O2", "-docc-func-blacklist=^sc.*e$"]);
    assert_eq!(docc.instructions("scale").unwrap(), clang.instructions("scale").unwrap());
    assert_ne!(docc.instructions("columns").unwrap(), clang.instructions("columns").unwrap());
}

#[test]
fn a_bad_flag_lists_the_good_ones() {
    assert_error(wrapper().arg("-docc-tunes=none"), &["-docc-tunes", "-docc-noop", "-docc-strict"]);
    assert_error(wrapper().arg("-docc-tune=fast"), &["`fast`", "none", "sequential", "openmp"]);
    assert_error(wrapper().arg("-docc-work-dir"), &["needs a value", "-docc-work-dir=DIR"]);
    assert_error(wrapper().arg("-docc-func-blacklist=a("), &["a(", "regular expression"]);
}

#[test]
fn a_missing_part_says_how_to_get_it() {
    let empty = TempDir::new().unwrap();
    let no_clang = empty.path().join("clang");
    assert_error(wrapper().env("DOCC_CLANG", no_clang), &["not found", "install clang-22"]);
    assert_error(wrapper().env("DOCC_LIB_DIR", empty.path()), &["libdocc.so", "cargo build"]);
}

#[test]
fn each_stage_is_dumped_into_the_work_directory() {
    let folder = TempDir::new().unwrap();
    let work = folder.path().join("new/work");
    let flag = format!("-docc-work-dir={}", work.display());
    assembly(Compiler::Docc, &["-O2", &flag]);
    assert!(!work.exists(), "nothing was asked for");

    assembly(Compiler::Docc, &["-O2", &flag, "-docc-dump-sdfg"]);
    let files: Vec<_> = fs::read_dir(&work).unwrap().map(|entry| entry.unwrap().path()).collect();
    let dump = |ending: &str| {
        let is_it = |name: &str| name.contains("main.c.scale.") && name.ends_with(ending);
        let file = files.iter().find(|file| is_it(&file.to_string_lossy()));
        fs::read_to_string(file.unwrap_or_else(|| panic!("no {ending} in {files:#?}"))).unwrap()
    };
    for extension in ["txt", "json"] {
        assert!(!dump(&format!("-lift.{extension}")).contains("openmp"));
        assert!(dump(&format!("-schedule.{extension}")).contains("openmp"));
    }
}

#[test]
fn the_runtime_is_loaded_from_the_named_directory() {
    let folder = TempDir::new().unwrap();
    let flag = format!("-docc-runtime-dir={}", folder.path().display());
    let object = Compiler::Docc.build(&source(), &["-O2", "-c", &flag]).unwrap();
    let program = folder.path().join("x");
    succeed(Command::new("gcc").arg(object.path()).arg("-o").arg(&program));

    let without = Run::new(&program).threads(2).profiled().output().unwrap();
    without.same_as(&EXPECTED).unwrap();
    assert!(without.profile().unwrap().is_empty(), "{}", without.stderr);
    assert!(without.stderr.contains("runtime"), "{}", without.stderr);

    let name = "libdocc_rt.so";
    fs::copy(layout::lib_dir().join(name), folder.path().join(name)).unwrap();
    assert_eq!(team_of_scale(&program), 2);
}

#[test]
fn a_panic_is_one_warning_and_leaves_the_function_to_clang() {
    let flags = ["-O2", "-Werror", "-docc-inject-panic=^scale$", "-S", "-o", "-"];
    let output = succeed(wrapper().args(flags).arg(source().path()));
    let warnings: Vec<_> = output.stderr.lines().filter(|line| line.contains("warning:")).collect();
    assert!(matches!(warnings[..], [one] if one.contains("`scale`")), "{}", output.stderr);

    let docc = Listing { text: output.stdout_text() };
    let clang = assembly(Compiler::Clang, &["-O2"]);
    assert_eq!(docc.instructions("scale").unwrap(), clang.instructions("scale").unwrap());
    assert!(!docc.text.contains("scale.docc"), "a generated function was left behind");
    assert!(docc.text.contains("columns.docc"), "the next function was not optimised");
}

#[test]
fn a_panic_is_an_error_when_strict() {
    assert_error(wrapper().args(["-docc-strict", "-docc-inject-panic=^scale$"]), &["`scale`"]);
}

#[test]
fn objects_are_reproducible() {
    let path = layout::integration_dir().join("examples/demo.c");
    let source = Source::file(path).unwrap();
    let [first, second] = [(); 2].map(|()| {
        let object = Compiler::Docc.build(&source, &["-O2", "-g", "-c", "-Rpass=docc"]).unwrap();
        assert!(!object.remarks().unwrap().is_empty());
        fs::read(object.path()).unwrap()
    });
    assert!(first == second, "two builds differ");
}

#[test]
fn a_program_with_nothing_scheduled_is_clangs_own() {
    let text = r#"
        #include <stdio.h>
        int main(int count, char **words) { for (int i = 0; i < count; i++) puts(words[i]); }"#;
    let source = Source::new(Language::C, text).unwrap();
    let [clang, docc] = [Compiler::Clang, Compiler::Docc]
        .map(|compiler| fs::read(compiler.build(&source, &["-O2"]).unwrap().path()).unwrap());
    assert!(clang == docc, "the executables differ");
}
