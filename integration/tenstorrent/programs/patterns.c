// Every way in which pages, streams and the cache meet an array, at sizes that only the stand-in takes.
#include "../../hazards/check.h"
#include <errno.h>
#include <math.h>

__attribute__((noinline)) void shifted(int n, const uint8_t *a, const uint16_t *b, uint8_t *out) {
  for (int i = 0; i < n; i++) // device: one kernel
    out[i] = a[i + 3] - a[i] + (b[n - i] >> 3);
}

__attribute__((noinline)) void transpose(int rows, int columns, const double *in, double *out) {
  for (int i = 0; i < rows; i++) // device: one kernel
    for (int j = 0; j < columns; j++)
      out[j * rows + i] = in[i * columns + j];
}

__attribute__((noinline)) void triangle(int n, float *a, const float *x) {
  for (int i = 0; i < n; i++) // device: one kernel
    for (int j = 0; j < i; j++)
      a[j * n + i] += x[i] * x[j];
}

__attribute__((noinline)) void box(int n, const int *in, int *out) {
  for (int i = 1; i < n - 1; i++) // device: one kernel
    for (int j = i; j < n - 1; j++)
      for (int k = 1; k < n - 1; k++) {
        const int *at = in + (i * n + j) * n + k;
        unsigned sum = 0;
#define THREE(offset) sum = sum * 3 + at[(offset) - 1], sum = sum * 5 + at[offset], sum = sum * 7 + at[(offset) + 1]
#define NINE(offset) THREE((offset) - n), THREE(offset), THREE((offset) + n)
        NINE(-n * n), NINE(0), NINE(n * n);
        out[(i * n + j) * n + k] = sum;
      }
}

struct __attribute__((packed)) Record {
  char tag;
  double value;
  short pair[2];
};

__attribute__((noinline)) void records(int n, struct Record *all, const struct Record *others) {
  for (int i = 0; i < n; i++) // device: one kernel
    if (all[i].tag & 1)
      all[i].value = all[i].pair[0] * 0.5, all[i].pair[1] = all[i].tag;
    else if (all[i].tag & 2)
      all[i] = others[i];
}

__attribute__((noinline)) void edges(int n, const double *x, double *y) {
  for (int i = 0; i < n; i++) // device: one kernel
    y[i] = (i > 0 ? x[i - 1] : 0) + (i < n - 1 ? x[i + 1] : 0);
}

__attribute__((noinline)) void scratch(int n, const uint32_t *a, uint64_t *out) {
  for (int i = 0; i < n; i++) { // device: one kernel
    int digits[8], steps = 0;
    for (int k = 0; k < 8; k++)
      digits[k] = a[i] >> 4 * k & 15;
    for (uint32_t left = a[i] % 97 + 1; left != 1; steps++)
      left = left % 2 ? 3 * left + 1 : left / 2;
    out[i] = digits[steps % 8] + (int8_t)a[i] / (steps + 1) + __builtin_popcount(a[i]) + abs((int16_t)a[i]) +
             __builtin_clz(a[i] | 1) * __builtin_ctzll(a[i] | 1ull << 40) + __builtin_bswap16(a[i]) +
             __builtin_rotateleft32(a[i], steps) + __builtin_rotateright64(a[i], i);
  }
}

__attribute__((noinline)) void roots(int n, const double *x, double *y) {
  for (int i = 0; i < n; i++) // device: one kernel
    y[i] = sqrt(x[i]) + floor(x[i] * 9) + round(x[i] * 5) + (float)(unsigned)(x[i] * x[i] * 1e8);
}

__attribute__((noinline)) void exponentials(int n, const double *x, double *y) {
  for (int i = 0; i < n; i++) // host: no `exp`
    y[i] = exp(x[i]);
}

// The product of the literals would be rounded first by clang, and by no kernel.
__attribute__((noinline)) void literals(int n, const double *x, double *y) {
  for (int i = 0; i < n; i++) { // host: fold its constants
    double a = 0.1, b = 0.7;
    y[i] = a * b + x[i];
  }
}

__attribute__((optnone)) int main(void) {
  int most = 4000000, sizes[] = {9, 63, 64, 65, 4097, most - 9};
  uint8_t *bytes = (uint8_t *)new_words(most), *out = (uint8_t *)new_words(most);
  for (int k = 0; k < COUNT(sizes); k++)
    shifted(sizes[k], bytes + k, (uint16_t *)bytes + 3 * k, out + 5 * k);
  REPORT("shifted", out, 4 * most);

  int n = 30011;
  double *x = new_doubles(n), *y = new_doubles(n);
  transpose(131, 229, x, y), REPORT("transpose", y, n);
  edges(n, x, y), REPORT("edges", y, n);
  float *a = new_floats(n);
  triangle(170, a, new_floats(170)), REPORT("triangle", a, n);
  box(23, (int *)bytes, (int *)out), REPORT("box", out, 4 * n);
  records(1000, (struct Record *)out, (struct Record *)bytes), REPORT("records", out, n);
  scratch(1000, (uint32_t *)bytes, (uint64_t *)out), REPORT("scratch", out, n);
  exponentials(n, x, y);
  roots(1000, y, y + 1000), REPORT("roots", y, n);
  x[0] = -1, errno = 0;
  roots(100, x, y), printf("%d\n", errno);
  literals(n, x, y), REPORT("literals", y, n);
}
