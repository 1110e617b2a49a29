//! Memory that an iteration allocates, or fills before it reads, is private to it.

use docc_integration::{Checked, Taken, check_cpp};

#[track_caller]
fn check(definitions: &str, body: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <memory>
        #include <vector>
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        #define USE(work, count) \
          FOR(j, 0, count) work[j] += x[i + j] * x[j]; \
          FOR(j, 0, count) y[i] = y[i] / 2 + work[count - 1 - j];
        #define CLEAR(work, count) FOR(j, 0, count) work[j] = 0;
        double *kept;
        {definitions}
        __attribute__((noinline)) int kernel(int n, int m, const double *x, double *y, double *w) {{
          {body}
          return 0;
        }}
        __attribute__((optnone)) int main() {{
          int n = 500, m = 90;
          double *x = new_doubles(2 * n), *y = new_doubles(n), *w = new_doubles(m);
          try {{ kernel(n, m, x, y, w); }} catch (std::exception &error) {{ puts(error.what()); }}
          REPORT("y", y, n), REPORT("w", w, m);
          if (kept) REPORT("kept", kept, m);
        }}"#
    );
    check_cpp(&source, &["-O2", "-Wno-vla-cxx-extension"])
}

#[test]
fn local_arrays_become_scratch() {
    let body = "FOR(i, 0, n) { std::vector<double> v(m); USE(v, m) } // vector
        FOR(i, 0, n) { std::vector<double> v(i + 1, 0.5); USE(v, i + 1) } // growing
        FOR(i, 0, n) { // swapped
          std::vector<double> a(m), b(x, x + m);
          FOR(t, 0, 3) { USE(a, m) a.swap(b); }
        }
        FOR(i, 0, n) { double v[m]; CLEAR(v, m) USE(v, m) } // variable length
        FOR(i, 0, n) { double *v = new double[m]; CLEAR(v, m) USE(v, m) delete[] v; } // new
        FOR(i, 0, n) { // calloc
          double *v = (double *)calloc(m, sizeof *v);
          if (!v) return -1;
          USE(v, m)
          free(v);
        }";
    let checked = check("", body);
    for marker in ["vector", "growing", "swapped", "variable length", "new", "calloc"] {
        checked.optimised(&format!("// {marker}"), "Parallel");
    }
    checked.says("// vector", "what the body allocates");
}

#[test]
fn an_impossible_size_is_left_to_the_original() {
    let body = "FOR(i, 0, n) { std::vector<double> v(m - i); USE(v, m - i) } // nest";
    check("", body).took("// nest", Taken::Original);
}

#[test]
fn memory_that_lives_on_is_really_allocated() {
    let body = "FOR(i, 0, n) { kept = (double *)calloc(m, 8); USE(kept, m) } // kept
        FOR(i, 0, n) { std::vector<double> v; FOR(j, 0, m) v.push_back(j); USE(v, m) } // resized
        FOR(i, 0, n) { double *v = (double *)operator new(8 * m); CLEAR(v, m) USE(v, m) operator delete(v); } // by name
        FOR(i, 0, n) { int k = 9 + 8 * x[i]; std::vector<double> v(k); USE(v, k) } // data";
    check("", body)
        .says("// kept", "outlives an iteration")
        .remark("// resized", "OpaqueCall")
        .remark("// by name", "OpaqueCall")
        .remark("// data", "UnknownSize");
}

#[test]
fn a_filled_buffer_may_be_used_in_any_way() {
    let body = "FOR(i, 0, n) { // nest
          FOR(j, 0, m) w[j] = x[i + j];
          for (double rest = y[i] + 1; rest > 0.01; rest /= 2) {
            FOR(j, 0, m) if (w[j] < rest) w[j] += rest / 4;
            if (x[i] > rest) break;
          }
          if (x[i] < 0) continue;
          FOR(j, 0, m) y[i] += w[j];
        }";
    check("", body).optimised("// nest", "Parallel").says("// nest", "its own copy");
}

#[test]
fn a_buffer_that_may_not_be_filled_is_shared() {
    let body = "FOR(i, 0, n) { // nest
          if (x[i] < 0) continue;
          FOR(j, 0, m) w[j] = x[i + j];
          FOR(j, 0, m) y[i] += w[m - 1 - j];
        }";
    check("", body).remark("// nest", "CarriedDependence");
}
