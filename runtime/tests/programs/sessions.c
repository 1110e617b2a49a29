/* Where regions run, in each state of a process. */
#include "offload.h"

#include <fenv.h>
#include <signal.h>
#include <xmmintrin.h>

static const char *library_path;

static void once(void) { report(); }

static void twice(void) { report(), report(); }

static void shows_loading(void) {
  report();
  puts(is_loaded(VENDOR == DOCC_CUDA ? "libcuda" : "libamdhip64") ? "loaded" : "not loaded");
}

static void small(void) {
  estimate.host = 1000;
  shows_loading();
}

/* Each call would save about a tenth of a second on one CPU. */
static void repeated(void) {
  estimate.host = 1300000000;
  for (int call = 0; call < 6; call++)
    shows_loading();
  small();
}

static void without_code(void) {
  module.count = 0;
  shows_loading();
}

static void rounding(void) { fesetround(FE_UPWARD), report(); }
static void flushing(void) { _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON), report(); }
static void trapping(void) { feenableexcept(FE_DIVBYZERO), report(); }

static void forks(void) {
  in_child(once);
  report();
  in_child(once);
  report();
}

static void *many_calls(void *unused) {
  for (int call = 0; call < 20; call++)
    CHECK(!offload());
  return unused;
}

static void threads(void) {
  pthread_t all[4];
  for (int i = 0; i < 4; i++)
    CHECK(!pthread_create(&all[i], NULL, many_calls, NULL));
  for (int i = 0; i < 4; i++)
    CHECK(!pthread_join(all[i], NULL));
  on_new_thread(many_calls, 128 << 10);
}

/* The second handler runs before the driver's own, and the first after them. */
static void exits(void) {
  atexit(once);
  report();
  atexit(once);
}

static void keeps_state(void) {
  void *driver = dlopen(VENDOR == DOCC_CUDA ? "libcuda.so.1" : "libamdhip64.so.6", RTLD_NOW);
  CHECK(driver);
#define CALL(name, a, b) CHECK(((int (*)(long, long))dlsym(driver, name))((long)a, b) == 0)
  long own = 1, after = 0;
  if (VENDOR == DOCC_CUDA) {
    CALL("cuInit", 0, 0);
    CALL("cuDevicePrimaryCtxRetain", &own, 1);
    CALL("cuCtxSetCurrent", own, 0);
  } else {
    CALL("hipSetDevice", 1, 0);
  }
  feraiseexcept(FE_OVERFLOW);
  int flags = fetestexcept(FE_ALL_EXCEPT);
  report();
  CALL(VENDOR == DOCC_CUDA ? "cuCtxGetCurrent" : "hipGetDevice", &after, 0);
  sigset_t blocked;
  CHECK(!pthread_sigmask(SIG_BLOCK, NULL, &blocked) && !sigismember(&blocked, SIGINT));
  CHECK(after == own && fetestexcept(FE_ALL_EXCEPT) == flags && !dlerror());
}

static void printing(void) {
  estimate.prints = 1;
  puts("before");
  report();
}

static void speaks(void) {
  estimate.prints = 1;
  puts("before");
  struct docc_session *session = must_open(NULL, 0);
  __docc_v1_device_launch(session, "speak", 1, 1, 1, 1, NULL, 0);
  must_finish(session, 0);
  CHECK(write(1, "after\n", 6) == 6);
}

static void huge_grid(void) {
  struct docc_session *session = must_open(NULL, 0);
  add_rows(session, NULL, NULL, 1, 1, 1L << 32 | 1, 0);
  puts(__docc_v1_device_close(session, "discarded"));
}

/* When this file is built as a library. */
void call(void) { report(); }

static void unloads(void) {
  for (int round = 0; round < 3; round++) {
    void *library = dlopen(library_path, RTLD_NOW);
    CHECK(library);
    ((void (*)(void))dlsym(library, "call"))();
    CHECK(!dlclose(library) && !is_loaded(library_path));
  }
}

int main(int argc, char **argv) {
  library_path = argv[argc - 1];
  CASE(once);
  CASE(twice);
  CASE(shows_loading);
  CASE(small);
  CASE(repeated);
  CASE(without_code);
  CASE(rounding);
  CASE(flushing);
  CASE(trapping);
  CASE(forks);
  CASE(threads);
  CASE(exits);
  CASE(keeps_state);
  CASE(printing);
  CASE(speaks);
  CASE(huge_grid);
  CASE(unloads);
  return 2;
}
