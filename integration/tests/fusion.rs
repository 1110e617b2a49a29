//! Neighbouring maps that go through the same array run as one.

use docc_integration::profile::Entry;
use docc_integration::{Checked, Taken, check_c};

fn check(loops: &str, arguments: &str) -> Checked {
    check_with(loops, arguments, &["-O2"])
}

fn check_with(loops: &str, arguments: &str, flags: &[&str]) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        __attribute__((noinline)) void kernel(int n, int m, double *x, double *v, double *f) {{
          {loops}
        }}
        int main(void) {{
          int n = opaque(61), m = opaque(37);
          double *x = new_doubles(3 * n * m), *v = x + n * m, *f = v + n * m;
          kernel(n, m, {arguments});
          REPORT("all", x, 3 * n * m);
        }}"#
    );
    check_c(&source, flags)
}

fn paths(checked: &Checked) -> Vec<String> {
    let own = checked.profile.iter().filter(|entry| entry.function == "kernel");
    let path = |entry: &Entry| format!("{} {}", entry.summary, Taken::of([entry]));
    let mut paths: Vec<String> = own.map(path).collect();
    paths.sort();
    paths
}

const KICK_AND_DRIFT: &str = "FOR(i, 0, n) v[i] += f[i] / 2;
    FOR(i, 1, n + 1) x[i - 1] += v[i - 1] / 4;
    FOR(i, 0, n) f[i] = -x[i];";

#[test]
fn a_chain_of_updates_is_one_pass() {
    assert_eq!(paths(&check(KICK_AND_DRIFT, "x, v, f")), ["Fused optimised"]);
    let rows = "FOR(i, 0, n) FOR(j, 1, m) v[i * m + j] = x[i * m + j] - x[i * m + j - 1];
        FOR(i, 0, n) FOR(j, 1, m - 1) f[i * m + j] = v[i * m + j + 1] - v[i * m + j];";
    assert_eq!(paths(&check(rows, "x, v, f")), ["Fused optimised"]);
}

#[test]
fn where_its_guard_fails_each_loop_has_its_own() {
    let expected = ["Fused original", "Parallel optimised", "Parallel optimised"];
    let two = "FOR(i, 0, n) v[i] += f[i] / 2;\n FOR(i, 0, n) x[i] += v[i] / 4;";
    assert_eq!(paths(&check(two, "f + 1, v, f")), expected);
}

#[test]
fn a_neighbours_result_or_anything_in_between_keeps_them_apart() {
    let apart = [
        "FOR(i, 0, n) v[i] = f[i];\n FOR(i, 0, n) x[i] = v[i + 1];",
        "FOR(i, 0, n) v[i] = f[i] * 2;\n v[3] = 0;\n FOR(i, 0, n) x[i] = v[i] + 1;",
        "FOR(i, 0, n) v[i] = f[i] * 2;\n double last = v[n - 1];\n FOR(i, 0, n) x[i] = v[i] + last;",
        "FOR(i, 0, n) v[i] = f[i] * 2;\n FOR(i, 0, m) x[i] = v[i] + 1;",
    ];
    for loops in apart {
        assert!(!paths(&check(loops, "x, v, f")).contains(&"Fused optimised".into()), "{loops}");
    }
}

#[test]
fn a_stored_constant_is_not_folded_into_the_next_loop() {
    let fills = ["v[i] = 0.1", "v[i] = f[i] > 0.5 ? 0.1 : 0.7"];
    let uses = ["x[i] = v[i] * 10.0 - 1.0", "x[i] = v[i] * 10.0 + (double)(i % 2 - 1)"];
    for flags in [&["-O2"][..], &["-O3", "-march=native"]] {
        for (fill, usage) in fills.iter().flat_map(|fill| uses.map(|usage| (fill, usage))) {
            let loops = format!("FOR(i, 0, n) {fill};\n FOR(i, 0, n) {usage};");
            let paths = paths(&check_with(&loops, "x, v, f", flags));
            assert_eq!(paths, ["Parallel optimised"; 2], "{loops}");
        }
    }
}

#[test]
fn a_buffer_may_be_reused_with_another_type() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) void kernel(int n, const int *order, const double *in, float *y, long *out) {
          for (int i = 0; i < n; i++) y[i] = in[order[i]];
          for (int i = 0; i < n; i++) out[i] = y[i] * 100;
        }
        int main(void) {
          int n = opaque(999), *order = new_zeroed(n, sizeof(int));
          for (int i = 0; i < n; i++) order[i] = n - 1 - i;
          void *work = new_doubles(n);
          kernel(n, order, work, new_zeroed(n, sizeof(float)), work);
          REPORT("work", (long *)work, n);
        }"#;
    let expected = ["Fused original", "Parallel optimised", "Parallel optimised"];
    assert_eq!(paths(&check_c(source, &["-O2"])), expected);
}
