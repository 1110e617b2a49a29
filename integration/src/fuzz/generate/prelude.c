// What every generated program starts with. It declares the little it needs
// from libc, since headers would take longer to compile than the kernels.
#include <errno.h>
#include <stddef.h>

int printf(const char *, ...);
int fflush(void *);
void *malloc(size_t);
void free(void *);
void *memset(void *, int, size_t);
void *memcpy(void *, const void *, size_t);
void *memmove(void *, const void *, size_t);
#define UNARY(name) double name(double); float name##f(float);
#define BINARY(name) double name(double, double); float name##f(float, float);
UNARY(sqrt) UNARY(fabs) UNARY(floor) UNARY(exp) UNARY(log)
UNARY(sin) UNARY(cos) UNARY(tanh) BINARY(pow) BINARY(fmin) BINARY(fmax)
double fma(double, double, double);
float fmaf(float, float, float);

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NOINLINE __attribute__((noinline))
// Left unoptimised: quick to compile, opaque to the kernels, and out of the counts.
#define PLAIN __attribute__((noinline, optnone)) static

struct point { float x, y, z; };
struct particle { double x; int y; unsigned char z; };
struct cell { short x; size_t y; float z; };

static inline int quantise(double x) {
  return x > -1e5 && x < 1e5 ? (int)(x * 256) : 7;
}

// All NaNs count as one, because their signs and payloads may differ.
static inline size_t bits(double x) {
  union { double real; size_t word; } both = {x};
  return x == x ? both.word : 1;
}

enum style { SIGNED, POSITIVE, ZEROS };

static struct column { char *start; long count, stride, size; int real; } columns[256];
static void *allocations[256];
static int column_count, allocation_count;
static size_t state = 1, observed;

PLAIN long opaque(long value) { volatile long hidden = value; return hidden; }
PLAIN double opaque_real(double value) { volatile double hidden = value; return hidden; }
PLAIN void observe(size_t value) { observed = observed * 31 + value; }

// Leaves a value in errno that no kernel sets, so that clearing it would show.
PLAIN void *allocate(long size) {
  void *start = allocations[allocation_count++] = malloc(size);
  errno = EINTR;
  return start;
}

PLAIN void *rows(char *first, long count, long pitch) {
  void **table = allocate(count * sizeof *table);
  for (long row = 0; row < count; row++) table[row] = first + row * pitch;
  return table;
}

PLAIN void integers(char *start, long count, long stride, long size, size_t mask) {
  columns[column_count++] = (struct column){start, count, stride, size, 0};
  for (long n = 0; n < count; n++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    size_t word = (state ^ state >> 32) & mask;
    void *at = start + n * stride;
    if (size == 8) *(size_t *)at = word;
    else if (size == 4) *(unsigned *)at = word;
    else if (size == 2) *(unsigned short *)at = word;
    else *(unsigned char *)at = word;
  }
}

PLAIN void reals(char *start, long count, long stride, long size, enum style style) {
  columns[column_count++] = (struct column){start, count, stride, size, 1};
  for (long n = 0; n < count; n++) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    double x = (long)state * 0x1p-63;
    if (style == POSITIVE && x < 0) x = -x;
    if (style == ZEROS && (state >> 40 & 3)) x *= 0;
    void *at = start + n * stride;
    if (size == 8) *(double *)at = x;
    else *(float *)at = x;
  }
}

PLAIN size_t hash(struct column column) {
  size_t sum = 0xcbf29ce484222325u, word;
  for (long n = 0; n < column.count; n++) {
    void *at = column.start + n * column.stride;
    if (column.real) word = bits(column.size == 8 ? *(double *)at : *(float *)at);
    else if (column.size == 8) word = *(size_t *)at;
    else if (column.size == 4) word = *(unsigned *)at;
    else if (column.size == 2) word = *(unsigned short *)at;
    else word = *(unsigned char *)at;
    sum = (sum ^ word) * 0x100000001b3u;
    sum ^= sum >> 29;
  }
  return sum;
}

// One line for each call, flushed so that a crash points at the next one.
PLAIN void report(const char *label, size_t result) {
#ifdef __NO_MATH_ERRNO__
  int error = 0;
#else
  int error = errno;
#endif
  printf("%s: result %zx errno %d observed %zx memory", label, result, error, observed);
  for (int n = 0; n < column_count; n++) printf(" %zx", hash(columns[n]));
  printf("\n");
  fflush(0);
  while (allocation_count) free(allocations[--allocation_count]);
  column_count = observed = 0;
  errno = EINTR;
}
