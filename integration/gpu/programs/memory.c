// Transfers must not read pages that the loop leaves alone, nor write bytes that it does not write.
#include "../../hazards/check.h"
#include <sys/mman.h>

enum { PAGE = 4096, PER_PAGE = PAGE / sizeof(double), PAGES = 64 };

__attribute__((noinline)) void strided(int n, int stride, double *x) {
  for (int i = 0; i < n; i++) // device: one kernel
    x[i * stride] = x[i * stride] * 3 + i;
}

__attribute__((noinline)) void masked(int n, const int *wanted, const double *from, double *to) {
  for (int i = 0; i < n; i++) // device: one kernel
    if (wanted[i])
      to[i] = from[i] / 7;
}

__attribute__((noinline)) void shifted_sum(int n, const double *a, const double *b, double *out) {
  for (int i = 0; i < n; i++) // device: one kernel
    out[i] = a[i] + b[i] / 3;
}

__attribute__((noinline)) void lower_rows(int n, double **rows, double *const *from) {
  for (int i = 0; i < n; i++) // device: one kernel
    for (int j = 0; j <= i; j++)
      rows[i][j] += from[n - 1 - i][j] / (i + 1);
}

__attribute__((noinline)) void three_passes(int n, const double *x, double *middle, double *out) {
  for (int i = 0; i < n; i++) // device: stay on the device
    middle[i] = x[i] / 3;
  for (int i = 1; i < n; i++)
    out[i] = middle[i] - middle[i - 1];
  for (int i = 0; i < n; i++)
    middle[i] = out[n - 1 - i] * x[i];
}

__attribute__((noinline)) void gather(int n, const uint32_t *index, const double *restrict x,
                                      double *restrict out) {
  for (int i = 0; i < n; i++) // host: not known on entry
    out[i] = x[index[i] % 100];
}

struct __attribute__((packed)) tagged {
  char tag;
  double wide;
  float narrow;
  uint32_t low;
};

// Each of these stores takes a part of a floating-point result's bits.
__attribute__((noinline)) void pieces(int n, struct tagged *t, uint32_t *low, uint16_t *lower) {
  for (int i = 0; i < n; i++) { // device: one kernel
    union { double value; uint64_t bits; } wide = {t[i].wide / 3 + i};
    union { float value; uint32_t bits; } narrow = {t[i].narrow / 7 + i / 3.f};
    t[i] = (struct tagged){wide.bits, wide.value, narrow.value, wide.bits};
    low[i] = wide.bits;
    lower[i] = narrow.bits;
  }
}

static double *pages(void) {
  double *memory = mmap(0, PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(memory, new_doubles(PAGES * PER_PAGE), PAGES * PAGE);
  return memory;
}

int main(void) {
  // Between the pages that it touches, one is unreadable, one read-only and one gone.
  double *x = pages();
  for (int page = 0; page < PAGES; page += 4) {
    mprotect(x + (page + 1) * PER_PAGE, PAGE, PROT_NONE);
    mprotect(x + (page + 2) * PER_PAGE, PAGE, PROT_READ);
    munmap(x + (page + 3) * PER_PAGE, PAGE);
  }
  strided(opaque(PAGES / 4), opaque(4 * PER_PAGE), x);
  for (int page = 0; page < PAGES; page += 2)
    REPORT("strided", x + page * PER_PAGE, PER_PAGE);

  int n = opaque(PAGES * PER_PAGE), *wanted = new_zeroed(n, sizeof(int));
  double *from = pages(), *to = pages();
  for (int i = 0; i < n / 2; i += opaque(3))
    wanted[i] = 1;
  mprotect(from + n / 2, PAGES / 2 * PAGE, PROT_NONE);
  mprotect(to + n / 2, PAGES / 2 * PAGE, PROT_READ);
  masked(n, wanted, from, to);
  REPORT("masked", to, n);

  double *a = new_doubles(n + 5), *out = new_doubles(n);
  shifted_sum(n, a, a + 5, out);
  shifted_sum(n, out, a + 1, out);
  REPORT("shared", out, n);

  // The rows of the triangle lie end to end.
  int side = opaque(700);
  double *packed = new_doubles(side * (side + 1) / 2), *rows[700], *sources[700];
  for (int i = 0; i < side; i += opaque(1)) {
    rows[i] = packed + i * (i + 1) / 2;
    sources[i] = a + i % 5;
  }
  lower_rows(side, rows, sources);
  REPORT("triangle", packed, side * (side + 1) / 2);

  double *middle = new_doubles(n);
  three_passes(n, a, middle, out);
  REPORT("middle", middle, n);
  gather(n, new_words(n), middle, out);
  REPORT("gathered", out, n);

  struct tagged *tagged = new_zeroed(n, sizeof *tagged);
  uint32_t *low = new_words(n);
  uint16_t *lower = new_zeroed(n, sizeof *lower);
  pieces(n, tagged, low, lower);
  pieces(n, tagged, low, lower);
  REPORT("tagged", tagged, n);
  REPORT("low", low, n);
  REPORT("lower", lower, n);
}
