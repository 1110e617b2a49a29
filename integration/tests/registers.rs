//! Register tiles, outer-loop vectorisation and the wider kinds of contraction, each in a style
//! that no benchmark has. Sizes are ragged, so whole and partial tiles both run.

use docc_integration::{Checked, check_c, check_cpp};

const LEVELS: [&[&str]; 2] = [&["-O2"], &["-O3", "-march=native"]];

/// Runs `kernel(n, m, a, b, c)` on three arrays of a type, with room for n or m squared.
fn check(ty: &str, kernel: &str, prepare: &str, claims: impl Fn(&Checked)) {
    let source = format!(
        r#"#include "check.h"
        #include <complex.h>
        #include <math.h>
        #define FOR(i, start, end) for (long i = start; i < (end); i++)
        typedef {ty} T;
        __attribute__((noinline)) void kernel(long n, long m, T *a, T *b, T *c) {{ {kernel} }}
        int main(void) {{
          long n = opaque(77), m = opaque(53), size = 80 * 80;
          double *data = new_doubles(4 * size);
          T *a = new_zeroed(size, sizeof(T)), *b = new_zeroed(size, sizeof(T)), *c = new_zeroed(size, sizeof(T));
          FOR(i, 0, size) a[i] = 9 * data[i], b[i] = 7 * data[size + i], c[i] = 5 * data[2 * size + i];
          {prepare};
          kernel(n, m, a, b, c);
          FOR(i, 0, size) if (c[i] != c[i]) c[i] = -1;
          REPORT("c", c, size);
        }}"#
    );
    LEVELS.iter().for_each(|flags| claims(&check_c(&source, flags)));
}

#[test]
fn a_short_fixed_loop_is_one_vector() {
    let rotate = "FOR(p, 0, n * m / 3) // nest
        FOR(x, 0, 3) { T sum = c[3 * p + x]; FOR(y, 0, 3) sum -= b[3 * y + x] * a[3 * p + y]; c[3 * p + x] = sum; }";
    check("float", rotate, "", |it| {
        _ = it.optimised("// nest", "Parallel").says("// nest", "vector registers")
    });
}

#[test]
fn recurrences_along_rows_are_transposed() {
    let both_ways = "FOR(i, 0, n) { // nest
          T *row = c + i * m;
          FOR(j, 2, m) row[j] = row[j] + row[j - 1] / 4 - row[j - 2] * a[i * m + j] / 16;
          for (long j = m - 2; j >= 0; j--) row[j] += row[j + 1] * b[j] / 8;
        }";
    check("float", both_ways, "", |it| {
        _ = it.optimised("// nest", "Parallel").says("// nest", "transposed")
    });
    check("double", both_ways, "", |it| {
        _ = it.optimised("// nest", "Parallel").says("// nest", "neighbouring")
    });
}

#[test]
fn a_row_that_is_read_from_both_ends_keeps_its_order() {
    let mirrored = "FOR(i, 0, n) // nest
        FOR(j, 1, m) c[i * m + j] = c[i * m + j - 1] / 2 + c[i * m + m - 1 - j] / 4;";
    check("float", mirrored, "", |it| _ = it.optimised("// nest", "Parallel"));
}

#[test]
fn a_transpose_moves_squares() {
    let copy = "FOR(j, 0, m) // nest
        FOR(i, 0, n) c[i * m + j] = a[j * n + i] + (T)(i - j);";
    check("int", &copy.replace("(T)(i - j)", "3"), "", |it| {
        _ = it.optimised("// nest", "Parallel").says("// nest", "transposed")
    });
    check("short", copy, "", |it| {
        _ = it.optimised("// nest", "Parallel").says("// nest", "neighbouring")
    });
}

#[test]
fn rows_with_a_call_are_interleaved_as_scalars() {
    let norms = "FOR(i, 0, n) { // nest
        T sum = 0; FOR(j, 0, m) sum += a[i * m + j] * a[i * m + j]; c[i] = sum > 900 ? sqrt(sum) : b[i]; }";
    check("double", norms, "", |it| {
        _ = it.optimised("// nest", "Parallel").says("// nest", "interleaved")
    });
}

#[test]
fn complex_products_repair_infinities_as_c_does() {
    let special = "FOR(i, 0, size) a[i] += I * data[3 * size + i], b[i] -= I * data[i];
        a[5] = __builtin_complex(1.0 / 0, 1.0 / 0); b[5 * m + 9] = 1; a[3 * m] = __builtin_complex(0.0 / 0, -1.0 / 0)";
    let in_memory = "FOR(k, 0, m) // nest
        FOR(i, 0, n) FOR(j, 0, m) c[i * m + j] -= a[i * m + k] * b[k * m + j];";
    check("double complex", in_memory, special, |it| _ = it.optimised("// nest", "Contraction"));
    let in_a_variable = "FOR(j, 0, m) // nest
        FOR(i, 0, n) { T sum = 1; FOR(k, 0, m) sum += a[i * m + k] * b[k * m + j]; c[i * m + j] = sum; }";
    check("float complex", in_a_variable, special, |it| _ = it.optimised("// nest", "Contraction"));
}

#[test]
fn a_conditional_update_is_a_contraction() {
    let longest = "FOR(i, 0, n) // nest
        FOR(k, 0, m) FOR(j, 0, m) { T both = a[i * m + k] * b[k * m + j] / 12; if (both > c[i * m + j]) c[i * m + j] = both; }";
    check("double", longest, "c[7] = 0.0 / 0", |it| _ = it.optimised("// nest", "Contraction"));
}

#[test]
fn two_statements_of_one_loop_are_blocked_apart() {
    let symmetric = "FOR(i, 0, n) // nest
        FOR(j, 0, m) {
          T below = 0;
          FOR(k, 0, i) { c[k * m + j] += b[i * m + j] * a[i * n + k]; below += b[k * m + j] * a[i * n + k]; }
          c[i * m + j] += below;
        }";
    check("double", symmetric, "", |it| {
        _ = it.optimised("// nest", "Blocked").says("// nest", "matrix product")
    });
}

#[test]
fn one_triangular_solve_is_blocked() {
    let solve = "FOR(i, 0, n) { // nest
        FOR(j, 0, i) c[i] -= a[i * n + j] * c[j] / 64; c[i] /= 10 + a[i * n + i]; }";
    check("double", solve, "", |it| _ = it.optimised("// nest", "Blocked"));
}

#[test]
fn the_lesser_of_two_elements_by_reference_has_a_known_base() {
    let source = r#"#include "check.h"
        #include <algorithm>
        __attribute__((noinline)) void erode(int n, const double *in, double *out) {
          for (int i = 1; i < n - 1; i++) out[i] = std::max(std::min(in[i - 1], in[i + 1]), in[i]); // nest
        }
        int main() { int n = opaque(999); double *out = new_doubles(n); erode(n, new_doubles(n), out); REPORT("out", out, n); }"#;
    check_cpp(source, &["-O2"]).optimised("// nest", "Parallel");
}

#[test]
fn sums_over_several_indices_are_one_contraction() {
    let in_a_variable = "FOR(i, 0, n) // nest
        FOR(j, 0, m) { T sum = 0; FOR(k, 1, 8) FOR(l, 0, m / 5) sum += a[(i * 8 + k) * 10 + l] * b[(l * 8 + k) * m + j]; c[i * m + j] = sum; }";
    let in_memory = "FOR(k, 0, 4) // nest
        FOR(i, 0, n) FOR(l, 2, m / 3) FOR(j, 0, m) c[i * m + j] += a[(k * n + i) * 20 + l] * b[(k * 20 + l) * m + j];";
    let three_deep = "FOR(i, 0, n) // nest
        FOR(j, 0, m) { T sum = c[i * m + j]; FOR(k, 0, n / 20) FOR(l, 1, m / 10) FOR(p, 0, m / 11) sum -= a[i * 64 + k * 20 + l * 4 + p] * b[(p * 15 + l * 3 + k) * m + j]; c[i * m + j] = sum; }";
    for kernel in [in_a_variable, in_memory, three_deep] {
        check("double", kernel, "", |it| _ = it.optimised("// nest", "Contraction"));
    }
}
