//! clang rounds a product of constants before adding to it. A region must come to know just the
//! constants that the original does, however they arrive.

use docc_integration::{Checked, check_c};

/// `run` calls the kernel, which computes `y` from `x`.
#[track_caller]
fn check(functions: &str, run: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <assert.h>
        #include <errno.h>
        #include <math.h>
        #define EACH for (int i = 0; i < n; i++)
        #define ARRAYS int n, double *restrict y, const double *x
        #define KEPT __attribute__((noinline))
        {functions}
        KEPT void run(ARRAYS) {{ {run} }}
        int main(void) {{
          int n = opaque(3000);
          double *y = new_doubles(n), *x = new_doubles(n);
          errno = 0;
          run(n, y, x);
          printf("%d\n", errno);
          REPORT("y", y, n);
        }}"#
    );
    check_c(&source, &["-O3", "-march=native"])
}

const DROP: &str = "HELPER double drop(double dt, double x) { return sin(x) + 9.81 * dt; }";

#[test]
fn a_callee_gets_the_constants_that_it_would_have() {
    let series = "HELPER double drop(int m, double x) {
        for (int j = 0; j < m; j++) x = sin(x) + (j + 1) * .1;
        return x; }";
    let choice = "HELPER double drop(int mode, double x) {
        double dt = .013;
        if (mode) dt = cos(x);
        return sin(x) + 9.81 * dt; }";
    let power = "HELPER double drop(double e, double x) { return pow(fabs(x) * 1e200, e); }";
    for (callee, setting, passed) in [
        (DROP, "double dt = step();", "0"),
        (DROP, "double dt = sqrt(given);", ".013"),
        (DROP, "double dt = .013; if (given) puts(\"fine\"), dt = .001;", "0"),
        (series, "int dt = given;", "3"),
        (choice, "int dt = given;", "0"),
        (power, "double dt = step() * 0 + 2;", "0"),
    ] {
        let kernel = format!(
            "static double step(void) {{ return .013; }}
            {callee}
            HELPER void kernel(ARRAYS, double given) {{ {setting}
              EACH y[i] = drop(dt, x[i]); // nest
            }}"
        );
        check(&kernel, &format!("kernel(n, y, x, {passed});"))
            .says("// nest", "constant arguments");
    }
}

#[test]
fn a_callee_whose_arguments_vary_runs_on_threads() {
    let kernel = format!(
        "{DROP}
        HELPER void kernel(ARRAYS, double dt) {{
          EACH y[i] = drop(dt * i, x[i]); // nest
        }}"
    );
    check(&kernel, "kernel(n, y, x, .013);").optimised("// nest", "Parallel");
}

#[track_caller]
fn check_test(body: &str) -> Checked {
    let kernel = format!(
        "KEPT void kernel(ARRAYS, int m, double dt) {{
          EACH {{ // nest
            {body} }} }}"
    );
    check(&kernel, "kernel(n, y, x, opaque(3), opaque_double(.013));")
}

#[test]
fn a_test_for_equality_makes_a_constant() {
    for body in [
        "assert(m == 3); y[i] = sin(x[i]) + m * .1;",
        "if (x[i] > -2 && m == 3) y[i] = sin(x[i]) + m * .1;",
        "if (dt != .013) abort(); y[i] = sin(x[i]) + 9.81 * dt;",
        "switch (m) { case 3: y[i] = sin(x[i]) + m * .1; break; case 4: y[i] = cos(x[i]); }",
        "assert(m == 3); double s = sin(x[i]); for (int j = 0; j < m; j++) s += (j + 1) * .1; y[i] = s;",
        "assert(m == 3); y[i] = pow(x[i] * 1e200, m - 1);",
    ] {
        check_test(body).says("// nest", "`==` makes a constant");
    }
}

#[test]
fn other_tests_for_equality_leave_the_loop_parallel() {
    for body in [
        "y[i] = i == 70 ? 0 : sin(x[i]) + i * .1;",
        "assert(m == 3); y[i] = sin(x[i]) + m * x[i];",
        "if (m != 4) y[i] = sin(x[i]) + m * .1;",
    ] {
        check_test(body).optimised("// nest", "Parallel");
    }
}
