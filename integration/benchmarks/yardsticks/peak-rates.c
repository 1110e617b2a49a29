// Prints this machine's peak rates on all threads together, in elements or bytes a second.
// Arguments: the number of threads, the bytes in all their L2 caches, and the bytes in L3.
#include "../bench.h"
#include <pthread.h>

#if defined(__AVX512F__)
#define BYTES 64
#elif defined(__AVX__)
#define BYTES 32
#else
#define BYTES 16
#endif

// Keeps a value in a vector register, and hides it from the optimiser.
#ifdef __aarch64__
#define HIDE(value) __asm__ volatile("" : "+w"(value))
#else
#define HIDE(value) __asm__ volatile("" : "+v"(value))
#endif

// Without the attribute, clang would halve the vectors for some cores.
#define WIDE __attribute__((noinline, min_vector_width(8 * BYTES)))
#define UNROLLED _Pragma("clang loop unroll(full)")

typedef double doubles __attribute__((vector_size(BYTES)));
typedef float floats __attribute__((vector_size(BYTES)));
typedef int ints __attribute__((vector_size(BYTES)));

// Enough independent chains to hide the latency, and few enough to stay in registers.
enum { CHAINS = BYTES == 64 ? 24 : 12, STEPS = 200000, TRIALS = 25, MAX_THREADS = 1024 };

// Each probe returns how much it did. In `step`, x is the value of chain number i.
#define ARITHMETIC(name, type, chains, step)                                                       \
  WIDE static double name(const char *data, size_t bytes) {                                        \
    type values[chains], one = (type){0} + 1;                                                      \
    UNROLLED for (int i = 0; i < chains; i++) values[i] = one + 2;                                 \
    for (int n = 0; n < STEPS; n++) {                                                              \
      HIDE(one);                                                                                   \
      UNROLLED for (int i = 0; i < chains; i++) {                                                  \
        type x = values[i];                                                                        \
        x = step;                                                                                  \
        HIDE(x);                                                                                   \
        values[i] = x;                                                                             \
      }                                                                                            \
    }                                                                                              \
    return (double)STEPS * chains * (sizeof one / sizeof one[0]);                                  \
  }

ARITHMETIC(double_fma, doubles, CHAINS, (x * one + one))
ARITHMETIC(double_mixed, doubles, CHAINS, (i % 2 ? x * one + one : x + one))
ARITHMETIC(float_fma, floats, CHAINS, (x * one + one))
ARITHMETIC(float_mixed, floats, CHAINS, (i % 2 ? x * one + one : x + one))
ARITHMETIC(int_mixed, ints, CHAINS, (i % 2 ? __builtin_elementwise_min(x, one) : x + one))
ARITHMETIC(division, doubles, 6, (one / x))
ARITHMETIC(one_chain, doubles, 1, (x * one + one))

static double chained_fma(const char *data, size_t bytes) {
  return one_chain(data, bytes) / (BYTES / sizeof(double));
}

// Reads four streams at once, which keeps more misses in flight than one does.
WIDE static double stream(const char *data, size_t bytes) {
  const volatile ints *vectors = (const volatile ints *)data;
  size_t length = bytes / BYTES / 4, passes = 1 + (64 << 20) / bytes;
  for (size_t pass = 0; pass < passes; pass++)
    for (size_t i = 0; i < length; i++)
      UNROLLED for (int part = 0; part < 4; part++) (void)vectors[part * length + i];
  return 4.0 * BYTES * length * passes;
}

static int threads;
static size_t l2_bytes, l3_bytes;
static pthread_barrier_t barrier;

// Every thread calls this. The best trial counts, timed until its last thread ends.
static void report(int leader, const char *name, double (*probe)(const char *, size_t), int copies,
                   size_t all_bytes) {
  size_t bytes = (all_bytes / threads / 4096 + 1) * 4096;
  char *data = aligned_alloc(4096, bytes);
  if (!data)
    abort();
  memset(data, 1, bytes);
  static double starts[MAX_THREADS], ends[MAX_THREADS];
  static _Atomic int arrivals;
  double best = 0;
  for (int trial = 0; trial < TRIALS; trial++) {
    // Spinning starts the threads together, which waking them from a barrier does not.
    int ticket = arrivals++, slot = ticket % threads;
    while (arrivals < ticket - slot + threads) {
    }
    starts[slot] = bench_now();
    double done = probe(data, bytes);
    ends[slot] = bench_now();
    pthread_barrier_wait(&barrier);
    double first = starts[0], last = ends[0];
    for (int i = 1; i < threads; i++) {
      first = starts[i] < first ? starts[i] : first;
      last = ends[i] > last ? ends[i] : last;
    }
    double rate = copies * done / (last - first);
    best = rate > best ? rate : best;
  }
  if (leader)
    printf("%s %.0f\n", name, best);
  free(data);
}

static void *probe_all(void *first) {
  int leader = first != NULL;
  report(leader, "double-fma", double_fma, threads, 0);
  report(leader, "double-mixed", double_mixed, threads, 0);
  report(leader, "float-fma", float_fma, threads, 0);
  report(leader, "float-mixed", float_mixed, threads, 0);
  report(leader, "int", int_mixed, threads, 0);
  report(leader, "division", division, threads, 0);
  report(leader, "chained-fma", chained_fma, 1, 0);
  // Well inside each level, and well beyond the one before.
  report(leader, "l2", stream, threads, l2_bytes / 2);
  report(leader, "l3", stream, threads, l2_bytes + l3_bytes / 3);
  report(leader, "memory", stream, threads, 8 * (l2_bytes + l3_bytes));
  return NULL;
}

int main(int argc, char **argv) {
  if (argc != 4 || (threads = atoi(argv[1])) < 1 || threads > MAX_THREADS) {
    fprintf(stderr, "usage: %s THREADS L2_BYTES L3_BYTES\n", argv[0]);
    return 2;
  }
  l2_bytes = atoll(argv[2]);
  l3_bytes = atoll(argv[3]);
  pthread_barrier_init(&barrier, NULL, threads);
  pthread_t others[MAX_THREADS];
  for (int i = 1; i < threads; i++)
    if (pthread_create(&others[i], NULL, probe_all, NULL))
      abort();
  probe_all(&threads);
  for (int i = 1; i < threads; i++)
    pthread_join(others[i], NULL);
  return 0;
}
