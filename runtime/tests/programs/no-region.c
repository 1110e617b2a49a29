/* No region, but a call of a helper that Rust's static libraries also define. */
#include <complex.h>

int main(int argc, char **argv) {
  volatile double complex divisor = argc;
  return creal(1.0 / divisor) != 1;
}
