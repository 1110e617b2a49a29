// A loop's callee has a loop of its own, and is also called directly. The caller
// must be judged on the callee as written, not on its guard and threaded copy.
#include "check.h"

static void blend(long n, double *out, const double *in, double weight) {
  for (long j = 0; j < n; j++)
    out[j] = out[j] * weight + in[j];
}

__attribute__((noinline))
void blend_all(long n, double *out, const double *in, double weight) {
  blend(n, out, in, weight);
}

__attribute__((noinline))
void inlined_rows(long rows, long cols, double *out, const double *in) {
  for (long i = 0; i < rows; i++)
    blend(cols, out + i * cols, in + i * cols, 1.0 / (double)(i + 2));
}

// Few, long rows: the callee would start threads from inside the caller's.
__attribute__((noinline))
void called_rows(long rows, long cols, double *out, const double *in) {
  for (long i = 0; i < rows; i++)
    blend_all(cols, out + i * cols, in + i * cols, 1.0 / (double)(i + 3));
}

int main(void) {
  int rows = opaque(7), cols = opaque(200003), n = rows * cols;
  double *in = new_doubles(n), *out = new_doubles(n);
  blend_all(n, out, in, opaque_double(0.3));
  REPORT("direct", out, n);
  inlined_rows(rows, cols, out, in);
  REPORT("inlined", out, n);
  called_rows(rows, cols, out, in);
  REPORT("called", out, n);
  free(out);
  free(in);
}
