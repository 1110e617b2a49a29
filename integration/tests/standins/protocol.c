/* Misuses the driver in ways that a real one refuses, and uses it from several threads.
 * Usage: IMAGE, which is that of reverse.c. */
#include "driver.h"
#include "kernel.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __HIP_PLATFORM_AMD__
#define CUDA_ONLY(statement)
#define TOO_LARGE(arguments) EXPECT(9, launch(function, 1 << 25, 1, THREADS, arguments, 32))
#else
#define CUDA_ONLY(statement) statement
#define TOO_LARGE(arguments) EXPECT(1, launch(function, 1, 65536, THREADS, arguments, 32))
#endif

int host_item;
static CUfunction function;

static struct arguments allocate(void) {
  struct arguments arguments = {.small = 1};
  EXPECT(0, cuMemAlloc(&arguments.in, 8 * THREADS));
  EXPECT(0, cuMemAlloc(&arguments.out, 8 * THREADS));
  return arguments;
}

static void *work(void *byte) {
  CUDA_ONLY(EXPECT(201, cuCtxSynchronize()));
  EXPECT(0, use_device(0));
  struct arguments arguments = allocate();
  EXPECT(0, cuMemsetD8(arguments.in, (u64)byte, 8 * THREADS));
  for (int turn = 0; turn < 100; turn++) {
    u8 first;
    arguments.small = turn;
    void *pointers[] = {&arguments.in, &arguments.small, &arguments.out, &arguments.factor};
    EXPECT(0, cuLaunchKernel(function, 1, 1, 1, THREADS, 1, 1, 0, NULL, pointers, NULL));
    EXPECT(0, cuMemcpyDtoH(&first, arguments.out, 1));
    EXPECT((u64)byte + turn, first);
  }
  return NULL;
}

static void queued_work_needs_a_wait(struct arguments arguments) {
  CUstream stream;
  u8 *pinned;
  EXPECT(0, cuStreamCreate(&stream, 0));
  EXPECT(0, cuMemHostAlloc((void **)&pinned, 1, 0));
  *pinned = 0;
  EXPECT(0, cuMemcpyDtoHAsync(pinned, arguments.in, 1, stream));
  EXPECT(0, *pinned);
  EXPECT(0, cuStreamSynchronize(stream));
  /* Fresh memory is junk. */
  EXPECT(1, *pinned != 0);
}

static void a_forked_child_is_refused(void) {
  if (fork() == 0)
    exit(cuCtxSynchronize());
  int ending;
  wait(&ending);
  EXPECT(3, WEXITSTATUS(ending));
}

int main(int count, char **words) {
  CUmodule module;
  CUdeviceptr address;
  static char bytes[8 * THREADS + 1];
  CUDA_ONLY(EXPECT(3, cuMemAlloc(&address, 8)));
  EXPECT(0, cuInit(0));
  EXPECT(101, use_device(1));
  EXPECT(0, use_device(0));
  CUDA_ONLY(EXPECT(1, cuMemAlloc(&address, 0)));
  EXPECT(200, cuModuleLoadData(&module, "nonsense"));
  EXPECT(0, cuModuleLoadData(&module, read_image(words[1])));
  EXPECT(500, cuModuleGetFunction(&function, module, "other"));
  EXPECT(0, cuModuleGetFunction(&function, module, "kernel"));

  struct arguments arguments = allocate();
  EXPECT(1, cuMemcpyHtoD(arguments.in, bytes, sizeof bytes));
  EXPECT(1, cuMemFree(arguments.in + 8));
  EXPECT(1, launch(function, 1, 1, THREADS, &arguments, 24));
  EXPECT(1, launch(function, 1, 1, THREADS, &arguments, 40));
  EXPECT(1, launch(function, 0, 1, THREADS, &arguments, 32));
  EXPECT(1, launch(function, 1, 1, 1025, &arguments, 32));
  TOO_LARGE(&arguments);
  queued_work_needs_a_wait(arguments);
  a_forked_child_is_refused();

  pthread_t threads[4];
  for (u64 index = 0; index < 4; index++)
    pthread_create(&threads[index], NULL, work, (void *)index);
  for (int index = 0; index < 4; index++)
    pthread_join(threads[index], NULL);

  /* The use of freed memory shows at the next wait, and at every call after it. */
  EXPECT(0, cuMemFree(arguments.in));
  EXPECT(0, launch(function, 1, 1, THREADS, &arguments, 32));
  EXPECT(700, cuCtxSynchronize());
  EXPECT(700, cuMemAlloc(&address, 8));
}
