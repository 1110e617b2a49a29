// Loops that the host steps through, with values that pass between it and the kernels.
#include "../../hazards/check.h"
#include <math.h>

__attribute__((noinline)) double power_iteration(int n, int steps, const double *a, double *x,
                                                 double *y) {
  double scale = 1;
  for (int step = 0; step < steps; step++) { // device: launched from a loop
    for (int i = 0; i < n; i++) {
      double sum = 0;
      for (int j = 0; j < n; j++)
        sum += a[i * n + j] * x[j];
      y[i] = sum;
    }
    scale = fabs(y[0]) + 1;
    if (scale > 2)
      for (int i = 0; i < n; i++)
        x[i] = y[i] / scale;
    else
      for (int i = 0; i < n; i++)
        x[i] = y[i];
  }
  return scale;
}

__attribute__((noinline)) void normalise_rows(int planes, int n, float *a) {
  for (int p = 0; p < planes; p++) // device: 2 kernels
    for (int i = 0; i < n; i++) {
      float *row = a + (p * n + i) * n, total = 1;
      for (int j = 0; j < n; j++)
        total += row[j] * row[j];
      for (int j = 0; j < n; j++)
        row[j] /= total;
    }
}

__attribute__((noinline)) void recurrence(int n, int m, uint32_t *d) {
  for (int i = 1; i < n; i++) // device: launched from a loop
    for (int j = 1; j < m - 1; j++)
      d[i * m + j] += d[(i - 1) * m + j + 1] * 3 ^ d[i * m + j - 1];
}

__attribute__((noinline)) void copied_back(int n, int steps, double *now, double *next) {
  for (int step = 0; step < steps; step++) { // device: 3 kernels
    memset(next, step, n * sizeof *next);
    for (int i = 1; i < n - 1; i++)
      next[i] += (now[i - 1] + now[i + 1]) / 3;
    memcpy(now, next, n * sizeof *now);
  }
}

__attribute__((noinline)) void relax(int n, double rate, const double *from, double *to) {
  for (int i = 1; i < n - 1; i++)
    to[i] = from[i] + rate * (from[i - 1] - from[i + 1]);
}

// Inside the call clang rounds once, as it does not know the factors there.
__attribute__((noinline)) void drift(int n, double speed, double time, double *x) {
  for (int i = 0; i < n; i++)
    x[i] += speed * time;
}

// The call must not gain the fused multiply-adds of its caller.
__attribute__((target("avx2,fma"), noinline)) void with_more_features(int n, int steps, double *a,
                                                                      double *b) {
  for (int step = 0; step < steps; step++)
    relax(n, 0.3, a, b);
}

int main(void) {
  int n = opaque(97), steps = opaque(6);
  double *a = new_doubles(n * n), *x = new_doubles(n), *y = new_doubles(n);
  printf("%a\n", power_iteration(n, steps, a, x, y));
  REPORT("power", x, n);
  float *planes = new_floats(3 * n * n);
  normalise_rows(opaque(3), n, planes);
  REPORT("rows", planes, 3 * n * n);
  uint32_t *table = new_words(n * 50);
  recurrence(n, opaque(50), table);
  REPORT("recurrence", table, n * 50);

  double *b = new_doubles(n * n);
  copied_back(n * n, steps, a, b);
  REPORT("copied", a, n * n);
  for (int step = 0; step < steps; step++) { // device: launched from a loop
    relax(n * n, 0.3, a, b);
    relax(n * n, 0.7, b, a);
  }
  REPORT("relaxed", a, n * n);
  if (__builtin_cpu_supports("fma"))
    with_more_features(n * n, steps, a, b);
  REPORT("features", b, n * n);
  for (int step = 0; step < steps; step++) // never: clang would fold the constants
    drift(n * n, 0.1, 0.7, a);
  REPORT("drifted", a, n * n);
}
