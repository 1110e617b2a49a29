// Once a literal reaches pow, clang multiplies or divides instead, which rounds
// differently now and then and never sets errno. An outlined loop must too.
#include "check.h"
#include <errno.h>
#include <math.h>

static inline void inlinable(long n, double *restrict out, const double *x,
                             double p) {
  for (long i = 0; i < n; i++)
    out[i] = pow(x[i], p);
}

// Every caller passes the same literal, so it arrives without inlining.
static __attribute__((noinline))
void propagated(long n, double *restrict out, const double *x, double p) {
  for (long i = 0; i < n; i++)
    out[i] = pow(x[i], p);
}

static void show(const char *label, const double *out, int n) {
  printf("errno %d\n", errno);
  REPORT(label, out, n);
  errno = 0;
}

int main(void) {
  int n = opaque(500009);
  double *x = new_doubles(n), *out = new_doubles(n);
  x[n / 3] = 1e200;
  x[n / 2] = 0.0;
  errno = 0;
  inlinable(n, out, x, 2);
  show("inlined-square", out, n);
  inlinable(n, out, x, -1);
  show("inlined-reciprocal", out, n);
  inlinable(n, out, x, opaque_double(2));
  show("inlined-no-literal", out, n);
  propagated(n, out, x, 2);
  show("propagated-square", out, n);
  free(out);
  free(x);
}
