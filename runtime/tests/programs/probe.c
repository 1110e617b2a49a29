/* Runs one loop with the work given as its argument, and prints what that took. */
#include "harness.h"

#include <sys/auxv.h>

#ifdef SET_UID
/* What the kernel tells a set-uid program, without the privilege needed to make one. */
unsigned long __getauxval(unsigned long type) { return type == AT_SECURE ? 1 : getauxval(type); }
#endif

REGION(kernel);

int main(int argc, char **argv) {
  int64_t work = argc > 1 ? atoll(argv[1]) : LARGE;
  errno = EINTR;
  int threads = threads_for(&kernel, work);
  CHECK(errno == EINTR);
  CHECK(dlerror() == NULL);
  printf("threads=%d%s%s\n", threads, is_loaded("libdocc_rt") ? " runtime" : "",
         is_loaded("libomp") ? " libomp" : "");
}
