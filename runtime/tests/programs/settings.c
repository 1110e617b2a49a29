/* Prints the stub's settings as the earliest constructor of a program sees them. */
#include "harness.h"

void __docc_v1_start(void);

__attribute__((constructor(101))) static void earliest(void) {
  printf("%ld %ld\n", __docc_v1_min_work, __docc_v1_gate);
}

/* As a second object's copy of the constructor would. */
int main(void) { __docc_v1_start(); }
