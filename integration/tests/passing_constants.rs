//! A factor may be a constant in just some iterations, or on some paths. If LLVM gives those code of
//! their own, it rounds the product first. Each body here runs for every `i`, with a start `S` and a
//! factor `F`.

use docc_integration::{Checked, Taken, check_c};

/// Without FMA, few of these could differ.
const NATIVE: &[&str] = &["-O3", "-march=native", "-mfma"];

const FOLDED: &[&str] = &[
    "double s = S; for (const double *p = &A(0); p != &A(m); p++) s = s * F + *p; t = s;",
    "double s = S; for (int j = 0; j < 16; j++) s = s * F + A(j); t = s;",
    "double s = S; for (int j = 0; j < 4; j++) s = s * F + A(j); t = s;",
    "double s = S; int k = 0; while ((s = s * F + t) < .5 && k < m) k++; t = s;",
    "double s = S; J { t = s * F + t; s = A(1); }",
    "double s = 0, next = S; J { t = s * F + t; s = next; next = A(1); }",
    "double s = S; J { t = s * F + t / 2; s = .9; }",
    "double s = S; J { t = s * F + t; s *= .9; if (j > 1) t += A(j); }",
    "double s[2] = {S, .1}; for (int j = 0; j < 16; j++) { t = s[0] * F + A(j); s[0] = s[1]; s[1] = t; }",
    "J t = (j == 0 ? S : A(j)) * F + t;",
    "J t = (j == m - 1 ? S : A(j)) * F + t;",
    "J t = (j & 1 ? S : A(j)) * F + t;",
    "J t = (m > 3 ? S : A(j)) * F + t;",
    "int first = 1; J { t = (first ? S : A(j)) * F + t; first = 0; }",
    "J { if (j > 0) t += A(j - 1); t = (j + S) * F + t; }",
    "J t = ((j < 2 ? j : 2) + S) * F + t / (A(j) + 2);",
    "double s = S; for (int j = 5; j < m; j++) s += A(j); t = s * F + t;",
    "double s = S; int c = t > 0; if (c) s = sqrt(t); t = s * F + t; if (c) t = sqrt(t);",
    "int from = t > 0, to = from + m; for (int j = from; j < to; j++) t = (j == from ? S : A(j)) * F + t;",
    "for (int j = 0; j < 3 * m; j += 3) t = (j < 9 ? S : A(j)) * F + t;",
    "for (int j = 0; j < 30 * m; j += 30) { if (j < 60) t += A(j / 30); t = (j + S) * F + t; }",
    "double s = A(1); J { t += A(j); s = S; } t = s * F + t / 9;",
    "int c = t > 0; double s = c ? S : A(2); J if (c) t = s * F + t / 3; else t += s * A(j);",
    "double s = S, u = A(0); while (u > .05) s += u, u *= .9; t = s * F + t; if (A(0) > .05) t = sqrt(t);",
    "double s = S; J { t = s * F + t / 3; s = -s; }",
    "double s = S, other = .9, old; J { t = s * F + t / 3; old = s, s = other, other = old; }",
    "float s = S, sum = t; J { sum += tanhf(s * F); s = A(1); } t = sum;",
];

const NEVER_FOLDED: &[&str] = &[
    "double s = 0; J s = s * F + A(j) * S; t = s;",
    "double s = S; J s = s * F + A(j); t = s;",
    "double s = S; for (int j = 0; j < 252; j++) s += s * .0005 + s * F * A(j % 16); t = s;",
    "double s = S; J s -= (s - F * sin(s) - t) / 2; t = s;",
    "double s = 1; J s = s * F + A(j); t = s;",
    "double s = S; J s = s * t + A(j) * F; t = s;",
    "double s = A(1); if (s > S) s = S; if (s < -S) s = -S; t = s * F + t;",
    "double s = S; J if (A(j) < s) s = A(j); t = s * F + t;",
    "J t = (j == 0 ? 0 : A(j - 1)) * F + t;",
    "J { if (j > 0) t += A(j - 1); t = j * F + t; }",
];

/// `inside` and `passed` are the start and the factor, as a kernel and as its caller spell them.
#[track_caller]
fn check(bodies: &[&str], inside: [&str; 2], passed: &str) -> Checked {
    let (mut kernels, mut calls) = (String::new(), String::new());
    for (index, body) in bodies.iter().enumerate() {
        kernels += &format!(
            "static void kernel{index}(ARRAYS, double start, double factor) {{
               for (int i = 0; i < n; i++) {{ double t = A(0) / 3; // kernel {index}.
                 {body} y[i] = t; }} }}
             __attribute__((noinline)) void run{index}(ARRAYS) {{ kernel{index}(n, m, x, y, {passed}); }}\n"
        );
        calls += &format!("run{index}(n, opaque(5), x, y); REPORT(\"{index}\", y, n);\n");
    }
    let [start, factor] = inside;
    let source = format!(
        r#"#include "check.h"
        #include <math.h>
        #define ARRAYS int n, int m, const double *x, double *restrict y
        #define A(j) x[i + (j)]
        #define J for (int j = 0; j < m; j++)
        #define S ({start})
        #define F ({factor})
        {kernels}
        int main(void) {{
          int n = opaque(2000);
          double *x = new_doubles(n + 20), *y = new_doubles(n);
          for (int i = 0; i < n + 20; i++) x[i] = (x[i] - .5) / 7;
          {calls}
        }}"#
    );
    check_c(&source, NATIVE)
}

fn markers(bodies: &[&str]) -> impl Iterator<Item = String> {
    (0..bodies.len()).map(|index| format!("// kernel {index}."))
}

#[test]
fn literals_leave_the_loop_to_clang() {
    let checked = check(FOLDED, [".3", ".97"], "0, 0");
    for marker in markers(FOLDED) {
        assert_ne!(Taken::of(checked.profile_at(&marker)), Taken::Optimised, "{marker}");
    }
    checked.remark("// kernel 0.", "FoldedConstants");
    let verified = checked.executable.run().any_size().verified().output().unwrap();
    assert!(!verified.stderr.contains("different=1"), "{}", verified.stderr);
}

#[test]
fn so_do_arguments_that_turn_out_to_be_constants() {
    let checked = check(FOLDED, ["start", "factor"], ".3, .97");
    for marker in markers(FOLDED) {
        checked.took(&marker, Taken::Original);
    }
}

#[test]
fn so_does_a_choice_in_front_of_the_loop_that_it_repeats() {
    let source = r#"#include "check.h"
        #include <math.h>
        HELPER void kernel(int n, int mode, const double *x, double *restrict y) {
          double s = mode > 3 ? .3 : x[0];
          for (int i = 0; i < n; i++) { // repeats
            double t = s * .97 + x[i] / 7;
            y[i] = mode > 3 ? sqrt(t) : t;
          }
          REPORT("y", y, n);
          for (int i = 0; i < n; i++) y[i] = s * .97 + x[i] / 7; // does not
        }
        int main(void) {
          int n = opaque(2000);
          double *y = new_doubles(n);
          kernel(n, opaque(5), new_doubles(n), y);
          REPORT("y", y, n);
        }"#;
    check_c(source, NATIVE)
        .says("// repeats", "a repeated test")
        .optimised("// does not", "Parallel");
}

#[test]
fn so_does_a_start_that_an_empty_loop_leaves_behind() {
    let body = "int count = t > 0 ? m : 0; double s = S; for (int j = 0; j < count; j++) s += sin(A(j)); \
                t = s * F + t; t = count > 0 ? exp(t) : t;";
    let checked = check(&[body], [".3", ".97"], "0, 0");
    assert!(checked.remarks.iter().any(|remark| remark.sentence.contains("a repeated test")));
}

#[test]
fn other_arguments_do_not() {
    let checked = check(FOLDED, ["start", "factor"], "opaque(3) / 10., opaque(97) / 100.");
    for marker in markers(FOLDED) {
        checked.took(&marker, Taken::Optimised);
    }
}

#[test]
fn nor_do_exact_products_or_constants_that_get_no_code_of_their_own() {
    let checked = check(NEVER_FOLDED, [".3", ".97"], "0, 0");
    for marker in markers(NEVER_FOLDED) {
        checked.took(&marker, Taken::Optimised);
    }
}
