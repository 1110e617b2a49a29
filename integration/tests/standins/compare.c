/* Runs the kernel in a file on a device, and the one linked in on the host, and prints where their
 * results differ. Usage: IMAGE DEVICE TOLERANCE, the last in units of the lowest bit. */
#include "driver.h"
#include "kernel.h"
#include <errno.h>
#include <fenv.h>

int host_item;
static u64 in[ITEMS], expected[ITEMS * RESULTS], found[ITEMS * RESULTS];

/* Every pair of edge cases, as integers and as floats of both sizes, then noise of many sizes. */
static void fill_inputs(void) {
  static const u64 edges[] = {
      0, 1, 2, 0x7f, 0x80, 0xffff, 0x3f000000, 0x40200000, 0x7f800000, 0x7fc00000, 0x7fffffff,
      0x80000000, 0xffffffff, 0x3fe0000000000000, 0xc004000000000000, 0x43e0000000000000,
      0x7ff0000000000000, 0x7ff8000000000000, 0x7fffffffffffffff, 0x8000000000000000, -2ul, -1ul};
  int count = sizeof edges / sizeof *edges, next = 0;
  for (int pair = 0; pair < count * count; pair++) {
    in[next++] = edges[pair / count];
    in[next++] = edges[pair % count];
  }
  for (u64 state = 1; next < ITEMS; next++) {
    state = state * 6364136223846793005 + 1442695040888963407;
    u64 noise = state ^ state >> 29;
    u64 kinds[] = {noise, noise >> noise % 64, BITS(u64, (long)noise / 1e17),
                   BITS(u32, (int)noise / 1e8f)};
    in[next] = kinds[next / 64 % 4];
  }
}

int main(int count, char **words) {
  fill_inputs();
  struct arguments arguments = {.small = -3, .factor = 1.5f};
  CUmodule module;
  CUfunction function;
  EXPECT(0, cuInit(0));
  EXPECT(0, use_device(atoi(words[2])));
  EXPECT(0, cuModuleLoadData(&module, read_image(words[1])));
  EXPECT(0, cuModuleGetFunction(&function, module, "kernel"));
  EXPECT(0, cuMemAlloc(&arguments.in, sizeof in));
  EXPECT(0, cuMemAlloc(&arguments.out, sizeof found));
  EXPECT(0, cuMemcpyHtoD(arguments.in, in, sizeof in));
  EXPECT(0, cuMemsetD8(arguments.out, 0, sizeof found));

  /* A device neither sees nor changes any of this. */
  fesetround(FE_UPWARD);
  feclearexcept(FE_ALL_EXCEPT);
  errno = 0;
  EXPECT(0, launch(function, ITEMS / THREADS, 1, THREADS, &arguments, sizeof arguments));
  EXPECT(0, cuCtxSynchronize());
  EXPECT(0, errno);
  EXPECT(0, fetestexcept(FE_ALL_EXCEPT));
  EXPECT(FE_UPWARD, fegetround());
  fesetround(FE_TONEAREST);
  EXPECT(0, cuMemcpyDtoH(found, arguments.out, sizeof found));
  EXPECT(0, cuMemFree(arguments.in));

  for (host_item = 0; host_item < ITEMS; host_item++)
    kernel(in, arguments.small, expected, arguments.factor);
  u64 tolerance = atoi(words[3]);
  int differences = 0;
  for (int index = 0; index < ITEMS * RESULTS && differences < 10; index++)
    if (found[index] - expected[index] + tolerance > 2 * tolerance) {
      printf("result %d of item %d, from %#lx: expected %#lx, found %#lx\n", index % RESULTS,
             index / RESULTS, in[index / RESULTS], expected[index], found[index]);
      differences++;
    }
  return differences != 0;
}
