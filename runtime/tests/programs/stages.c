/* Runs a loop at each stage of a program's life, and takes both paths of a region. */
#include "harness.h"

REGION(constructor);
REGION(mixed);
REGION(small);
REGION(first_handler);
REGION(destructor);

static void expect_three(struct docc_region *region) { CHECK(threads_for(region, LARGE) == 3); }

static void run_handler(void) { expect_three(&first_handler); }

__attribute__((constructor(101))) static void earliest(void) {
  atexit(run_handler);
  expect_three(&constructor);
}

__attribute__((destructor(101))) static void latest(void) { expect_three(&destructor); }

int main(void) {
  errno = EINTR;
  for (int call = 0; call < 3; call++) {
    expect_three(&mixed);
    refuse(&mixed, "arrays overlap");
  }
  refuse(&mixed, "too little work");
  CHECK(threads_for(&mixed, 1) == 1 && threads_for(&small, 1) == 1);
  CHECK(errno == EINTR);
}
