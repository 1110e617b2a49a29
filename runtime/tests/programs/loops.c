/* How iterations are handed out, and what the caller sees afterwards. Expects three threads. */
#include "harness.h"

#include <fenv.h>
#include <stdatomic.h>
#include <xmmintrin.h>

REGION(kernel);

struct piece {
  int64_t begin, end, worker;
};
static struct piece pieces[256];
static atomic_int piece_count;

static void note(void *context, int64_t begin, int64_t end, int64_t worker) {
  int index = piece_count++;
  CHECK(index < 256);
  pieces[index] = (struct piece){begin, end, worker};
}

static int by_begin(const void *a, const void *b) {
  return ((struct piece *)a)->begin < ((struct piece *)b)->begin ? -1 : 1;
}

/* Checks that the pieces tile the range, and returns how many there were. */
static int split(int64_t begin, int64_t end, int64_t workers, uint32_t flags) {
  piece_count = 0;
  /* So large a call gets the whole team, however the earlier forks went. */
  __docc_v1_workers(&kernel, LARGE);
  __docc_v1_parallel_for(&kernel, note, NULL, begin, end, workers, flags);
  qsort(pieces, piece_count, sizeof *pieces, by_begin);
  for (int i = 0; i < piece_count; i++) {
    CHECK(pieces[i].begin == begin && pieces[i].end > begin && pieces[i].worker < workers);
    begin = pieces[i].end;
  }
  CHECK(piece_count == 0 ? begin >= end : begin == end);
  return piece_count;
}

static void even(void) {
  for (int call = 0; call < 20; call++) {
    CHECK(split(-5, 95, 3, 0) == 3);
    CHECK(pieces[0].end == 29 && pieces[1].end == 62);
    CHECK(pieces[0].worker == 0 && pieces[1].worker == 1 && pieces[2].worker == 2);
  }
  CHECK(split(0, 100, 2, 0) == 2);
  CHECK(split(0, 100, DOCC_MAX_WORKERS, 0) == 3);
  CHECK(split(0, 2, 3, 0) == 2);
}

static void extremes(void) {
  for (uint32_t flags = 0; flags <= DOCC_UNEVEN; flags++) {
    CHECK(split(7, 7, 3, flags) == 0 && split(7, -7, 3, flags) == 0 && split(7, 8, 3, flags) == 1);
    CHECK(split(0, INT64_C(1) << 62, 3, flags) >= 3);
    CHECK(split(INT64_MAX - 100, INT64_MAX, 3, flags) >= 3);
    CHECK(split(INT64_MIN, INT64_MIN + 100, 3, flags) >= 3);
  }
}

/* Iteration 0 ends only after all the others, which a fixed split could not arrange. */
static void outlast(void *context, int64_t begin, int64_t end, int64_t worker) {
  static atomic_int done;
  CHECK(end == begin + 1);
  while (begin == 0 && done != 39)
    sched_yield();
  done++;
}

static void uneven(void) {
  run(&kernel, LARGE, outlast, NULL, 0, 40, DOCC_UNEVEN);
  CHECK(split(0, 100000, 3, DOCC_UNEVEN) >= 48);
}

static int codes[TRIPS];

static void set_errno(void *context, int64_t begin, int64_t end, int64_t worker) {
  if (begin == 0)
    usleep(2000); /* So that the first piece is the last to finish. */
  for (int64_t i = begin; i < end; i++)
    if (codes[i])
      errno = codes[i];
}

static int errno_after(uint32_t flags) {
  errno = EINTR;
  run(&kernel, LARGE, set_errno, NULL, 0, TRIPS, flags);
  return errno;
}

static void last_errno(void) {
  for (uint32_t flags = 0; flags <= DOCC_UNEVEN; flags++) {
    CHECK(errno_after(flags) == EINTR);
    codes[0] = ERANGE;
    CHECK(errno_after(flags) == ERANGE);
    codes[500] = EDOM;
    CHECK(errno_after(flags) == EDOM);
    codes[999] = EINTR;
    CHECK(errno_after(flags) == EINTR);
    memset(codes, 0, sizeof codes);
    CHECK(errno_after(flags) == EINTR);
  }
}

static volatile double zero = 0, one = 1, three = 3, tiny = 0x1p-1022;
static volatile long double long_huge = 0x1p16000L, long_three = 3;

struct results {
  double third, flushed;
  long double long_third;
};

static void compute(void *results, int64_t begin, int64_t end, int64_t worker) {
  ((struct results *)results)[worker] = (struct results){one / three, tiny / three, 1 / long_three};
}

static void float_modes(void) {
  int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
  for (int i = 0; i < 4; i++) {
    fesetround(modes[i]);
    _MM_SET_FLUSH_ZERO_MODE(i == 1 ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
    struct results results[3] = {0};
    run(&kernel, LARGE, compute, results, 0, 3, 0);
    for (int worker = 0; worker < 3; worker++) {
      CHECK(results[worker].third == one / three && results[worker].long_third == 1 / long_three);
      CHECK((results[worker].flushed == 0) == (i == 1));
    }
    CHECK(fegetround() == modes[i]);
  }
}

static void raise_flags(void *context, int64_t begin, int64_t end, int64_t worker) {
  if (worker == 1) {
    volatile double infinite = one / zero;
    (void)infinite;
  } else if (worker == 2) {
    volatile long double overflowed = long_huge * long_huge;
    (void)overflowed;
  }
}

static void float_flags(void) {
  feclearexcept(FE_ALL_EXCEPT);
  CHECK(threads_for(&kernel, LARGE) == 3);
  CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
  feraiseexcept(FE_INVALID);
  run(&kernel, LARGE, raise_flags, NULL, 0, 3, 0);
  CHECK(fetestexcept(FE_ALL_EXCEPT) == (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_INEXACT));
  feclearexcept(FE_ALL_EXCEPT);
  CHECK(threads_for(&kernel, LARGE) == 3);
  CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
}

static void float_traps(void) {
  feenableexcept(FE_ALL_EXCEPT);
  CHECK(threads_for(&kernel, LARGE) == 1);
  CHECK(split(0, 100, 3, 0) == 1);
  CHECK(fegetexcept() == FE_ALL_EXCEPT);
}

static void call_another(void *context, int64_t begin, int64_t end, int64_t worker) {
  REGION(inner);
  CHECK(threads_for(&inner, LARGE) == 1);
}

static void nested(void) { run(&kernel, LARGE, call_another, NULL, 0, 3, 0); }

static void memory(void) {
  errno = EINTR;
  for (int64_t bytes = 0; bytes < 1000000; bytes = 7 * bytes + 1) {
    char *block = __docc_v1_allocate(bytes, bytes % 2 ? 0 : INT64_MAX);
    CHECK(block && (uintptr_t)block % 64 == 0);
    memset(block, 1, bytes);
    __docc_v1_release(block);
  }
  CHECK(!__docc_v1_allocate(-1, 0) && !__docc_v1_allocate(INT64_MAX, 0));
  CHECK(!__docc_v1_allocate(INT64_C(1) << 60, 0));
  __docc_v1_release(NULL);
  CHECK(errno == EINTR && !is_loaded("libdocc_rt"));
}

int main(int argc, char **argv) {
  CASE(even);
  CASE(extremes);
  CASE(uneven);
  CASE(last_errno);
  CASE(float_modes);
  CASE(float_flags);
  CASE(float_traps);
  CASE(nested);
  CASE(memory);
  return 2;
}
