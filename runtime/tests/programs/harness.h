/* What the test programs share: they call the stub as generated code does. */
#define _GNU_SOURCE
#include "stub.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
  ((condition) ? (void)0                                                                           \
               : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), _exit(1)))

#define REGION(name) static struct docc_region name = {#name, "t.c:1:2", "Map", RUNTIME_DIR, NULL}

/* In `main`: runs the function `name` if the first argument names it. */
#define CASE(name)                                                                                 \
  if (argc > 1 && strcmp(argv[1], #name) == 0)                                                     \
  return alarm(120), name(), 0

/* Work that deserves every worker. */
#define LARGE INT64_MAX

static inline void run(struct docc_region *region, int64_t work, docc_body *body, void *context,
                       int64_t begin, int64_t end, uint32_t flags) {
  uint64_t begun = __docc_v1_begin(region);
  int64_t workers = __docc_v1_workers(region, work);
  __docc_v1_parallel_for(region, body, context, begin, end, workers, flags);
  __docc_v1_end(region, begun, workers, NULL);
}

static inline void refuse(struct docc_region *region, const char *refusal) {
  __docc_v1_end(region, __docc_v1_begin(region), 1, refusal);
}

enum { TRIPS = 1000 };

struct tally {
  char visits[TRIPS];
  pthread_t threads[DOCC_MAX_WORKERS];
};

static inline void count(void *context, int64_t begin, int64_t end, int64_t worker) {
  struct tally *tally = context;
  tally->threads[worker] = pthread_self();
  for (int64_t i = begin; i < end; i++)
    tally->visits[i]++;
}

/* Runs a loop, checks that each iteration ran once, and returns how many threads took part. */
static inline int threads_for(struct docc_region *region, int64_t work) {
  struct tally tally = {0};
  run(region, work, count, &tally, 0, TRIPS, 0);
  for (int i = 0; i < TRIPS; i++)
    CHECK(tally.visits[i] == 1);
  CHECK(tally.threads[0] == pthread_self());
  int threads = 1;
  for (; threads < DOCC_MAX_WORKERS && tally.threads[threads]; threads++)
    CHECK(tally.threads[threads] != tally.threads[threads - 1]);
  return threads;
}

/* As in a program that has been at work for a while. */
__attribute__((constructor)) static void warm_up(void) { __docc_v1_admits(INT64_MAX); }

static inline int has_name(struct dl_phdr_info *info, size_t size, void *name) {
  (void)size;
  return strstr(info->dlpi_name, name) != NULL;
}

static inline int is_loaded(const char *name) { return dl_iterate_phdr(has_name, (void *)name); }

static inline cpu_set_t own_cpus(void) {
  cpu_set_t cpus;
  CHECK(sched_getaffinity(0, sizeof cpus, &cpus) == 0);
  return cpus;
}

static inline void on_new_thread(void *(*function)(void *), size_t stack_bytes) {
  pthread_attr_t attributes;
  pthread_t thread;
  CHECK(!pthread_attr_init(&attributes) && !pthread_attr_setstacksize(&attributes, stack_bytes));
  CHECK(!pthread_create(&thread, &attributes, function, NULL) && !pthread_join(thread, NULL));
}

static inline void in_child(void (*function)(void)) {
  fflush(stdout);
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    function();
    exit(0);
  }
  int status;
  CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}
