// Contractions whose sides end inside a tile, in several shapes and types.
#include "../../hazards/check.h"

__attribute__((noinline)) void transposed(int n, int m, int depth, const double *a, const double *b,
                                          double *c) {
  for (int k = 0; k < depth; k++) // device: register tiles
    for (int j = 0; j < m; j++)
      for (int i = 0; i < n; i++)
        c[i * m + j] += a[k * n + i] * b[j * depth + k];
}

__attribute__((noinline)) void upper(int n, int depth, const float *a, float *c) {
  for (int i = 0; i < n; i++) // device: register tiles
    for (int j = i; j < n; j++) {
      float sum = c[i * n + j];
      for (int k = 0; k < depth; k++)
        sum += a[i * depth + k] * a[j * depth + k];
      c[i * n + j] = sum / 3;
    }
}

__attribute__((noinline)) void min_plus(int batches, int n, const uint32_t *a, const uint32_t *b,
                                        uint32_t *c) {
  for (int t = 0; t < batches; t++) // device: register tiles
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        uint32_t best = -1u;
        for (int k = 0; k < n; k++) {
          uint32_t way = a[(t * n + i) * n + k] + b[(t * n + k) * n + j];
          best = way < best ? way : best;
        }
        c[(t * n + i) * n + j] = best;
      }
}

int main(void) {
  static const int sides[][3] = {{1, 1, 1}, {64, 64, 16}, {65, 63, 17}, {7, 130, 33}, {131, 9, 5}};
  for (int s = 0; s < COUNT(sides); s++) {
    int n = opaque(sides[s][0]), m = opaque(sides[s][1]), depth = opaque(sides[s][2]);
    double *a = new_doubles(n * depth), *b = new_doubles(m * depth), *c = new_doubles(n * m);
    transposed(n, m, depth, a, b, c);
    REPORT("transposed", c, n * m);
    float *f = new_floats(n * depth), *g = new_floats(n * n);
    upper(n, depth, f, g);
    REPORT("upper", g, n * n);
    int count = 3 * depth * depth;
    uint32_t *p = new_words(count), *q = new_words(count), *r = new_words(count);
    min_plus(opaque(3), depth, p, q, r);
    REPORT("min-plus", r, count);
  }
}
