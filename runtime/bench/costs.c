/* Measures what threads cost: the figures in docs/runtime.md. Its argument is the directory of the
 * shared runtime. */
#include "../stub/stub.h"

#include <stdio.h>
#include <time.h>

static struct docc_region region = {"main", "loop 1", "Map", "", NULL};

static double microseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e6 + now.tv_nsec * 1e-3;
}

static void nothing(void *context, int64_t begin, int64_t end, int64_t worker) {}

static void compute(void *context, int64_t begin, int64_t end, int64_t worker) {
  for (uint64_t value = 1; begin < end; begin++) {
    value = 3 * value + 1;
    __asm__ volatile("" : "+r"(value));
  }
}

static void measure(const char *name, int calls, int64_t work, docc_body *body, uint32_t flags) {
  double start = microseconds();
  for (int call = 0; call < calls; call++)
    __docc_v1_parallel_for(&region, body, NULL, 0, 40000, __docc_v1_workers(&region, work), flags);
  printf("%-24s %8.1f us\n", name, (microseconds() - start) / calls);
}

int main(int argc, char **argv) {
  if (argc > 1)
    region.runtime_dir = argv[1];
  measure("short loop, one thread", 20000, 1, compute, 0);
  measure("first use", 1, INT64_MAX, nothing, 0);
  measure("short loop, threads", 20000, 3 * DOCC_DEFAULT_MIN_WORK, compute, 0);
  /* Last, because forks that lose time keep short loops serial for a while. */
  measure("empty loop, even", 20000, INT64_MAX, nothing, 0);
  measure("empty loop, uneven", 20000, INT64_MAX, nothing, DOCC_UNEVEN);
}
