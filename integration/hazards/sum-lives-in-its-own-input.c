// A sum, or a table of counts, lies inside the array that its terms come from.
// Later terms must then see the earlier updates, so none may be computed ahead.
#include "check.h"
#include <math.h>

__attribute__((noinline))
void deposit(int n, const int *cell, const double *in, double *load) {
  for (int i = 0; i < n; i++)
    load[cell[i]] += exp(-in[i] * in[i]) * sin(in[i]);
}

__attribute__((noinline))
void count(int n, const unsigned char *bytes, unsigned *bins) {
  for (int i = 0; i < n; i++)
    bins[bytes[i]]++;
}

int main(void) {
  int n = opaque(30011), *cell = new_zeroed(n, sizeof(int));
  for (int i = 0; i < n; i++)
    cell[i] = random_word() % 100;
  double *in = new_doubles(n), *load = new_doubles(100);
  deposit(n, cell, in, load);
  REPORT("apart", load, 100);
  deposit(n, cell, in, in + n - 100);
  REPORT("inside", in, n);

  uint32_t *words = new_words(n), *bins = new_words(256);
  count(4 * n, (unsigned char *)words, bins);
  REPORT("counts apart", bins, 256);
  count(4 * n, (unsigned char *)words, words + n - 256);
  REPORT("counts inside", words, n);

  free(bins);
  free(words);
  free(load);
  free(in);
  free(cell);
}
