/* The part of the runtime that travels inside every object with a region for a GPU. It passes each
 * call on to the real runtime. It is written under the rules of stub.c, which it needs. */
#include "device.h"

#include "internal.h"

WEAK int fflush(void *stream);
WEAK void _exit(int status);

enum { PROFILING = 1, FORCED = 2 };

/* Mirrors `Table` in src/device/abi.rs. */
struct docc_device_runtime {
  const char *(*open)(struct docc_region *region, struct docc_device_module *module,
                      const struct docc_range *ranges, int64_t count,
                      const struct docc_estimate *estimate, uint32_t settings,
                      struct docc_session **session);
  __typeof__(__docc_v1_device_copy_in) *copy_in;
  __typeof__(__docc_v1_device_scratch) *scratch;
  __typeof__(__docc_v1_device_launch) *launch;
  __typeof__(__docc_v1_device_fetch) *fetch;
  __typeof__(__docc_v1_device_copy_out) *copy_out;
  __typeof__(__docc_v1_device_close) *close;
};

int32_t __docc_v1_may_stay_on_host = 0;

int32_t __docc_v1_device_admits(int64_t work) { return __docc_v1_mandatory || __docc_v1_admits(work); }

COLD void __docc_v1_device_check_policy(void) {
  int saved = save_errno();
  if (__docc_v1_mandatory) {
    if (fflush)
      fflush(NULL);
    SAY("DOCC_OFFLOAD is mandatory, but no runtime was found (libdocc_rt.so.1)");
    if (_exit)
      _exit(1);
    __builtin_trap();
  }
  __atomic_store_n(&__docc_v1_may_stay_on_host, 1, __ATOMIC_RELAXED);
  restore_errno(saved);
}

const char *__docc_v1_device_open(struct docc_region *region, struct docc_device_module *module,
                                  const struct docc_range *ranges, int64_t count,
                                  const struct docc_estimate *estimate,
                                  struct docc_session **session) {
  const struct docc_runtime *runtime = find_runtime(region);
  if (!runtime) {
    if (!__atomic_load_n(&__docc_v1_may_stay_on_host, __ATOMIC_RELAXED))
      __docc_v1_device_check_policy();
    return "no runtime was found";
  }
  uint32_t settings = (__docc_v1_profiling ? PROFILING : 0) | (__docc_v1_min_work ? 0 : FORCED);
  return runtime->device->open(region, module, ranges, count, estimate, settings, session);
}

/* Where there is a session, there is a runtime. */
INLINE const struct docc_device_runtime *device(void) {
  return __atomic_load_n(&__docc_v1_runtime, __ATOMIC_ACQUIRE)->device;
}

void *__docc_v1_device_copy_in(struct docc_session *session, int64_t range) {
  return device()->copy_in(session, range);
}

void *__docc_v1_device_scratch(struct docc_session *session, int64_t bytes) {
  return device()->scratch(session, bytes);
}

void __docc_v1_device_launch(struct docc_session *session, const char *kernel, int64_t x, int64_t y,
                             int64_t z, int64_t threads, const void *arguments, int64_t bytes) {
  device()->launch(session, kernel, x, y, z, threads, arguments, bytes);
}

int32_t __docc_v1_device_fetch(struct docc_session *session, void *to, const void *from,
                               int64_t bytes) {
  return device()->fetch(session, to, from, bytes);
}

void __docc_v1_device_copy_out(struct docc_session *session, int64_t range) {
  device()->copy_out(session, range);
}

const char *__docc_v1_device_close(struct docc_session *session, const char *discard) {
  return device()->close(session, discard);
}
