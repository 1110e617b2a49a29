//! Bookkeeping loops are set aside at a glance, and the loops that only look like them are not.

use std::sync::LazyLock;

use docc_integration::{Checked, check_c, check_cpp};

/// It has no function `main`, like a library's file.
static LOOPS: LazyLock<Checked> = LazyLock::new(|| {
    let source = r#"
        #include "check.h"
        struct coder { long used; int counts[300]; int window[9000]; };
        struct open { int length; struct { int kind; int items[2]; } tail; };
        int table[400], rows[30][300];

        HELPER void global(int n) { for (int i = 0; i < n; i++) table[i] += i; } // short global
        HELPER void field(struct coder *c, int n) { for (int i = 1; i <= n; i++) c->counts[i - 1] ^= i; } // short field
        HELPER void limit(int *a, unsigned i) { for (; i < 256; i++) a[i] *= 3; } // short limit
        HELPER void passed(int *a, int *end) { while (a != end) *a++ += 5; } // short in every call

        HELPER void mixed(int *a, int n) { for (int i = 0; i < n; i++) a[i] += 7; } // long in one call
        HELPER void wide(struct coder *c, int n) { for (int i = 0; i < n; i++) c->window[i] += i; } // long field
        HELPER void flat(int n) { for (int i = 0, *p = &rows[0][0]; i < n; i++) p[i] -= i; } // all the rows
        HELPER void trailing(struct open *o, int n) { for (int i = 0; i < n; i++) o->tail.items[i] += i; } // open end
        HELPER void negative(int *a, int i) { for (; i < 256; i++) a[i] *= 3; } // from far below
        HELPER void sometimes(int *restrict a, int n) {
          for (int i = 0; i < n; i++) a[i] += i < 400 ? table[i] : 1; // only at first
        }
        HELPER void floats(int n) {
          for (int i = 0; i < n; i++) table[i] = (int)(table[i] * 0.5); // short but numeric
        }

        HELPER void decode(const uint8_t *in, const uint8_t *end, uint8_t *out) {
          while (in < end) { // steps unevenly
            int length = *in++ & 7;
            for (int i = 0; i < length; i++) out[i] = in[i]; // copies a run
            in += length, out += length;
          }
        }
        HELPER void chunks(const uint8_t *in, const uint8_t *end, int *restrict bins) {
          while (in < end) {
            int length = *in++;
            for (int i = 0; i < length; i++) bins[in[i]]++; // works on a run
            in += length;
          }
        }
        HELPER void settle(int *a, const int *b, int n, unsigned rounds) {
          while (rounds /= 2)
            for (int i = 0; i < n; i++) a[2 * i] = b[i]; // copies it all
        }

        static int square(int x) { return x * x; }
        static void apply(int *a, int n, int (*f)(int)) { for (int i = 0; i < n; i++) a[i] = f(a[i]) & 255; } // callback
        HELPER void caller(int *a, int n) {
          while (a[0] != 1) apply(a, n, square), a[0] /= 2, a[0] |= 1;
        }

        int run(void), main(void) __attribute__((alias("run")));
        int run(void) {
          int n = opaque(5000), few = opaque(300), *a = (int *)new_words(12000), *b = (int *)new_words(n);
          uint8_t *bytes = (uint8_t *)new_words(n);
          struct coder *c = calloc(1, sizeof *c);
          struct open *o = calloc(2, 4 * n);
          for (int i = 0; i < 12000; i++) a[i] &= 0xffff;
          global(few), field(c, few), limit(a, few - 290), passed(table, table + few);
          passed(c->counts, c->counts + few), mixed(table, few), mixed(a, n), wide(c, n), flat(n);
          trailing(o, n), negative(a + n, -n), sometimes(a, n), floats(few);
          report("tables", table, sizeof table), report("rows", rows, sizeof rows);
          report("coder", c, sizeof *c), report("open", o, 8 * n), report("a", a, 48000);
          chunks(bytes, bytes + n, table), report("bins", table, sizeof table);
          settle(a, b, n, opaque(4)), report("settled", a, 48000);
          decode(bytes, bytes + n, (uint8_t *)a), report("decoded", a, 48000);
          a[0] = 16, caller(a, n), report("applied", a, 48000);
        }"#;
    check_c(source, &["-O2"])
});

#[test]
fn short_loops_get_no_region() {
    for marker in ["// short global", "// short field", "// short limit", "// short in every call"]
    {
        LOOPS.remark(marker, "TooSmall");
    }
}

#[test]
fn a_whole_program_keeps_its_short_loops() {
    let source = r#"
        #include "check.h"
        int table[64];
        int main(void) {
          for (int i = 0, n = opaque(64); i < n; i++) table[i] = i * i / 3; // tried out
          report("table", table, sizeof table);
        }"#;
    check_c(source, &["-O2"]).optimised("// tried out", "Parallel");
}

#[test]
fn loops_that_may_be_long_keep_theirs() {
    let markers = [
        "// long in one call",
        "// long field",
        "// all the rows",
        "// open end",
        "// from far below",
        "// only at first",
        "// short but numeric",
    ];
    for marker in markers {
        LOOPS.optimised(marker, "Parallel");
    }
}

#[test]
fn a_decoder_is_left_whole() {
    LOOPS.remark("// steps unevenly", "NotCounted");
    LOOPS.remark("// copies a run", "TooSmall");
    LOOPS.optimised("// works on a run", "Histogram");
    LOOPS.optimised("// copies it all", "Parallel");
}

#[test]
fn a_callback_is_inlined_even_for_an_uncounted_loop() {
    LOOPS.optimised("// callback", "Parallel");
}

#[test]
fn counters_behind_calls_and_branches_are_seen() {
    let source = r#"
        #include "check.h"
        #include <vector>
        static int next(int i) { return i + 2; }
        HELPER void range(std::vector<int> &v) { for (int &x : v) x ^= 5; } // range
        HELPER void nested(std::vector<std::vector<int>> &a) {
          for (auto &row : a) for (int &x : row) x ^= 4; // nested
        }
        HELPER void called(int *a, int n) { for (int i = 0; i < n; i = next(i)) a[i] ^= 6; } // called
        HELPER void both(int *a, int n, int m) { for (int i = 0; i < n && i < m; i++) a[i] ^= 7; } // both
        HELPER void strided(int *a, int n, int by) { for (int i = 0; i < n; i += by) a[i] ^= 8; } // strided
        int main() {
          int n = opaque(5000);
          std::vector<int> v(n, 3);
          range(v), called(v.data(), n), both(v.data(), n, n - 9), strided(v.data(), n, opaque(3));
          std::vector<std::vector<int>> a(9, v);
          nested(a), v = a[8];
          report("v", v.data(), 4 * n);
        }"#;
    let checked = check_cpp(source, &["-O2"]);
    for marker in ["// range", "// nested", "// called", "// both", "// strided"] {
        checked.optimised(marker, "Parallel");
    }
}

#[test]
fn only_calls_that_must_stay_opaque_set_a_loop_aside() {
    let source = r#"
        #include "check.h"
        static void note(int x) { if (x == 12345) printf("%d\n", x); }
        static int logged(int x) { return note(x), x ^ 1; }
        static int quiet(int x, int verbose) { if (verbose) printf("%d\n", x); return x ^ 2; }
        static int passed_on(int x, int verbose) { return quiet(x, verbose) + 1; }
        static int masked(int x, int flags) { if (flags & 4) puts("masked"); return x ^ 5; }
        static const struct { int verbose; } options;
        static double third(double x, const int *verbose) { if (*verbose) puts("third"); return x / 3; }
        static void cell(int *a) { *a = third(*a, &options.verbose); }
        static void die(void) { puts("bad"); exit(1); }
        static int checked(int x, int n) { if (n < 0) printf("%d is ", n), die(); return x ^ 3; }
        HELPER void all(int *a, int n, int m) {
          for (int i = 0; i < n; i++) a[i] = logged(a[i]); // logged
          for (int i = 0; i < n; i++) a[i] = quiet(a[i], 0); // quiet
          report("a", a, 4 * n);
          for (int i = 0; i < n; i++) a[i] = checked(a[i], m); // checked
          for (int i = 0; i < n; i++) a[i] = passed_on(a[i], 0); // passed on
          report("a", a, 4 * n);
          for (int i = 0; i < n; i++) a[i] = masked(a[i], 1); // masked
          report("a", a, 4 * n);
          for (int i = 0; i < n; i++) cell(a + i); // floats
          for (int i = 0; i < n; i++) { if (m < 0) { if (n > 9) puts("large"); die(); } a[i] ^= 6; } // dying
        }
        int main(void) {
          int n = opaque(5000), *a = (int *)new_words(n);
          all(a, n, opaque(1)), report("a", a, 4 * n);
        }"#;
    check_c(source, &["-O2"])
        .says("// logged", "`logged`, which in turn calls `printf`")
        .optimised("// quiet", "Parallel")
        .optimised("// checked", "Parallel")
        .optimised("// passed on", "Parallel")
        .optimised("// masked", "Parallel")
        .optimised("// floats", "Parallel")
        .optimised("// dying", "Parallel");
}
