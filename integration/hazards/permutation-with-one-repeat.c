// Indices that are distinct in one call repeat just once in the next, and segments
// that were in order overlap. Updates of the shared elements must land in order.
#include "check.h"

__attribute__((noinline))
void relax(int n, int rounds, const int *order, const double *in, double *out) {
  for (int i = 0; i < n; i++) {
    int to = order[i];
    for (int k = 0; k < rounds; k++)
      out[to] = out[to] / 1.01 + in[i + k];
  }
}

__attribute__((noinline))
void normalise(int n, const int *start, double *value) {
  for (int i = 0; i < n; i++) {
    double sum = 1;
    for (int e = start[i]; e < start[i + 1]; e++)
      sum += value[e] * value[e];
    for (int e = start[i]; e < start[i + 1]; e++)
      value[e] /= sum;
  }
}

int main(void) {
  int n = opaque(10007), rounds = opaque(20);
  int *order = new_zeroed(n, sizeof(int)), *start = new_zeroed(n + 1, sizeof(int));
  for (int i = 0; i < n; i++)
    order[i] = i * 37 % n, start[i + 1] = start[i] + 1 + random_word() % 9;
  double *in = new_doubles(n + rounds), *out = new_doubles(n), *value = new_doubles(start[n]);
  for (int call = 0; call < 2; call++) {
    relax(n, rounds, order, in, out);
    REPORT("relaxed", out, n);
    normalise(n, start, value);
    REPORT("normalised", value, start[n]);
    order[n / 2 + 3] = order[n / 2 - 3];
    start[n / 2 + 3] = start[n / 2 - 30];
  }
  free(value);
  free(out);
  free(in);
  free(start);
  free(order);
}
