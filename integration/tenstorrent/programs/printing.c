// A card that was opened for other kernels comes to print. The lines keep their place among the host's.
#include "../../hazards/check.h"

__attribute__((noinline)) void square(int n, uint32_t *words) {
  for (int i = 0; i < n; i++) // device: one kernel
    words[i] *= words[i];
}

__attribute__((noinline)) void show(int n, const double *x, const uint32_t *words, int every) {
  for (int i = 0; i < n; i++) // device: one kernel
    if (i % every == 0)
      printf("%3d: \"%.17g\" %e %lx %c %hhd 100%% \\ */ \n// buffer\n", -i, x[i], (float)x[i],
             (unsigned long)words[i] << 20, 'a' + i % 26, (char)words[i]);
}

__attribute__((optnone)) int main(void) {
  uint32_t *words = new_words(140);
  square(20, words);
  printf("before\n");
  show(140, new_doubles(140), words, 33);
  printf("after\n");
}
