//! Blocks, pivots, strips and private scratch arrays, on loops that the benchmarks spell otherwise.

use docc_integration::{Checked, Taken, check_c};

/// Runs `body` on three arrays of `n * m`, for each `{n, m, steps}`. `a` has a large diagonal.
#[track_caller]
fn check(sizes: &str, body: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <errno.h>
        #include <math.h>
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        #define MIN(a, b) ((a) < (b) ? (a) : (b))
        #define MAX(a, b) ((a) > (b) ? (a) : (b))
        double shared[512];
        HELPER double kernel(int n, int m, int steps, double (*a)[m], double (*b)[m], double (*c)[m]) {{
          {body}
          return a[n / 2][m / 2];
        }}
        __attribute__((optnone)) int main(void) {{
          int sizes[][3] = {{{sizes}}};
          FOR(which, 0, COUNT(sizes)) {{
            int n = sizes[which][0], m = sizes[which][1], steps = sizes[which][2];
            double *a = new_doubles(3 * n * m), *b = a + n * m, *c = b + n * m;
            FOR(i, 0, MIN(n, m)) a[i * m + i] += n;
            errno = 0;
            double result = kernel(n, m, steps, (void *)a, (void *)b, (void *)c);
            printf("%a %d\n", result, errno);
            FOR(i, 0, 3 * n * m) a[i] = isnan(a[i]) ? 0 : a[i];
            REPORT("arrays", a, 3 * n * m);
          }}
          REPORT("shared", shared, 512);
        }}"#
    );
    check_c(&source, &["-O2"])
}

/// Around the edges of a block.
const SQUARES: &str = "{47, 47}, {48, 48}, {49, 49}, {97, 97}, {150, 150}";
/// Each of these lists starts with a size that is cut into several strips.
const GRIDS: &str = "{120, 900, 9}, {9, 11, 4}, {40, 30, 1}";
const LINES: &str = "{1, 90000, 11}, {1, 9, 30}";
const WIDE: &str = "{27, 6000}, {8, 40}, {9, 9}, {10, 33}";

#[test]
fn doolittle_by_rows() {
    let body = "FOR(i, 0, n) { // nest
          FOR(j, 0, i) {
            double rest = a[i][j];
            FOR(k, 0, j) rest -= a[i][k] * a[k][j];
            a[i][j] = rest / a[j][j];
          }
          FOR(j, i, n) FOR(k, 0, i) a[i][j] -= a[i][k] * a[k][j];
        }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn crout() {
    let body = "FOR(j, 0, n) { // nest
          FOR(i, j, n) {
            double sum = 0;
            FOR(k, 0, j) sum += b[i][k] * c[k][j];
            b[i][j] = a[i][j] - sum;
          }
          FOR(i, j + 1, n) {
            double sum = 0;
            FOR(k, 0, j) sum += b[j][k] * c[k][i];
            c[j][i] = (a[j][i] - sum) / b[j][j];
          }
        }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn elimination_with_a_right_hand_side() {
    let body = "FOR(k, 0, n - 1) // nest
          FOR(i, k + 1, n) {
            double factor = a[i][k] / a[k][k];
            FOR(j, k + 1, n) a[i][j] -= factor * a[k][j];
            shared[i] -= factor * b[0][k];
          }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn cholesky_by_rows_sets_errno_at_a_negative_pivot() {
    let body = "if (n == 97) a[60][60] = -1;
        FOR(i, 0, n) { // nest
          FOR(j, 0, i) {
            FOR(k, 0, j) a[i][j] -= a[i][k] * a[j][k];
            a[i][j] /= a[j][j];
          }
          FOR(k, 0, i) a[i][i] -= a[i][k] * a[i][k];
          a[i][i] = sqrt(a[i][i]);
        }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn cholesky_with_the_diagonal_in_a_branch() {
    let body = "FOR(i, 0, n) // nest
          FOR(j, 0, i + 1) {
            double sum = 0;
            FOR(k, 0, j) sum += b[i][k] * b[j][k];
            b[i][j] = i == j ? sqrt(a[i][i] - sum) : (a[i][j] - sum) / b[j][j];
          }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn right_looking_cholesky() {
    let body = "FOR(k, 0, n) { // nest
          a[k][k] = sqrt(a[k][k]);
          FOR(i, k + 1, n) a[i][k] /= a[k][k];
          FOR(j, k + 1, n) FOR(i, j, n) a[i][j] -= a[i][k] * a[j][k];
        }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn solve_from_the_left_by_row_updates() {
    let body = "FOR(k, 0, n) { // nest
          FOR(j, 0, m) b[k][j] /= a[k][k];
          FOR(i, k + 1, n) FOR(j, 0, m) b[i][j] -= a[i][k] * b[k][j];
        }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn solve_from_the_right() {
    let body = "FOR(i, 0, n) // nest
          FOR(j, 0, m) {
            FOR(k, 0, j) b[i][j] -= b[i][k] * a[k][j];
            b[i][j] /= a[j][j];
          }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn back_substitution() {
    let body = "for (int i = n - 1; i >= 0; i--) // nest
          FOR(j, 0, m) {
            double rest = b[i][j];
            for (int k = n - 1; k > i; k--) rest -= a[i][k] * b[k][j];
            b[i][j] = rest / a[i][i];
          }";
    check(SQUARES, body).optimised("// nest", "Blocked");
}

#[test]
fn back_substitution_with_rising_terms() {
    let body = "for (int i = n - 1; i >= 0; i--) // nest
          FOR(j, 0, m) {
            FOR(k, i + 1, n) b[i][j] -= a[i][k] * b[k][j];
            b[i][j] /= a[i][i];
          }";
    check(SQUARES, body).took("// nest", Taken::Optimised);
}

#[test]
fn transitive_closure() {
    let body = "unsigned char (*path)[m] = (void *)b;
        FOR(i, 0, n) FOR(j, 0, n) path[i][j] = c[i][j] > 0.98;
        FOR(via, 0, n)
          FOR(from, 0, n) // nest
            FOR(to, 0, n) path[from][to] |= path[from][via] & path[via][to];";
    check(SQUARES, body).optimised("// nest", "Split");
}

#[test]
fn widest_paths_with_a_next_hop() {
    let body = "FOR(k, 0, n)
          FOR(i, 0, n) // nest
            FOR(j, 0, n)
              if (MIN(a[i][k], a[k][j]) > a[i][j]) {
                a[i][j] = MIN(a[i][k], a[k][j]);
                b[i][j] = b[i][k];
              }";
    check(SQUARES, body).optimised("// nest", "Split");
}

#[test]
fn fields_with_a_source_on_the_boundary() {
    let body = "FOR(t, 0, steps) { // nest
          FOR(j, 0, m) b[0][j] = t;
          FOR(i, 1, n) FOR(j, 0, m) b[i][j] -= 0.5 * (c[i][j] - c[i - 1][j]);
          FOR(i, 0, n) FOR(j, 1, m) a[i][j] -= 0.5 * (c[i][j] - c[i][j - 1]);
          FOR(i, 0, n - 1) FOR(j, 0, m - 1)
            c[i][j] -= 0.7 * (a[i][j + 1] - a[i][j] + b[i + 1][j] - b[i][j]);
        }";
    check(GRIDS, body).optimised("// nest", "Wavefront").says("// nest", "strips");
}

#[test]
fn jacobi_on_a_line_with_reflecting_ends() {
    let body = "double *u = *a, *v = *b;
        FOR(t, 0, steps) { // nest
          FOR(i, 1, m - 1) v[i] = (u[i - 1] + u[i] + u[i + 1]) / 3;
          FOR(i, 1, m - 1) u[i] = (v[i - 1] + v[i] + v[i + 1]) / 3;
          u[0] = u[1];
          u[m - 1] = u[m - 2];
        }";
    check(LINES, body).optimised("// nest", "Wavefront");
}

#[test]
fn periodic_ends_leave_each_sweep_to_itself() {
    let body = "double *u = *a, *v = *b;
        FOR(t, 0, steps) { // nest
          FOR(i, 1, m - 1) v[i] = (u[i - 1] + u[i + 1]) / 2; // sweep
          FOR(i, 1, m - 1) u[i] = v[i];
          u[0] = u[m - 2];
          u[m - 1] = u[1];
        }";
    check(LINES, body).took("// nest", Taken::Neither).optimised("// sweep", "Parallel");
}

#[test]
fn jacobi_in_a_cube() {
    let body = "int side = sqrt(m);
        double (*u)[side][side] = (void *)a, (*v)[side][side] = (void *)b;
        #define INSIDE FOR(i, 1, n - 1) FOR(j, 1, side - 1) FOR(k, 1, side - 1)
        #define AROUND(w) (w[i - 1][j][k] + w[i + 1][j][k] + w[i][j - 1][k] + w[i][j][k + 1]) / 4
        FOR(t, 0, steps) { // nest
          INSIDE v[i][j][k] = AROUND(u);
          INSIDE u[i][j][k] = AROUND(v);
        }";
    check("{120, 900, 5}, {9, 16, 2}", body).optimised("// nest", "Wavefront");
}

#[test]
fn two_pointers_swap_for_odd_even_and_no_steps() {
    let body = "while (steps-- > 0) { // nest
          FOR(i, 1, n - 1) FOR(j, 1, m - 1)
            b[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j - 1] + a[i][j + 1]) / 4;
          double (*old)[m] = a;
          a = b, b = old;
        }";
    let sizes = "{120, 900, 7}, {30, 31, 4}, {30, 31, 1}, {30, 31, 0}";
    check(sizes, body).optimised("// nest", "Wavefront");
}

#[test]
fn nine_points_in_place() {
    let body = "FOR(t, 0, steps) // nest
          FOR(i, 1, n - 1) FOR(j, 1, m - 1)
            a[i][j] = (a[i - 1][j - 1] + a[i - 1][j] + a[i - 1][j + 1] + a[i][j - 1] + a[i][j]
              + a[i][j + 1] + a[i + 1][j - 1] + a[i + 1][j] + a[i + 1][j + 1]) / 9;";
    check(GRIDS, body).optimised("// nest", "Wavefront").says("// nest", "interleaved");
}

#[test]
fn longest_common_subsequence() {
    let body = "int (*length)[m] = memset(a, 0, sizeof(int[n][m]));
        const char *s = (char *)b, *t = (char *)c;
        FOR(i, 1, n) // nest
          FOR(j, 1, m)
            if (s[i - 1] % 4 == t[j - 1] % 4) length[i][j] = length[i - 1][j - 1] + 1;
            else length[i][j] = MAX(length[i - 1][j], length[i][j - 1]);";
    check(WIDE, body).optimised("// nest", "Wavefront");
}

#[test]
fn time_warping() {
    let body = "FOR(i, 1, n) // nest
          FOR(j, 1, m)
            a[i][j] = fabs(b[0][i] - c[0][j]) + fmin(a[i - 1][j - 1], fmin(a[i - 1][j], a[i][j - 1]));";
    check(WIDE, body).optimised("// nest", "Wavefront");
}

#[test]
fn cheapest_path_in_one_row() {
    let body = "double *best = *a;
        FOR(i, 0, n) { // nest
          best[0] += b[i][0];
          FOR(j, 1, m) best[j] = b[i][j] + MIN(best[j], best[j - 1]);
        }";
    check(WIDE, body).optimised("// nest", "Wavefront");
}

#[test]
fn alignment_in_two_rows_that_swap() {
    let body = "double *above = *a, *row = *c;
        FOR(i, 1, n) { // nest
          row[0] = i;
          FOR(j, 1, m) row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + (b[0][i] > b[1][j]));
          double *old = above;
          above = row, row = old;
        }";
    check(WIDE, body).optimised("// nest", "Wavefront");
}

#[test]
fn scratch_on_the_stack() {
    let body = "double smooth[512];
        FOR(i, 0, n) { // nest
          smooth[0] = a[i][0];
          FOR(j, 1, m) smooth[j] = smooth[j - 1] / 2 + a[i][j];
          FOR(j, 0, m) b[i][j] = smooth[m - 1 - j];
        }";
    check(SQUARES, body).optimised("// nest", "Parallel");
}

#[test]
fn scratch_for_a_tridiagonal_solve() {
    let body = "double *gain = malloc(m * sizeof *gain);
        FOR(i, 0, n) { // nest
          gain[0] = 0.25;
          FOR(j, 1, m) {
            gain[j] = 1 / (4 - gain[j - 1]);
            b[i][j] = (b[i][j] - b[i][j - 1]) * gain[j];
          }
          for (int j = m - 2; j >= 0; j--) b[i][j] -= gain[j] * b[i][j + 1];
        }
        free(gain);";
    check(SQUARES, body).optimised("// nest", "Parallel");
}

#[test]
fn scratch_cleared_by_memset() {
    let body = "FOR(i, 0, n) { // nest
          memset(shared, 0, m * sizeof *shared);
          FOR(k, 0, n) FOR(j, 0, m) shared[j] += a[i][k] * b[k][j];
          memcpy(a[i], shared, m * sizeof *shared);
        }";
    check(SQUARES, body).optimised("// nest", "Parallel");
}

#[test]
fn global_scratch_keeps_the_last_iteration() {
    let body = "FOR(i, 0, n) { // nest
          FOR(j, 0, m) shared[j] = a[i][j] * b[0][j];
          FOR(j, 0, m) a[i][j] = shared[j] - shared[m - 1 - j];
        }";
    check(SQUARES, body).optimised("// nest", "Parallel");
}

#[test]
fn scratch_that_is_written_only_sometimes_stays_shared() {
    let body = "FOR(i, 0, n) { // nest
          FOR(j, 0, m) if (a[i][j] > 0) shared[j] = a[i][j];
          FOR(j, 0, m) b[i][j] = shared[m - 1 - j];
        }";
    check(SQUARES, body).remark("// nest", "CarriedDependence");
}

#[test]
fn scratch_that_is_cleared_only_in_part_stays_shared() {
    let body = "FOR(i, 0, n) { // nest
          memset(shared, 0, m * sizeof *shared - 1);
          FOR(j, 0, m) shared[j] += a[i][j];
          FOR(j, 0, m) b[i][j] = shared[m - 1 - j];
        }";
    check(SQUARES, body).remark("// nest", "CarriedDependence");
}
