/* What the programs that use a GPU share: they call device.h as generated code does. VENDOR is
 * defined, and CODE names kernels.c compiled for ARCHITECTURE. */
#include "harness.h"

#include "device.h"

#include <sys/mman.h>

#define INTS(count) ((int64_t)((count) * sizeof(int)))
#define UPDATED (DOCC_READ | DOCC_WRITTEN)
#define REPLACED (DOCC_WRITTEN | DOCC_WHOLLY | DOCC_MAPPED)

static const unsigned char code[] = {
#embed CODE
    , 0};
#ifdef FOREIGN_CODE
static const unsigned char foreign_code[] = {
#embed FOREIGN_CODE
    , 0};
#endif
static const struct docc_device_code codes[] = {
#ifdef FOREIGN_CODE
    {FOREIGN_ARCHITECTURE, foreign_code, sizeof foreign_code},
#endif
    {ARCHITECTURE, code, sizeof code}};
static struct docc_device_module module = {VENDOR, sizeof codes / sizeof *codes, codes, NULL};
static struct docc_region region = {"f", "t.c:1:2", "Offloaded", RUNTIME_DIR, NULL};

/* Repays starting the driver on any machine. */
static struct docc_estimate estimate = {.host = INT64_MAX};

static inline struct docc_range flat(const void *base, int64_t bytes, uint64_t flags) {
  return (struct docc_range){base, 0, bytes, flags, sizeof(int), 0, 0};
}

static inline const char *try_open(const struct docc_range *ranges, int64_t count,
                                   struct docc_session **session) {
  return __docc_v1_device_open(&region, &module, ranges, count, &estimate, session);
}

static inline struct docc_session *must_open(const struct docc_range *ranges, int64_t count) {
  struct docc_session *session;
  const char *reason = try_open(ranges, count, &session);
  CHECK(!reason || !fputs(reason, stderr));
  return session;
}

/* Copies every range out, and closes. */
static inline void must_finish(struct docc_session *session, int64_t count) {
  for (int64_t range = 0; range < count; range++)
    __docc_v1_device_copy_out(session, range);
  const char *reason = __docc_v1_device_close(session, NULL);
  CHECK(!reason || !fputs(reason, stderr));
}

static inline void add_rows(struct docc_session *session, const int *from, int *to, long count,
                            long step, long rows, long pitch) {
  struct {
    const int *from;
    int *to;
    long count, step, pitch;
  } arguments = {from, to, count, step, pitch};
  __docc_v1_device_launch(session, "add", (count + 63) / 64, rows, 1, 64, &arguments,
                          sizeof arguments);
}

static inline void add(struct docc_session *session, const int *from, int *to, long count,
                       long step) {
  add_rows(session, from, to, count, step, 1, 0);
}

/* A whole region that uses every call, and checks that its two arrays both change or both do not.
 * Returns why the host is to run it. */
static inline const char *offload(void) {
  enum { N = 100 };
  int a[N], b[N], fetched = 0;
  for (int i = 0; i < N; i++)
    a[i] = i, b[i] = -1;
  struct docc_range ranges[] = {flat(a, sizeof a, UPDATED), flat(b, sizeof b, REPLACED)};
  struct docc_session *session;
  errno = EDOM;
  uint64_t begun = __docc_v1_begin(&region);
  const char *reason = try_open(ranges, 2, &session);
  if (!reason) {
    int *device_a = __docc_v1_device_copy_in(session, 0);
    int *device_b = __docc_v1_device_copy_in(session, 1);
    int *scratch = __docc_v1_device_scratch(session, sizeof(int));
    add(session, device_a, device_a, N, 1);
    add(session, device_a, device_b, N, 1);
    add(session, scratch, scratch, 1, 1);
    int32_t is_well = __docc_v1_device_fetch(session, &fetched, scratch, sizeof fetched);
    __docc_v1_device_copy_out(session, 0);
    __docc_v1_device_copy_out(session, 1);
    CHECK(a[0] == 0 && b[0] == -1);
    reason = __docc_v1_device_close(session, NULL);
    CHECK(is_well ? fetched == 1 : reason != NULL);
  }
  __docc_v1_end(&region, begun, 1, reason);
  CHECK(errno == EDOM);
  for (int i = 0; i < N; i++)
    CHECK(reason ? a[i] == i && b[i] == -1 : a[i] == i + 1 && b[i] == i + 2);
  return reason;
}

/* Prints where the region ran. */
static inline void report(void) {
  const char *reason = offload();
  puts(reason ? reason : "device");
}
