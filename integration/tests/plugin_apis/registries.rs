//! Each registry through the C++ headers, and what becomes of a C++ plugin's faults.

use std::fs;
use std::process::Command;
use std::sync::OnceLock;

use docc_integration::{Compiler, Language, Source};

use crate::prefix::{Prefix, assert_says, program, succeed};

/// Compiles parts of `probed.c` with `probe.cpp`.
struct Probe(Prefix);

impl Probe {
    fn new() -> Probe {
        static BUILT: OnceLock<Vec<u8>> = OnceLock::new();
        let prefix = Prefix::new();
        let plugin = BUILT.get_or_init(|| {
            let llvm =
                succeed(Command::new("llvm-config-22").args(["--cflags", "--ldflags", "--libs"]));
            let llvm = llvm.stdout_text();
            let flags: Vec<&str> = llvm.split_whitespace().collect();
            fs::read(prefix.plugin(Compiler::Gcc, &program("probe.cpp"), &flags)).unwrap()
        });
        fs::write(prefix.scratch("probe.so"), plugin).unwrap();
        Probe(prefix)
    }

    #[track_caller]
    fn check(&self, part: char, flags: &[&str], expected: &str) {
        let part = format!("-DPART='{part}'");
        let flags = [&["-O2", &part], flags].concat();
        let found = self.0.output(&self.0.scratch("probe.so"), &program("probed.c"), &flags);
        assert_eq!(found, expected, "with {flags:?}");
    }
}

#[test]
fn a_serializer_and_a_dispatcher_for_each_target_decide_what_a_library_node_does() {
    let probe = Probe::new();
    // Only the serializer knows that "triple" is 3.
    probe.check('l', &[], "30\n");
    probe.check('l', &["-docc-tune=calling"], "13\n");
}

#[test]
fn a_serializer_writes_the_node_in_a_dump() {
    let probe = Probe::new();
    let folder = probe.0.scratch("dump");
    probe.check('l', &["-docc-dump-sdfg", &format!("-docc-work-dir={}", folder.display())], "30\n");
    succeed(Command::new("grep").args(["-r", r#"{"factor":"triple"}"#]).arg(folder));
}

#[test]
fn a_dispatcher_emits_through_the_c_api_of_llvm() {
    Probe::new().check('l', &["-docc-tune=shifting"], "80\n");
}

#[test]
fn a_scheduler_chooses_between_map_dispatchers() {
    let (probe, tune) = (Probe::new(), "-docc-tune=probing");
    probe.check('m', &[], "4 9 16\n");
    probe.check('m', &[tune], "scheduled 2\nscheduled 1\nscheduled 0\n4 9 16\n");
    let flags = [tune, "-docc-probe-maps=outlined", "-docc-probe-extents"];
    probe.check('m', &flags, "reads 12\nwrites 24\npiece 0 3\n4 9 16\n");
}

#[test]
fn a_scheduler_is_blamed_for_a_schedule_that_has_no_dispatcher() {
    let Probe(prefix) = Probe::new();
    let mut command = prefix.docc_with(Language::C, &prefix.scratch("probe.so"));
    command.args(["-O2", "-DPART='m'", "-docc-tune=probing", "-docc-probe-maps=unknown"]);
    let error = prefix.error(command.arg(program("probed.c")));
    assert_says(&error, &["plugin `probe`", "the schedule `probe.unknown`"]);
}

#[test]
fn a_reduce_dispatcher_runs_the_iterations_that_it_likes() {
    let probe = Probe::new();
    probe.check('r', &[], "321\n");
    probe.check('r', &["-docc-tune=probing"], "add\n320\n");
}

#[test]
fn node_dispatchers_rewrite_and_emit() {
    let probe = Probe::new();
    probe.check('n', &[], "first\nlater\nlater\n");
    probe.check('n', &["-docc-tune=swapping"], "later\nfirst\nfirst\n");
    probe.check('n', &["-docc-tune=announcing"], "a loop for announcing\nfirst\nlater\nlater\n");
}

#[test]
fn a_tile_target_decides_how_many_tiles_a_product_has() {
    let (probe, flags) = (Probe::new(), ["-docc-tune=tiling", "-docc-probe-maps=outlined"]);
    probe.check('t', &flags, "piece 0 16\n10 21\n");
    probe.check('t', &[&flags[..], &["-docc-probe-tile=20"]].concat(), "piece 0 4\n10 21\n");
}

#[test]
fn options_reach_a_lookup() {
    let probe = Probe::new();
    probe.check('o', &[], "hello 1\n");
    probe.check('o', &["-docc-probe-greeting=howdy", "-docc-probe-weight=2.5"], "howdy 2.5\n");
}

#[test]
fn each_fault_of_a_cpp_plugin_is_one_error_that_names_it() {
    let (prefix, source) = (Prefix::new(), Source::new(Language::C, "void f(void) {}").unwrap());
    let plugin = prefix.plugin(Compiler::Clang, &program("faulty.cpp"), &[]);
    for (fault, words) in [
        ("register", "threw an exception: no entries today"),
        ("lookup", "threw an exception: no answer today"),
        ("outline", "threw an exception: no outline today"),
        ("integer", "threw an exception that is no std::exception"),
        ("builder", "`nothing` is not declared"),
        ("invalid", "SDFG `f` is invalid"),
        ("null SDFG", "has a null SDFG"),
        ("null entry", "a null callback"),
        ("omitted", "`sdfg_lookup` is missing"),
        ("empty lookup", "`sdfg_lookup` is missing"),
        ("null pointer", "`sdfg_lookup` is missing"),
        ("nullptr", "`register_plugin_callback` is missing"),
        ("empty register", "`register_plugin_callback` is missing"),
    ] {
        let mut command = prefix.docc_with(Language::C, &plugin);
        let error = prefix.error(command.env("FAULT", fault).arg(source.path()));
        // Until a plugin has been accepted, it goes by its file.
        let name = if words.ends_with("is missing") { "plugin.so" } else { "`faulty`" };
        assert_says(&error, &[name, words]);
    }
}
