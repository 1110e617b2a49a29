// An array declared in a loop's body has one stack slot for all iterations, so
// each thread needs its own. One declared outside may carry values across them.
#include "check.h"

enum { BINS = 16 };

__attribute__((noinline))
void tally(uint32_t *bins, uint32_t word) { bins[word % BINS] += word; }

__attribute__((noinline))
void inside(long rows, long cols, uint32_t *restrict out, const uint32_t *in) {
  for (long i = 0; i < rows; i++) {
    uint32_t bins[BINS] = {0};
    for (long j = 0; j < cols; j++)
      bins[in[i * cols + j] % BINS] += in[i * cols + j];
    out[i] = bins[i % BINS];
  }
}

__attribute__((noinline))
void lent(long rows, long cols, uint32_t *restrict out, const uint32_t *in) {
  for (long i = 0; i < rows; i++) {
    uint32_t bins[BINS] = {0};
    for (long j = 0; j < cols; j++)
      tally(bins, in[i * cols + j]);
    out[i] = bins[(i + 1) % BINS];
  }
}

__attribute__((noinline))
void outside(long rows, long cols, uint32_t *restrict out, const uint32_t *in) {
  uint32_t bins[BINS] = {0};
  for (long i = 0; i < rows; i++) {
    for (long j = 0; j < cols; j++)
      bins[in[i * cols + j] % BINS] += in[i * cols + j];
    out[i] = bins[i % BINS];
  }
}

int main(void) {
  int rows = opaque(2000), cols = opaque(1003);
  uint32_t *in = new_words(rows * cols), *out = new_words(rows);
  inside(rows, cols, out, in);
  REPORT("inside", out, rows);
  lent(rows, cols, out, in);
  REPORT("lent", out, rows);
  outside(rows, cols, out, in);
  REPORT("outside", out, rows);
  free(out);
  free(in);
}
