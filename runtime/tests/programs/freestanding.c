/* Uses the stub with no libc. Exits with 0 if the loop ran once and nothing could be allocated. */
#include "stub.h"

void __docc_v1_start(void);

static struct docc_region region = {"f", "loop 1", "Map", RUNTIME_DIR, 0};

static void add(void *sum, int64_t begin, int64_t end, int64_t worker) {
  *(int64_t *)sum += end - begin + worker;
}

__attribute__((force_align_arg_pointer)) void _start(void) {
  int64_t sum = 0;
  __docc_v1_start();
  __docc_v1_parallel_for(&region, add, &sum, 0, 100, __docc_v1_workers(&region, INT64_MAX), 0);
  int failed = sum != 100 || __docc_v1_allocate(8, 0);
  __asm__ volatile("syscall" : : "a"(60), "D"(failed));
}
