//! Neighbouring maps that go through the same array run as one.

use docc_integration::profile::Entry;
use docc_integration::{Checked, Taken, check_c};

fn check(loops: &str, arguments: &str) -> Checked {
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
    check_c(&source, &["-O2"])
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
