/* The kernels of offload.h, for either vendor. */
#include <gpuintrin.h>

/* Adds 1 to every `step`th element of each row. */
__gpu_kernel void add(const int *from, int *to, long count, long step, long pitch) {
  long i = (long)__gpu_block_id_x() * 64 + __gpu_thread_id_x();
  long at = __gpu_block_id_y() * pitch + i * step;
  if (i < count)
    to[at] = from[at] + 1;
}

#ifdef __NVPTX__
int vprintf(const char *format, char *arguments);
__gpu_kernel void speak(void) { vprintf("device\n", 0); }
#endif

/* The stand-in for HIP runs this in place of the machine code. */
#ifdef IR
asm(".pushsection .docc.ir\n.incbin \"" IR "\"\n.popsection");
#endif
