/* Runs the one part that -DPART names. Each is for some entries of `probe.cpp`. */

#include <stdio.h>

#define KERNEL __attribute__((noinline))

static volatile long three = 3, forty = 40;

long add(long a, long b) { return a + b; }
void note(const char *text) { puts(text); }
void run_piece(void (*piece)(void *, long, long, long), void *context, long begin, long end) {
  printf("piece %ld %ld\n", begin, end);
  piece(context, begin, end, 0);
}

/* The plugin replaces these three. */
long scale(long x) { return x; }
void count(long n) { (void)n; }
void greet(void) {}

#if PART == 'l'
int main(void) { printf("%ld\n", scale(10)); }

#elif PART == 'n'
int main(void) { count(three); }

#elif PART == 'o'
int main(void) { greet(); }

#elif PART == 'm'
KERNEL void square(long *restrict to, const int *restrict from, long n) {
  for (long i = 0; i < n; i++) to[i] = (long)from[i] * from[i];
}
int main(void) {
  long to[3];
  square(to, (int[]){2, 3, 4}, three);
  printf("%ld %ld %ld\n", to[0], to[1], to[2]);
}

#elif PART == 'r'
KERNEL long sum(const long *all, long n) {
  long total = 0;
  for (long i = 0; i < n; i++) total += all[i];
  return total;
}
int main(void) { printf("%ld\n", sum((long[]){1, 20, 300}, three)); }

#elif PART == 't'
KERNEL void multiply(long n, double *restrict c, const double *a, const double *b) {
  for (long i = 0; i < n; i++)
    for (long j = 0; j < n; j++)
      for (long k = 0; k < n; k++) c[i * n + j] += a[i * n + k] * b[k * n + j];
}
int main(void) {
  static double a[1600] = {[1] = 2, [1599] = 3}, b[1600] = {[40] = 5, [1599] = 7}, c[1600];
  multiply(forty, c, a, b);
  printf("%g %g\n", c[0], c[1599]);
}
#endif
