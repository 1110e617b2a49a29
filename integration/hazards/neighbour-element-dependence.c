// Within one iteration the load and the store never touch the same element, and
// alias analysis says so. The next iteration still reads what this one wrote.
#include "check.h"

struct cell {
  uint32_t head, tail;
};

__attribute__((noinline))
void count_up(int n, uint32_t *restrict a) {
  for (int i = 0; i < n - 1; i++)
    a[i + 1] = a[i] + 1;
}

__attribute__((noinline))
void pass_along(int n, struct cell *restrict cells) {
  for (struct cell *p = cells; p != cells + n - 1; p++)
    p[1].tail = p[0].tail * 3 + p[0].head;
}

// Two distinct arrays in every iteration, but they change places each time.
__attribute__((noinline))
void take_turns(int n, uint32_t *restrict a, uint32_t *restrict b) {
  uint32_t *from = a, *to = b;
  for (int i = 1; i < n; i++) {
    to[i] = from[i - 1] * 5 + 1;
    uint32_t *written = to;
    to = from;
    from = written;
  }
}

int main(void) {
  int n = opaque(1000003);
  uint32_t *a = new_words(n), *b = new_words(n);
  struct cell *cells = (struct cell *)new_words(2 * n);
  count_up(n, a);
  REPORT("counted", a, n);
  pass_along(n, cells);
  REPORT("passed", cells, n);
  take_turns(n, a, b);
  REPORT("turns-a", a, n);
  REPORT("turns-b", b, n);
  free(cells);
  free(b);
  free(a);
}
