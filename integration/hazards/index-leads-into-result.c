// One column of a sparse matrix leads out of the vector that is read, and into the
// one that is written. That row must see what the rows before it have stored.
#include "check.h"

__attribute__((noinline))
void multiply(int n, const int *start, const int *column, const double *value,
              const double *in, double *out) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int e = start[i]; e < start[i + 1]; e++)
      sum += value[e] * in[column[e]];
    out[i] = sum;
  }
}

int main(void) {
  int n = opaque(20011), *start = new_zeroed(n + 1, sizeof(int));
  for (int i = 0; i < n; i++)
    start[i + 1] = start[i] + 1 + random_word() % 9;
  int *column = new_zeroed(start[n], sizeof(int));
  for (int e = 0; e < start[n]; e++)
    column[e] = random_word() % n;
  double *value = new_doubles(start[n]), *both = new_doubles(2 * n);

  multiply(n, start, column, value, both, both + n);
  REPORT("apart", both, 2 * n);

  // Each of two rows reads the result of a row that another thread would reach late or early.
  memset(both + n, 0, n * sizeof *both);
  column[start[n / 2 + 1]] = n + n / 2 - 9;
  column[start[n / 2 - 9]] = n + n / 2 + 40;
  multiply(n, start, column, value, both, both + n);
  REPORT("joined", both, 2 * n);

  free(both);
  free(value);
  free(column);
  free(start);
}
