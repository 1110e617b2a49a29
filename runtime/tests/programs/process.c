/* Loops in a program that forks, has threads of its own, sets its affinity or blocks signals. */
#include "harness.h"

#include <signal.h>
#include <stdatomic.h>

REGION(kernel);

static void expect_three(void) { CHECK(threads_for(&kernel, LARGE) == 3); }

static void fork_again(void) {
  expect_three();
  in_child(expect_three);
}

static void forks(void) {
  in_child(expect_three);
  expect_three();
  expect_three();
  in_child(fork_again);
  expect_three();
}

static atomic_int stop;

static void *keep_calling(void *unused) {
  for (int call = 0; call < 50 || !stop; call++)
    expect_three();
  return unused;
}

static void several_threads(void) {
  pthread_t threads[4];
  for (int i = 0; i < 4; i++)
    CHECK(!pthread_create(&threads[i], NULL, keep_calling, NULL));
  stop = 1;
  for (int i = 0; i < 4; i++)
    CHECK(!pthread_join(threads[i], NULL));
}

static void fork_beside_a_busy_thread(void) {
  pthread_t thread;
  expect_three();
  CHECK(!pthread_create(&thread, NULL, keep_calling, NULL));
  for (int i = 0; i < 20; i++)
    in_child(expect_three);
  stop = 1;
  CHECK(!pthread_join(thread, NULL));
}

static void *call_once(void *unused) {
  expect_three();
  return unused;
}

static void small_stack(void) {
  on_new_thread(call_once, 128 * 1024);
  expect_three();
}

static void pin(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
}

static void expect_pinned(void) {
  cpu_set_t cpus = own_cpus();
  CHECK(CPU_COUNT(&cpus) == 1);
}

static void *call_pinned(void *unused) {
  pin();
  CHECK(threads_for(&kernel, LARGE) == 1);
  expect_pinned();
  return unused;
}

static void expect_cpus(void *expected, int64_t begin, int64_t end, int64_t worker) {
  cpu_set_t cpus = own_cpus();
  CHECK(CPU_EQUAL(&cpus, (cpu_set_t *)expected));
}

static void affinity(void) {
  cpu_set_t all = own_cpus();
  int expected = CPU_COUNT(&all) < DOCC_MAX_WORKERS ? CPU_COUNT(&all) : DOCC_MAX_WORKERS;
  on_new_thread(call_pinned, 1 << 20);
  CHECK(!is_loaded("libomp"));
  CHECK(threads_for(&kernel, LARGE) == expected);
  run(&kernel, LARGE, expect_cpus, &all, 0, TRIPS, 0);
  on_new_thread(call_pinned, 1 << 20);
  pin();
  in_child(expect_pinned);
}

static void signals(void) {
  expect_three();
  sigset_t set;
  int received;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  CHECK(!pthread_sigmask(SIG_BLOCK, &set, NULL) && !kill(getpid(), SIGUSR1));
  expect_three(); /* A worker that could take the signal would, and end the process. */
  CHECK(!sigwait(&set, &received) && received == SIGUSR1);
}

static void nothing(void *context, int64_t begin, int64_t end, int64_t worker) {}

/* Threads cannot pay for an empty loop, however fast the machine. */
static void losing_forks(void) {
  pin();
  while (__docc_v1_workers(&kernel, 2 * DOCC_DEFAULT_MIN_WORK) > 1)
    __docc_v1_parallel_for(&kernel, nothing, NULL, 0, 3, 3, 0);
  CHECK(__docc_v1_workers(&kernel, LARGE) == 3);
  while (__docc_v1_workers(&kernel, 2 * DOCC_DEFAULT_MIN_WORK) == 1)
    usleep(1000);
}

int main(int argc, char **argv) {
  CASE(forks);
  CASE(several_threads);
  CASE(fork_beside_a_busy_thread);
  CASE(small_stack);
  CASE(affinity);
  CASE(signals);
  CASE(losing_forks);
  return 2;
}
