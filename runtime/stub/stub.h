/* What generated code calls. docc links these definitions into every object that has a region,
 * as hidden link-once symbols, so an object needs no library in order to link. */
#ifndef DOCC_STUB_H
#define DOCC_STUB_H

#include <stdint.h>

/* One optimised loop nest. Writable, and private to its object. */
struct docc_region {
  const char *function;    /* the enclosing function, demangled */
  const char *location;    /* "file:line:column", or "loop N" without debug locations */
  const char *summary;     /* what was done to it, such as "Contraction" */
  const char *runtime_dir; /* where to look for the runtime when its soname does not resolve */
  void *state;             /* the runtime's; null at first */
};

/* Runs iterations [begin, end). `worker` is below the team's size, and no two concurrent calls
 * for one loop share it. A worker may be called several times, or never. */
typedef void docc_body(void *context, int64_t begin, int64_t end, int64_t worker);

/* Iterations differ in cost, so hand them out in small pieces. */
#define DOCC_UNEVEN 1u

/* Work, in the compiler's units, below which the original loop runs. */
#define DOCC_DEFAULT_MIN_WORK 200000

/* DOCC_MIN_WORK, set once by a start-up constructor. */
extern int64_t __docc_v1_min_work;
/* What callers compare work with, inline. It equals the minimum, except that it is INT64_MIN
 * when profiling, so that small calls are counted too, when a device is mandatory, and when the
 * minimum is 0. */
extern int64_t __docc_v1_gate;

/* Bracket one call of a region. `refusal` is null when the optimised path ran, and otherwise
 * says why the original loop will. */
uint64_t __docc_v1_begin(struct docc_region *region);
void __docc_v1_end(struct docc_region *region, uint64_t begun, int64_t workers,
                   const char *refusal);

/* Whether a call is large enough to optimise, given the calls before it. It counts as one of those. */
int32_t __docc_v1_admits(int64_t work);

/* How a region's inspections have gone. Zeros at first. */
struct docc_record {
  int64_t to_skip, skipped_last;
};

/* Whether a call should inspect its data. Each failure in a row doubles the calls that then do not.
 * An inspection counts as failed unless `inspected` follows. */
int32_t __docc_v1_may_inspect(struct docc_record *record);
void __docc_v1_inspected(struct docc_record *record);

/* How many threads `work` deserves here and now: 1 to DOCC_MAX_WORKERS. */
#define DOCC_MAX_WORKERS 256
int64_t __docc_v1_workers(struct docc_region *region, int64_t work);

/* Runs [begin, end), which may be empty, on at most `workers` threads. Afterwards errno and the
 * floating-point flags are as if the pieces had run in order on the calling thread. */
void __docc_v1_parallel_for(struct docc_region *region, docc_body *body, void *context,
                            int64_t begin, int64_t end, int64_t workers, uint32_t flags);

/* Counters with which workers follow each other. What a worker has done before it reports a value
 * is visible to one that has waited for that value, or a lower one. */
void __docc_v1_claim(int64_t *counter, int64_t *taken);
void __docc_v1_report(int64_t *counter, int64_t value);
void __docc_v1_wait(int64_t *counter, int64_t value);

/* DOCC_VERIFY. Once its guard has passed, a region asks for a check, or gives the `obstacle` to one.
 * If it gets one, it runs its reference, which ends with `undo`, and then its body. */
struct docc_check;
struct docc_check *__docc_v1_verify(struct docc_region *region, const char *obstacle,
                                    int32_t sets_errno);
struct docc_store {
  const char *what; /* the array and the line */
  uint32_t lane_bytes, is_float;
};
/* Comes before each store of the reference, which gives up on 0. `object` is the one array that all
 * of the site's stores go to, or null. With no site, the bytes are an array of the reference's own. */
int32_t __docc_v1_verify_store(struct docc_check *check, const struct docc_store *site, void *at,
                               int64_t bytes, void *object);
void __docc_v1_verify_undo(struct docc_check *check);
/* Ends a check, which may be null. */
void __docc_v1_verified(struct docc_check *check, int32_t has_run);

/* Heap memory aligned to 64 bytes, or null. `work` is that of the call that will use it. */
void *__docc_v1_allocate(int64_t bytes, int64_t work);
void __docc_v1_release(void *memory);

#endif
