// A map, a reduction and a matrix product, for the device to run.
#include <stdio.h>

enum { N = 300 };
static float a[N][N], b[N][N], c[N][N];

int main(void) {
  for (int i = 0; i < N; i++) // map
    for (int j = 0; j < N; j++)
      a[i][j] = b[j][i] = (float)(i * j % 7) / 3;

  for (int i = 0; i < N; i++) // product
    for (int j = 0; j < N; j++)
      for (int k = 0; k < N; k++)
        c[i][j] += a[i][k] * b[k][j];

  long total = 0;
  for (int i = 0; i < N; i++) // reduction
    for (int j = 0; j < N; j++)
      total += (long)c[i][j];
  printf("%ld\n", total);
}
