// Whether a * x + y is fused depends on the features of the function it is in,
// not on the command line. An outlined loop must keep its parent's.
#include "check.h"

#ifdef __x86_64__
#define WITH_FMA __attribute__((target("fma")))
#define WITHOUT_FMA __attribute__((target("no-fma,no-fma4")))
#define HAVE_FMA __builtin_cpu_supports("fma")
#else
#define WITH_FMA
#define WITHOUT_FMA
#define HAVE_FMA 1
#endif

__attribute__((noinline)) WITH_FMA
void fused(long n, double a, const double *x, double *restrict y) {
  for (long i = 0; i < n; i++)
    y[i] = a * x[i] + y[i];
}

__attribute__((noinline)) WITHOUT_FMA
void unfused(long n, double a, const double *x, double *restrict y) {
  for (long i = 0; i < n; i++)
    y[i] = a * x[i] + y[i];
}

__attribute__((noinline)) WITHOUT_FMA
void unfused_product(long n, const double *a, const double *b,
                     double *restrict c) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(void) {
  int n = opaque(1000003), side = opaque(203);
  double *x = new_doubles(n), *y = new_doubles(n), a = opaque_double(0.37);
  if (HAVE_FMA)
    fused(n, a, x, y);
  REPORT("fused", y, n);
  unfused(n, a, x, y);
  REPORT("unfused", y, n);
  unfused_product(side, x, x + side * side, y);
  REPORT("unfused-product", y, n);
  free(y);
  free(x);
}
