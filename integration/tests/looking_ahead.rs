//! What runs before a loop, or in its place, must not do what the original would not.

use docc_integration::{Taken, check_c};

#[test]
fn an_empty_row_loads_no_offset() {
    let source = r#"#include "check.h"
        #include <sys/mman.h>
        HELPER void shift(int h, int w, const int *restrict by, const float *restrict x, float *restrict y) {
          for (int r = 0; r < h; r++) // rows
            for (int c = 0; c < h - 1 - r; c++) {
              int j = c + by[r];
              y[r * h + c] = j >= 0 && j < w ? x[j] : 0;
            }
        }
        int main(void) {
          char *pages = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
          mprotect(pages + 4096, 4096, PROT_NONE);
          int h = opaque(300), *by = (int *)(pages + 4096) - (h - 1);
          for (int r = 0; r < h - 1; r++) by[r] = random_word() % 11 - 5;
          float *y = new_floats(h * h);
          shift(h, opaque(200), by, new_floats(200), y);
          REPORT("y", y, h * h);
        }"#;
    check_c(source, &["-O2"]).optimised("// rows", "Parallel").says("// rows", "boundary tests");
}

#[test]
fn an_inspection_leaves_errno_as_it_was() {
    let source = r#"#include "check.h"
        #include <errno.h>
        #include <math.h>
        HELPER void kernel(int n, const double *restrict x, double *restrict y, int *restrict seen, const int *e) {
          for (int i = 0; i < n; i++) { // nest
            seen[i] = *e;
            double v = log(x[i]);
            if (v > 100) abort();
            y[i] = v * exp(v) + sin(v) * cos(v) + tan(v) + exp(v + 1) + sin(v + 1);
          }
        }
        int main(void) {
          int n = opaque(999), *seen = new_zeroed(n, sizeof(int));
          double *x = new_doubles(n);
          for (int i = 0; i < n; i++) x[i] = i == 500 ? -1 : 2;
          errno = 0;
          kernel(n, x, new_doubles(n), seen, &errno);
          REPORT("seen", seen, n);
        }"#;
    check_c(source, &["-O2"]).fell_back("// nest", "arrays overlap");
}

#[test]
fn a_capped_iteration_from_a_literal_is_left_for_clang_to_unroll() {
    let source = r#"#include "check.h"
        #include <math.h>
        HELPER void roots(int n, const float *restrict x, float *restrict y) {
          for (int i = 0; i < n; i++) { // nest
            float z = 0.3f, c = fabsf(x[i]);
            for (int k = 0; k < 8; k++) {
              float f = z * z - c;
              if (fabsf(f) < 1e-3f) break;
              z -= f / (2 * z);
            }
            y[i] = z;
          }
        }
        int main(void) {
          int n = opaque(9999);
          float *y = new_floats(n);
          roots(n, new_floats(n), y);
          REPORT("y", y, n);
        }"#;
    let checked = check_c(source, &["-O2", "-march=native"]);
    match is_x86_feature_detected!("fma") {
        true => checked.remark("// nest", "FoldedConstants"),
        false => checked.optimised("// nest", "Parallel"),
    };
}

#[test]
fn a_promise_does_not_pass_to_an_inner_loop() {
    let source = r#"#include "check.h"
        HELPER void count(int n, int m, long *h, const uint32_t *at) {
          int i = 0;
        #pragma clang loop vectorize(assume_safety)
          do { // rows
            for (int j = 0; j < m; j++) h[4 * i + at[j] % 4] += j;
          } while (++i < n);
        }
        int main(void) {
          long *h = new_zeroed(32, sizeof *h);
          count(opaque(8), opaque(400000), h, new_words(400000));
          REPORT("h", h, 32);
        }"#;
    let checked = check_c(source, &["-O2"]);
    assert!(!checked.remarks.iter().any(|remark| remark.sentence.contains("its author says")));
}

#[test]
fn a_promise_leaves_a_sum_in_memory_to_clang() {
    let source = r#"#include "check.h"
        HELPER void add(int n, const double *a, double *sum) {
        #pragma clang loop vectorize(assume_safety)
          for (int i = 0; i < n; i++) // sum
            sum[1] += a[i] / (1 + a[i] * a[i]) / (3 + a[i]) / (5 - a[i]) / (7 + a[i]);
        }
        int main(void) {
          double sum[2] = {0, 0};
          add(opaque(50000), new_doubles(50000), sum);
          REPORT("sum", sum, 2);
        }"#;
    check_c(source, &["-O2"]).remark("// sum", "UserTuned");
}

#[test]
fn calloc_still_fails_for_two_negative_sizes() {
    let source = r#"#include "check.h"
        HELPER void kernel(int n, int r, int c, int *out) {
          for (int i = 0; i < n; i++) { // nest
            char *t = calloc(r, c);
            if (!t) { out[i] = -1; continue; }
            for (int j = 0; j < r * c; j++) t[j * j % (r * c)] += i;
            out[i] = t[0];
            free(t);
          }
        }
        int main(void) {
          int *out = (int *)new_words(500);
          kernel(opaque(500), opaque(-8), opaque(-40), out);
          REPORT("out", out, 500);
        }"#;
    check_c(source, &["-O2"]).says("// nest", "two sizes are both variables");
}

#[test]
fn a_pointer_that_is_loaded_under_a_branch_is_found_by_a_witness() {
    let source = r#"#include "check.h"
        struct Image { float *pixels; };
        __attribute__((noinline)) void kernel(int n, const float *a, struct Image *image) {
          for (int i = 0; i < n; i++) // nest
            if (a[i] > 0) image->pixels[i] = a[i] / 3;
        }
        int main(void) {
          int n = opaque(5000);
          struct Image image = {new_floats(n)};
          float *a = new_floats(n);
          a[0] = 1;
          kernel(n, a, &image);
          kernel(n, new_zeroed(n, sizeof(float)), NULL);
          REPORT("pixels", image.pixels, n);
        }"#;
    check_c(source, &["-O2"]).remark("// nest", "Parallel").took("// nest", Taken::Both);
}

#[test]
fn a_witness_may_stop_in_the_test_of_an_inner_loop() {
    let source = r#"#include "check.h"
        struct All { int n, steps; float *x, *y, **rows; unsigned *start, *out; };
        __attribute__((noinline)) void kernel(struct All *a) {
          for (int t = 0; t < a->steps; t++) {
            for (size_t i = 0; i < (size_t)a->n; i++) { // rows
              float v = a->x[i], *row = a->rows[i];
              for (int k = 0; k < (int)a->start[i + 1] - (int)a->start[i]; k++) v += row[k] / (k + 1);
              if (v < .3f) a->y[i] = v; else a->out[i] = i;
            }
            float norm = 1;
            for (int i = 0; i < a->n; i++) norm += a->y[i] * a->y[i];
            for (int i = 0; i < a->n; i++) a->x[i] = a->y[i] / norm; // scale
            if (a->n > 0 && a->y[0] > 1) break;
          }
        }
        int main(void) {
          int n = opaque(500);
          struct All a = {n, 3, new_floats(n), new_floats(n), malloc(8 * n), new_words(n + 1), new_words(n)};
          for (int i = 0; i <= n; i++) a.start[i] = 5 * i;
          for (int i = 0; i < n; i++) a.rows[i] = new_floats(5);
          kernel(&a);
          REPORT("x", a.x, n), REPORT("out", a.out, n);
        }"#;
    check_c(source, &["-O2"]).optimised("// scale", "Parallel");
}
