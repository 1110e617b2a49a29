/* Runs a loop that deserves threads and a large buffer, and calls only what ISO C reserves. */
#include "stub.h"

#include <stdio.h>

static struct docc_region region = {"f", "t.c:1:2", "Map", RUNTIME_DIR, 0};

static void add(void *sum, int64_t begin, int64_t end, int64_t worker) {
  __atomic_fetch_add((int64_t *)sum, end - begin, __ATOMIC_RELAXED);
}

int main(void) {
  int64_t sum = 0, work = 1LL << 40;
  uint64_t begun = __docc_v1_begin(&region);
  int64_t workers = __docc_v1_workers(&region, work);
  void *buffer = __docc_v1_allocate(8, work);
  __docc_v1_parallel_for(&region, add, &sum, 0, 100, workers, 0);
  __docc_v1_release(buffer);
  __docc_v1_end(&region, begun, workers, NULL);
  printf("workers=%d\n", (int)workers);
  return sum != 100 || (uintptr_t)buffer % (2 << 20);
}
