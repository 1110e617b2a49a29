// A callee's restrict holds for one call. Inlined into a loop, it must not be
// taken to say that one iteration's output is not the next one's input.
#include "check.h"

static inline void step_one(uint32_t *restrict to,
                            const uint32_t *restrict from) {
  *to = *to * 3 + *from;
}

static inline void step_row(long cols, uint32_t *restrict to,
                            const uint32_t *restrict from) {
  for (long j = 0; j < cols; j++)
    to[j] = to[j] * 3 + from[j];
}

__attribute__((noinline))
void by_element(long n, uint32_t *out, const uint32_t *in) {
  for (long i = 0; i < n; i++)
    step_one(out + i, in + i);
}

__attribute__((noinline))
void by_row(long rows, long cols, uint32_t *out, const uint32_t *in) {
  for (long i = 0; i < rows; i++)
    step_row(cols, out + i * cols, in + i * cols);
}

int main(void) {
  int rows = opaque(1100), cols = opaque(1003), n = rows * cols;
  uint32_t *a = new_words(n + cols), *b = new_words(n);
  by_element(n, b, a);
  REPORT("elements-apart", b, n);
  by_element(n, a + opaque(1), a);
  REPORT("elements-chained", a, n + cols);
  by_row(rows, cols, b, a);
  REPORT("rows-apart", b, n);
  by_row(rows, cols, a + cols, a);
  REPORT("rows-chained", a, n + cols);
  free(b);
  free(a);
}
