/* Reverses each block's values through shared memory. */
#include "kernel.h"

KERNEL kernel(const u64 *in, char small, u64 *out, float factor) {
#ifdef BARRIER
  SHARED u64 values[THREADS];
  values[THREAD] = in[ITEM];
#ifndef RACE
  BARRIER();
#endif
  out[ITEM] = values[THREADS - 1 - THREAD] + small;
#else
  out[ITEM] = in[BLOCK * THREADS + THREADS - 1 - THREAD] + small;
#endif
}
