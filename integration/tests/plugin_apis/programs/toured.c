/* Calls the replacement in `tour.cpp`, then twice more so that its guard fails. */

#include <stdarg.h>
#include <stdio.h>

int outside = 11, docc_binding_1_2 = 12;

int widen(signed char small) { return small; }

int add_up(int count, ...) {
  va_list all;
  va_start(all, count);
  int total = 0;
  while (count--) total += va_arg(all, int);
  va_end(all);
  return total;
}

int tour(int n, const double *x, double *y, int *shared) { return 0; }

int main(void) {
  double x[5] = {1, 2, 3, 4, 5}, y[5];
  int shared = 30, ran = tour(5, x, y, &shared);
  printf("ran %d, giving %g %g\n", ran, y[0], y[4]);
  printf("refused %d %d\n", tour(0, x, y, &shared), tour(4, x, x + 1, &shared));
}
