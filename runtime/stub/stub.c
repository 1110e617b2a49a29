/* The part of the runtime that travels inside every object with a region: it reads the settings,
 * finds the real runtime on first need, and stands in for it when there is none.
 *
 * It is compiled once to IR and linked into modules for any 64-bit Linux target, so it includes no
 * libc header and uses only integers and pointers. It takes no lock, so `fork` cannot strand one.
 * Everything shared is non-static, so that a linked program keeps one copy of it. */
#include "internal.h"

/* The start of the loader's `struct link_map`. */
struct object {
  uintptr_t base;
  const char *path;
  const uintptr_t *dynamic;
  const struct object *next;
};

WEAK void *aligned_alloc(size_t alignment, size_t bytes);
WEAK void free(void *memory);
WEAK int __sched_yield(void);
typedef void *dlopen_function(const char *path, int flags);

enum { RTLD_NOW = 2, PATH_MAX = 4096 };

/* A name that the runtime needs, and the program defines. Mirrors `Clash` in src/abi.rs. */
struct docc_clash {
  const char *name;
  size_t length;
};

typedef const struct docc_runtime *attach_function(struct docc_clash *clash);

/* A linker that is offered the static runtime takes this symbol's definition from it. Any other
 * makes it the start of the section below, which holds null. A weak reference would take nothing
 * from an archive, and common symbols fail under --warn-common. */
extern __attribute__((visibility("hidden"))) attach_function *const __start_docc_v1_linked;
__attribute__((used, retain, section("docc_v1_linked")))
attach_function *const __docc_v1_unlinked = 0;

/* Null until the runtime is found. */
const struct docc_runtime *__docc_v1_runtime = NULL;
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

/* The loader's list, from the executable's dynamic section. Naming `_r_debug` would not do: mold
 * makes a weak reference to it null. */
INLINE const struct object *first_object(void) {
  enum { AT_PHDR = 3, AT_PHNUM = 5, PT_DYNAMIC = 2, PT_PHDR = 6, DT_DEBUG = 21 };
  struct program_header {
    uint32_t type, flags;
    uintptr_t offset, address, rest[4];
  };
  if (!__getauxval)
    return NULL;
  const struct program_header *headers = (const struct program_header *)__getauxval(AT_PHDR);
  uintptr_t own = 0, dynamic = 0;
  ROLLED for (unsigned long left = __getauxval(AT_PHNUM); headers && left; left--) {
    own = headers[left - 1].type == PT_PHDR ? headers[left - 1].address : own;
    dynamic = headers[left - 1].type == PT_DYNAMIC ? headers[left - 1].address : dynamic;
  }
  if (!own || !dynamic)
    return NULL;
  const uintptr_t *entry = (const uintptr_t *)((uintptr_t)headers - own + dynamic);
  while (*entry && *entry != DT_DEBUG)
    entry += 2;
  /* `r_map` is the second word of `struct r_debug`. */
  return *entry && entry[1] ? ((const struct object *const *)entry[1])[1] : NULL;
}

/* A function of the shared libc, or null, as in a static executable. It is for those that have no
 * reserved name, where both the linker and `dlsym` might give the program's own definition. */
COLD void *__docc_v1_from_libc(const char *name) {
  enum { DT_STRTAB = 5, DT_SYMTAB = 6, DT_GNU_HASH = 0x6ffffef5 };
  struct symbol {
    uint32_t name, kind;
    uintptr_t value, size;
  };
  /* Code lies in front of the dynamic section. Nothing up to libc is ever unloaded. */
  uintptr_t code = (uintptr_t)__sched_yield;
  const struct object *libc = first_object();
  while (libc && (code < libc->base || code >= (uintptr_t)libc->dynamic))
    libc = libc->next;
  if (!libc || !*libc->path)
    return NULL;
  const char *strings = NULL;
  const struct symbol *symbols = NULL;
  const uint32_t *table = NULL;
  ROLLED for (const uintptr_t *entry = libc->dynamic; *entry; entry += 2) {
    const void *at = (const void *)(entry[1] < libc->base ? entry[1] + libc->base : entry[1]);
    strings = *entry == DT_STRTAB ? at : strings;
    symbols = *entry == DT_SYMTAB ? at : symbols;
    table = *entry == DT_GNU_HASH ? at : table;
  }
  if (!table)
    return NULL;
  uint32_t hash = 5381;
  ROLLED for (const char *next = name; *next; next++) hash = hash * 33 + *next;
  const uint32_t *buckets = table + 4 + 2 * table[2], *hashes = buckets + table[0];
  ROLLED for (uint32_t index = buckets[hash % table[0]]; index; index++) {
    const char *found = strings + symbols[index].name;
    ROLLED for (const char *wanted = name; *found == *wanted; found++, wanted++) {
      if (!*wanted)
        return (void *)(libc->base + symbols[index].value);
    }
    if (hashes[index - table[1]] & 1)
      break;
  }
  return NULL;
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

void __docc_v1_start(void) {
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

/* At priority 0, since a user's constructor may hold a region. As a `constructor`, which LLVM cannot
 * evaluate, it would keep LLVM from evaluating the program's own static initialisers after it. */
__attribute__((used, section(".init_array.0")))
static void (*__docc_v1_at_start)(void) = __docc_v1_start;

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

INLINE attach_function *open_runtime(const char *directory) {
  dlopen_function *open = (dlopen_function *)__docc_v1_from_libc("dlopen");
  void *(*dlsym)(void *, const char *) = __docc_v1_from_libc("dlsym");
  char *(*dlerror)(void) = __docc_v1_from_libc("dlerror");
  if (!open || !dlsym || !dlerror || is_privileged())
    return NULL;
  void *library = open("libdocc_rt.so.1", RTLD_NOW);
  if (directory && *directory) {
    if (!library)
      library = __docc_v1_open_in(open, directory, "/libdocc_rt.so.1");
    if (!library) /* The name that cargo gives it. */
      library = __docc_v1_open_in(open, directory, "/libdocc_rt.so");
  }
  attach_function *attach = library ? (attach_function *)dlsym(library, "__docc_v1_attach") : NULL;
  dlerror(); /* A failure above is not the program's. */
  return attach;
}

#define ALONE ", so regions run on one thread and are not counted"

INLINE void explain(struct docc_clash clash) {
  if (!clash.name) {
    SAY("no runtime was found (libdocc_rt.so.1)" ALONE);
  } else if (__write) {
    PRINT("docc: the program defines `");
    __write(2, clash.name, clash.length);
    PRINT("`, which the runtime calls" ALONE "\n");
  }
}

/* Threads may race through here: they all get the same library. */
COLD const struct docc_runtime *__docc_v1_load(struct docc_region *region) {
  int saved = save_errno();
  attach_function *attach = __start_docc_v1_linked;
  if (!attach)
    attach = open_runtime(region->runtime_dir);
  struct docc_clash clash = {NULL, 0};
  const struct docc_runtime *runtime = attach ? attach(&clash) : NULL;
  if (runtime)
    __atomic_store_n(&__docc_v1_runtime, runtime, __ATOMIC_RELEASE);
  else if (!__atomic_exchange_n(&__docc_v1_no_runtime, 1, __ATOMIC_RELAXED) &&
           (__docc_v1_profiling || (__docc_v1_mandatory && clash.name)))
    explain(clash);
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
    else if (__sched_yield)
      __sched_yield();
  }
}

/* A huge page is cleared whole, which only a long call repays in page faults and TLB misses. */
enum { HUGE_PAGE = 2 << 20, HUGE_PAGE_WORK = 200000000, MADV_HUGEPAGE = 14 };

void *__docc_v1_allocate(int64_t bytes, int64_t work) {
  if (bytes < 0 || bytes > INT64_MAX - HUGE_PAGE || !aligned_alloc || !free)
    return NULL;
  int saved = save_errno();
  int (*madvise)(void *, size_t, int) =
      work >= HUGE_PAGE_WORK ? __docc_v1_from_libc("madvise") : NULL;
  /* The size must be a multiple of the alignment, and a size of 0 may yield null. */
  size_t alignment = madvise ? HUGE_PAGE : 64;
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
