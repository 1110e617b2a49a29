// An image may be narrower than its filter, so that it has no interior and its edges
// overlap. Every pixel is still added to once, and nothing beside the image is read.
#include "check.h"

__attribute__((noinline))
void pad(int rows, int cols, int radius, const float *in, float *out) {
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < cols; c++) {
      float sum = 0;
      for (int k = -radius; k <= radius; k++)
        if (c + k >= 0 && c + k < cols)
          sum += in[r * cols + c + k];
      out[r * cols + c] += sum;
    }
}

__attribute__((noinline))
void wrap(int n, const float *in, float *out) {
  for (int i = 0; i < n; i++)
    out[i] += in[(i + 2) % n] - in[(i + 3 * n - 3) % n];
}

int main(void) {
  int rows = opaque(50), most = rows * 301;
  float *in = new_floats(most + 16), *out = new_floats(most);
  const int widths[] = {301, 17, 7, 6, 5, 4, 3, 2, 1};
  for (int call = 0; call < COUNT(widths); call++) {
    pad(rows, opaque(widths[call]), opaque(3), in + 8, out);
    wrap(opaque(widths[call]), in + 8, out);
    REPORT("filtered", out, most);
  }
  free(out);
  free(in);
}
