// The exact path, at sizes that suit the simulator.
#include "../../hazards/check.h"
#include <math.h>

__attribute__((noinline)) void integers(int n, const uint32_t *a, int16_t *out) {
  for (int i = 0; i < n; i++) // device: scalar cores
    out[i] = (a[i] >> 7) * 3 + i - a[i + 1] % 11;
}

__attribute__((noinline)) void branching(int n, double scale, const double *x, double *y) {
  for (int i = 0; i < n; i++) // device: scalar cores
    if (x[i] > 0)
      y[i] = scale * x[i] + y[i];
    else
      y[i] = x[i] / y[i] - 1;
}

__attribute__((noinline)) void stencil(int rows, int columns, const float *in, float *out) {
  for (int i = 1; i < rows - 1; i++) // device: scalar cores
    for (int j = 1; j < columns - 1; j++) {
      const float *at = in + i * columns + j;
      out[i * columns + j] = (at[-columns] + at[columns] + at[-1] + at[1]) * 0.25f;
    }
}

// Strided and conditional accesses, an inner loop, and each of libgcc's routines on subnormals.
__attribute__((noinline)) long assorted(int n, const double *x, double *out) {
  long total = 0;
  for (int i = 0; i < n; i++) { // device: reduction
    double tiny = x[2 * i] * 0x1p-1030, other = x[2 * i + 1];
    float narrow = (float)(other * 0x1p-130);
    for (int k = 0; k < i; k++)
      narrow = narrow * 0.75f - narrow / 3;
    out[3 * i] = sqrt(fabs(tiny)) + fma(tiny, other, -tiny) / 0x1p-500;
    if (i % 2)
      out[3 * i + 1] = narrow + narrow;
    total += (long)(other * 0x1p40) / (i + 3);
  }
  return total;
}

__attribute__((optnone)) int main(void) {
  int16_t *shorts = new_zeroed(200, sizeof *shorts);
  integers(150, new_words(151), shorts + 1);
  REPORT("integers", shorts, 200);
  double *y = new_doubles(80);
  branching(70, 1.7, new_doubles(70), y);
  REPORT("branching", y, 80);
  float *grid = new_floats(9 * 13);
  stencil(9, 13, new_floats(9 * 13), grid);
  REPORT("stencil", grid, 9 * 13);
  printf("%ld\n", assorted(8, new_doubles(16), y));
  REPORT("assorted", y, 80);
}
