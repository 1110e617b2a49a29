//! Programs that define names of libc's, which ISO C leaves free.

use std::collections::BTreeSet;
use std::path::Path;

use crate::support::{Build, Program, command, compile_stub, in_crate, runtime_dir, succeed};

/// ISO C's own, besides those that start with `_`, `str` or `mem`; and the allocator's.
const RESERVED: &str = "abort aligned_alloc calloc fclose feof fflush fgetc fgets fopen fprintf \
    free fseek fwrite getenv isalnum isalpha isspace malloc posix_memalign printf putchar puts qsort \
    realloc snprintf stderr stdout toupper ungetc";

fn free_imports(file: &Path, flags: &[&str]) -> BTreeSet<String> {
    let listing = succeed(command("nm").args(["-u", "-j"]).args(flags).arg(file)).stdout;
    let is_free = |name: &&str| {
        !["_", "str", "mem"].iter().any(|prefix| name.starts_with(prefix))
            && !RESERVED.split(' ').any(|reserved| reserved == *name)
    };
    listing
        .lines()
        .filter_map(|line| line.split('@').next())
        .filter(is_free)
        .map(From::from)
        .collect()
}

/// The names of one of the runtime's lists.
fn listed(list: &str) -> Vec<&'static str> {
    let source =
        include_str!("../../src/names.rs").split_once(&format!("const {list}:")).unwrap().1;
    let names = source.split_once("!(").unwrap().1.split_once(')').unwrap().0;
    names.split_whitespace().map(|name| name.trim_matches(';')).collect()
}

fn program(name: &str) -> String {
    in_crate("tests/programs").join(name).display().to_string()
}

/// Adds definitions of `names` that must never be called.
pub fn taking(build: Build, names: &[&str]) -> Build {
    let taken: String = names.iter().map(|name| format!("OWN({name}) ")).collect();
    build.flags(&[&format!("-DTAKEN={taken}"), &program("names.c")])
}

pub fn no_runtime_for(name: &str) -> [String; 1] {
    let outcome = "so regions run on one thread and are not counted";
    [format!("the program defines `{name}`, which the runtime calls, {outcome}")]
}

fn build() -> Build {
    Build::new("one-loop.c")
}

fn library(source: &str, flags: &[&str]) -> Program {
    let mut driver = command("clang-22");
    driver.args(["-shared"]).args(flags);
    Build::with(driver, source).finish()
}

const THREADED: [&str; 1] = ["f: optimised, calls=1 threads=3"];

#[test]
fn the_lists_cover_what_the_runtime_and_libomp_import() {
    let missing = |mut imports: BTreeSet<String>, other: &str| {
        assert!(imports.contains("read"));
        let known = [listed("BASIC"), listed(other)].concat();
        imports.retain(|name| !known.contains(&name.as_str()));
        assert!(imports.is_empty(), "add these to src/names.rs: {imports:?}");
    };
    missing(free_imports(&runtime_dir().join("libdocc_rt.so"), &["-D"]), "FOR_DEVICES");

    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let sealed = directory.path().join("sealed.a");
    let mut seal = command(in_crate("../wrappers/seal-runtime"));
    succeed(seal.arg(runtime_dir().join("libdocc_rt.a")).arg(&sealed));
    missing(free_imports(&sealed, &[]), "FOR_DEVICES");

    let libomp = succeed(command("clang-22").arg("-print-file-name=libomp.so.5")).stdout;
    missing(free_imports(libomp.trim().as_ref(), &["-D"]), "FOR_LIBOMP");

    for stub in ["stub.c", "device.c"] {
        assert_eq!(free_imports(&compile_stub(stub, directory.path()), &[]), BTreeSet::new());
    }
}

#[test]
fn a_program_that_takes_every_name_runs_on_one_thread() {
    let all: BTreeSet<_> =
        ["BASIC", "FOR_DEVICES", "FOR_LIBOMP"].into_iter().flat_map(listed).collect();
    let all = Vec::from_iter(all.into_iter().chain(["getauxval", "pthread_atfork"]));
    let program = taking(build(), &all).finish();
    let quiet = program.run(&[], &[]);
    assert_eq!([quiet.stdout, quiet.stderr], ["workers=1\n", ""]);
    assert_eq!(program.profile(&[], &[("DOCC_OFFLOAD", "wrong")]), no_runtime_for("bcmp"));
}

#[test]
fn a_name_costs_only_what_needs_it() {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let trace = directory.path().join("trace");
    let profile = |names: &[&str]| {
        let program = taking(build(), names).finish();
        program.profile(&[], &[("DOCC_TRACE", trace.to_str().unwrap())])
    };
    let (mut for_devices, for_libomp) = (listed("FOR_DEVICES"), listed("FOR_LIBOMP"));
    for_devices.retain(|name| !for_libomp.contains(name));
    assert_eq!(profile(&for_devices), THREADED);
    assert_eq!(
        profile(&[for_devices, for_libomp].concat()),
        ["f: optimised, calls=1 threads=1 (the program defines `catclose`, which libomp calls)"]
    );
}

#[test]
fn a_librarys_definition_counts_unless_it_is_preloaded() {
    for style in ["-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv"] {
        let tracer = library("interposer.c", &[style]);
        let preload = [("LD_PRELOAD", tracer.path())];
        assert_eq!(build().finish().profile(&[], &preload), THREADED);
        let linked = build().flags(&["-Wl,--no-as-needed", tracer.path()]).finish();
        assert_eq!(linked.profile(&[], &[]), no_runtime_for("read"));
        assert_eq!(linked.profile(&[], &preload), THREADED);
    }
}

#[test]
fn allocators_and_sanitizers_keep_their_threads() {
    let allocator = build().flags(&["-DALLOCATOR", &program("interposer.c")]);
    assert_eq!(allocator.finish().profile(&[], &[]), THREADED);
    for driver in ["clang-22", "gcc"] {
        let sanitized = Build::with(command(driver), "one-loop.c").flags(&["-fsanitize=address"]);
        let profile = sanitized.finish().profile(&[], &[("ASAN_OPTIONS", "detect_leaks=0")]);
        assert_eq!(profile, THREADED, "{driver}");
    }
}
