//! A constant may reach a loop from afar: through a global, from a test, or from the end of an
//! earlier loop. Each value here is one that LLVM folds to other bits than the processor computes.

use docc_integration::{Checked, Compiler, Language, Taken, check_c};
use std::process::Command;

const NATIVE: &[&str] = &["-O3", "-march=native", "-mfma"];
/// Leaves `0.5002f` in `t`, which LLVM learns only by vectorising.
const RAMP: &str = "FOR(i, 5003) t = i * .0001f, a[i] = b[i] / t;";

/// The kernel is given 5003 as `n`.
#[track_caller]
fn check(kernel: &str, flags: &[&str]) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <math.h>
        #define FOR(i, n) for (int i = 0; i < (n); i++)
        float a[5003], b[5003], c[5003], dt, *to, *from, *volatile hidden;
        static float own;
        int steps;
        struct settings {{ float dt, nu; int more[9]; }} now;
        static const struct settings defaults = {{.5002f, .7f}};
        __attribute__((noinline)) static float square(float x) {{ return x * x; }}
        __attribute__((noinline)) static void note(int j) {{ a[j] = b[j], dt = j; }}
        static inline void blend(int n) {{ FOR(j, n) c[j] += now.dt * now.nu + b[j]; }} // blend
        static inline void add(int n, float t) {{ FOR(j, n) c[j] += t * .7f + b[j]; }} // add
        static inline void bend(int n, float t) {{ FOR(j, n) c[j] += coshf(t) * b[j]; }} // bend
        static inline float ramp(void) {{ float t; {RAMP} return t; }}
        static inline void step(int n) {{ FOR(j, n) c[j] += dt * .7f + b[j]; }} // step
        static inline void curve(int n) {{ FOR(j, n) c[j] += coshf(dt) * b[j]; }} // curve
        static inline void copy(int n) {{ FOR(j, n) to[j] = own * .7f + from[j]; }} // copy
        static inline void spread(int n) {{ FOR(j, n) to[j] = dt * .7f + from[j]; }} // spread
        static inline void count(int n) {{ FOR(j, n) to[j] = steps * .0001f + from[j]; }} // count
        __attribute__((noinline)) void kernel(int n) {{ {kernel} }} // kernel
        int main(void) {{
          FOR(i, 5003) b[i] = (.5f - i % 97) / opaque(101);
          hidden = c, to = hidden, from = b;
          kernel(opaque(5003));
          REPORT("a", a, 5003); REPORT("c", c, 5003);
        }}"#
    );
    check_c(&source, flags)
}

/// Asserts that the original ran in one of the compared runs, and the region in another.
#[track_caller]
fn check_both_ways(kernel: &str, marker: &str) {
    let checked = check(kernel, NATIVE);
    checked.took(marker, Taken::Optimised);
    let line = checked.source.line_of(marker).unwrap();
    let mut unforced =
        checked.executable.run().threads(2).profiled().output().unwrap().profile().unwrap();
    unforced.retain(|entry| entry.location.as_ref().is_some_and(|at| at.line == line));
    assert_eq!(Taken::of(&unforced), Taken::Original, "{kernel}");
}

#[test]
fn a_loop_is_left_to_clang_if_an_earlier_one_leaves_it_a_constant() {
    for value in ["tanhf(t) * b[j]", "t * .7f + b[j]"] {
        let kernel = format!("float t; {RAMP} FOR(j, n) c[j] += {value};");
        check(&kernel, NATIVE).says("// kernel", "an earlier loop leaves behind");
    }
}

#[test]
fn even_if_thin_lto_leaves_the_vectorising_to_the_linker() {
    let flags = [NATIVE, &["-flto=thin"]].concat();
    for value in ["tanhf(t) * b[j]", "t * .7f + b[j]"] {
        let kernel = format!("float t; {RAMP} FOR(j, n) c[j] += {value};");
        check(&kernel, &flags).says("// kernel", "an earlier loop leaves behind");
    }
}

#[test]
fn a_call_is_left_to_clang_if_an_earlier_loop_makes_a_constant_too_late() {
    for (marker, kernel) in [
        ("// kernel", "float t = ramp(); FOR(j, n) c[j] += coshf(t) * b[j];".into()),
        ("// add", format!("float t; {RAMP} add(n, t);")),
        ("// bend", "bend(n, ramp());".into()),
    ] {
        for flags in [NATIVE, &[NATIVE, &["-docc-roundtrip"]].concat()] {
            check(&kernel, flags).remark(marker, "LateConstant").took(marker, Taken::Neither);
        }
    }
}

#[test]
fn but_not_if_that_loop_leaves_data() {
    let kernel = "float t; FOR(i, 5003) t = i * b[7], a[i] = b[i] + t; bend(n, t);";
    check(kernel, NATIVE).took("// bend", Taken::Optimised);
}

#[test]
fn a_loop_that_leaves_a_constant_in_a_global_is_left_to_clang() {
    let ramp = RAMP.replace(" t", " dt");
    for later in ["c[0] = dt * .7f + b[35];", "FOR(j, n) c[j] += coshf(dt) * b[j];"] {
        check(&format!("{ramp} {later}"), NATIVE).says("// kernel", "leaves a constant in memory");
    }
}

#[test]
fn so_is_a_maths_call_whose_argument_a_test_makes_a_constant() {
    for nest in [
        "FOR(j, n) if (t == .5002f) c[j] = coshf(t) * b[j];",
        "FOR(j, n) c[j] = t == .5002f ? coshf(t) * b[j] : b[j];",
        "FOR(j, n) { if (t != .5002f) continue; c[j] = tanhf(t) * b[j]; }",
    ] {
        let kernel = format!("volatile float given = .5002f; float t = given; {nest}");
        check(&kernel, NATIVE).says("// kernel", "an `==` makes a constant");
    }
}

#[test]
fn the_original_loop_still_knows_a_global_that_its_caller_has_set() {
    for (marker, kernel) in [
        ("// step", "dt = .5002f; step(n / 400); step(n);"),
        ("// blend", "now = defaults; blend(n / 400); blend(n);"),
        ("// copy", "own = .5002f; copy(n - 100); to += n - 100; copy(n / 400);"),
        ("// count", "steps = 5002; count(n - 100); to += n - 100; count(n / 400);"),
    ] {
        check_both_ways(kernel, marker);
    }
    check("dt = .5002f; curve(n);", NATIVE).fell_back("// curve", "folds its constant");
}

#[test]
fn even_if_only_a_global_pointers_value_shows_that_it_stays() {
    let kernel =
        "to = calloc(n, sizeof *to); dt = .5002f; spread(n / 100); FOR(j, 50) c[j] = to[j];";
    check_both_ways(kernel, "// spread");
}

#[test]
fn and_so_does_the_code_after_a_region() {
    for function in ["sinf", "square"] {
        let kernel = format!("dt = .5002f; FOR(j, n) a[j] = {function}(b[j]); step(n); curve(n);");
        check(&kernel, NATIVE)
            .took("// kernel", Taken::Optimised)
            .took("// step", Taken::Optimised);
    }
}

#[test]
fn but_only_as_far_back_as_clang_looks() {
    let stores: String = (0..130).map(|at| format!("a[{at}] = b[{}];", 3 * at)).collect();
    let kernel = format!("dt = .5002f; FOR(j, n) c[j] = sinf(b[j]); {stores} step(n);");
    check(&kernel, NATIVE).took("// step", Taken::Optimised);
}

#[test]
fn unless_the_region_changes_it() {
    for change in
        ["dt = a[j]", "*p = a[j]", "note(j)", "(&dt)[j >> 20] = a[j]", "*(j & 1 ? &dt : c) = a[j]"]
    {
        let kernel = format!(
            "hidden = &dt; float *p = hidden; dt = .5002f; FOR(j, n) a[j] = sinf(b[j]), {change}; step(n);"
        );
        let flags = [NATIVE, &["-docc-roundtrip"]].concat();
        check(&kernel, NATIVE);
        check(&kernel, &flags).took("// kernel", Taken::Optimised);
    }
}

#[test]
fn a_second_compilation_does_not_take_a_result_for_the_flag() {
    let source = r#"#include <stdio.h>
        double a[8000], b[8000];
        volatile int size = 6000;
        __attribute__((noinline)) double kernel(int n) {
          int i = 0;
          _Bool bad;
          a[5] = 1;
          do a[i] = b[i] + 2, bad = b[i] > 5; while (++i < n && !bad);
          return bad ? puts("bad") : a[5];
        }
        int main(void) { printf("%g\n", kernel(size)); }"#;
    let scratch = tempfile::tempdir().unwrap();
    std::fs::write(scratch.path().join("twice.c"), source).unwrap();
    let run = |command: &mut Command| {
        let output = command.current_dir(&scratch).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        output
    };
    let docc = |flags: &str| run(Compiler::Docc.command(Language::C).args(flags.split(' ')));
    docc("-O2 -docc-roundtrip -c -emit-llvm twice.c");
    docc("-O2 twice.bc -o twice");
    let output = run(Command::new(scratch.path().join("twice")).env("DOCC_PROFILE", "1"));
    assert_eq!(output.stdout, b"2\n");
    assert!(String::from_utf8_lossy(&output.stderr).contains("optimised, calls"), "{output:?}");
}
