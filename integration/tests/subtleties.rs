//! Defined programs on which a plausible step of the analysis is wrong.

use docc_integration::{Compiler, Language, Source, Taken, check_c, check_cpp};

const NATIVE: &[&str] = &["-O3", "-march=native"];

#[test]
fn a_loop_may_store_one_type_over_another_that_it_has_read() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) void narrow(void *p, long n) {
          double *d = p; float *f = p;
          for (long i = 0; i < n; i++) f[i] = (float)d[i]; // one base
        }
        __attribute__((noinline)) void convert(float *f, const double *d, long n) {
          for (long i = 0; i < n; i++) f[i] = (float)d[i]; // two bases
        }
        int main(void) {
          long n = opaque(100000);
          double *a = new_doubles(n), *b = new_doubles(n);
          narrow(a, n);
          convert((float *)b, b, n);
          report("a", a, 4 * n); report("b", b, 4 * n);
        }"#;
    check_c(source, &["-O2"])
        .remark("// one base", "CarriedDependence")
        .fell_back("// two bases", "overlap");
}

#[test]
fn an_address_may_have_its_top_bit_set() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) void below(int *a, const void *limit, int n) {
          for (int i = 0; i < n; i++) if ((uintptr_t)(a + i) < (uintptr_t)limit) a[i] = i; // branch
        }
        __attribute__((noinline)) void until(int *a, const void *limit, int n) {
          for (int i = 0; i < n && (uintptr_t)(a + i) < (uintptr_t)limit; i++) a[i] += i;
        }
        int main(void) {
          int n = opaque(10000), *a = new_zeroed(n, sizeof *a);
          void *volatile no_limit = (void *)-1;
          below(a, no_limit, n);
          until(a, no_limit, n);
          REPORT("a", a, n);
        }"#;
    check_c(source, &["-O2"]).remark("// branch", "Parallel");
}

#[test]
fn the_guard_does_not_use_a_value_that_the_loop_replaces_first() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) void follow(int **slot, int **view, int *length, double *out, int n) {
          for (int i = 0; i < n; i++) { slot[i] = length; for (int j = 0; j < **view; j++) out[i] += j; } // pointer
        }
        __attribute__((noinline)) void divide(int *a, const int *by, double *out, int x, int n) {
          for (int i = 0; i < n; i++) { a[i] = i + 1; for (int j = 0; j < x / *by; j++) out[i] += j; } // divisor
        }
        int main(void) {
          int n = opaque(10), length = 3, **slots = new_zeroed(n, sizeof *slots), *a = new_zeroed(n, sizeof *a);
          double *out = new_doubles(n);
          follow(slots, slots + opaque(0), &length, out, n);
          divide(a, a + opaque(0), out, opaque(7), n);
          REPORT("out", out, n);
        }"#;
    check_c(source, &["-O2"]).fell_back("// pointer", "overlap").fell_back("// divisor", "overlap");
}

#[test]
fn a_local_array_whose_address_is_stored_is_not_private() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) void through(double *restrict out, const double *restrict in, double **restrict at, int n, int m) {
          for (int i = 1; i < n; i++) { // outer
            double t[64];
            for (int j = 0; j < m; j++) at[i * 64 + j] = t + j;
            for (int j = 0; j < m; j++) t[j] = in[i] + j;
            for (int j = 0; j < m; j++) out[i * 64 + j] = out[(i - 1) * 64 + j] + *at[i * 64 + j];
          }
        }
        int main(void) {
          int n = opaque(100);
          double *out = new_doubles(64 * n), *in = new_doubles(n);
          through(out, in, new_zeroed(64 * n, sizeof(double *)), n, opaque(64));
          REPORT("out", out, 64 * n);
        }"#;
    assert!(check_c(source, &["-O2"]).profile_at("// outer").is_empty());
}

#[test]
fn a_small_table_is_folded_once_its_loop_is_unrolled() {
    let source = r#"#include "check.h"
        static double shared[3] = {0.1, 0.7, 0.3};
        __attribute__((noinline)) void add(double *restrict out, const double *restrict x, int n) {
          double own[3] = {0.1, 0.7, 0.3};
          for (int i = 0; i < n; i++) // local
            for (int k = 0; k < 3; k++) out[3 * i + k] = x[3 * i + k] + own[k] * 0.37;
          for (int i = 0; i < n; i++) // static
            for (int k = 0; k < 3; k++) out[3 * i + k] += shared[k] * 0.41;
        }
        int main(void) {
          int n = opaque(10000);
          double *out = new_doubles(3 * n);
          add(out, new_doubles(3 * n), n);
          REPORT("out", out, 3 * n);
        }"#;
    check_c(source, NATIVE)
        .remark("// local", "FoldedConstants")
        .remark("// static", "FoldedConstants");
}

#[test]
fn a_loop_is_unrolled_by_the_most_that_its_data_allows() {
    let source = r#"#include "check.h"
        HELPER void run(int n, const float *restrict x, const uint8_t *restrict b, float *restrict y) {
          for (int i = 0; i < n; i++) { // outer
            float p = x[i];
            for (long k = 0; k < 1 + b[i] % 8; k++) {
              float q = p / (2 + p * p) + 3;
              p = q / (2 + q * q) + k * 0.1f;
            }
            y[i] = p;
          }
        }
        int main(void) {
          int n = opaque(9000);
          float *y = new_floats(n);
          run(n, new_floats(n), (uint8_t *)new_words(n), y);
          REPORT("y", y, n);
        }"#;
    check_c(source, NATIVE).remark("// outer", "FoldedConstants");
}

#[test]
fn a_vector_library_would_show_which_iterations_were_vectorised() {
    let source = r#"#include "check.h"
        #include <math.h>
        __attribute__((noinline)) void waves(int n, double a[n][n]) {
          for (int j = 0; j < n; j++) // columns
            for (int i = 0; i < n; i++) a[i][j] = sin(a[i][j]);
        }
        int main(void) { int n = opaque(101); double *a = new_doubles(n * n); waves(n, (void *)a); REPORT("a", a, n * n); }"#;
    check_c(source, &["-O2", "-fno-math-errno", "-fveclib=libmvec"]).says("// columns", "-fveclib");
}

#[test]
fn a_program_may_define_library_functions_itself() {
    let source = r#"int printf(const char *, ...);
        __attribute__((noinline)) void *memset(void *p, int c, unsigned long n) {
          for (unsigned long i = 0; i < n; i++) ((char *)p)[i] = c; // own memset
          return p;
        }
        static char bytes[1 << 20];
        int main(int count, char **) { memset(bytes, count, (unsigned long)count << 20); printf("%d\n", bytes[12345]); }"#;
    check_c(source, &["-O2", "-std=c23"]).says("// own memset", "library function");
}

#[test]
fn a_function_is_not_maths_just_by_its_name() {
    let source = r#"int printf(const char *, ...);
        void logf(const char *format, int value);
        void print_line(const char *format, int value) { printf(format, value); }
        int main(int count, char **) {
          for (int i = 0; i < 1000 * count; i++) logf("%d\n", i); // logging
        }"#;
    check_c(source, &["-O2", "-std=c23", "-w", "-Wl,--defsym=logf=print_line"])
        .remark("// logging", "OpaqueCall");
}

#[test]
fn odd_loops_are_refused_without_an_internal_error() {
    let deep_do_loops: String = (0..14).map(|d| format!("int i{d} = 0; do {{ ")).collect();
    let their_tests: String = (0..14).rev().map(|d| format!("}} while (++i{d} < n); ")).collect();
    let source = format!(
        r#"typedef float v4 __attribute__((ext_vector_type(4)));
        v4 latest(v4 *a, int *k, int n) {{
          v4 r = 0;
          for (int i = 0; i < n; i++) {{ v4 t = r; if (k[i] & 1) {{ t = a[i]; k[i] = 3; }} r = a[i] > 1.f ? t : r; }} // lanes
          return r;
        }}
        void cube(int *a, unsigned long n) {{
          int k = 0;
          for (unsigned long i = 1ul << 50; i * i * i != n; i += 2) a[k++] = 1; // huge
        }}
        void deep(int *a, int n) {{ {deep_do_loops} a[i0 + i13] += i7; {their_tests} }} // deep
        int main() {{}}"#
    );
    let checked = check_cpp(&source, &["-O2"]);
    checked
        .remark("// lanes", "CarriedScalar")
        .remark("// huge", "TooComplex")
        .remark("// deep", "NotCounted");
}

#[test]
fn generated_frames_do_not_trip_the_users_size_warning() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) long total(const uint32_t *a, int n) {
          long sum = 0;
          for (int i = 0; i < n; i++) sum += a[i]; // sum
          return sum;
        }
        int main(void) { int n = opaque(1000); printf("%ld\n", total(new_words(n), n)); }"#;
    check_c(source, &["-O2", "-Wframe-larger-than=1024", "-Werror"])
        .optimised("// sum", "Reduction");
}

#[test]
fn a_callee_with_fewer_features_keeps_its_roundings() {
    let source = format!(
        r#"#include "check.h"
        double long_chain(double x, double y) {{ {} return x; }}
        __attribute__((target("avx2,fma"), noinline)) void apply(int n, double *a, double *b) {{
          for (int i = 0; i < n; i++) b[i] = long_chain(a[i], b[i]); // apply
        }}
        int main(void) {{
          double *a = new_doubles(301), *b = new_doubles(301);
          if (__builtin_cpu_supports("fma")) apply(opaque(301), a, b);
          REPORT("b", b, 301);
        }}"#,
        "x = x * y + y; y = -y; ".repeat(150)
    );
    check_c(&source, &["-O2"]).remark("// apply", "OpaqueCall");
}

#[test]
fn clang_folds_the_zeros_of_an_array_that_is_not_yet_written() {
    let source = r#"#include "check.h"
        __attribute__((noinline)) void shift(int n, double *restrict x, double *restrict y) {
          int *level = calloc(n, sizeof(int));
          for (int i = 0; i < n; i++) x[i] += (level[i] + 7) * 0.1; // zeros
          level[opaque(3)] = 1;
          for (int i = 0; i < n; i++) y[i] += (level[i] + 7) * 0.1; // written
          free(level);
        }
        int main(void) {
          double *x = new_doubles(5000), *y = new_doubles(5000);
          shift(opaque(5000), x, y);
          REPORT("x", x, 5000);
          REPORT("y", y, 5000);
        }"#;
    check_c(source, &["-O2", "-march=native"])
        .says("// zeros", "only zeros")
        .optimised("// written", "Parallel");
}

/// LLVM's vectoriser gives such a quotient to the other lanes only if the first takes the branch.
#[test]
fn an_invariant_division_under_a_branch_reaches_every_lane() {
    let source = r#"#include "check.h"
        #include <limits.h>
        #define KERNEL(name, type, index) \
          __attribute__((noinline)) void name(long n, type i, type m, long ld, const double *restrict a, \
                                              const double *restrict b, double *restrict out) { \
            for (long k = 0; k < n; k++) out[k] = a[k] <= a[k + 1] ? a[k] : b[(index) * ld + k]; \
          }
        KERNEL(remainder_of, unsigned long, i % m)
        KERNEL(chained, long, (i / m + 5) % m)
        int main(void) {
          double *a = new_doubles(1000), *b = new_doubles(9000), *out = new_doubles(1000);
          remainder_of(opaque(998), opaque(10), opaque(7), opaque(1000), a, b, out);
          for (int k = 0; k < 998; k += opaque(1))
            if (out[k] != (a[k] <= a[k + 1] ? a[k] : b[3000 + k])) return 1;
          chained(opaque(998), opaque(10), opaque(7), opaque(1000), a, b, out);
          REPORT("chained", out, 998);
          double *level = new_zeroed(1000, sizeof(double));
          remainder_of(opaque(998), opaque(10), opaque(0), opaque(1000), level, b, out);
          chained(opaque(998), LONG_MIN + opaque(0), opaque(-1), opaque(1000), level, b, out);
          REPORT("never divides", out, 998);
        }"#;
    // clang's own build has the fault too when it vectorises.
    let source = Source::new(Language::C, source).unwrap();
    let expected = Compiler::Clang.build(&source, &["-O1"]).unwrap().run().output().unwrap();
    let expected = expected.succeeded().unwrap();
    for linking in ["-fno-lto", "-flto", "-flto=thin"] {
        let flags = ["-O3", "-march=native", "-fuse-ld=lld-22", linking];
        let built = Compiler::Docc.build_with_remarks(&source, &flags).unwrap();
        let found = built.run().any_size().profiled().output().unwrap();
        found.same_as(&expected).unwrap();
        let profile = found.profile().unwrap();
        for name in ["remainder_of", "chained"] {
            let own = || profile.iter().filter(|one| one.function == name);
            assert_ne!(Taken::of(own()), Taken::Original);
            assert!(own().next().is_some(), "{profile:?}");
        }
    }
}
