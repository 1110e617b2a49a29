// Three ordinary loop nests, with no pragma, intrinsic or restrict.
// `cargo xtask demo` builds this with clang and with docc, and compares the two.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// The textbook matrix product. Each sum must still add its terms in this order.
void multiply(int n, const double *a, const double *b, double *c) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0.0;
      for (int k = 0; k < n; k++)
        sum += a[i * n + k] * b[k * n + j];
      c[i * n + j] = sum;
    }
}

// A stencil. Its rows are independent, provided that `in` and `out` do not overlap.
void smooth(int n, const double *in, double *out) {
  for (int i = 1; i < n - 1; i++)
    for (int j = 1; j < n - 1; j++)
      out[i * n + j] = (in[(i - 1) * n + j] + in[i * n + j - 1] + in[i * n + j] +
                        in[i * n + j + 1] + in[(i + 1) * n + j]) / 5.0;
}

// The logistic map. Each element needs the one before, so this loop must stay serial.
void iterate(int count, double *x) {
  for (int i = 1; i < count; i++)
    x[i] = 3.9 * x[i - 1] * (1.0 - x[i - 1]);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// Prints the time since `start`, and a hash that one wrong bit would change.
static void report(const char *step, double start, const double *result, int count) {
  fprintf(stderr, "%s took %.6f s\n", step, now() - start);
  const unsigned char *bytes = (const unsigned char *)result;
  uint64_t hash = 14695981039346656037u;
  for (size_t i = 0; i < count * sizeof(double); i++)
    hash = (hash ^ bytes[i]) * 1099511628211u;
  printf("%-15s %016llx\n", step, (unsigned long long)hash);
}

int main(int argc, char **argv) {
  int n = argc > 1 ? atoi(argv[1]) : 900;
  if (n < 1 || n > 10000) {
    fprintf(stderr, "usage: %s [side of the matrices, from 1 to 10000]\n", argv[0]);
    return 2;
  }
  int count = n * n;
  double *a = calloc(count, sizeof(double));
  double *b = calloc(count, sizeof(double));
  double *c = calloc(count, sizeof(double));
  if (!a || !b || !c) {
    perror("calloc");
    return 1;
  }

  double start = now();
  a[0] = 0.2;
  b[0] = 0.3;
  iterate(count, a);
  iterate(count, b);
  report("logistic map", start, b, count);

  start = now();
  multiply(n, a, b, c);
  report("matrix product", start, c, count);

  start = now();
  for (int step = 0; step < 400; step++) {
    smooth(n, c, a);
    smooth(n, a, c);
  }
  report("stencil", start, c, count);

  free(a);
  free(b);
  free(c);
}
