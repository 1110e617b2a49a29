/* Loops in a program that uses OpenMP itself, through libomp or libgomp. */
#include "harness.h"

#include <omp.h>

REGION(kernel);
REGION(inner);

/* Calls `function` on both threads of a region. A host calls it when this is built as a library. */
void in_region(void (*function)(void)) {
#pragma omp parallel num_threads(2)
  function();
}

static void expect_alone(void) { CHECK(threads_for(&inner, LARGE) == 1); }

static void inside(void) {
  in_region(expect_alone);
  CHECK(threads_for(&kernel, LARGE) == 3);
  in_region(expect_alone);
}

static void settings(void) {
  omp_set_num_threads(5);
  CHECK(threads_for(&kernel, LARGE) == 5);
  CHECK(threads_for(&kernel, DOCC_DEFAULT_MIN_WORK) == 2);
  CHECK(omp_get_max_threads() == 5 && !omp_get_dynamic());
#pragma omp parallel
  CHECK(omp_get_num_threads() == 5);
  omp_set_num_threads(1);
  CHECK(threads_for(&kernel, LARGE) == 1);
#ifdef __clang__
  CHECK(kmp_get_blocktime() != 5);
#endif
}

static cpu_set_t reached;

static void add_cpus(void *context, int64_t begin, int64_t end, int64_t worker) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  cpu_set_t cpus = own_cpus();
  pthread_mutex_lock(&lock);
  CPU_OR(&reached, &reached, &cpus);
  pthread_mutex_unlock(&lock);
}

static void reach_every_place(void) {
  int places = omp_get_num_places();
  cpu_set_t before = own_cpus();
  CPU_ZERO(&reached);
  run(&kernel, LARGE, add_cpus, NULL, 0, TRIPS, 0);
  CHECK(CPU_COUNT(&reached) >= (places < DOCC_MAX_WORKERS ? places : DOCC_MAX_WORKERS));
  cpu_set_t after = own_cpus();
  CHECK(CPU_COUNT(&before) == 1 && CPU_EQUAL(&before, &after));
}

static void bound(void) {
  reach_every_place();
  reach_every_place();
#ifndef __clang__
  in_child(reach_every_place);
#endif
}

int main(int argc, char **argv) {
  CASE(inside);
  CASE(settings);
  CASE(bound);
  return 2;
}
