//! Time loops that take buffers in turn: by swapping vectors or fields, or by a step's parity.

use docc_integration::{Checked, Taken, check_cpp};

/// Runs `body` for each number of steps, on a `Grid` of two vectors, with pointers into them.
#[track_caller]
fn check(steps: &str, arguments: &str, body: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <algorithm>
        #include <vector>
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        #define SWEEP(to, from) FOR(i, 1, n - 1) (to)[i] = 0.3 * (from)[i - 1] + 0.6 * (from)[i + 1]
        typedef std::vector<double> Line;
        struct Grid {{ double *now, *next, *old; int size; }};
        double planes[3][60000];
        HELPER double kernel(int n, int steps, Line &a, Line &b, Grid *g, Grid *h) {{
          double result = 0;
          {body}
          return result;
        }}
        __attribute__((optnone)) int main() {{
          for (int steps : {{{steps}}}) {{
            int n = 50001;
            double *data = new_doubles(9 * n);
            Line a(data, data + n), b(data + n, data + 2 * n + 8);
            Grid g = {{data + 2 * n, data + 3 * n, data + 4 * n, n}};
            Grid h = {{data + 5 * n, data + 6 * n, data + 7 * n, n}};
            FOR(p, 0, 3) FOR(i, 0, n) planes[p][i] = data[p * n + i];
            printf("%a\n", kernel(n, steps, {arguments}));
            printf("%zu %zu %td %td %td %td\n", a.size(), b.capacity(), g.now - data,
                   g.next - data, g.old - data, h.now - data);
            REPORT("a", a.data(), n);
            REPORT("b", b.data(), n);
            REPORT("data", data, 9 * n);
            REPORT("planes", planes[0], 3 * 60000);
          }}
        }}"#
    );
    check_cpp(&source, &["-O2", "-march=native"])
}

const STEPS: &str = "1, 2, 3, 10, 11";
const APART: &str = "a, b, &g, &h";

#[track_caller]
fn runs_in_strips(body: &str) {
    check(STEPS, APART, body).optimised("// time", "Wavefront").says("// time", "come round");
}

const VECTORS: &str = "FOR(t, 0, steps) { SWEEP(b, a); std::swap(a, b); } // time";

#[test]
fn vectors_swap_by_reference() {
    runs_in_strips(VECTORS);
}

#[test]
fn local_vectors_swap_and_bound_the_sweep() {
    runs_in_strips(
        "Line u(a), v(b);
        FOR(t, 0, steps) { // time
          v.swap(u);
          for (size_t i = 1; i + 9 < u.size(); i++) v[i] = (u[i - 1] + u[i + 1]) / 2 + t;
        }
        a = u, b = v;",
    );
}

#[test]
fn three_fields_rotate() {
    runs_in_strips(
        "FOR(t, 0, steps) { // time
          FOR(i, 1, g->size - 1) g->next[i] = g->now[i - 1] + g->now[i + 1] - g->old[i];
          double *spare = g->old;
          g->old = g->now, g->now = g->next, g->next = spare;
        }",
    );
}

#[test]
fn no_steps_leave_the_vectors_alone() {
    check("0, -1", APART, VECTORS).took("// time", Taken::Original);
}

#[test]
fn an_object_swapped_with_itself_fails_the_guard() {
    check(STEPS, "a, a, &g, &h", VECTORS).fell_back("// time", "overlap");
    let body = "FOR(t, 0, steps) { SWEEP(b, a); std::swap(g->now, h->now); std::swap(g->next, h->now); } // time";
    check(STEPS, "a, b, &g, &g", body).fell_back("// time", "overlap");
}

#[test]
fn a_swapped_field_may_be_read_by_another_name() {
    for other in ["h->now[i]", "(&g->now)[t & 1][i]", "((unsigned char *)h)[0] % 16"] {
        let body = format!(
            "FOR(t, 0, steps) {{
              FOR(i, 1, n - 1) g->next[i] = g->now[i - 1] / 2 + {other};
              std::swap(g->now, g->next);
            }}"
        );
        check("3, 4", "a, b, &g, &g", &body);
    }
}

#[test]
fn the_step_chooses_a_plane() {
    let before = "double *p = a.data(), *q = b.data(), *u[] = {p, q};";
    for sweep in [
        "SWEEP(planes[(t + 1) % 2], planes[t % 2]);",
        "SWEEP(planes[(t + 1) % 3], planes[t % 3]);",
        "SWEEP(u[!(t & 1)], u[t & 1]);",
        "if (t % 2) SWEEP(p, q); else SWEEP(q, p);",
    ] {
        runs_in_strips(&format!("{before}\nFOR(t, 0, steps) {{ {sweep} }} // time"));
    }
}

#[test]
fn a_variable_chooses_a_plane_and_keeps_its_last_value() {
    for (ty, flip) in [("int", "c = 1 - c"), ("unsigned", "c ^= 1"), ("bool", "c = !c")] {
        runs_in_strips(&format!(
            "{ty} c = 1;
            FOR(t, 0, steps) {{ SWEEP(g->now + !c * g->size, g->now + c * g->size); {flip}; }} // time
            result = c;"
        ));
    }
}

#[test]
fn a_negative_step_has_a_negative_remainder() {
    for start in ["-3", "4 - steps"] {
        let sweep = "SWEEP(planes[1 + (t + 1) % 2], planes[1 + t % 2])";
        check(STEPS, APART, &format!("FOR(t, {start}, steps) {sweep};"));
    }
}

#[test]
fn a_weight_chosen_by_parity_is_not_folded() {
    for weight in ["t % 2 ? 0.7 : 1.3", "t % 2 ? 0.7 : x", "table[t & 1]"] {
        let body = format!(
            "static const double table[] = {{0.7, 1.3}};
            FOR(t, 0, steps) FOR(i, 1, n) {{
              double x = planes[t & 1][i - 1];
              planes[(t + 1) & 1][i] = ({weight}) * 0.1 - x;
            }}"
        );
        check(STEPS, APART, &body);
    }
}

#[test]
fn alignment_in_two_rows_of_one_array() {
    runs_in_strips(
        "FOR(i, 1, steps + 1) FOR(j, 1, n) { // time
          double *row = planes[i % 2], *above = planes[(i - 1) % 2];
          row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i] < b[j])});
        }",
    );
}

#[test]
fn a_step_may_start_by_reading_something() {
    runs_in_strips(
        "FOR(t, 0, steps) { // time
          double weight = h->now[t] * 0.3 + 0.1 * t;
          FOR(i, 1, n - 1) b[i] = a[i - 1] * weight + a[i + 1];
          a.swap(b);
        }",
    );
    let body = "FOR(t, 0, steps) { double w = b[9]; FOR(i, 1, n) b[i] = a[i - 1] + w; a.swap(b); }";
    check(STEPS, APART, body);
}

#[test]
fn red_and_black_points_run_on_threads() {
    let body = "double *u = g->now;
        int m = n / 101;
        FOR(colour, 0, steps)
          FOR(i, 1, 100) // rows
            for (int j = 1 + (i + colour) % 2; j < m - 1; j += 2)
              u[i * m + j] = (u[i * m + j - m] + u[i * m + j + m] + u[i * m + j - 1]) / 3;";
    check("1, 4", APART, body).optimised("// rows", "Parallel");
    check("1, 4", APART, &body.replace("(i + colour)", "(2 * i + colour)"));
}

#[test]
fn fixing_the_step_folds_no_constant_that_clang_does_not() {
    let sweep = |value: &str| {
        format!(
            "int *k = (int *)new_zeroed(2 * n, opaque(sizeof(int)));
            FOR(t, 0, steps) FOR(i, 1, n - 1) {{
              double s = (planes[t % 2][i - 1] - planes[t % 2][i + 1]) * 0.5;
              planes[(t + 1) % 2][i] = {value} * 0.1 + s;
            }}"
        )
    };
    let values = [
        "(t % 2 * k[i] + 7)",
        "((k[i] & t & 1) + 7)",
        "(k[2 * i + t % 2] - k[2 * i] + 7)",
        "(t % 2 ? s : 0.7)",
    ];
    let mut bodies = values.map(sweep).to_vec();
    bodies.push(
        "FOR(t, 0, steps) FOR(i, 1, n - 1) {
          planes[(t + 1) % 2][i] = 0.7;
          g->now[i] = planes[1][i] * 0.1 + g->now[i];
        }"
        .into(),
    );
    bodies.iter().for_each(|body| _ = check("1, 4", APART, body));
}
