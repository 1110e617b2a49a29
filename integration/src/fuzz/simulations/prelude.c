// What every simulation starts with, after it has defined the type of its reals T, and F, which
// names the function of <math.h> for T.
#include <math.h>

int printf(const char *, ...);
void *malloc(unsigned long), *calloc(unsigned long, unsigned long);

#define NOINLINE __attribute__((noinline))
// Left unoptimised: quick to compile, opaque to the stages, and out of the counts.
#define PLAIN __attribute__((noinline, optnone)) static
#define FOR(k, from, to) for (int k = (from); k < (to); k++)

enum { SIDE = 71, MOST = SIDE * SIDE };
struct settings { T dt, nu; int steps; T spare[5]; };
// Stays zero.
volatile int never;

PLAIN int opaque(int value) { return value; }
PLAIN T opaque_real(T value) { return value; }
PLAIN T *opaque_pointer(T *value) { return value; }

// All NaNs count as one, because their signs and payloads may differ.
static unsigned long bits(double x) {
  union { double real; unsigned long word; } both = {x};
  return x == x ? both.word : 1;
}

// A macro, so that no array's address escapes.
#define REPORT(array) { \
    unsigned long sum = 0; \
    FOR(i, 0, MOST) sum = (sum ^ sum >> 29 ^ bits(array[i])) * 0x100000001b3u; \
    printf(#array ": %lx\n", sum); \
  }
