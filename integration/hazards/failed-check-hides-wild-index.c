// A check stops the loop at the first bad index. Nothing may follow that index or a
// later one, and the handler must find the stores before it made, and no others.
#include "check.h"
#include <math.h>
#include <setjmp.h>

static jmp_buf handler;

__attribute__((noinline, noreturn))
static void reject(int at) {
  printf("rejected %d\n", at);
  longjmp(handler, 1);
}

__attribute__((noinline))
void look_up(int n, int size, const int *index, const double *table, double *out) {
  for (int i = 0; i < n; i++) {
    if (index[i] < 0 || index[i] >= size)
      reject(i);
    out[i] += exp(table[index[i]]) / (2 + sin(table[index[i]]));
  }
}

HELPER void attempt(int n, int size, const int *index, const double *table, double *out) {
  if (!setjmp(handler))
    look_up(n, size, index, table, out);
}

int main(void) {
  int n = opaque(20011), size = opaque(500), *index = new_zeroed(n, sizeof(int));
  for (int i = 0; i < n; i++)
    index[i] = random_word() % size;
  double *table = new_doubles(size), *out = new_doubles(n);
  const int places[] = {n - 1, n / 2 + 5, 0};
  attempt(n, size, index, table, out);
  REPORT("whole", out, n);
  for (int call = 0; call < COUNT(places); call++) {
    index[places[call]] = call % 2 ? INT32_MIN : INT32_MAX;
    attempt(n, size, index, table, out);
    REPORT("stopped", out, n);
  }
  free(out);
  free(table);
  free(index);
}
