//! Loops that compute on threads what they accumulate in order.

use docc_integration::{Taken, check_c};

const FLAGS: &[&str] = &["-O2", "-march=native"];

#[test]
fn sums_behind_calls() {
    let source = r#"
        #include "check.h"
        #include <math.h>
        HELPER double integrate(int n, double h) {
          double sum = 0.25;
          for (int i = 0; i < n; i++) sum += exp(-i * h) * sin(i * h); // quadrature
          return sum;
        }
        HELPER void entropy(const float *p, int n, float *total, int *used) {
          for (int i = 0; i < n; i++) if (p[i] > 0) *total -= p[i] * logf(p[i]), ++*used; // in memory
        }
        HELPER double smooth(const double *a, double *out, int n) {
          double level = 0;
          for (int i = 0; i < n; i++) out[i] = level = 0.9 * level + tanh(a[i]); // filter
          return level;
        }
        HELPER double loss(const double *x, const double *w, double *gradient, int n, int width) {
          double total = 0;
          for (int s = 0; s < n; s++) { // samples
            double z = 0;
            for (int d = 0; d < width; d++) z += w[d] * x[s * width + d];
            double p = 1 / (1 + exp(-z));
            total -= log(p);
            gradient[s % 3] += p;
          }
          return total;
        }
        int main(void) {
          double *a = new_doubles(60000), *out = new_doubles(60000);
          float total = 3, *p = new_floats(60000);
          int used = 0;
          for (int n = opaque(2); n < 60000; n *= 29) {
            printf("%a %a\n", integrate(n + 3000, opaque_double(1e-3)), smooth(a, out, n));
            entropy(p, n, &total, &used);
            printf("%a %d %a\n", total, used, loss(a, a + 5, out, n / 20 + 2, opaque(17)));
            REPORT("out", out, 60000);
          }
        }"#;
    let checked = check_c(source, FLAGS);
    for marker in ["// quadrature", "// in memory", "// filter", "// samples"] {
        checked.optimised(marker, "Accumulation");
    }
}

#[test]
fn recurrences_that_feed_the_body() {
    let source = r#"
        #include "check.h"
        #include <math.h>
        HELPER double sample(int n) {
          double sum = 0, squares = 0;
          for (int i = 0; i < n; i++) { // generator
            double payoff = exp(sqrt(-2 * log(0.5 * random_double() + 0.6) + 1));
            sum += payoff, squares += payoff * payoff;
          }
          return sum / squares;
        }
        HELPER double stepped(double x, double h, int n) {
          double sum = 0;
          for (int i = 0; i < n; i++, x += h) sum += cos(x); // abscissa
          return sum + x;
        }
        int main(void) {
          printf("%a\n", sample(opaque(30001)));
          printf("%a %u\n", stepped(opaque_double(0.1), opaque_double(0.01), opaque(30001)), random_word());
        }"#;
    check_c(source, FLAGS)
        .optimised("// generator", "Accumulation")
        .optimised("// abscissa", "Accumulation");
}

const SCATTERS: &str = r#"
    #include "check.h"
    #include <math.h>
    HELPER double pairs(const double *x, double *f, int n, double cutoff) {
      double energy = 0;
      for (int i = 0; i < n; i++) // third law
        for (int j = i + 1; j < n; j++) {
          double dx = x[2 * i] - x[2 * j], dy = x[2 * i + 1] - x[2 * j + 1], r2 = dx * dx + dy * dy;
          if (r2 > cutoff) continue;
          double s = 1 / r2, s6 = s * s * s, force = 48 * s * s6 * (s6 - 0.5);
          energy += 4 * s6 * (s6 - 1) * exp(-r2);
          f[2 * i] += force * dx, f[2 * i + 1] += force * dy;
          f[2 * j] -= force * dx, f[2 * j + 1] -= force * dy;
        }
      return energy;
    }
    HELPER void assemble(const int *corners, const double *u, double *load, int n) {
      for (int e = 0; e < n; e++) { // elements
        double pressure = 0;
        for (int a = 0; a < 4; a++) pressure += pow(u[corners[4 * e + a]] + 2, 1.4);
        for (int a = 0; a < 4; a++) load[corners[4 * e + a]] += pressure / (a + 1);
      }
    }
    HELPER double ragged(const int *starts, const double *a, int n) {
      double sum = 0;
      for (int row = 0; row < n; row++) { // rows
        for (int k = starts[row]; k < starts[row + 1]; k++) sum += sin(a[k]) * row;
        sum *= 0.5;
      }
      return sum;
    }
    int main(void) {
      int n = opaque(700), *corners = (int *)new_words(4 * n), starts[41];
      double *x = new_doubles(400000), *f = new_doubles(2 * n);
      for (int i = 0; i < 4 * n; i++) corners[i] = (unsigned)corners[i] % 300;
      printf("%a\n", pairs(x, TARGET, n, opaque_double(0.5)));
      assemble(corners, x, TARGET, n);
      // Two rows record more than a worker has room for.
      for (int row = 0; row <= 40; row++) starts[row] = 3 * row + 190000 * ((row > 7) + (row > 30));
      printf("%a\n", ragged(starts, x, opaque(40)));
      REPORT("f", f, 2 * n), REPORT("x", x, 2 * n);
    }"#;

#[test]
fn scatters_and_inner_loops() {
    let checked = check_c(SCATTERS, &[FLAGS, &["-DTARGET=f"]].concat());
    for marker in ["// third law", "// elements", "// rows"] {
        checked.optimised(marker, "Accumulation");
    }
}

#[test]
fn a_target_that_is_also_read_keeps_the_original() {
    check_c(SCATTERS, &[FLAGS, &["-DTARGET=x"]].concat())
        .fell_back("// third law", "overlap")
        .fell_back("// elements", "overlap");
}

#[test]
fn errno_is_that_of_the_last_failure() {
    let source = r#"
        #include "check.h"
        #include <errno.h>
        #include <math.h>
        HELPER double count(const double *a, int n) {
          double sum = 0;
          for (int i = 0; i < n; i++) sum += log(a[i]) > -1; // logarithms
          return sum;
        }
        int main(void) {
          int n = opaque(20000);
          double *a = new_doubles(n);
          for (int i = 0; i < n; i++) a[i] += 1.5;
          for (int at = 0; at < n; at += 997) {
            errno = EINTR;
            double sum = count(a, n);
            printf("%a %d\n", sum, errno);
            a[at] = at % 2 ? 0 : -1;
          }
        }"#;
    check_c(source, FLAGS).optimised("// logarithms", "Accumulation");
}

#[test]
fn what_would_not_pay_is_left_alone() {
    let source = r#"
        #include "check.h"
        #include <math.h>
        HELPER double dot(const double *a, const double *b, int n) {
          double sum = 0;
          for (int i = 0; i < n; i++) sum += (a[i] - b[i]) * (a[i] - b[i]); // distance
          return sum;
        }
        HELPER void scatter(const unsigned *to, const double *a, double *out, int n) {
          for (int i = 0; i < n; i++) out[to[i] & 63] += 3 * a[i]; // cheap
        }
        HELPER double scaled(const double *a, double h, int n) {
          double sum = 0;
          for (int i = 0; i < n; i++) sum += a[i] * (1 / h / (h + 1) / (h + 2)); // invariant
          return sum;
        }
        HELPER double orbit(double x, const double *a, int n) {
          for (int i = 0; i < n; i++) x = sin(x + a[i]); // feedback
          return x;
        }
        int main(void) {
          int n = opaque(1001);
          double *a = new_doubles(n), *b = new_doubles(n);
          scatter(new_words(n), a, b, n);
          printf("%a %a %a\n", dot(a, b, n), orbit(1, a, n), scaled(a, opaque_double(3), n));
        }"#;
    let checked = check_c(source, FLAGS);
    for marker in ["// distance", "// invariant", "// feedback"] {
        checked.took(marker, Taken::Neither);
    }
    assert!(checked.remarks_at("// cheap").iter().all(|remark| remark.name != "Accumulation"));
}

#[test]
fn any_control_flow_and_any_cheap_state() {
    let source = r#"
        #include "check.h"
        #include <math.h>
        HELPER double jumps(const double *a, int n) {
          double sum = 1, older = 2;
          for (int i = 0; i < n; i++) { // jumps
            double x = a[i];
            if (x < -0.9) continue;
            while (x < 1.5) {
              x += exp(x) / 3;
              if (x > 1.4) goto next;
              double kept = sum;
              sum = older + cos(x), older = kept;
              if (sin(x) > 0.9) break;
            }
            sum -= x;
          next:;
          }
          return sum / older;
        }
        HELPER int keep(const double *restrict a, double *restrict kept, int n, double level) {
          int count = 0;
          for (int i = 0; i < n; i++) { // branch on the state
            double x = tanh(a[i]) * erf(a[i]);
            if (x > level) kept[count++] = x, level += 0.01; else level *= 0.99;
          }
          return count;
        }
        HELPER long double wide(const double *a, int n) {
          long double sum = 0, error = 0;
          for (int i = 0; i < n; i++) { // compensated
            long double term = exp(a[i]) * sin(a[i]) - error, next = sum + term;
            error = (next - sum) - term, sum = next;
          }
          return sum;
        }
        HELPER double layers(const double *restrict x, double *restrict hidden, int n, int width) {
          double loss = 0;
          for (int s = 0; s < n; s++) { // workspace
            for (int h = 0; h < width; h++) hidden[h] = tanh(x[s] * h);
            double y = 0;
            for (int h = 0; h < width; h++) y += hidden[h] * hidden[width - 1 - h];
            loss += y * y;
          }
          return loss;
        }
        int main(void) {
          int n = opaque(20001);
          double *a = new_doubles(n), *out = new_doubles(n);
          printf("%a %La\n", jumps(a, n), wide(a, n));
          printf("%d\n", keep(a, out, n, opaque_double(0.3)));
          printf("%a\n", layers(a, out, n / 10, opaque(9)));
          REPORT("out", out, n);
        }"#;
    let checked = check_c(source, FLAGS);
    for marker in ["// jumps", "// branch on the state", "// compensated", "// workspace"] {
        checked.optimised(marker, "Accumulation");
    }
}
