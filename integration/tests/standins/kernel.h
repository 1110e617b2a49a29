/* Lets one kernel compile for either GPU and for the host, where a loop stands for the threads.
 * Each has THREADS threads a block, and ITEMS in all. It reads `in`, which has ITEMS values, and
 * writes `out`, which has RESULTS for each thread. */
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long u64;

enum { THREADS = 128, ITEMS = 4096, RESULTS = 256 };

#define SHARED static __attribute__((address_space(3), loader_uninitialized))

#if defined __NVPTX__
#define KERNEL __attribute__((nvptx_kernel)) void
#define THREAD __nvvm_read_ptx_sreg_tid_x()
#define BLOCK __nvvm_read_ptx_sreg_ctaid_x()
#define BARRIER() __syncthreads()
#elif defined __AMDGCN__
#define KERNEL __attribute__((amdgpu_kernel, visibility("protected"))) void
#define THREAD __builtin_amdgcn_workitem_id_x()
#define BLOCK __builtin_amdgcn_workgroup_id_x()
#define BARRIER()                                                                                  \
  (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(),            \
   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#else
extern int host_item;
#define KERNEL void
#define THREAD (host_item % THREADS)
#define BLOCK (host_item / THREADS)
#endif

#define ITEM (BLOCK * THREADS + THREAD)
#define BITS(type, value) __builtin_bit_cast(type, value)

int printf(const char *, ...);
KERNEL kernel(const u64 *in, char small, u64 *out, float factor);
