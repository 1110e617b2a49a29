// The vector and matrix units stay within the bounds that docs/tenstorrent.md states.
#include "../../hazards/check.h"
#include <math.h>

#define PLAIN __attribute__((optnone)) static
static const double OPERATION = 0x1p-23, MATRIX = 0x1p-8;

__attribute__((noinline)) void expression(int n, float s, const float *a, const float *b, float *c, float *d) {
  for (int i = 0; i < n; i++) { // device: vector unit
    float t = a[i] * s + b[i + 1];
    c[i] = a[i] > 0.1f ? fabsf(t - d[i]) / s : fmaxf(b[i], -t);
    d[i] = a[i];
  }
}

__attribute__((noinline)) void stencil(int rows, int columns, const float *in, float *out) {
  for (int i = 1; i < rows - 1; i++) // device: vector unit
    for (int j = 1; j < columns - 1; j++) {
      const float *at = in + i * columns + j;
      out[i * columns + j] = (at[-columns] + at[columns] + at[-1] + at[1]) * 0.25f - *at;
    }
}

__attribute__((noinline)) float dot(int n, const float *a, const float *b) {
  float sum = 0.5f;
  for (int i = 0; i < n; i++) // device: vector unit
    sum += a[i] * b[i];
  return sum;
}

// Every value is negative, so a lane outside the triangle would show.
__attribute__((noinline)) float highest(int n, const float *a) {
  float most = -9;
  for (int i = 0; i < n; i++) // device: vector unit
    for (int j = 0; j < i; j++)
      most = fmaxf(most, -1 - fabsf(a[i * n + j]));
  return most;
}

__attribute__((noinline)) void product(int n, int m, int depth, float alpha, const float *a, const float *b, float *c) {
  for (int i = 0; i < n; i++) // device: matrix unit
    for (int j = 0; j < m; j++) {
      float sum = 0;
      for (int k = 0; k < depth; k++)
        sum += a[i * depth + k] * b[k * m + j];
      c[i * m + j] = alpha * sum + c[i * m + j];
    }
}

__attribute__((noinline)) void batches(int count, int n, const float *a, const float *b, float *restrict c) {
  for (int t = 0; t < count; t++) // device: matrix unit
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        float sum = 0;
        for (int k = 0; k < n; k++)
          sum += a[(t * n + i) * n + k] * b[(t * n + k) * n + j];
        c[(t * n + i) * n + j] = sum;
      }
}

__attribute__((noinline)) float growth(int n, float s, const float *a) {
  float all = 1;
  for (int i = 0; i < n; i++) // device: vector unit
    all *= a[i] / s;
  return all;
}

// The same instructions again and again, but for the values from the host.
__attribute__((noinline)) void factors(int n, float p, float q, float r, float s, float t, float *a) {
  for (int i = 0; i < n; i++) // device: vector unit
    a[i] = a[i] * p * q * r * s * t;
}

// It stays exact.
__attribute__((noinline)) void doubles(int n, const double *x, double *y) {
  for (int i = 0; i < n; i++) // device: scalar cores
    y[i] += 0.3 * x[i];
}

PLAIN void check(const char *name, int index, double found, double exact, double bound) {
  if (!(fabs(found - exact) <= bound))
    printf("%s[%d] is %a, not within %a of %a\n", name, index, found, bound, exact);
}

PLAIN float *copy_of(const float *values, int count) {
  return memcpy(new_floats(count), values, count * sizeof(float));
}

PLAIN void try_vectors(int n) {
  float *a = new_floats(n), *b = new_floats(n + 1), *c = new_floats(n + 1), *d = new_floats(n);
  float *old = copy_of(d, n), beyond = c[n], s = 1.7f;
  expression(n, s, a, b, c, d);
  double sum = 0.5, size = 0.5;
  for (int i = 0; i < n; i++) {
    double t = (double)a[i] * s + b[i + 1], terms = fabs(a[i] * s) + fabs(b[i + 1]) + fabs(old[i]);
    check("c", i, c[i], a[i] > 0.1f ? fabs(t - old[i]) / s : fmax(b[i], -t), 5 * OPERATION * terms);
    check("d", i, d[i], a[i], 0);
    sum += (double)a[i] * b[i], size += fabs(a[i] * b[i]);
  }
  check("c", n, c[n], beyond, 0);
  check("dot", 0, dot(n, a, b), sum, (n / 32 + 500) * OPERATION * size);

  int rows = 7, columns = 19;
  old = copy_of(c, n);
  stencil(rows, columns, a, c);
  for (int at = 0; at < rows * columns; at++) {
    int i = at / columns, j = at % columns;
    if (i == 0 || j == 0 || i == rows - 1 || j == columns - 1)
      check("edge", at, c[at], old[at], 0);
    else
      check("stencil", at, c[at], ((double)a[at - columns] + a[at + columns] + a[at - 1] + a[at + 1]) / 4 - a[at],
            5 * OPERATION * 2);
  }
  printf("%.5f\n", highest(12, a));
}

PLAIN void try_product(int n, int m, int depth) {
  float *a = new_floats(n * depth), *b = new_floats(depth * m), *c = new_floats(n * m), *old = copy_of(c, n * m);
  product(n, m, depth, -1.5f, a, b, c);
  for (int at = 0; at < n * m; at++) {
    double sum = 0, size = 0;
    for (int k = 0; k < depth; k++) {
      double term = -1.5 * a[at / m * depth + k] * b[k * m + at % m];
      sum += term, size += fabs(term);
    }
    check("product", at, c[at], sum + old[at], (MATRIX + depth * OPERATION) * size + 2 * OPERATION);
  }
}

// Small whole numbers, which the unit gets right.
PLAIN void try_batches(void) {
  float a[18], b[18], c[18];
  for (int i = 0; i < 18; i++)
    a[i] = i, b[i] = i % 5;
  batches(2, 3, a, b, c);
  REPORT("batches", c, 18);
}

PLAIN void try_factors(void) {
  float a[8] = {1, 2, 3, 4, 5, 6, 7, 8};
  factors(8, 2, 3, 5, 7, 11, a);
  REPORT("factors", a, 8);
}

// The divisor's reciprocal is subnormal.
PLAIN void try_growth(int n) {
  float *a = new_floats(n), s = 2e38f;
  double exact = 1;
  for (int i = 0; i < n; i++)
    a[i] = s * (1 + a[i] / 4), exact *= (double)a[i] / s;
  check("growth", 0, growth(n, s, a), exact, 3 * n * OPERATION * exact);
}

__attribute__((optnone)) int main(void) {
  // First, when the unit has never been set up.
  try_growth(40);
  try_batches();
  try_factors();
  try_vectors(1100);
  try_product(33, 66, 34);
  double *y = new_doubles(10);
  doubles(10, new_doubles(10), y);
  REPORT("doubles", y, 10);
}
