/* CUDA's names for either vendor's calls, declared by the vendor's own header. */
#include <stdio.h>
#include <stdlib.h>

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
typedef char *CUdeviceptr;
typedef hipModule_t CUmodule;
typedef hipFunction_t CUfunction;
typedef hipStream_t CUstream;
#define CU_LAUNCH_PARAM_BUFFER_POINTER HIP_LAUNCH_PARAM_BUFFER_POINTER
#define CU_LAUNCH_PARAM_BUFFER_SIZE HIP_LAUNCH_PARAM_BUFFER_SIZE
#define CU_LAUNCH_PARAM_END HIP_LAUNCH_PARAM_END
#define cuInit hipInit
#define cuCtxSynchronize hipDeviceSynchronize
#define cuLaunchKernel hipModuleLaunchKernel
#define cuMemAlloc(address, size) hipMalloc((void **)(address), size)
#define cuMemFree hipFree
#define cuMemHostAlloc hipHostMalloc
#define cuMemcpyDtoH hipMemcpyDtoH
#define cuMemcpyDtoHAsync hipMemcpyDtoHAsync
#define cuMemcpyHtoD hipMemcpyHtoD
#define cuMemsetD8 hipMemsetD8
#define cuModuleGetFunction hipModuleGetFunction
#define cuModuleLoadData hipModuleLoadData
#define cuStreamCreate hipStreamCreateWithFlags
#define cuStreamSynchronize hipStreamSynchronize
#define use_device hipSetDevice
#else
#include <cuda.h>
static int use_device(int device) {
  CUcontext context;
  int status = cuDevicePrimaryCtxRetain(&context, device);
  return status ? status : cuCtxPushCurrent(context);
}
#endif

/* Ends the program unless the call gives `code`. */
#define EXPECT(code, call)                                                                         \
  do {                                                                                             \
    int status = call;                                                                             \
    if (status != (code)) {                                                                        \
      printf("%.*s gave %d\n", (int)__builtin_strcspn(#call, "("), #call, status);                 \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static const char *read_image(const char *path) {
  static char image[1 << 22];
  fread(image, 1, sizeof image - 1, fopen(path, "rb"));
  return image;
}

struct arguments {
  CUdeviceptr in;
  char small;
  CUdeviceptr out;
  float factor;
};

static int launch(CUfunction function, unsigned x, unsigned y, unsigned threads,
                  struct arguments *arguments, size_t size) {
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                   CU_LAUNCH_PARAM_END};
  return cuLaunchKernel(function, x, y, 1, threads, 1, 1, 0, NULL, NULL, extra);
}
