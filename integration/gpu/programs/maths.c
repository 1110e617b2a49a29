// A device's maths functions may round differently, within a few units in the last place. An error
// that sets errno sends the whole call back to the host.
#include "../../hazards/check.h"
#include <errno.h>
#include <math.h>

#define FUNCTIONS(each)                                                                            \
  each(acos, x) each(acosh, 1 + y) each(asin, x) each(asinh, x) each(atan, x) each(atan2, x, y)    \
  each(atanh, x) each(cbrt, x) each(cos, 50 * x) each(cosh, x) each(erf, x) each(erfc, x)          \
  each(exp, 20 * x) each(exp2, 20 * x) each(expm1, x) each(hypot, x, y) each(log, y)               \
  each(log10, y) each(log1p, y) each(log2, y) each(pow, y, x) each(remainder, x, y)                \
  each(sin, 50 * x) each(sinh, x) each(tan, x) each(tanh, x) each(tgamma, y)
#define ONE(...) +1
#define NAME(name, ...) #name,
#define DOUBLE(name, ...) *wide++ = name(__VA_ARGS__);
#define FLOAT(name, ...) *narrow++ = name##f(__VA_ARGS__);
enum { WIDTH = FUNCTIONS(ONE), TOLERANCE = 8 };

static inline __attribute__((always_inline)) void all(double a, double b, double *wide, float *narrow) {
  {
    double x = a, y = fabs(b) + 0.125;
    FUNCTIONS(DOUBLE)
  }
  float x = (float)a, y = fabsf((float)b) + 0.125f;
  FUNCTIONS(FLOAT)
}

__attribute__((noinline)) void evaluate(int n, const double *a, const double *b, double *wide,
                                        float *narrow) {
  for (int i = 0; i < n; i++) // device: one kernel
    all(a[i], b[i], wide + i * WIDTH, narrow + i * WIDTH);
}

__attribute__((noinline)) void in_place(int n, double *x) {
  for (int i = 0; i < n; i++) // refused: would set errno
    x[i] = exp(x[i]) + sqrt(x[i] + 2000);
}

int main(void) {
  static const char *const names[] = {FUNCTIONS(NAME)};
  int n = opaque(2000), strays[WIDTH] = {0};
  double *a = new_doubles(n), *b = new_doubles(n), *wide = new_doubles(n * WIDTH);
  float *narrow = new_floats(n * WIDTH);
  errno = EINTR;
  evaluate(n, a, b, wide, narrow);
  printf("errno %d\n", errno);
  for (int i = 0; i < n; i += opaque(1)) {
    double right[WIDTH];
    float right_narrow[WIDTH];
    all(a[i], b[i], right, right_narrow);
    for (int k = 0; k < WIDTH; k += opaque(1)) {
      double unit = fabs(nextafter(right[k], 0) - right[k]);
      float narrow_unit = fabsf(nextafterf(right_narrow[k], 0) - right_narrow[k]);
      strays[k] += !(fabs(wide[i * WIDTH + k] - right[k]) <= TOLERANCE * unit);
      strays[k] += !(fabsf(narrow[i * WIDTH + k] - right_narrow[k]) <= TOLERANCE * narrow_unit);
    }
  }
  for (int k = 0; k < WIDTH; k += opaque(1))
    printf("%s %d\n", names[k], strays[k]);

  static const double failing[] = {-3000, -1000, 1000};
  for (int k = 0; k < COUNT(failing); k++) {
    double *x = new_doubles(n);
    x[n / 2] = failing[k];
    errno = 0;
    in_place(n, x);
    printf("errno %d\n", errno);
    x[n / 2] = 0;
    REPORT("in-place", x, n);
  }
}
