// Once literals reach a * dt, clang rounds the product and adds it; otherwise it
// fuses the two where the target can. An outlined loop must follow suit.
#include "check.h"

static inline void inlinable(long n, double *x, double a, double dt) {
  for (long i = 0; i < n; i++)
    x[i] = x[i] + a * dt;
}

// Every caller passes the same literals, so they arrive without inlining.
static __attribute__((noinline))
void propagated(long n, double *x, double a, double dt) {
  for (long i = 0; i < n; i++)
    x[i] = x[i] + a * dt;
}

struct settings {
  double a, dt;
};

// The literals show only when the loads are forwarded from the caller's stores.
static inline void through_memory(long n, double *restrict x,
                                  const struct settings *settings) {
  for (long i = 0; i < n; i++)
    x[i] = x[i] + settings->a * settings->dt;
}

int main(void) {
  int n = opaque(1000003);
  double *x = new_doubles(n);
  inlinable(n, x, 9.81, 0.01);
  REPORT("inlined-literals", x, n);
  inlinable(n, x, -3.7, opaque_double(0.03));
  REPORT("inlined-one-literal", x, n);
  inlinable(n, x, opaque_double(1.3), opaque_double(0.07));
  REPORT("inlined-no-literal", x, n);
  propagated(n, x, -9.81, 0.013);
  REPORT("propagated", x, n);
  struct settings settings = {2.9, 0.017};
  through_memory(n, x, &settings);
  REPORT("through-memory", x, n);
  free(x);
}
