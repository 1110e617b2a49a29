// Everything that must round as on the host: multiply-adds, division, roots, conversions, subnormals.
#include "../../hazards/check.h"
#include <math.h>

#define KERNEL(name, type, suffix)                                                                 \
  static inline __attribute__((always_inline)) void name(const type *x, const type *y, type *out) { \
    out[0] = *x * *y + *x;                                                                         \
    out[1] = *x / *y;                                                                              \
    out[2] = sqrt##suffix(fabs##suffix(*x) * (type)0x1p-8);                                        \
    out[3] = fmod##suffix(*x, *y);                                                                 \
    out[4] = round##suffix(*y * 9) + rint##suffix(*y * 5) - floor##suffix(*y * 3);                 \
    out[5] = (type)(long long)(*y * (type)0x1p40) + (type)(float)*x;                               \
    out[6] = fma##suffix(*x, *y, -*x);                                                             \
    out[7] = pow##suffix(*y, 2) - fmax##suffix(*x, *y);                                            \
  }
KERNEL(of_doubles, double, )
KERNEL(of_floats, float, f)

__attribute__((noinline)) void doubles(int n, const double *x, const double *y, double *out) {
  for (int i = 0; i < n; i++) // device: one kernel
    of_doubles(x + i, y + i, out + 8 * i);
}

__attribute__((noinline)) void floats(int n, const float *x, const float *y, float *out) {
  for (int i = 0; i < n; i++) // device: one kernel
    of_floats(x + i, y + i, out + 8 * i);
}

__attribute__((noinline)) void integers(int n, const uint32_t *a, int64_t *out) {
  for (int i = 1; i < n; i++) { // device: one kernel
    int64_t wide = (int64_t)((uint64_t)a[i] << 31 ^ a[i - 1]) - INT64_C(0x1234567812345678);
    int steps = 0, digits[8];
    for (uint32_t left = a[i] % 97 + 1; left != 1; steps++)
      left = left % 2 ? 3 * left + 1 : left / 2;
    for (int k = 0; k < 8; k++)
      digits[k] = a[i] >> 4 * k & 15;
    out[i] = wide / (int)(a[i] | 1) / 2 + wide % 1000003 + __builtin_popcount(a[i]) +
             __builtin_clz(a[i] | 1) + (int8_t)a[i] * (int16_t)a[i - 1] + digits[steps % 8];
  }
}

__attribute__((noinline)) void extended(int n, long double *out, const double *x) {
  for (int i = 0; i < n; i++) // host: the type f80
    out[i] = (long double)x[i] * x[i] / 3;
}

int main(void) {
  int n = opaque(4001);
  double *x = new_doubles(n), *y = new_doubles(n), *out = new_doubles(8 * n);
  float *f = new_floats(n), *g = new_floats(n), *narrow = new_floats(8 * n);
  for (int i = 0; i < n; i += opaque(3)) {
    x[i] *= 0x1p-1030;
    f[i] *= 0x1p-130f;
  }
  doubles(n, x, y, out);
  REPORT("doubles", out, 8 * n);
  floats(n, f, g, narrow);
  REPORT("floats", narrow, 8 * n);
  int64_t *wide = new_zeroed(n, sizeof *wide);
  integers(n, new_words(n), wide);
  REPORT("integers", wide, n);
  long double *widest = new_zeroed(n, sizeof *widest);
  extended(n, widest, y);
  printf("%La\n", widest[n - 1]);
}
