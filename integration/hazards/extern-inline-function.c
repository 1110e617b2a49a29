// flags: -Wl,--defsym=scale=scale_out_of_line
// An extern inline body is only lent for inlining: the object must neither
// define the function nor call one that is defined nowhere.
#include "check.h"

#define LENT extern inline __attribute__((gnu_inline))

// The linker supplies the real one, as a library would.
LENT void scale(long n, uint32_t *a, uint32_t factor) {
  for (long i = 0; i < n; i++)
    a[i] = a[i] * factor + 1;
}

// Defined nowhere else, like the fortified wrappers in glibc's headers.
LENT __attribute__((always_inline))
void scramble(long n, uint32_t *a) {
  for (long i = 0; i < n; i++)
    a[i] ^= a[i] >> 7;
}

__attribute__((used))
void scale_out_of_line(long n, uint32_t *a, uint32_t factor) {
  for (long i = 0; i < n; i++)
    a[i] = a[i] * factor + 1;
}

__attribute__((noinline))
void each_row(long rows, long cols, uint32_t *a) {
  for (long i = 0; i < rows; i++) {
    scale(cols, a + i * cols, 2 * i + 1);
    scramble(cols, a + i * cols);
  }
}

int main(void) {
  int rows = opaque(1100), cols = opaque(1003), n = rows * cols;
  uint32_t *a = new_words(n);
  scale(n, a, 3);
  scramble(n, a);
  REPORT("direct", a, n);
  each_row(rows, cols, a);
  REPORT("in-loop", a, n);
  void (*volatile indirect)(long, uint32_t *, uint32_t) = scale;
  indirect(n, a, 5);
  REPORT("indirect", a, n);
  free(a);
}
