/* The part of the runtime that travels inside every object with a region: it reads the settings,
 * finds the real runtime on first need, and stands in for it when there is none.
 *
 * It is compiled once to IR and linked into modules for any 64-bit Linux target, so it includes no
 * libc header and uses only integers and pointers. It takes no lock, so `fork` cannot strand one.
 * Everything shared is non-static, so that a linked program keeps one copy of it. */
#include "internal.h"

/* `dlopen` is looked up instead of named, because naming it makes every static link print a
 * warning. */
WEAK void *dlsym(void *library, const char *name);
WEAK char *dlerror(void);
WEAK void *aligned_alloc(size_t alignment, size_t bytes);
WEAK void free(void *memory);
WEAK int sched_yield(void);
WEAK int madvise(void *memory, size_t bytes, int advice);
typedef void *dlopen_function(const char *path, int flags);

enum { AT_PHDR = 3, AT_PHNUM = 5, PT_INTERP = 3, RTLD_NOW = 2, PATH_MAX = 4096 };

/* Null until the runtime is loaded. It is a common symbol so that a linker that is offered the
 * static runtime takes the real definition from it, and one that is not offered it is content. */
__attribute__((common, visibility("hidden"))) const struct docc_runtime *__docc_v1_runtime;

int64_t __docc_v1_min_work = DOCC_DEFAULT_MIN_WORK;
int64_t __docc_v1_gate = DOCC_DEFAULT_MIN_WORK;
int64_t __docc_v1_work_done = 0;
int32_t __docc_v1_started = 0;
int32_t __docc_v1_profiling = 0;
int32_t __docc_v1_verifying = 0;
int32_t __docc_v1_mandatory = 0;
int32_t __docc_v1_no_runtime = 0;

#define SPELL(token) #token
#define SPELL_VALUE(macro) SPELL(macro)

/* Only a dynamic executable names an interpreter. AT_BASE would not do: it is also 0 when the
 * interpreter was run by hand. */
INLINE int is_dynamic(void) {
  struct program_header {
    uint32_t type, rest[13];
  };
  if (!getauxval)
    return 0;
  const struct program_header *headers = (const struct program_header *)getauxval(AT_PHDR);
  for (unsigned long left = getauxval(AT_PHNUM); headers && left; left--)
    if (headers[left - 1].type == PT_INTERP)
      return 1;
  return 0;
}

/* The value of a string of decimal digits, or -1 if it is anything else or too large. */
INLINE int64_t parse_count(const char *text) {
  int64_t value = 0;
  for (; *text; text++) {
    int digit = *text - '0';
    if (digit < 0 || digit > 9 || value > (INT64_MAX - digit) / 10)
      return -1;
    value = value * 10 + digit;
  }
  return value;
}

INLINE void read_min_work(void) {
  const char *text = getenv("DOCC_MIN_WORK");
  if (!text || !*text)
    return;
  int64_t value = parse_count(text);
  if (value < 0)
    SAY("DOCC_MIN_WORK must be a whole number from 0 to 2^63-1; using the default, " SPELL_VALUE(
        DOCC_DEFAULT_MIN_WORK));
  else
    __docc_v1_min_work = value;
}

/* 0 or 1, or -1 for anything else. */
INLINE int read_switch(const char *name) {
  const char *text = getenv(name);
  if (!text || !*text)
    return 0;
  return (*text == '0' || *text == '1') && !text[1] ? *text - '0' : -1;
}

INLINE void read_profile(void) {
  const char *trace = getenv("DOCC_TRACE");
  int profile = read_switch("DOCC_PROFILE"), verify = read_switch("DOCC_VERIFY");
  if (profile < 0)
    SAY("DOCC_PROFILE must be 0 or 1; not profiling");
  if (verify < 0)
    SAY("DOCC_VERIFY must be 0 or 1; not verifying");
  __docc_v1_verifying = verify > 0;
  __docc_v1_profiling = profile > 0 || verify > 0 || (trace && *trace);
}

/* The runtime reads the other values, and reports a wrong one. */
INLINE void read_offload(void) {
  const char *text = getenv("DOCC_OFFLOAD");
  ROLLED for (const char *wanted = "mandatory"; text && *text == *wanted; text++, wanted++) {
    if (!*text) {
      __docc_v1_mandatory = 1;
      return;
    }
  }
}

/* Priorities up to 100 belong to the implementation, and a user's constructor may hold a region. */
__attribute__((constructor(0))) void __docc_v1_start(void) {
  if (__docc_v1_started || !getenv)
    return;
  __docc_v1_started = 1;
  int saved = save_errno();
  if (!is_privileged()) {
    read_min_work();
    read_profile();
    read_offload();
  }
  int sees_every_call = __docc_v1_profiling || __docc_v1_mandatory || !__docc_v1_min_work;
  __docc_v1_gate = sees_every_call ? INT64_MIN : __docc_v1_min_work;
  restore_errno(saved);
}

/* Opens `directory` followed by `name`, which starts with a slash. */
COLD void *__docc_v1_open_in(dlopen_function *open, const char *directory, const char *name) {
  char path[PATH_MAX];
  size_t length = 0;
  while (*directory && length < PATH_MAX)
    path[length++] = *directory++;
  while (*name && length < PATH_MAX)
    path[length++] = *name++;
  if (length == PATH_MAX)
    return NULL;
  path[length] = 0;
  return open(path, RTLD_NOW);
}

INLINE const struct docc_runtime *open_runtime(const char *directory) {
  if (!dlsym || !dlerror || is_privileged() || !is_dynamic())
    return NULL;
  dlopen_function *open = (dlopen_function *)dlsym(NULL, "dlopen");
  void *library = open ? open("libdocc_rt.so.1", RTLD_NOW) : NULL;
  if (open && directory && *directory) {
    if (!library)
      library = __docc_v1_open_in(open, directory, "/libdocc_rt.so.1");
    if (!library) /* The name that cargo gives it. */
      library = __docc_v1_open_in(open, directory, "/libdocc_rt.so");
  }
  typedef const struct docc_runtime *attach_function(void);
  attach_function *attach = library ? (attach_function *)dlsym(library, "__docc_v1_attach") : NULL;
  dlerror(); /* A failure above is not the program's. */
  return attach ? attach() : NULL;
}

/* Threads may race through here: they all get the same library. */
COLD const struct docc_runtime *__docc_v1_load(struct docc_region *region) {
  int saved = save_errno();
  const struct docc_runtime *runtime = open_runtime(region->runtime_dir);
  if (runtime)
    __atomic_store_n(&__docc_v1_runtime, runtime, __ATOMIC_RELEASE);
  else if (!__atomic_exchange_n(&__docc_v1_no_runtime, 1, __ATOMIC_RELAXED) && __docc_v1_profiling)
    SAY("no runtime was found (libdocc_rt.so.1), so regions run on one thread and are not counted");
  restore_errno(saved);
  return runtime;
}

INLINE struct docc_region *if_profiling(struct docc_region *region) {
  return __docc_v1_profiling ? region : NULL;
}

uint64_t __docc_v1_begin(struct docc_region *region) {
  const struct docc_runtime *runtime = __docc_v1_profiling ? find_runtime(region) : NULL;
  return runtime ? runtime->begin(region) : 0;
}

void __docc_v1_end(struct docc_region *region, uint64_t begun, int64_t workers,
                   const char *refusal) {
  (void)workers; /* The runtime counts the threads that really ran. */
  const struct docc_runtime *runtime = __docc_v1_profiling ? find_runtime(region) : NULL;
  if (runtime)
    runtime->end(region, begun, refusal);
}

struct docc_check *__docc_v1_verify(struct docc_region *region, const char *obstacle,
                                    int32_t sets_errno) {
  const struct docc_runtime *runtime = __docc_v1_verifying ? find_runtime(region) : NULL;
  return runtime ? runtime->verifier->begin(region, obstacle, sets_errno) : NULL;
}

int32_t __docc_v1_verify_store(struct docc_check *check, const struct docc_store *site, void *at,
                               int64_t bytes, void *object) {
  return __docc_v1_runtime->verifier->store(check, site, at, bytes, object);
}

void __docc_v1_verify_undo(struct docc_check *check) { __docc_v1_runtime->verifier->undo(check); }

void __docc_v1_verified(struct docc_check *check, int32_t has_run) {
  if (check)
    __docc_v1_runtime->verifier->end(check, has_run);
}

/* The first optimised calls fault in fresh code and buffers, and the first fork starts libomp,
 * which takes milliseconds. Each waits until the work so far, in multiples of the minimum, makes
 * that a small share of the run. One call that repays the start-up by itself does not wait. */
enum { WORK_BEFORE_REGIONS = 40, WORK_BEFORE_THREADS = 1000, WORK_WORTH_THREADS = 150 };

INLINE int has_done(int64_t multiples) {
  return !__docc_v1_min_work ||
         __atomic_load_n(&__docc_v1_work_done, __ATOMIC_RELAXED) / multiples >= __docc_v1_min_work;
}

int32_t __docc_v1_admits(int64_t work) {
  if (__docc_v1_min_work && work < __docc_v1_min_work)
    return 0;
  /* A race may lose a call's work, which only puts things off. */
  if (!has_done(WORK_BEFORE_THREADS)) {
    int64_t done = __atomic_load_n(&__docc_v1_work_done, __ATOMIC_RELAXED);
    __atomic_store_n(&__docc_v1_work_done, work > INT64_MAX - done ? INT64_MAX : done + work,
                     __ATOMIC_RELAXED);
  }
  return has_done(WORK_BEFORE_REGIONS);
}

enum { MOST_SKIPPED = 255 };

/* A race may skip a call too many or too few, which is only slower. */
int32_t __docc_v1_may_inspect(struct docc_record *record) {
  int64_t to_skip = __atomic_load_n(&record->to_skip, __ATOMIC_RELAXED);
  if (to_skip > 0 && __docc_v1_min_work) {
    __atomic_store_n(&record->to_skip, to_skip - 1, __ATOMIC_RELAXED);
    return 0;
  }
  int64_t next = (2 * __atomic_load_n(&record->skipped_last, __ATOMIC_RELAXED) + 1) & MOST_SKIPPED;
  __atomic_store_n(&record->to_skip, next, __ATOMIC_RELAXED);
  __atomic_store_n(&record->skipped_last, next, __ATOMIC_RELAXED);
  return 1;
}

void __docc_v1_inspected(struct docc_record *record) {
  __atomic_store_n(&record->to_skip, 0, __ATOMIC_RELAXED);
  __atomic_store_n(&record->skipped_last, 0, __ATOMIC_RELAXED);
}

/* Even under DOCC_MIN_WORK=0, a handful of operations is not forked: programs make such calls by
 * the million. */
enum { MIN_FORCED_WORK = 16 };
/* The runtime grants at most DOCC_MAX_WORKERS. This many say that a loop lasts many time slices. */
enum { MOST_WANTED = 4096 };

int64_t __docc_v1_workers(struct docc_region *region, int64_t work) {
  uint64_t wanted = MOST_WANTED;
  if (__docc_v1_min_work) {
    if (work < __docc_v1_min_work)
      return 1;
    /* One worker for each half of the minimum. */
    uint64_t deserved = 2 * (uint64_t)work / (uint64_t)__docc_v1_min_work;
    if (deserved < wanted)
      wanted = deserved;
    if (!has_done(WORK_BEFORE_THREADS)) {
      if (work / WORK_WORTH_THREADS >= __docc_v1_min_work)
        __atomic_store_n(&__docc_v1_work_done, INT64_MAX, __ATOMIC_RELAXED);
      else if (__docc_v1_profiling)
        wanted = 0; /* The runtime notes the reason. */
      else
        return 1;
    }
  } else if (0 < work && work < MIN_FORCED_WORK) {
    return 1;
  }
  const struct docc_runtime *runtime = find_runtime(region);
  return runtime ? runtime->workers(if_profiling(region), (int64_t)wanted) : 1;
}

void __docc_v1_parallel_for(struct docc_region *region, docc_body *body, void *context,
                            int64_t begin, int64_t end, int64_t workers, uint32_t flags) {
  if (begin >= end)
    return;
  enum { FORCED = 2 }; /* The team is not to shrink, whatever it loses. */
  flags |= __docc_v1_min_work ? 0 : FORCED;
  const struct docc_runtime *runtime = workers > 1 && begin + 1 < end ? find_runtime(region) : NULL;
  if (!runtime ||
      !runtime->parallel_for(if_profiling(region), body, context, begin, end, workers, flags))
    body(context, begin, end, 0);
}

void __docc_v1_claim(int64_t *counter, int64_t *taken) {
  *taken = __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

void __docc_v1_report(int64_t *counter, int64_t value) {
  __atomic_store_n(counter, value, __ATOMIC_RELEASE);
}

/* After some microseconds, the worker that is waited for may need this one's CPU. */
enum { PATIENT_POLLS = 20000 };

void __docc_v1_wait(int64_t *counter, int64_t value) {
  for (int polls = 0; __atomic_load_n(counter, __ATOMIC_ACQUIRE) < value;) {
    if (polls < PATIENT_POLLS)
      polls++;
    else if (sched_yield)
      sched_yield();
  }
}

/* A huge page is cleared whole, which only a long call repays in page faults and TLB misses. */
enum { HUGE_PAGE = 2 << 20, HUGE_PAGE_WORK = 200000000, MADV_HUGEPAGE = 14 };

void *__docc_v1_allocate(int64_t bytes, int64_t work) {
  if (bytes < 0 || bytes > INT64_MAX - HUGE_PAGE || !aligned_alloc || !free)
    return NULL;
  int saved = save_errno();
  /* The size must be a multiple of the alignment, and a size of 0 may yield null. */
  size_t alignment = madvise && work >= HUGE_PAGE_WORK ? HUGE_PAGE : 64;
  size_t size = bytes ? ((size_t)bytes + alignment - 1) & -alignment : alignment;
  void *memory = aligned_alloc(alignment, size);
  if (memory && alignment == HUGE_PAGE)
    madvise(memory, size, MADV_HUGEPAGE);
  restore_errno(saved);
  return memory;
}

void __docc_v1_release(void *memory) {
  if (!memory)
    return;
  int saved = save_errno();
  free(memory);
  restore_errno(saved);
}

#include "rows.h"
