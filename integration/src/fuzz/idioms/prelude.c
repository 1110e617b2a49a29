// What every program of idioms starts with, after it has defined the element type T.
#include <errno.h>
#include <stddef.h>

int printf(const char *, ...);
int fflush(void *);
void *memset(void *, int, size_t);
void *mmap(void *, size_t, int, int, int, long);
int mprotect(void *, size_t, int);
double sqrt(double);
float sqrtf(float);

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define NOINLINE __attribute__((noinline))
// Left unoptimised: quick to compile, opaque to the kernels, and out of the counts.
#define PLAIN __attribute__((noinline, optnone)) static

#define IS_REAL ((T)0.5 != 0)
#define OVER(a, b) _Generic((T)0, unsigned: (a) * 3 + (b), default: (a) / (b))
#define ROOT(a) _Generic((T)0, double: sqrt(a), float: sqrtf(a), default: (a) * 5)
// Keeps an average of a few values from growing.
#define SHRINK (IS_REAL ? (T)0.11 : (T)3)

// How the rows of a matrix lie. From TWICE on, some element has two names.
enum placement { DENSE, JAGGED, REVERSED, SHUFFLED, PACKED, TWICE, TOUCHING, BORROWED, SAME };

// A multiple of every page size. Each fence is followed by memory that cannot be read.
enum { PAGE = 1 << 16, ROOM = 1 << 22, FENCES = 8 };
static char *fences[FENCES];
static struct { T *start; long count; } arrays[FENCES];
static int fence_count, array_count;
static size_t state = 1;

T global_scratch[4096];

PLAIN long roll(long count) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 33) % count;
}

PLAIN void *before_fence(long bytes) {
  char **fence = &fences[fence_count++];
  if (!*fence) {
    // Readable and writable; private and anonymous.
    *fence = (char *)mmap(0, ROOM + PAGE, 3, 0x22, -1, 0) + ROOM;
    mprotect(*fence, PAGE, 0);
  }
  return *fence - bytes;
}

PLAIN T *vector(long count) {
  T *start = arrays[array_count].start = before_fence(count * sizeof(T));
  arrays[array_count++].count = count;
  for (long at = 0; at < count; at++)
    start[at] = IS_REAL ? (T)((roll(20001) - 10000) * 3e-6) : (T)roll(1000);
  return start;
}

// Its diagonal is large, so that factors stay finite. It may share with `other`.
PLAIN T **matrix(long n, long m, enum placement how, T **other) {
  long pitch = how == JAGGED ? m + 3 : m;
  T **rows = before_fence(n * sizeof *rows);
  T *start = vector(how == PACKED ? n * (n + 1) / 2 : n * pitch);
  for (long i = 0; i < n; i++)
    rows[i] = start + (how == PACKED     ? i * (i + 1) / 2
                       : how == REVERSED ? (n - 1 - i) * pitch
                                         : i * pitch + (how == JAGGED ? roll(4) : 0));
  for (long i = 1; (how == SHUFFLED || how == TWICE) && i < n; i++) {
    long k = roll(i + 1);
    T *row = rows[i];
    rows[i] = rows[k], rows[k] = row;
  }
  for (long i = 0; i < n && i < m; i++) rows[i][i] += 2;
  if (n > 1 && m > 0) {
    long i = 1 + roll(n - 1);
    if (how == TWICE) rows[i] = rows[roll(i)];
    if (how == TOUCHING) rows[i]--;
    if (how == BORROWED && other) rows[i] = other[roll(n)];
  }
  return how == SAME && other ? other : rows;
}

// Prints a hash of all the arrays, and forgets them. All NaNs count as one.
PLAIN void finish(const char *call, T result) {
  int error = errno;
  size_t hash = 0;
  arrays[array_count].start = &result, arrays[array_count++].count = 1;
  arrays[array_count].start = global_scratch, arrays[array_count++].count = 4096;
  for (int which = 0; which < array_count; which++)
    for (long at = 0; at < arrays[which].count; at++) {
      union { double real; size_t word; } both = {arrays[which].start[at]};
      hash = (hash ^ (both.real == both.real ? both.word : 1)) * 0x100000001b3u;
      hash ^= hash >> 29;
    }
  printf("%s: %zx errno %d\n", call, hash, error);
  fflush(0);
  fence_count = array_count = 0;
}
