//! A loop may call functions of its unit that are not inlined, if it is known what they touch.

use docc_integration::{Checked, check_c, check_cpp};

#[track_caller]
fn check_with(flags: &[&str], functions: &str, arrange: &str, body: &str) -> Checked {
    let source = format!(
        r#"#define _GNU_SOURCE
        #include "check.h"
        #include <errno.h>
        #include <math.h>
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        enum {{ N = 4096 }};
        double table[64], total;
        {functions}
        __attribute__((noinline)) void kernel(int n, int m, double *x, double *y, int *at) {{
          {body}
        }}
        __attribute__((optnone)) int main(void) {{
          double *x = new_doubles(N), *y = new_doubles(N);
          int *at = (int *)new_words(N);
          FOR(i, 0, N) at[i] &= 15, table[i % 64] = x[i];
          {arrange}
          errno = 0;
          kernel(N, 64, x, y, at);
          printf("%d %a\n", errno, total);
          REPORT("y", y, N), REPORT("at", at, N), REPORT("table", table, 64);
        }}"#
    );
    check_c(&source, flags)
}

#[track_caller]
fn check(functions: &str, arrange: &str, body: &str) -> Checked {
    check_with(&["-O2"], functions, arrange, body)
}

#[test]
fn pure_and_recursive_callees_run_on_threads() {
    let functions = "HELPER int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        HELPER double shape(double v) { return v < 0.9 ? log(v) : exp(v * 1000); }
        HELPER double both(double v, int k) { return (v < 0 ? -v : shape(v)) + table[k]; }";
    let body = "FOR(i, 0, n) at[i] = fib(at[i]); // recursive
        FOR(i, 0, n) y[i] = both(x[i], i & 63) + (x[i] < -0.99 ? isnan(shape(x[i])) : 0); // errno";
    check(functions, "", body)
        .optimised("// recursive", "Parallel")
        .optimised("// errno", "Parallel")
        .says("// recursive", "`fib`");
}

const ROWS: &str = "HELPER double dot(const double *a, const double *b, int m) {
      double sum = 0;
      FOR(j, 0, m) sum += a[j] * b[j];
      return sum;
    }
    HELPER void add_row(double *to, const double *from, int row, int m) {
      FOR(j, 0, m) to[row * m + j] += from[j];
    }";

#[test]
fn ranges_follow_from_the_arguments() {
    let body = "FOR(i, 0, n / m) y[i] = dot(x + i * m, x, m); // reads
        FOR(i, 0, n / m) add_row(y, x, i, m); // writes";
    check(ROWS, "", body).optimised("// reads", "Parallel").optimised("// writes", "Parallel");
    check(ROWS, "x = y;", body)
        .fell_back("// reads", "arrays overlap")
        .fell_back("// writes", "arrays overlap");
}

#[test]
fn a_time_loop_around_calls_is_no_map() {
    let body = "FOR(t, 0, m) add_row(y, x, 0, n); // time";
    check(ROWS, "", body).remark("// time", "CarriedDependence");
}

#[test]
fn rows_may_be_passed_from_a_table() {
    let functions = format!("{ROWS} double *rows[8];");
    let body = "FOR(i, 0, n / 512) add_row(rows[i], x, 0, 8 * m); // nest";
    let arrange = "FOR(i, 0, 8) rows[i] = y + (i * 3 % 8) * 512;";
    check(&functions, arrange, body).optimised("// nest", "Parallel");
    check(&functions, &format!("{arrange} rows[7]--;"), body).fell_back("// nest", "overlap");
}

#[test]
fn results_may_come_through_pointers() {
    let functions = "typedef struct { double v[4]; } Four;
        HELPER Four spread(double v) { return (Four){{v, v * v, -v, v / 3}}; }
        HELPER void pick(Four from, int k, double *out) { *out = from.v[k & 3]; }";
    let body = "FOR(i, 0, n) { double v; pick(spread(x[i]), at[i], &v); y[i] += v; } // own
        FOR(i, 0, n) { // library
          double s, c;
          int sign;
          sincos(x[i], &s, &c);
          y[i] += s / c + frexp(x[i], &at[i]) + lgamma_r(x[i], &sign);
          y[i] *= sign;
        }";
    check(functions, "", body).optimised("// own", "Parallel").optimised("// library", "Parallel");
}

#[test]
fn what_a_callee_shares_keeps_the_loop_in_order() {
    let functions = "HELPER double tally(double v) { return total += v; }
        HELPER void smear(double *p) { p[1] += p[0]; }
        HELPER double look(int k) { return table[k]; }
        HELPER double find(const double *p) { while (*p < 0) p++; return *p; }
        HELPER void put(double *p, const int *at) { p[*at % 7]++; }
        HELPER double noisy(double v) { return v + rand(); }";
    let body = "FOR(i, 0, n) y[i] = tally(x[i]); // global
        FOR(i, 0, n - 1) smear(y + i); // neighbour
        FOR(i, 0, m) table[i] = look(at[i]) + 1; // table
        FOR(i, 0, m) y[i] = fabs(y[i]) + find(x + i); // unbounded read
        FOR(i, 0, m) put(y + i, at + i); // unbounded write
        FOR(i, 0, n) y[i] = noisy(x[i]); // nested";
    check(functions, "", body)
        .says("// global", "`total`")
        .remark("// neighbour", "CarriedDependence")
        .remark("// table", "UnknownSubscript")
        .says("// unbounded read", "`restrict`")
        .says("// unbounded write", "`put`")
        .says("// nested", "`rand`");
}

#[test]
fn a_definition_that_can_be_replaced_is_not_trusted() {
    let functions = "__attribute__((noinline)) double exported(double v) { return v + 1; }";
    let body = "FOR(i, 0, n) y[i] = exported(x[i]); // nest";
    check_with(&["-O2", "-fPIC"], functions, "", body)
        .remark("// nest", "OpaqueCall")
        .says("// nest", "`static`");
}

#[test]
fn constants_still_reach_a_static_callee() {
    let functions = "HELPER double step(double v, double a, double dt) { return v + a * dt; }
        HELPER void steps(int n, double *y, double a, double dt) {
          FOR(i, 0, n) y[i] = step(y[i], a, dt); // nest
        }";
    check_with(&["-O2", "-march=native"], functions, "", "steps(n, y, 0.7, 0.3);")
        .says("// nest", "rounds differently");
}

#[test]
fn constants_still_reach_a_long_callee_that_clang_inlines() {
    let ways: String = (1..70)
        .map(|n| format!("if (way == {n}) r = r * v + sin(v + {n}) * a - b / (v + {n});"))
        .collect();
    let functions = format!(
        "double step(double v, double a, double b, int way) {{ double r = a * b + v; {ways} return r; }}
        void steps(int n, double *y, double a, double b) {{
          FOR(i, 0, n) y[i] = step(y[i], a, b, 0); // nest
        }}"
    );
    check_with(&["-O2", "-march=native"], &functions, "", "steps(n, y, 0.1, 0.7);")
        .says("// nest", "rounds differently");
}

#[test]
fn vectors_are_followed_through_references() {
    let source = r#"#include "check.h"
        #include <vector>
        using Vector = std::vector<double>;
        __attribute__((noinline)) double weigh(const Vector &weights, double v) {
          double sum = 0;
          for (size_t j = 0; j < weights.size(); j++) sum += weights[j] / (2 + v * j * v);
          return sum;
        }
        __attribute__((noinline)) void apply(const Vector &weights, Vector &y) {
          Vector copy = y;
          for (size_t i = 0; i < y.size(); i++) y[i] = weigh(weights, copy[i]); // nest
        }
        int main() {
          Vector weights(opaque(50)), y(opaque(900));
          for (double &v : weights) v = random_double();
          for (double &v : y) v = random_double();
          apply(weights, y);
          apply(y, y);
          REPORT("y", y.data(), y.size());
        }"#;
    let checked = check_cpp(source, &["-O2"]);
    checked.remark("// nest", "Parallel");
    assert_eq!(checked.profile_at("// nest").len(), 2, "one call overlaps, and the other does not");
}
