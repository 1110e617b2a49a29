/* What stub.c and device.c share, and generated code does not use. */
#ifndef DOCC_INTERNAL_H
#define DOCC_INTERNAL_H

#include "stub.h"

#include <stddef.h>

#define WEAK __attribute__((weak))
#define INLINE static inline __attribute__((always_inline))
#define ROLLED _Pragma("clang loop unroll(disable) vectorize(disable)")
#define COLD __attribute__((cold, noinline))
/* Only these are optimised again for each object, and get the best machine code. */
#define HOT __attribute__((hot, noinline))

/* Weak, so that an object still links with -nostdlib. The stubs name only what ISO C reserves: a
 * program may have a `write` of its own. */
WEAK int *__errno_location(void);
WEAK char *getenv(const char *name);
WEAK unsigned long __getauxval(unsigned long type);
WEAK long __write(int file, const void *bytes, size_t count);

enum { AT_SECURE = 23 };

/* Mirrors `Table` in src/verify/mod.rs. */
struct docc_verifier {
  struct docc_check *(*begin)(struct docc_region *region, const char *obstacle, int32_t sets_errno);
  int32_t (*store)(struct docc_check *check, const struct docc_store *site, void *at, int64_t bytes,
                   void *object);
  void (*undo)(struct docc_check *check);
  void (*end)(struct docc_check *check, int32_t has_run);
};

/* Mirrors `Table` in src/abi.rs. Each entry preserves errno, and counts what it does for the
 * region it is given, which is null unless profiling. */
struct docc_runtime {
  uint64_t (*begin)(struct docc_region *region);
  void (*end)(struct docc_region *region, uint64_t begun, const char *refusal);
  int64_t (*workers)(struct docc_region *region, int64_t wanted);
  /* Returns 0, having run nothing, when the loop must stay on the calling thread. */
  int32_t (*parallel_for)(struct docc_region *region, docc_body *body, void *context,
                          int64_t begin, int64_t end, int64_t workers, uint32_t flags);
  const struct docc_device_runtime *device;
  const struct docc_verifier *verifier;
};

extern __attribute__((visibility("hidden"))) const struct docc_runtime *__docc_v1_runtime;
extern int32_t __docc_v1_profiling;
extern int32_t __docc_v1_mandatory;
extern int32_t __docc_v1_no_runtime;

COLD const struct docc_runtime *__docc_v1_load(struct docc_region *region);

INLINE const struct docc_runtime *find_runtime(struct docc_region *region) {
  const struct docc_runtime *runtime = __atomic_load_n(&__docc_v1_runtime, __ATOMIC_ACQUIRE);
  if (runtime || __atomic_load_n(&__docc_v1_no_runtime, __ATOMIC_RELAXED))
    return runtime;
  return __docc_v1_load(region);
}

INLINE int save_errno(void) { return __errno_location ? *__errno_location() : 0; }

INLINE void restore_errno(int saved) {
  if (__errno_location)
    *__errno_location() = saved;
}

INLINE int is_privileged(void) { return __getauxval && __getauxval(AT_SECURE); }

#define PRINT(literal) (__write ? (void)__write(2, literal, sizeof(literal) - 1) : (void)0)
#define SAY(text) PRINT("docc: " text "\n")

#endif
