// With -docc-gpu-printf, lines come in any order, but all before the host's next.
#include "../../hazards/check.h"

__attribute__((noinline)) void show(int n, const double *x, const uint32_t *words, int every) {
  for (int i = 0; i < n; i++) // device: one kernel
    if (i % every == 0)
      printf("line %4d: %.6f %e %u %lx %c %hd %lld %5.1f%% %d\n", i, x[i], (float)x[i], words[i],
             (unsigned long)words[i] << 20, 'a' + i % 26, (short)words[i], -3LL * words[i], 100 * x[i],
             -i);
}

__attribute__((noinline)) void flood(int n, const uint32_t *words) {
  for (int i = 0; i < n; i++) // refused: too many lines
    printf("word %d %u\n", i, words[i]);
}

__attribute__((noinline)) int counted(int n, const uint32_t *words) {
  int total = 0;
  for (int i = 0; i < n; i++) // never: it needs the count
    total += printf("counted %u\n", words[i]);
  return total;
}

int main(void) {
  int n = opaque(1000);
  uint32_t *words = new_words(50 * n);
  printf("start\n");
  show(n, new_doubles(n), words, opaque(1));
  printf("shown\n");
  flood(50 * n, words);
  printf("end %d\n", counted(n, words));
}
