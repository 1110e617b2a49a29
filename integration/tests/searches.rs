//! Minima and maxima with their companions keep the serial tie-break, NaNs and signed zeros.

use docc_integration::{Taken, check_c, check_cpp};

/// Each is a name, the key's type, and the update of `m`, `at` and `other` by `x`.
const UPDATES: [[&str; 3]; 11] = [
    ["first_least", "double", "if (x < m) m = x, at = i"],
    ["last_greatest", "float", "if (x >= m) m = x, at = i, other = 3 * x"],
    ["plain", "double", "if (m < x) m = x"],
    ["plain_or_equal", "float", "m = x <= m ? x : m"],
    ["macro", "double", "m = m > x ? m : x"],
    ["negated", "float", "if (!(m < x)) m = x, at = i"],
    ["integer", "int", "if (x < m) m = x, at = i, other = labels[i]"],
    ["last_unsigned", "unsigned", "if (x >= m) m = x, at = i, other = labels[i]"],
    ["positive", "float", "if (x < m && x > 0) m = x, at = i"],
    ["non_zero", "double", "if (x != 0 && x >= m) m = x, at = i"],
    ["looked_up", "double", "if (x > m) m = x, at = 100 / (int)(1 + labels[i] % 7)"],
];

#[test]
fn ties_nans_and_zeros() {
    let (mut kernels, mut calls) = (String::new(), String::new());
    for [name, ty, update] in UPDATES {
        kernels += &format!(
            r#"HELPER void {name}(const {ty} *a, const unsigned *labels, {ty} m, int n) {{
                 int at = -1;
                 double other = 7;
                 for (int i = 0; i < n; i++) {{ {ty} x = a[i]; {update}; }} // {name}.
                 printf("{name} %a %d %a\n", (double)m, at, other);
               }}
            "#
        );
        calls += &format!("{name}({ty}s + 1, labels, {ty}s[0], n);");
    }
    let source = format!(
        r#"#include "check.h"
        #include <math.h>
        {kernels}
        double doubles[2001]; float floats[2001]; int ints[2001]; unsigned unsigneds[2001];
        int main(void) {{
          const double values[] = {{0.0, -0.0, 1, -1, NAN, INFINITY, -INFINITY, 2, -2}};
          unsigned *labels = new_words(2001);
          for (int round = 0; round < 300; round++) {{
            int n = 1 + random_word() % (round % 3 ? 40 : 2000), kinds = 2 + round % 8;
            for (int i = 0; i <= n; i++) {{
              floats[i] = doubles[i] = values[random_word() % (random_word() % n < 20 ? kinds : 2)];
              unsigneds[i] = ints[i] = random_word() % kinds - 2;
            }}
            {calls}
          }}
        }}"#
    );
    let checked = check_c(&source, &["-O2"]);
    for [name, ..] in UPDATES {
        checked.optimised(&format!("// {name}."), "Search");
    }
}

#[test]
fn other_spellings() {
    let source = r#"
        #include "check.h"
        #include <algorithm>
        #include <cmath>
        HELPER int by_index(const float *a, int n) {
          int best = 0;
          for (int i = 1; i < n; i++) if (a[i] > a[best]) best = i; // index alone
          return best;
        }
        HELPER long by_pointer(const double *a, int n) {
          const double *best = a, *end = a + n;
          for (const double *p = a; ++p != end;) if (*p < *best) best = p; // pointer alone
          return best - a;
        }
        HELPER double relax(const double *a, double *b, int n) {
          double change = 0;
          for (int i = 1; i < n - 1; i++) // sweep
            for (int j = 1; j < n - 1; j++) {
              b[i * n + j] = 0.5 * (a[(i - 1) * n + j] + a[i * n + j + 1]);
              change = std::max(change, std::abs(b[i * n + j] - a[i * n + j]));
            }
          return change;
        }
        HELPER double peak(const double *a, int n) {
          double most = 0;
          for (int i = 0; i < n; i++) { // running weight
            double weight = 1;
            for (int j = 0; j < n; j++) {
              double x = a[i * n + j] * weight;
              if (x > most) most = x;
              weight *= 0.9;
            }
          }
          return most;
        }
        HELPER double norm(const double *a, int n) {
          double most = 0;
          for (int i = 0; i < n; i++) most = fmax(most, fabs(a[i])); // magnitudes
          return most;
        }
        HELPER void bounds(const double *a, int n, double *low, double *high, int *where) {
          int positive = 0;
          for (int i = 0; i < n; i++) { // several
            if (a[i] < *low) *low = a[i], *where = i;
            if (a[i] > *high) *high = a[i];
            positive += a[i] > 0;
          }
          printf("%a %a %d %d\n", *low, *high, *where, positive);
        }
        int main() {
          int n = opaque(41), where = -1;
          double *a = new_doubles(n * n), *b = new_doubles(n * n), low = 0, high = 0;
          float *f = new_floats(n * n);
          f[900] = f[1500] = 2, a[700] = a[1600] = -2, f[33] = a[33] = NAN;
          printf("%d %d %ld\n", by_index(f, n * n), by_index(f + 33, n), by_pointer(a, n * n));
          printf("%a %a %a\n", relax(a, b, n), norm(a, n * n), peak(a, n));
          bounds(a, n * n, &low, &high, &where);
          REPORT("b", b, n * n);
        }"#;
    let checked = check_cpp(source, &["-O2"]);
    for marker in
        ["// index alone", "// pointer alone", "// sweep", "// several", "// running weight"]
    {
        checked.optimised(marker, "Search");
    }
    checked.optimised("// magnitudes", "Reduction");
}

#[test]
fn only_the_winner_is_looked_up() {
    let source = r#"
        #include "check.h"
        HELPER int nearest(const double *a, int *const *labels, int n) {
          double least = 1e9;
          int label = -1;
          for (int i = 0; i < n; i++) if (a[i] < least) least = a[i], label = *labels[i]; // guarded
          return label;
        }
        HELPER int records(const double *a, int n) {
          double most = -1e9;
          int count = 0;
          for (int i = 0; i < n; i++) if (a[i] > most) most = a[i], count++; // every record
          return count;
        }
        int main(void) {
          int n = opaque(1001), label = 5, **labels = new_zeroed(n, sizeof(int *));
          double *a = new_doubles(n);
          a[0] = -3, labels[0] = &label;
          printf("%d %d\n", nearest(a, labels, n), records(a, n));
        }"#;
    check_c(source, &["-O2"])
        .optimised("// guarded", "Search")
        .took("// every record", Taken::Neither);
}
