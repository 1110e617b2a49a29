// Reductions over grids of every size, from empty to several passes of the largest grid.
#include "../../hazards/check.h"

__attribute__((noinline)) uint32_t sum(int n, const uint32_t *a) {
  uint32_t total = 7;
  for (int i = 0; i < n; i++) // device: reduction
    total += a[i] >> 3;
  return total;
}

__attribute__((noinline)) void extremes(int n, const int *a, int out[2]) {
  int least = 1000, most = -1000;
  for (int i = 0; i < n; i++) { // device: reduction
    least = a[i] < least ? a[i] : least;
    most = a[i] > most ? a[i] : most;
  }
  out[0] = least;
  out[1] = most;
}

__attribute__((noinline)) uint64_t product_2d(int n, int m, const uint32_t *a) {
  uint64_t product = 3;
  for (int i = 0; i < n; i++) // device: reduction
    for (int j = 0; j < m; j++)
      product *= a[i * m + j] | 1;
  return product;
}

__attribute__((noinline)) int last_multiple(int n, const uint32_t *a) {
  int found = -1;
  for (int i = 0; i < n; i++) // device: reduction
    found = a[i] % 1000 == 0 ? i : found;
  return found;
}

__attribute__((noinline)) void in_memory(int n, const uint32_t *a, uint8_t *parity) {
  for (int i = 0; i < n; i++) // device: reduction
    *parity ^= (uint8_t)a[i];
}

// Every partial sum is exact, so any order gives the same bits.
__attribute__((noinline)) double reassociated(int n, const uint32_t *a) {
#pragma clang fp reassociate(on)
  double total = 0.5;
  for (int i = 0; i < n; i++) // device: reduction
    total += a[i] & 255;
  return total;
}

__attribute__((noinline)) double in_order(int n, const double *a) {
  double total = 0;
  for (int i = 0; i < n; i++) // never: its order sets its bits
    total += a[i];
  return total;
}

int main(void) {
  static const int sizes[] = {0, 1, 255, 256, 257, 1000, 131072, 300001};
  uint32_t *a = new_words(300001);
  double *x = new_doubles(300001);
  for (int k = 0; k < COUNT(sizes); k++) {
    int n = opaque(sizes[k]), ends[2];
    uint8_t parity = 5;
    extremes(n, (const int *)a, ends);
    in_memory(n, a, &parity);
    printf("%u %d %d %llu %d %d %a %a\n", sum(n, a), ends[0], ends[1],
           (unsigned long long)product_2d(n / 17, 17, a), last_multiple(n, a), parity,
           reassociated(n, a), in_order(n, x));
  }
}
