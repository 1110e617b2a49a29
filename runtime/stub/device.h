/* What generated code calls to run a region on a device. Like those of stub.h, the definitions are
 * linked into each object that needs them.
 *
 * A call of a region is one session: open, copy in, launch, copy out, close. The host's memory
 * changes only in a close that succeeds, so until then the host can still run the loop itself.
 * After a failure the session's other calls do nothing, and its close gives the cause. */
#ifndef DOCC_DEVICE_H
#define DOCC_DEVICE_H

#include "stub.h"

enum { DOCC_CUDA = 1, DOCC_ROCM = 2, DOCC_TENSTORRENT = 3 };

/* A unit's kernels for one architecture: PTX that ends in NUL, or an AMD code object. For
 * Tenstorrent it is the C++ that its programs share. */
struct docc_device_code {
  const char *architecture; /* such as "sm_50" or "gfx90a" */
  const void *bytes;
  uint64_t size;
};

/* Writable, and private to its object. It may have no code at all. */
struct docc_device_module {
  uint64_t vendor;
  uint64_t count;
  const struct docc_device_code *codes; /* the most recent architecture first */
  void *state;                          /* the runtime's; null at first */
};

/* The region may read what the range holds on entry. */
#define DOCC_READ 1u
/* It may write some bytes of it. Those that it does not write are left alone. */
#define DOCC_WRITTEN 2u
/* With DOCC_WRITTEN: it writes every byte. */
#define DOCC_WHOLLY 4u
/* It is sure to touch every page of the range. Otherwise some of them may be unreadable. */
#define DOCC_MAPPED 8u

/* All that a region touches through one pointer: `bytes` from `base + offset`, if that is positive.
 * Ranges without rows may overlap, and then share their memory on the device. */
struct docc_range {
  const void *base;
  int64_t offset;
  int64_t bytes;
  uint64_t flags;
  /* Each store writes one whole piece of this size, counting from the range's start. At least 1. */
  int64_t granule;
  /* If `row_stride` is not 0, `base` is a table of `rows` pointers that lie so far apart, and the
   * range is behind each of them. On the device the rows follow each other, `bytes` apart when
   * that is rounded up to 16. A row that is written overlaps no other row or range. */
  int64_t rows;
  int64_t row_stride;
};

/* What one call costs, in the compiler's units of work. None is negative. */
struct docc_estimate {
  int64_t host;     /* on one thread of the host, as the host would schedule it */
  int64_t device;   /* over all the device's threads */
  int64_t chain;    /* of one thread of each launch, added up */
  int64_t launches;
  int64_t fetches;
  int64_t prints;   /* how many times kernels print; if at all, they cannot be run again */
};

/* In the place of `__docc_v1_admits`. Under DOCC_OFFLOAD=mandatory, no call is too small. */
int32_t __docc_v1_device_admits(int64_t work);

struct docc_session;

/* Chooses between device and host. Returns null, having set `*session`, or why the host is to run
 * the region. Such reasons live as long as the runtime. `ranges` lives until the close. */
const char *__docc_v1_device_open(struct docc_region *region, struct docc_device_module *module,
                                  const struct docc_range *ranges, int64_t count,
                                  const struct docc_estimate *estimate,
                                  struct docc_session **session);

/* Copies a range to the device, unless it is wholly written and not read. Returns what stands for
 * its base there, which is aligned as the base is, up to 256 bytes. For a table, it stands for the
 * first row's pointer, and is aligned to 16. */
void *__docc_v1_device_copy_in(struct docc_session *session, int64_t range);

/* Zeroed memory on the device, until the close. */
void *__docc_v1_device_scratch(struct docc_session *session, int64_t bytes);

/* Runs a kernel after those before it, on x by y by z blocks of `threads` in one dimension. With no
 * blocks it does nothing. `arguments` is a struct of the kernel's parameters. `kernel` is a constant
 * of the module's object: a name, or for Tenstorrent a program's text, whose parameters are words. */
#define DOCC_MAX_BLOCKS_X 4194303
#define DOCC_MAX_BLOCKS_YZ 65535
void __docc_v1_device_launch(struct docc_session *session, const char *kernel, int64_t x, int64_t y,
                             int64_t z, int64_t threads, const void *arguments, int64_t bytes);

/* Waits for the kernels, and reads scratch memory. Returns 0 if the session has failed. */
int32_t __docc_v1_device_fetch(struct docc_session *session, void *to, const void *from,
                               int64_t bytes);

/* Brings a written range back from the device, and holds it until the close. */
void __docc_v1_device_copy_out(struct docc_session *session, int64_t range);

/* Ends the session. Returns null if the results are now in the host's memory, and otherwise why that
 * is unchanged. A `discard` that is not null drops the results, as no fault of the device's, and is
 * returned unless the session has failed. */
const char *__docc_v1_device_close(struct docc_session *session, const char *discard);

#endif
