//! Products of settings that a program keeps in memory round as clang rounds them, whether regions
//! make LLVM learn more of those settings or less.

use docc_integration::{Checked, Compiler, Language, Source, Taken, check_c, check_cpp};

const FUSING: &[&str] = &["-O3", "-march=native", "-mfma"];

/// `stages` defines functions of `n`, which `calls` uses once `set` points to the settings.
fn program(stages: &str, calls: &str) -> String {
    format!(
        r#"#include "check.h"
        #include <math.h>
        #define FOR(i, from, to) for (int i = from; i < (to); i++)
        struct settings {{ float dt, nu; }} *set;
        float a[5003], b[5003], c[5003];
        {stages}
        int main(void) {{
          int n = opaque(5003);
          FOR(i, 0, 5003) b[i] = (48.f - i % 97) / opaque(101);
          set = calloc(1, sizeof *set);
          {calls}
          REPORT("a", a, 5003); REPORT("c", c, 5003);
        }}"#
    )
}

#[track_caller]
fn check(stages: &str, calls: &str) -> Checked {
    check_c(&program(stages, calls), FUSING)
}

#[test]
fn a_product_that_clang_never_folds_stays_fused() {
    let stages = "void smooth(int n) {
        FOR(i, 1, n - 1) a[i] = (c[i - 1] + c[i + 1]) / 4 + (b[i] - set->nu * set->nu); // first
        FOR(i, 0, n) c[i] = a[i] / 2 + (b[i] - set->nu * set->nu); // second
        }";
    // The call keeps clang from seeing that `set` is not `a`.
    check(stages, "fflush(stdout); set->nu = .9768f; smooth(n); set->nu = .4453f; smooth(n);")
        .took("// first", Taken::Optimised)
        .took("// second", Taken::Optimised);
}

#[test]
fn a_product_that_clang_always_folds_is_rounded() {
    let stages = "static void damp(int n) {
        FOR(i, 0, n) if (i % 3) c[i] += set->dt * .5309f + b[i]; // damp
        }";
    check(stages, "set->dt = .8359f; damp(n);").took("// damp", Taken::Optimised);
}

/// `calls` may use `own`, a local struct of settings, and the arrays `x` and `y`. An unrelated loop
/// is optimised, so that the file is rehearsed.
#[track_caller]
fn check_beside_a_region(stages: &str, calls: &str, flags: &[&str]) {
    let stages = format!(
        "struct rates {{ double heat, cool; }};
        double x[5003], y[5003];
        __attribute__((noinline)) void start(int n) {{
          FOR(i, 0, n) y[i] = sin(b[i]); // region
        }}
        {stages}"
    );
    let calls =
        format!(r#"start(n); struct rates own = {{.8359, .4453}}; {calls} REPORT("x", x, 5003);"#);
    let flags = [&["-O2", "-march=native", "-mfma"], flags].concat();
    check_c(&program(&stages, &calls), &flags).took("// region", Taken::Optimised);
}

#[test]
fn products_that_clang_merges_into_one_stay_fused() {
    let stages = "static void step(struct rates *own, int n) {
          FOR(i, 1, n) {
            double old = y[i], next;
            if (old > 0) next = own->heat * .5309 + old; else next = own->cool * .5309 + old;
            x[i] = next;
          }
        }";
    check_beside_a_region(stages, "step(&own, n);", &[]);
}

#[test]
fn even_if_only_one_of_them_is_of_a_stored_setting() {
    let stages = r#"static void step(struct rates *own, double cool, int from, int n) {
          FOR(i, from, n) {
            double old = y[i], next;
            if (old > 0) next = own->heat * .5309 + old; else next = cool * .5309 + old;
            x[i] = next;
            asm volatile("");
          }
        }"#;
    check_beside_a_region(
        stages,
        "step(&own, .4453, 0, n / 2); step(&own, .68513, n / 2, n);",
        &[],
    );
}

#[test]
fn so_does_a_copy_that_inlining_evaluates_with_its_addend() {
    let stages = "static const struct rates fixed = {.8359};
        static const double table[] = {-.4437, -.4431};
        static double next(const struct rates *own, const double *from, int at) {
          return own->heat * .5309 + from[at];
        }";
    let calls = "FOR(i, 3, n) x[i] = next(&own, y, i); x[0] = next(&fixed, table, 1);";
    check_beside_a_region(stages, calls, &[]);
}

#[test]
fn a_product_that_clang_evaluates_makes_a_constant_for_the_next() {
    let stages = "static const struct rates defaults = {.8359};
        struct rates now;
        void slow_down(void) { now.heat = .5123; }
        static double stride(const struct rates *own) { return own->heat * .7 + .1; }
        __attribute__((noinline)) static void step(double h, int n) {
          FOR(i, 1, n) x[i] = h * .5309 + y[i];
        }";
    check_beside_a_region(stages, "step(stride(&defaults), n);", &[]);
}

#[test]
fn a_product_that_clang_evaluates_decides_what_it_inlines() {
    let stages = "#define FOUR(text) text text text text
        static double next(const struct rates *own, double heat, double old) {
          if (heat * .7 + .1 > 1) { FOUR(FOUR(FOUR(old = cos(old) / 3;))) }
          return own->cool * .5309 + old;
        }";
    let calls = r#"FOR(i, 0, n) { x[i] = next(&own, own.heat, y[i]); asm volatile(""); }
        own.cool = .68513; x[0] = next(&own, .3, y[3]);"#;
    check_beside_a_region(stages, calls, &[]);
}

#[test]
fn the_rehearsal_unrolls_only_if_clang_does() {
    let stages = "static void ramp(struct rates *own) {
          int i = 0;
          own->heat = .3;
          again: x[i] = own->heat * .5309 + y[i + 9];
          own->heat += .38513;
          if (++i < 8) goto again;
        }";
    for unrolling in ["-funroll-loops", "-fno-unroll-loops"] {
        check_beside_a_region(stages, "ramp(&own);", &["-O3", unrolling]);
    }
}

#[test]
fn a_product_is_rounded_even_if_a_region_hides_its_setting() {
    let stages = "static void add(double *to, int n) { FOR(i, 0, n) to[i] = to[i] / 3 + b[i]; }";
    let calls = "set->dt = .8359f; add(y, n);
        FOR(i, 1, n) x[i] = x[i - 1] / 1024 + (set->dt * .5309 + y[i]);";
    check_beside_a_region(stages, calls, &[]);
}

/// Each count is the last, or nearly, at which clang unrolls the loop in full.
#[test]
fn a_rounded_product_does_not_keep_its_loop_from_being_unrolled() {
    let stages = "static void ramp(struct rates *own) {
          FOR(i, 0, TRIPS) {
            x[i] = own->heat * .95275 + y[i + 9];
            own->heat += .94933;
            x[i + 64] = i * .3713 + y[i];
          }
        }
        __attribute__((noinline)) void run(void) { struct rates own = {.68328}; ramp(&own); }";
    for flags in [["-O2", "-DTRIPS=12"], ["-O3", "-DTRIPS=23"], ["-O3", "-DTRIPS=24"]] {
        check_beside_a_region(stages, "run();", &flags);
    }
}

/// The pragma lets LLVM reorder the sum, if the loop lasts until it vectorises.
#[test]
fn nor_does_it_leave_one_to_the_vectoriser() {
    let stages = r#"static void ramp(struct rates *own) {
          #pragma clang loop vectorize(enable)
          FOR(i, 0, 40) { x[i + 64] = own->cool * .95275 + y[i + 9]; own->cool += .94933; }
        }
        __attribute__((noinline)) void run(void) {
          struct rates own = {.63331, .68328};
          ramp(&own); own.cool = .95488; ramp(&own);
        }"#;
    check_beside_a_region(stages, "run();", &["-O3"]);
}

#[test]
fn the_rehearsal_instruments_as_clang_does() {
    let stages = "static void ramp(struct rates *own) {
          FOR(i, 0, 16) { x[i] += own->heat * .2798 + y[i]; own->heat += .11406; }
        }
        __attribute__((noinline)) void run(void) {
          struct rates own = {.26349};
          ramp(&own); own.heat = .62631; ramp(&own);
        }";
    let profiles = tempfile::tempdir().unwrap();
    let instrument = format!("-fprofile-generate={}", profiles.path().display());
    check_beside_a_region(stages, "run();", &["-O3", &instrument]);
}

#[test]
fn a_pragma_against_unrolling_holds_for_its_own_loop_alone() {
    // No other loop here has metadata, so the file looks as it would under `-fno-unroll-loops`.
    let text = r#"#include <math.h>
        #include <stdio.h>
        struct rates { double heat; };
        double x[8], y[5003];
        volatile int size = 5003;
        __attribute__((noinline)) void start(int n) {
          #pragma nounroll
          for (int i = 0; i < n; i++) y[i] = sin(i * .37); // region
        }
        static void ramp(struct rates *own) {
          int i = 0;
          own->heat = .3;
          while (1) {
            x[i] = own->heat * .5309 + y[i + 9];
            own->heat += .38513;
            if (++i == 8) break;
          }
        }
        int main(void) {
          struct rates own = {.8359};
          start(size);
          ramp(&own);
          printf("%a %a %a %a\n", x[0], x[1], x[2], x[7]);
        }"#;
    check_c(text, FUSING).took("// region", Taken::Optimised);
}

#[test]
fn a_static_initialiser_is_still_evaluated_while_compiling() {
    let text = r#"#include "check.h"
        #include <math.h>
        struct Settings {
          double dt, h;
          Settings(double given) : dt(given) { derive(); }
          void derive() { h = dt * .7 + .1; }
        };
        static Settings settings(.8359);
        double x[5003], y[5003];
        __attribute__((noinline)) void start(int n) {
          for (int i = 0; i < n; i++) y[i] = sin(i * .37); // region
        }
        int main() {
          int n = opaque(5003);
          start(n);
          for (int i = 0; i < n; i++) { x[i] = settings.h * .5309 + y[i]; asm volatile(""); }
          REPORT("x", x, 5003);
        }"#;
    for linking in [&[][..], &["-flto", "-fuse-ld=lld-22"]] {
        check_cpp(text, &[FUSING, linking].concat()).took("// region", Taken::Optimised);
    }
}

/// Whether `damp` is inlined turns on what an address costs.
#[test]
fn the_rehearsal_addresses_arrays_as_clang_does() {
    let stages =
        "static void damp(struct rates *own) { FOR(i, 0, 16) x[i] += own->cool * .8727 + y[i]; }";
    let calls = "own.cool = .4241; FOR(round, 0, 2) damp(&own); own.cool = .2428; damp(&own);";
    for model in [&[][..], &["-fPIC"], &["-fno-pic", "-no-pie", "-mcmodel=large"]] {
        check_beside_a_region(stages, calls, model);
    }
}

#[test]
fn a_file_without_regions_is_as_clang_left_it() {
    let stages =
        "static void damp(int n) { FOR(i, 1, n) c[i] = c[i - 1] * (set->dt * .5309f + b[i]); }
        void spread(int n) { FOR(i, 1, n) a[i] = a[i - 1] * (set->nu * .7f + b[i]); }";
    let text = format!(
        "#define FOR(i, from, to) for (int i = from; i < (to); i++)
        struct settings {{ float dt, nu; }} now, *const set = &now;
        float a[5003], b[5003], c[5003];
        {stages}
        void run(int n) {{ now.dt = .8359f, now.nu = .3f; damp(n); }}"
    );
    let source = Source::new(Language::C, &text).unwrap();
    let code = |compiler: Compiler| {
        let mut command = compiler.command(Language::C);
        command.args(FUSING).args(["-S", "-emit-llvm", "-o", "-"]).arg(source.path());
        let text = String::from_utf8(command.output().unwrap().stdout).unwrap();
        text.lines().filter(|line| line.starts_with("  ")).collect::<Vec<_>>().join("\n")
    };
    assert!(code(Compiler::Clang).contains("@llvm.fmuladd"));
    assert_eq!(code(Compiler::Docc), code(Compiler::Clang));
}
