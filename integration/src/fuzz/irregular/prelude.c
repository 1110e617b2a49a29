// What every irregular program starts with, after it has defined the types of its reals T, indices
// I, counters J and bins B, and F, which names the function of <math.h> for T.
#include <errno.h>
#include <math.h>
#include <setjmp.h>
#include <stddef.h>

int printf(const char *, ...);
int fflush(void *);
void *malloc(size_t), *calloc(size_t, size_t), free(void *);
void *memset(void *, int, size_t), *memcpy(void *, const void *, size_t);
void *mmap(void *, size_t, int, int, int, long);
int mprotect(void *, size_t, int);

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NOINLINE __attribute__((noinline))
// Left unoptimised: quick to compile, opaque to the kernels, and out of the counts.
#define PLAIN __attribute__((noinline, optnone)) static

#define FOR(k, from, to) for (J k = (from); k < (to); k++)
#define DOWN(k, from, to) for (J k = (J)(to) - 1; k >= (J)(from); k--)
#define NONE ((I)-1)
#define WILD ((I)(sizeof(I) > 2 ? 1 << 30 : 32000))
#define IS_INDEX(k) ((k) >= 0 && (k) < n)
// The cell that a real falls in. The first takes what is out of range.
#define CELL(v, count) ((v) > -1 && (v) < 1 ? (J)(((v) + 1) / 2 * ((count) - 1)) : 0)
#define ANY(...) ((double[]){__VA_ARGS__})[roll(sizeof((double[]){__VA_ARGS__}) / sizeof(double))]

enum { MAX_M = 12, BYTES = 256 };
struct point { T a, b, c; };
struct node { T *at; struct node *next; };

// n is height * width. m is from 1 to MAX_M. `claimed` is more than n only if `mark` has a NONE.
J n, height, width, m, radius, steps, claimed;
// Of n each. Kernels that swap their buffers know them as `ping` and `pong`.
T *x, *y, *ping, *pong;
// Of n * m, of m, and of one. `setting` may be null.
T *z, *work, *total, *setting;
// Row i has the entries from start[i] up to start[i + 1] of `w`, `col` and `adjacent`.
long entries;
T *w, **rows;
I *start, *adjacent;
// Indices of `x` alone, as they may lead out of it and into `y`.
I *col, *near;
// Each is below n, and so is whatever a kernel stores in them. `bound` and `where` have one element.
I *order, *key, *out, *bound, *where;
// Indices that must be tested: a third are wild; an earlier one or NONE; seldom NONE.
I *maybe, *next, *mark;
// Of n + 1. All but the first may be wild, if `out` is its tail.
I *late;
int *divisor;
unsigned char *bytes;
// Of MAX(n, BYTES), and of as many as `bytes` needs.
B *bins, *tally;
struct point *points;
struct node *nodes;
T shared_scratch[MAX_M];
long note;

// A multiple of every page size. Each room lies between pages that cannot be read.
enum { PAGE = 1 << 16, ROOM = 1 << 22, ROOMS = 40 };
enum contents { REALS, INTEGERS, POINTERS };
static struct { char *room, *start; long bytes; enum contents contents; } arrays[ROOMS];
static int array_count, at_front;
static size_t state = 1;
static jmp_buf back;

PLAIN long roll(long count) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 33) % count;
}

PLAIN void *fenced(long bytes, enum contents contents) {
  __typeof__(*arrays) *array = &arrays[array_count++];
  if (!array->room) {
    // Private and anonymous; then readable and writable.
    array->room = (char *)mmap(0, ROOM + 2 * PAGE, 0, 0x22, -1, 0) + PAGE;
    mprotect(array->room, ROOM, 3);
  }
  array->bytes = bytes, array->contents = contents;
  return array->start = memset(array->room + (at_front ? 0 : ROOM - bytes), 0, bytes);
}

PLAIN T *reals(long count) {
  T *all = fenced(count * sizeof(T), REALS);
  for (long at = 0; at < count; at++) all[at] = (roll(20001) - 10000) * 0.99e-4;
  return all;
}

PLAIN I *indices(long count, long limit) {
  I *all = fenced(count * sizeof(I), INTEGERS);
  for (long at = 0; at < count && limit; at++) all[at] = roll(limit);
  return all;
}

PLAIN void find_rows(void) { FOR(i, 0, n) rows[i] = w + start[i]; }

// Makes data that no guard should refuse. One row has `longest` entries more than the others.
PLAIN void prepare(long longest) {
  n = claimed = height * width, at_front = roll(4) == 0, note = entries = 0;
  ping = x = reals(n), pong = y = reals(n), z = reals(n * m), work = reals(m);
  total = reals(1), setting = reals(1), points = (struct point *)reals(3 * n);
  start = indices(n + 1, 0);
  FOR(i, 0, n) start[i + 1] = entries += roll(7) + (i == n / 3 ? longest : 0);
  if (entries < n) start[n] = entries = n;
  w = reals(entries), col = indices(entries, n), adjacent = indices(entries, n);
  rows = fenced(n * sizeof *rows, POINTERS), find_rows();
  near = indices(n, n), key = indices(n, 1 + roll(MIN(n, 300) + !n)), out = indices(n, n);
  maybe = indices(n, n), mark = indices(n, n), late = indices(n + 1, n);
  order = indices(n, 0), next = indices(n, 0), where = indices(1, 0), bound = indices(1, 0);
  *bound = MIN(m, n);
  divisor = fenced(n * sizeof(int), INTEGERS), bytes = fenced(n, INTEGERS);
  bins = fenced(MAX(n, BYTES) * sizeof(B), INTEGERS), tally = fenced(BYTES * sizeof(B), INTEGERS);
  FOR(k, 0, BYTES) bins[k] = roll(100), tally[k] = roll(100);
  nodes = fenced(n * sizeof *nodes, POINTERS);
  FOR(i, 0, n) {
    long other = roll(i + 1);
    order[i] = order[other], order[other] = i;
    if (roll(3) == 0) maybe[i] = roll(2) ? (I)-WILD : WILD;
    next[i] = other < i && roll(5) ? (I)other : NONE;
    nodes[i].at = w + roll(entries), nodes[i].next = next[i] == NONE ? 0 : nodes + other;
    divisor[i] = roll(7) - 2, bytes[i] = roll(BYTES);
  }
}

__attribute__((noinline, noreturn)) void die(long at) {
  note = at;
  longjmp(back, 1);
}

// It is not declared never to return.
NOINLINE void complain(long at, T value) {
  printf("complaint: %ld %d\n", at, value > 0);
  longjmp(back, 1);
}

// Calls a kernel, prints a hash of all the arrays, and forgets them. All NaNs count as one.
PLAIN void attempt(const char *call, T (*kernel)(void)) {
  static T result;
  result = -7, errno = EINTR;
  if (!setjmp(back)) result = kernel();
  int error = errno;
#ifdef __NO_MATH_ERRNO__
  error = 0;
#endif
  *reals(1) = result;
  memcpy(reals(MAX_M), shared_scratch, sizeof shared_scratch);
  size_t hash = 0;
  for (int which = 0; which < array_count; which++) {
    __typeof__(*arrays) array = arrays[which];
    long size = array.contents == REALS ? sizeof(T) : 1;
    for (long at = 0; at < array.bytes && array.contents != POINTERS; at += size) {
      union { double real; size_t word; } both = {size > 1 ? *(T *)(array.start + at) : array.start[at]};
      hash = (hash ^ (both.real == both.real ? both.word : 1)) * 0x100000001b3u;
      hash ^= hash >> 29;
    }
  }
  printf("%s: %zx note %ld errno %d\n", call, hash, note, error);
  fflush(0);
  array_count = 0;
}
