//! Values that outlive a loop: integers fold on threads, and floats only where the user allows it.

use docc_integration::{Taken, check_c};

/// A name, the accumulator's type, its first value, and the update of `r` by the word `x`.
type Fold = [&'static str; 4];

fn assert_all_reduce(folds: &[Fold]) {
    let (mut kernels, mut calls) = (String::new(), String::new());
    for [name, ty, first, update] in folds {
        kernels += &format!(
            "HELPER {ty} fold_{name}(const uint32_t *a, int n) {{
               {ty} r = {first};
               for (int i = 0; i < n; i++) {{ uint32_t x = a[i]; {update}; }} // {name}.
               return r;
             }}\n"
        );
        // Fewer iterations than threads leave some partial results untouched.
        for n in [2, 11, 1001] {
            calls +=
                &format!(r#"printf("{name} %lld\n", (long long)fold_{name}(a, opaque({n})));"#);
        }
    }
    let source = format!(
        "#include \"check.h\"\n{kernels}int main(void) {{ uint32_t *a = new_words(1001); {calls} }}"
    );
    let checked = check_c(&source, &["-O2"]);
    for [name, ..] in folds {
        checked.optimised(&format!("// {name}."), "Reduction");
    }
}

#[test]
fn each_integer_operator() {
    assert_all_reduce(&[
        ["add", "long", "7", "r += (int)x"],
        ["subtract", "unsigned", "7", "r -= x"],
        ["multiply", "uint64_t", "3", "r *= x | 1"],
        ["and", "unsigned", "~2u", "r &= ~(1u << x % 23)"],
        ["or", "unsigned", "1u << 30", "r |= 1u << x % 23"],
        ["xor", "unsigned", "5", "r ^= x"],
        ["min", "int", "INT32_MAX", "if ((int)(x / 2) < r) r = x / 2"],
        ["max", "int", "INT32_MIN", "r = -(int)(x / 2) > r ? -(int)(x / 2) : r"],
        ["unsigned_min", "unsigned", "~0u", "r = x < r ? x : r"],
        ["unsigned_max", "unsigned", "0", "if (x > r) r = x"],
        ["count", "int", "1", "if (x % 3 == 0) r++"],
    ]);
}

#[test]
fn narrow_sums_and_products() {
    assert_all_reduce(&[
        ["byte_sum", "uint8_t", "9", "r += x"],
        ["short_sum", "int16_t", "-9", "r += (int8_t)x"],
        ["byte_product", "uint8_t", "3", "r *= (uint8_t)x | 1"],
        ["byte_xor", "int8_t", "1", "r ^= x"],
    ]);
}

#[test]
fn narrow_extrema() {
    assert_all_reduce(&[
        ["byte_max", "uint8_t", "0", "if ((uint8_t)x > r) r = x"],
        ["short_min", "int16_t", "INT16_MAX", "r = (int16_t)x < r ? (int16_t)x : r"],
    ]);
}

#[test]
fn booleans() {
    assert_all_reduce(&[
        ["any", "_Bool", "0", "r |= x % 500 == 0"],
        ["all", "_Bool", "1", "r &= x % 500 != 0"],
    ]);
}

#[test]
fn accumulators_in_memory() {
    let source = r#"
        #include "check.h"
        struct totals { unsigned sum, bits; };
        long hits = 5;
        HELPER void add(unsigned *total, const unsigned *a, int n) {
          for (int i = 0; i < n; i++) *total += a[i]; // pointer
        }
        HELPER void add_to_itself(unsigned *total, const unsigned *a, int n) {
          for (int i = 0; i < n; i++) *total += a[i]; // inside its input
        }
        HELPER void summarise(struct totals *totals, const unsigned *a, int n) {
          for (int i = 0; i < n; i++) totals->sum += a[i], totals->bits ^= a[i]; // fields
        }
        HELPER void count(const unsigned *a, int n) {
          for (int i = 0; i < n; i++) if (a[i] % 3 == 0) hits++; // global counter
        }
        int main(void) {
          int n = opaque(1001);
          unsigned *a = new_words(n), total = 7;
          struct totals totals = {1, 2};
          add(&total, a, n);
          add_to_itself(a + n / 2, a, n);
          summarise(&totals, a, n);
          count(a, n);
          printf("%u %u %u %u %ld\n", total, a[n / 2], totals.sum, totals.bits, hits);
        }"#;
    check_c(source, &["-O2"])
        .optimised("// pointer", "Reduction")
        .took("// inside its input", Taken::Original)
        .optimised("// fields", "Reduction")
        .optimised("// global counter", "Reduction");
}

#[test]
fn last_values() {
    let source = r#"
        #include "check.h"
        HELPER double last(double *a, int n) {
          double t = -1;
          for (int i = 0; i < n; i++) t = a[i] / 3, a[i] = t + i; // always
          return t;
        }
        HELPER int last_above(const double *a, int n, double limit) {
          int at = -1;
          for (int i = 0; i < n; i++) if (a[i] > limit) at = i; // sometimes
          return at;
        }
        HELPER int stop(double *a, int n) {
          int i;
          for (i = 0; i < n; i += 3) a[i] *= 3; // counter
          return i;
        }
        int main(void) {
          int n = opaque(1001);
          double *a = new_doubles(n);
          a[3] = 5, a[n / 2] = 3;
          printf("%d\n", last_above(a, n, opaque_double(0.9)));
          printf("%d\n", last_above(a, n, opaque_double(2)));
          printf("%d\n", last_above(a, n, opaque_double(4)));
          printf("%d\n", last_above(a, n, opaque_double(6)));
          printf("%a\n", last(a, n));
          printf("%a\n", last(a, opaque(2)));
          printf("%d\n", stop(a, n));
          REPORT("a", a, n);
        }"#;
    check_c(source, &["-O2"])
        .optimised("// always", "Parallel")
        .optimised("// sometimes", "Parallel")
        .optimised("// counter", "Parallel");
}

/// No order of these terms rounds, so even a reassociated result must match.
const FLOAT_FOLDS: &str = r#"
    #include "check.h"
    HELPER double sum(const double *a, int n) {
      double total = 0.5;
      for (int i = 0; i < n; i++) total += a[i]; // sum
      return total;
    }
    HELPER double dot(const double *a, const double *b, int n) {
      double total = 0;
      for (int i = 0; i < n; i++) total += a[i] * b[i]; // dot
      return total;
    }
    HELPER float product(const double *a, int n) {
      float total = 3;
      for (int i = 0; i < n; i++) total *= a[i] > 60 ? 2.0f : -1.0f; // product
      return total;
    }
    int main(void) {
      int n = opaque(1001);
      double *a = new_doubles(n);
      for (int i = 0; i < n; i++) a[i] = random_word() % 256 / 4.0;
      printf("%a %a %a\n", sum(a, n), dot(a, a + 1, n - 1), product(a, n));
    }"#;
const FLOAT_MARKERS: [&str; 3] = ["// sum", "// dot", "// product"];

#[test]
fn floating_point_keeps_its_order() {
    let checked = check_c(FLOAT_FOLDS, &["-O2"]);
    for marker in FLOAT_MARKERS {
        checked.remark(marker, "OrderedSum").took(marker, Taken::Neither);
    }
}

#[test]
fn floating_point_is_reordered_on_request() {
    let checked = check_c(FLOAT_FOLDS, &["-O2", "-fassociative-math", "-fno-signed-zeros"]);
    for marker in FLOAT_MARKERS {
        checked.optimised(marker, "Reduction");
    }
}
