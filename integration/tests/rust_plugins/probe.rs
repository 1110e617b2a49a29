//! What the examples leave out of the Rust API, and the one error that each mistake ends in.

use crate::{PROBE, load, plugin_file};
use docc_integration::{Compiler, Language, Source, layout, process};
use std::time::Duration;

const TUNE: &str = "-docc-tune=probe";

const SHOWN: &str = r#"
    #include <stdio.h>
    int show(const char *words, double real) { return printf("%s %g\n", words, real), 7; }
    void announce(long begin, long end) { printf("from %ld to %ld\n", begin, end); }
    int shown(int *pair) { return pair[0] = 0; }
    int main(void) {
      int pair[2] = {1, 1}, result = shown(pair);
      printf("%d %d %d\n", result, pair[0], pair[1]);
    }"#;

const MAP: &str = "void scale(double *a, long n) { for (long i = 0; i < n; i++) a[i] *= 3; }";

const PRODUCT: &str = "
    void multiply(long n, double c[restrict n][n], double a[n][n], double b[n][n]) {
      for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++)
          for (long k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
    }";

fn printed(source: &str, flags: &[&str]) -> String {
    let source = Source::new(Language::C, source).unwrap();
    let built = Compiler::Docc.build(&source, &[&[load(&[PROBE]).as_str()], flags].concat());
    let output = built.unwrap().run().threads(2).output().unwrap();
    output.succeeded().unwrap().stdout_text()
}

/// Asserts that compiling ends in one error, which blames the plugin, and leaves no object.
#[track_caller]
pub fn refused(source: &str, flags: &[&str], plugin: &str, cause: &str) {
    let source = Source::new(Language::C, source).unwrap();
    let object = source.path().with_extension("o");
    let mut docc = Compiler::Docc.command(Language::C);
    docc.args(flags).arg("-c").arg(source.path()).arg("-o").arg(&object);
    let output = process::capture(docc.env("RUST_BACKTRACE", "1"), Duration::from_secs(120));
    let output = output.unwrap();
    let said: Vec<&str> =
        output.stderr.lines().filter(|line| !line.starts_with("docc: loaded")).collect();
    let is_clear = matches!(said[..], [error, "1 error generated."]
        if error.contains(&format!("plugin `{plugin}`: ")) && error.contains(cause));
    assert!(is_clear, "{flags:?} should give one error with \"{cause}\":\n{}", output.stderr);
    assert_eq!(output.status.to_string(), "exit status: 1");
    assert!(!object.exists());
}

fn check_faults(source: &str, faults: &[(&str, &str)]) {
    for (fault, cause) in faults {
        let flags = ["-O2", &load(&[PROBE]), TUNE, &format!("-docc-probe-fault={fault}")];
        refused(source, &flags, "probe", cause);
    }
}

#[test]
fn options_have_types() {
    assert_eq!(printed(SHOWN, &[]), "\"hello\" false None None None -0\n7 4 7\n");
    let flags = ["switch", "integer=1", "integer=-5", "real=2.5e-3", "text=a b", "choice=right"];
    let flags = flags.map(|flag| format!("-docc-probe-{flag}"));
    assert_eq!(
        printed(SHOWN, &flags.each_ref().map(String::as_str)),
        "\"hello\" true Some(-5) Some(\"a b\") Some(\"right\") 0.0025\n7 4 7\n"
    );
    let help = Compiler::Docc.command(Language::C).args(["--docc-help", &load(&[PROBE])]).output();
    let help = String::from_utf8(help.unwrap().stdout).unwrap();
    for usage in ["switch", "integer=INTEGER", "real=NUMBER", "text=WORDS", "choice=left|right"] {
        assert!(help.contains(&format!("-docc-probe-{usage}")), "{help}");
    }
}

#[test]
fn a_node_dispatcher_applies_under_its_target() {
    assert!(printed(SHOWN, &[TUNE]).starts_with("from 2 to 5\n\"hello\""));
}

#[test]
fn an_outlined_piece_knows_its_worker_and_what_it_calls_has_effects() {
    let source = format!(
        r#"#include "check.h"
        long seen[2];
        void announce(long worker, long workers) {{ seen[0] = worker, seen[1] = workers; }}
        void run_piece(void (*piece)(void *, long, long, long), void *data, long begin, long end) {{
          piece(data, begin, end, 1);
        }}
        {MAP}
        int main(void) {{
          double *a = new_zeroed(1 << 24, 8);
          a[9] = 2, seen[0] = seen[1] = -1;
          scale(a, 1 << 24);
          printf("%g, by worker %ld of %ld\n", a[9], seen[0], seen[1]);
        }}"#
    );
    assert_eq!(printed(&source, &["-O2", TUNE]), "6, by worker 1 of 2\n");
}

#[test]
fn a_panic_or_an_error_stops_the_compilation() {
    let panicked = "a callback panicked: no such luck (integration/plugins/probe/src/faults.rs:";
    check_faults(
        MAP,
        &[
            ("lookup-panics", panicked),
            ("scheduler-panics", panicked),
            ("outline-panics", panicked),
            ("lookup-overflows", "a callback panicked: a coefficient overflowed"),
            ("scheduler-fails", "`probe`: no such luck"),
        ],
    );
}

#[test]
fn a_scheduler_or_a_rewrite_must_give_a_valid_sdfg() {
    check_faults(
        MAP,
        &[
            ("invalid-nest", "the SDFG that it gave for `scale"),
            ("wrong-root", "node 9 of the nest that it gave is no counted loop"),
            ("no-gain", "a gain must be more than 1"),
            ("endless-rewrite", "its rewrites never end"),
            ("dropped-declarations", "it must keep the view's declarations"),
        ],
    );
}

#[test]
fn a_blocking_must_fit_together() {
    check_faults(
        PRODUCT,
        &[
            ("empty-blocking", "each size must be from 1"),
            ("ragged-blocking", "each size must be a multiple"),
        ],
    );
}

#[test]
fn an_emitter_checks_each_request() {
    check_faults(
        MAP,
        &[
            ("wrong-type", "a value of type i32 where i64 is needed"),
            ("wrong-place", "assign"),
            ("no-input", "only a library node has inputs"),
            ("no-llvm", "it must set `llvm_major`"),
            ("aggregate", "does not have 0 elements"),
            ("outline-lowers", "it must `iterate` over the piece"),
            ("not-captured", "inside `outline`, which has only what iterations need"),
        ],
    );
}

#[test]
fn handles_and_values_belong_to_one_callback() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("handles.so");
    let mut clang = Compiler::Clang.command(Language::C);
    clang.args(["-shared", "-fPIC", "-I"]).arg(layout::checkout().join("plugin/include"));
    clang.arg(plugin_file("probe/handles.c")).arg("-o").arg(&library);
    assert!(clang.status().unwrap().success());
    let plugins = format!("{},{}", load(&[PROBE]), library.display());
    for (fault, cause) in [
        ("outer-handle", "it used a handle inside a callback that has its own"),
        ("outer-value", "a value that this emitter did not make"),
        ("made-up-value", "a value that this emitter did not make"),
        ("bad-operand", "cannot read `1 +`"),
    ] {
        refused(SHOWN, &[&plugins, &format!("-docc-handles-fault={fault}")], "handles", cause);
    }
}
