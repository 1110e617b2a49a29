// C = A * B for square matrices of REAL: a plain triple loop or, with -DOPENBLAS, a library call.
// Arguments: the side, the number of calls of which the fastest counts, and perhaps a file for C.
#include "../bench.h"

#ifdef OPENBLAS
enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111 };
void scipy_cblas_dgemm(int, int, int, int, int, int, double, const double *, int, const double *,
                       int, double, double *, int);
void scipy_cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int,
                       float, float *, int);
char *scipy_openblas_get_config(void);
char *scipy_openblas_get_corename(void);
int scipy_openblas_get_num_threads(void);

static void multiply(int n, const REAL *a, const REAL *b, REAL *c) {
  _Generic(*c, double: scipy_cblas_dgemm, float: scipy_cblas_sgemm)(
      ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, 1, a, n, b, n, 0, c, n);
}
#else
// In this order clang's build, which gives the expected bits, takes only seconds.
__attribute__((noinline)) void multiply(int n, const REAL *a, const REAL *b, REAL *c) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++)
      c[i * n + j] = 0;
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++)
        c[i * n + j] += a[i * n + k] * b[k * n + j];
  }
}
#endif

static REAL *random_matrix(size_t count) {
  REAL *m = malloc(count * sizeof *m);
  for (size_t i = 0; i < count; i++)
    m[i] = (REAL)(bench_random() - 0.5);
  return m;
}

// As doubles, so that the reader needs only one format.
static int save(const char *path, const REAL *m, size_t count) {
  FILE *file = fopen(path, "wb");
  if (!file)
    return 1;
  for (size_t i = 0; i < count; i++)
    fwrite(&(double){m[i]}, sizeof(double), 1, file);
  return ferror(file) || fclose(file);
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fprintf(stderr, "usage: %s SIDE CALLS [FILE]\n", argv[0]);
    return 2;
  }
  int n = atoi(argv[1]), calls = atoi(argv[2]);
  size_t count = (size_t)n * n;
  REAL *a = random_matrix(count), *b = random_matrix(count), *c = random_matrix(count);

  double fastest = 0;
  for (int call = 0; call < calls; call++) {
    double start = bench_now();
    multiply(n, a, b, c);
    double seconds = bench_now() - start;
    if (call == 0 || seconds < fastest)
      fastest = seconds;
  }
  fprintf(stderr, "seconds %.9f\n", fastest);
#ifdef OPENBLAS
  fprintf(stderr, "library %s; core: %s; threads: %d\n", scipy_openblas_get_config(),
          scipy_openblas_get_corename(), scipy_openblas_get_num_threads());
#endif

  bench_result("product", c, count * sizeof *c);
  return argc > 3 ? save(argv[3], c, count) : 0;
}
