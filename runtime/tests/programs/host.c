/* Opens the shared library that its second argument names. */
#include "harness.h"

REGION(in_host);
static const char *path;

static void *open_and_call(void) {
  void *library = dlopen(path, RTLD_NOW);
  CHECK(library && ((int (*)(void))dlsym(library, "call"))() == 3);
  return library;
}

static void expect_three(void) { CHECK(threads_for(&in_host, LARGE) == 3); }
static void expect_alone(void) { CHECK(threads_for(&in_host, LARGE) == 1); }

static void unloads(void) {
  for (int round = 0; round < 2; round++)
    CHECK(dlclose(open_and_call()) == 0 && !is_loaded(path));
  in_child(expect_three);
}

/* The library's destructor runs after the runtime's and libomp's, which were loaded before it. */
static void outlives_the_runtime(void) {
  expect_three();
  open_and_call();
}

static void loads_openmp_later(void) {
  expect_three();
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  CHECK(library);
  ((void (*)(void (*)(void)))dlsym(library, "in_region"))(expect_alone);
  expect_three();
}

int main(int argc, char **argv) {
  path = argv[argc - 1];
  CASE(unloads);
  CASE(outlives_the_runtime);
  CASE(loads_openmp_later);
  return 2;
}
