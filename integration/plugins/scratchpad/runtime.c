// The scratchpad device, simulated: its memory is separate buffers, and its cores are threads.
// Compile this file with a plain C compiler, so that its own loops are not offloaded.
//
//   SCRATCHPAD_REPORT=1      prints what the device did, at exit
//   SCRATCHPAD_FAULT=in|out  loses every transfer in that direction, to show which memory is used
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// A copy is as aligned as its original, up to this, since kernels may count on that.
enum { PAGE = 4096, MAX_CORES = 8 };

static atomic_llong launches, iterations, bytes_in, bytes_out, live_buffers;
static int loses_in, loses_out;

static void report(void) {
  fprintf(stderr, "scratchpad: launches=%lld iterations=%lld in=%lld out=%lld live=%lld\n",
          (long long)launches, (long long)iterations, (long long)bytes_in, (long long)bytes_out,
          (long long)live_buffers);
}

__attribute__((constructor)) static void start(void) {
  const char *fault = getenv("SCRATCHPAD_FAULT");
  loses_in = fault && strcmp(fault, "in") == 0;
  loses_out = fault && strcmp(fault, "out") == 0;
  if (getenv("SCRATCHPAD_REPORT"))
    atexit(report);
}

// A buffer is a page of bookkeeping, the copy, and for one that is written, the copy as it came.
struct header {
  int64_t bytes; // of the second copy
};

static struct header *header_of(void *device) {
  return (struct header *)((char *)device - (uintptr_t)device % PAGE - PAGE);
}

static char *allocate(const void *host, int64_t bytes, int64_t is_written) {
  size_t phase = (uintptr_t)host % PAGE;
  void *block;
  if (posix_memalign(&block, PAGE, PAGE + phase + (size_t)bytes * (is_written ? 2 : 1)) != 0) {
    fputs("scratchpad: the device is out of memory\n", stderr);
    abort();
  }
  ((struct header *)block)->bytes = is_written ? bytes : 0;
  live_buffers++;
  return (char *)block + PAGE + phase;
}

void *scratchpad_copy_in(const void *host, int64_t bytes, int64_t is_written) {
  int saved = errno;
  bytes = bytes > 0 ? bytes : 0;
  char *device = allocate(host, bytes, is_written);
  if (loses_in)
    memset(device, 0, bytes);
  else if (bytes > 0)
    memcpy(device, host, bytes);
  if (is_written)
    memcpy(device + bytes, device, bytes);
  bytes_in += bytes;
  errno = saved;
  return device;
}

// Writes only the bytes that a kernel changed. Those between may belong to another thread.
void scratchpad_copy_out(char *host, char *device, int64_t bytes) {
  if (bytes > 0 && bytes != header_of(device)->bytes) {
    fputs("scratchpad: this range was not copied in to be written\n", stderr);
    abort();
  }
  int64_t changed = 0;
  for (int64_t i = 0; i < bytes && !loses_out; i++) {
    if (device[i] != device[bytes + i]) {
      host[i] = device[bytes + i] = device[i];
      changed++;
    }
  }
  bytes_out += changed;
}

void scratchpad_release(void *device) {
  int saved = errno;
  free(header_of(device));
  live_buffers--;
  errno = saved;
}

typedef void kernel_function(void *context, int64_t begin, int64_t end, int64_t worker);

struct core {
  kernel_function *kernel;
  void *context;
  int64_t begin, end, number;
  pthread_t thread;
  int has_thread;
};

static void *run(void *argument) {
  struct core *core = argument;
  core->kernel(core->context, core->begin, core->end, core->number);
  return NULL;
}

// A new thread inherits the caller's rounding and flush-to-zero modes, which keeps the bits.
void scratchpad_launch(kernel_function *kernel, const void *context, int64_t context_bytes,
                       int64_t begin, int64_t end, int64_t workers) {
  if (end <= begin)
    return;
  int saved = errno;
  void *arguments = memcpy(allocate(context, context_bytes, 0), context, context_bytes);
  int64_t count = workers < MAX_CORES ? workers : MAX_CORES;
  int64_t share = (end - begin) / count, spare = (end - begin) % count;
  launches++;
  iterations += end - begin;

  struct core cores[MAX_CORES];
  for (int64_t i = 0; i < count; i++) {
    end = begin + share + (i < spare);
    cores[i] = (struct core){.kernel = kernel, .context = arguments, begin, end, i};
    cores[i].has_thread = pthread_create(&cores[i].thread, NULL, run, &cores[i]) == 0;
    begin = end;
  }
  for (int64_t i = 0; i < count; i++) {
    if (cores[i].has_thread)
      pthread_join(cores[i].thread, NULL);
    else
      run(&cores[i]);
  }
  scratchpad_release(arguments);
  errno = saved;
}
