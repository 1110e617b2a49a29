/* The macro MISTAKE is one bad statement, which only the last thread runs. */
#include "kernel.h"

KERNEL kernel(const u64 *in, char small, u64 *out, float factor) {
#ifdef BARRIER
  SHARED volatile u64 shared[THREADS];
  volatile u64 local[4];
  if (ITEM == ITEMS - 1) {
    MISTAKE;
  }
#endif
}
