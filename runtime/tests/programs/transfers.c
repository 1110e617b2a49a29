/* What reaches the device, and what comes back. */
#include "offload.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

enum { PAGE = 4096, PAGE_INTS = PAGE / sizeof(int) };

static int *numbered(long count) {
  int *array = mmap(NULL, INTS(count), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(array != MAP_FAILED);
  for (long i = 0; i < count; i++)
    array[i] = i;
  return array;
}

/* The kernel touches pages 0 and 4. Between them lie one of each kind that it could not write. */
static const char *across_bad_pages(void) {
  int *a = numbered(6 * PAGE_INTS);
  struct docc_range range = flat(a + 1, 6 * PAGE - 8, UPDATED);
  /* First, or the driver might be loaded into the hole. */
  CHECK(!offload());
  struct docc_session *session = must_open(&range, 1);
  CHECK(!mprotect(a + PAGE_INTS, PAGE, PROT_NONE) && !munmap(a + 2 * PAGE_INTS, PAGE));
  CHECK(!mprotect(a + 3 * PAGE_INTS, PAGE, PROT_READ) && !munmap(a + 5 * PAGE_INTS, PAGE));
  int *device = __docc_v1_device_copy_in(session, 0);
  add(session, device, device, 2, 4 * PAGE_INTS);
  __docc_v1_device_copy_out(session, 0);
  const char *reason = __docc_v1_device_close(session, NULL);
  for (int i = 0; i < PAGE_INTS; i++)
    for (int at = i; at < 5 * PAGE_INTS; at += 4 * PAGE_INTS)
      CHECK(a[at] == at + (i == 1 && !reason));
  return reason;
}

static void guard_pages(void) { CHECK(!across_bad_pages()); }

static void sandboxed(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
  guard_pages();
}

static void handled_pages(void) {
  signal(SIGSEGV, _exit);
  const char *reason = across_bad_pages();
  CHECK(reason && strstr(reason, "signal handler"));
}

static void *write_gaps(void *array) {
  for (int i = 1; i < 1000; i += 2)
    ((int *)array)[i] = -i;
  return NULL;
}

static void gaps(void) {
  int *a = numbered(1000);
  struct docc_range range = flat(a, INTS(1000), UPDATED | DOCC_MAPPED);
  struct docc_session *session = must_open(&range, 1);
  int *device = __docc_v1_device_copy_in(session, 0);
  pthread_t other;
  CHECK(!pthread_create(&other, NULL, write_gaps, a) && !pthread_join(other, NULL));
  add(session, device, device, 500, 2);
  must_finish(session, 1);
  for (int i = 0; i < 1000; i++)
    CHECK(a[i] == (i % 2 ? -i : i + 1));
}

/* A range that is copied in late, or out early, must not undo a write through another. */
static void overlap(void) {
  int *a = numbered(400);
  struct docc_range ranges[] = {flat(a + 100, INTS(100), REPLACED),
                                flat(a + 3, INTS(150), DOCC_READ),
                                flat(a + 300, INTS(150), UPDATED)};
  ranges[2].offset = -INTS(150);
  struct docc_session *session = must_open(ranges, 3);
  int *first = __docc_v1_device_copy_in(session, 0);
  add(session, first - 97, first, 97, 1);
  add(session, first - 97, first + 97, 3, 1);
  __docc_v1_device_copy_out(session, 0);
  int *second = __docc_v1_device_copy_in(session, 1), *third = __docc_v1_device_copy_in(session, 2);
  CHECK(second == first - 97 && third == first + 200 && ((long)second - (long)(a + 3)) % 256 == 0);
  add(session, third - 150, third - 150, 100, 1);
  __docc_v1_device_copy_out(session, 2);
  CHECK(!__docc_v1_device_close(session, NULL));
  for (int i = 0; i < 400; i++) {
    int stored = i < 100 || i >= 200 ? i : (i - 100) % 97 + 4;
    CHECK(a[i] == stored + (150 <= i && i < 250));
  }
}

static void rows(void) {
  enum { ROWS = 50, LENGTH = 9, PITCH = 12 };
  struct {
    int *begin, *end;
  } table[ROWS + 1] = {0};
  int *memory = numbered(ROWS * 20);
  for (int row = 0; row < ROWS; row++)
    table[row].begin = memory + (ROWS - 1 - row) * 20;
  /* The last row is null, and untouched. */
  struct docc_range range = {table, INTS(3), INTS(LENGTH), UPDATED, 4, ROWS + 1, sizeof *table};
  struct docc_session *session = must_open(&range, 1);
  int *device = __docc_v1_device_copy_in(session, 0);
  CHECK((long)device % 16 == 0);
  add_rows(session, device + 3, device + 3, 5, 2, ROWS, PITCH);
  must_finish(session, 1);
  for (int i = 0; i < ROWS * 20; i++)
    CHECK(memory[i] == i + (i % 20 >= 3 && i % 20 < 3 + LENGTH && i % 2));

  range.flags = DOCC_READ;
  struct docc_range clashing[] = {range, flat(memory + 25, INTS(1), REPLACED)};
  const char *reason = try_open(clashing, 2, &session);
  CHECK(reason && strstr(reason, "rows overlap"));
}

/* Larger than the ring, and twice, since the second call's buffers are pinned. */
static void large(void) {
  enum { N = 18 << 20, STEP = 4099, PART = 5 << 20 };
  int *from = numbered(N), *to = numbered(PART);
  struct docc_range ranges[] = {flat(from, INTS(N), DOCC_READ | DOCC_MAPPED),
                                flat(to, INTS(PART), DOCC_WRITTEN)};
  for (int call = 0; call < 2; call++) {
    int start = call ? N - PART : 1;
    struct docc_session *session = must_open(ranges, 2);
    int *device_from = __docc_v1_device_copy_in(session, 0);
    add(session, device_from + start, __docc_v1_device_copy_in(session, 1), PART / STEP, STEP);
    must_finish(session, 2);
    for (int i = 0; i < PART; i++)
      CHECK(to[i] == (i % STEP == 0 && i / STEP < PART / STEP ? start + i + 1 : i));
  }
}

static void nothing(void) {
  struct docc_range ranges[] = {flat(NULL, 0, UPDATED), flat(NULL, -4, REPLACED),
                                {NULL, 0, 4, UPDATED, 4, 0, 8}};
  struct docc_session *session = must_open(ranges, 3);
  for (int range = 0; range < 3; range++)
    __docc_v1_device_copy_in(session, range);
  CHECK(__docc_v1_device_scratch(session, 0));
  add(session, NULL, NULL, 0, 1);
  must_finish(session, 3);
  must_finish(must_open(NULL, 0), 0);
}

static void absurd(void) {
  int a[1];
  struct docc_range ranges[] = {flat(a, INT64_MAX, DOCC_READ),
                                {a, INT64_MIN, 4, DOCC_READ, 4, 0, 0},
                                {a, 0, 4, DOCC_READ, 4, INT64_MAX, 8},
                                {a, 0, 4, DOCC_READ, 4, 2, INT64_MIN}};
  for (int i = 0; i < 4; i++) {
    struct docc_session *session;
    const char *reason = try_open(&ranges[i], 1, &session);
    CHECK(reason && strstr(reason, "too large"));
  }
}

static void discarded(void) {
  int *a = numbered(10);
  struct docc_range range = flat(a, INTS(10), UPDATED);
  struct docc_session *session = must_open(&range, 1);
  int *device = __docc_v1_device_copy_in(session, 0);
  add(session, device, device, 10, 1);
  __docc_v1_device_copy_out(session, 0);
  const char *why = "a domain error";
  CHECK(__docc_v1_device_close(session, why) == why && a[0] == 0);
}

/* The device has 1000000 bytes, so the last buffer fits only once the idle ones have gone. */
static void crowded(void) {
  int *a = numbered(250000);
  for (long bytes = 60000; bytes < 1000000; bytes *= 4) {
    struct docc_range range = flat(a, bytes, DOCC_READ);
    must_finish(must_open(&range, 1), 0);
  }
}

int main(int argc, char **argv) {
  CASE(guard_pages);
  CASE(sandboxed);
  CASE(handled_pages);
  CASE(gaps);
  CASE(overlap);
  CASE(rows);
  CASE(large);
  CASE(nothing);
  CASE(absurd);
  CASE(discarded);
  CASE(crowded);
  return 2;
}
