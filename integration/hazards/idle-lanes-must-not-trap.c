// Iterations that skip a branch or have left a loop would divide by zero, follow a null
// pointer or take a negative root there. Only roots that are really taken set errno.
#include "check.h"
#include <errno.h>
#include <math.h>

__attribute__((noinline))
void wander(int n, const int *restrict divisor, const double *const *restrict push,
            const double *restrict in, double *restrict out) {
  for (int i = 0; i < n; i++) {
    double at = in[i];
    for (int k = 0; k < 40 && at > -0.9; k++) {
      at = 1.7 * sqrt(at + in[n]) / (1 + at * at) - 1.3 * at * at - 0.5;
      if (k == 3 && divisor[i] != 0)
        at += 0.01 * (9 / divisor[i]) + *push[i];
    }
    out[i] = at == at ? at : 7;
  }
}

int main(void) {
  int n = opaque(4003), *divisor = new_zeroed(n, sizeof(int));
  double *in = new_doubles(n + 1), *out = new_doubles(n), small = 0.01;
  const double **push = new_zeroed(n, sizeof *push);
  for (int i = 0; i < n; i += 3)
    divisor[i] = 1 + i % 5, push[i] = &small;
  const double offsets[] = {0.9, 0.8};
  for (int call = 0; call < COUNT(offsets); call++) {
    in[n] = offsets[call];
    errno = 0;
    wander(n, divisor, push, in, out);
    printf("errno %d\n", errno);
    REPORT("ends", out, n);
  }
  free(push);
  free(out);
  free(in);
  free(divisor);
}
