//! What runs before a loop, or in its place, must not do what the original would not.

use docc_integration::check_c;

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
fn a_capped_iteration_from_a_literal_rounds_as_it_does_unrolled() {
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
    check_c(source, &["-O2", "-march=native"]).optimised("// nest", "Parallel");
}
