//! Arrays of row pointers are two-dimensional, once a guard has found their rows apart.

use docc_integration::{Checked, Taken, check_c, check_cpp};

/// Runs `body` after `arrange`, which may move the rows of `a` and `b` within `data`. Each table
/// ends where memory does.
#[track_caller]
fn check(arrange: &str, body: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <math.h>
        #include <sys/mman.h>
        #define FOR(i, start, end) for (int i = start; i < (end); i++)
        HELPER void kernel(int n, int m, double **a, double **b) {{
          {body}
        }}
        __attribute__((optnone)) double **table(int n, int m, double *data) {{
          int page = 1 << 16;
          char *start = mmap(0, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(start + page, page, PROT_NONE);
          double **rows = (double **)(start + page) - n;
          FOR(i, 0, n) rows[i] = data + i * m;
          return rows;
        }}
        __attribute__((optnone)) int main(void) {{
          int n = 131, m = 700;
          double *data = new_doubles(2 * n * m);
          double **a = table(n, m, data), **b = table(n, m, data + n * m);
          {arrange}
          FOR(i, 0, n) a[i][i] += n;
          kernel(n, m, a, b);
          REPORT("data", data, 2 * n * m);
        }}"#
    );
    check_c(&source, &["-O2"])
}

const UPDATE: &str = "FOR(i, 0, n) FOR(j, 0, m) a[i][j] = a[i][j] / 2 + b[i][j]; // nest";
const SHUFFLE: &str = "FOR(i, 0, n) a[i] = data + i * 37 % n * 2 * m, b[i] = a[i] + m;";

#[test]
fn rows_may_lie_in_any_order() {
    for arrange in ["", "FOR(i, 0, n) a[i] = data + (n - 1 - i) * m;", SHUFFLE] {
        check(arrange, UPDATE).optimised("// nest", "Parallel");
    }
}

#[test]
fn rows_that_are_only_read_may_repeat() {
    check("FOR(i, 0, n) b[i] = b[0];", UPDATE).optimised("// nest", "Parallel");
}

#[test]
fn one_shared_element_fails_the_guard() {
    for flaw in ["a[130] = a[3];", "a[70]--;", "b[5] = a[99] + m - 1;"] {
        check(&format!("{SHUFFLE} {flaw}"), UPDATE).fell_back("// nest", "rows overlap");
    }
}

#[test]
fn a_row_that_is_a_plane_is_compared_whole() {
    let body = "FOR(i, 0, n) FOR(j, 0, m / 100) FOR(k, 0, 100) a[i][j * 100 + k] *= i; // nest";
    check("", body).optimised("// nest", "Parallel");
    check("a[9]--;", body).fell_back("// nest", "rows overlap");
}

#[test]
fn packed_triangular_rows_are_factorised_in_blocks() {
    let cholesky = "FOR(i, 0, n) // nest
          FOR(j, 0, i + 1) {
            double rest = a[i][j];
            FOR(k, 0, j) rest -= a[i][k] * a[j][k];
            a[i][j] = j < i ? rest / a[j][j] : sqrt(rest);
          }";
    let packed = "FOR(i, 0, n) a[i] = data + i * (i + 1) / 2;";
    check(packed, cholesky).optimised("// nest", "Blocked");
    check(&format!("{packed} a[100]--;"), cholesky).fell_back("// nest", "rows overlap");
}

#[test]
fn a_pivot_may_lie_in_a_row_that_is_only_read() {
    let step = "int k = opaque(40);
        FOR(i, k + 1, n) { // nest
          a[i][k] /= a[k][k];
          FOR(j, k + 1, m) a[i][j] -= a[i][k] * a[k][j];
        }";
    check(SHUFFLE, step).optimised("// nest", "Parallel");
    check("a[41] = a[40];", step).fell_back("// nest", "rows overlap");
    let every_row = "int k = opaque(40);
        FOR(i, 0, n) FOR(j, 0, m) a[i][j] /= a[k][k]; // nest";
    check("", every_row).fell_back("// nest", "rows overlap");
}

#[test]
fn tables_that_swap_run_in_strips() {
    let body = "FOR(t, 0, m / 100) { // nest
          FOR(i, 1, n - 1) FOR(j, 1, m - 1) b[i][j] = (a[i - 1][j] + a[i + 1][j] + a[i][j + 1]) / 3;
          double **old = a;
          a = b, b = old;
        }";
    check(SHUFFLE, body).optimised("// nest", "Wavefront");
}

#[test]
fn a_row_behind_a_test_of_the_counter_is_known_to_exist() {
    let body = "FOR(i, 0, n) FOR(j, 0, m) if (j > i) a[i][j] += b[i][j]; // nest";
    check(SHUFFLE, body).optimised("// nest", "Parallel");
}

#[test]
fn the_guard_reads_no_pointer_that_the_loop_would_not() {
    let stops_at_a_mark = "FOR(j, 0, m) { // nest
          double sum = 0;
          for (int i = 0; i < m && a[i][i] < 1000; i++) sum += a[i][j];
          b[0][j] = sum;
        }";
    check("a[130][130] = 1000;", stops_at_a_mark).optimised("// nest", "Parallel");
    let empty_rows = "FOR(i, 0, m) FOR(j, i, n) FOR(k, 0, m) a[i][k] += b[j][k]; // nest";
    check("", empty_rows).fell_back("// nest", "no iterations");
    let skipped_rows = "FOR(i, 0, m) if (i < n) FOR(j, 0, m) a[i][j] += b[i][j]; // nest";
    check("", skipped_rows).optimised("// nest", "Parallel");
}

#[test]
fn vectors_of_vectors() {
    let source = r#"#include "check.h"
        #include <algorithm>
        #include <vector>
        using Matrix = std::vector<std::vector<double>>;
        HELPER void multiply(Matrix &c, const Matrix &a, const Matrix &b) {
          size_t n = a.size(), p = b.size(), m = b[0].size();
          for (size_t i = 0; i < n; ++i) // product
            for (size_t j = 0; j < m; ++j)
              for (size_t k = 0; k < p; ++k) c[i][j] += a[i][k] * b[k][j];
        }
        HELPER void eliminate(Matrix &a) {
          const int n = a.size();
          for (int k = 0; k < n; ++k) // elimination
            for (int i = k + 1; i < n; ++i) {
              auto &row = a[i];
              row[k] /= a[k][k];
              for (int j = k + 1; j < n; ++j) row[j] -= row[k] * a[k][j];
            }
        }
        HELPER void align(Matrix &cost, int n, int m) {
          for (int i = 1; i < n; ++i) // alignment
            for (int j = 1; j < m; ++j)
              cost[i][j] = std::min(cost[i - 1][j] + 1, cost[i][j - 1] + cost[i][j]);
        }
        HELPER Matrix make(int n, int m) {
          Matrix made(n, std::vector<double>(m));
          for (auto &row : made) std::generate(row.begin(), row.end(), random_double);
          return made;
        }
        int main() {
          int n = opaque(101), m = opaque(3000);
          Matrix a = make(n, n), b = make(n, n), c = make(n, n), u = make(n, m);
          multiply(c, a, b);
          eliminate(c);
          align(u, n, m);
          for (auto &row : c) REPORT("c", row.data(), n);
          for (auto &row : u) REPORT("u", row.data(), m);
        }"#;
    check_cpp(source, &["-O2"])
        .optimised("// product", "Contraction")
        .optimised("// elimination", "Blocked")
        .optimised("// alignment", "Wavefront");
}

/// Runs `body` on two `vector<vector<int>>`, after `arrange`.
#[track_caller]
fn check_vectors(arrange: &str, body: &str) -> Checked {
    let source = format!(
        r#"#include "check.h"
        #include <algorithm>
        #include <vector>
        typedef std::vector<std::vector<int>> Matrix;
        HELPER void kernel(Matrix &a, Matrix &b) {{
          {body}
        }}
        __attribute__((optnone)) int main() {{
          Matrix a(37, std::vector<int>(4000)), b = a;
          {arrange}
          unsigned state = 1;
          for (Matrix *m : {{&a, &b}})
            for (auto &row : *m) for (int &x : row) x = (state = state * 69069 + 1) >> 24;
          kernel(a, b);
          for (Matrix *m : {{&a, &b}}) for (auto &row : *m) REPORT("row", row.data(), row.size());
        }}"#
    );
    check_cpp(&source, &["-O2"])
}

#[test]
fn rows_may_give_their_own_length_if_all_have_one() {
    for body in [
        "for (size_t i = 0; i < a.size(); i++) // nest
          for (size_t j = 0; j < a[i].size(); j++) a[i][j] = a[i][j] * 3 + b[i][j];",
        "for (int i = a.size() - 1; i >= 0; i--) { // nest
          int m = a[i].size();
          for (int j = 0; j < m; j++) b[i][j] += a[i][j] * i;
        }",
        "for (auto &row : a) for (int &x : row) x = x * x + 1; // nest",
    ] {
        check_vectors("", body).optimised("// nest", "Parallel").says("// nest", "row pointers");
        for flaw in ["a[0].clear();", "a[36].pop_back();"] {
            check_vectors(flaw, body).took("// nest", Taken::Original);
        }
    }
}

#[test]
fn ragged_rows_that_are_only_read_need_no_one_length() {
    let body = "std::vector<long> sums(37);
        for (size_t i = 0; i < a.size(); i++) { // nest
          int sum = 0;
          for (int x : a[i]) sum ^= x;
          sums[i] = sum;
        }
        b[0][0] = sums[5];";
    check_vectors("a[5].resize(7);", body).optimised("// nest", "Parallel");
}

#[test]
fn the_least_of_a_list_is_part_of_a_recurrence() {
    let body = "for (size_t i = 1; i < a.size(); i++) // nest
          for (size_t j = 1; j < a[i].size(); j++)
            a[i][j] = std::min({a[i - 1][j] + 9, a[i][j - 1] + 9, a[i - 1][j - 1] + b[i][j]})
                    - std::max({b[i][j], 100, b[i - 1][j], b[i][j - 1]}) / 64;";
    check_vectors("", body).optimised("// nest", "Wavefront");
}
