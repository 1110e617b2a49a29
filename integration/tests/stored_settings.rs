//! Products of settings that a program keeps in memory round as clang rounds them, whether regions
//! make LLVM learn more of those settings or less.

use docc_integration::{Checked, Compiler, Language, Source, Taken, check_c};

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
