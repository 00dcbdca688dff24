// NVIDIA's driver library, for the plug-ins that run on its GPUs. The part that they call is
// declared here, so that the build needs no toolkit.
#pragma once

#include "library.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef void *cuda_object; // A context, module, function, stream or graph.

enum {
  CUDA_STREAM_NON_BLOCKING = 1,
  CUDA_CAPTURE_THREAD_LOCAL = 1,
};

// clang-format off
#define CUDA_FUNCTIONS(each)                                                                       \
  each(int, cuInit, unsigned)                                                                      \
  each(int, cuDriverGetVersion, int *)                                                             \
  each(int, cuGetErrorString, int, const char **)                                                  \
  each(int, cuDeviceGetCount, int *)                                                               \
  each(int, cuDeviceGet, int *, int)                                                               \
  each(int, cuDeviceGetName, char *, int, int)                                                     \
  each(int, cuDeviceGetAttribute, int *, int, int)                                                 \
  each(int, cuDevicePrimaryCtxRetain, cuda_object *, int)                                          \
  each(int, cuDevicePrimaryCtxRelease_v2, int)                                                     \
  each(int, cuCtxPushCurrent_v2, cuda_object)                                                      \
  each(int, cuCtxPopCurrent_v2, cuda_object *)                                                     \
  each(int, cuModuleLoadData, cuda_object *, const void *)                                         \
  each(int, cuModuleGetFunction, cuda_object *, cuda_object, const char *)                         \
  each(int, cuModuleUnload, cuda_object)                                                           \
  each(int, cuMemAlloc_v2, uint64_t *, size_t)                                                     \
  each(int, cuMemFree_v2, uint64_t)                                                                \
  each(int, cuMemcpyHtoDAsync_v2, uint64_t, const void *, size_t, cuda_object)                     \
  each(int, cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, cuda_object)                           \
  each(int, cuStreamCreate, cuda_object *, unsigned)                                               \
  each(int, cuStreamSynchronize, cuda_object)                                                      \
  each(int, cuStreamDestroy_v2, cuda_object)                                                       \
  each(int, cuStreamBeginCapture_v2, cuda_object, int)                                             \
  each(int, cuStreamEndCapture, cuda_object, cuda_object *)                                        \
  each(int, cuLaunchKernel, cuda_object, unsigned, unsigned, unsigned, unsigned, unsigned,         \
       unsigned, unsigned, cuda_object, void **, void **)                                          \
  each(int, cuGraphInstantiateWithFlags, cuda_object *, cuda_object, unsigned long long)           \
  each(int, cuGraphLaunch, cuda_object, cuda_object)                                               \
  each(int, cuGraphExecDestroy, cuda_object)                                                       \
  each(int, cuGraphDestroy, cuda_object)
// clang-format on

// A GPU. It starts zeroed.
typedef struct cuda_device {
  CUDA_FUNCTIONS(DELEGATE_FUNCTION)
  int handle;
  int architecture; // Ten times the compute capability.
  int major;        // The newest major version of CUDA that the driver runs.
  int multiprocessors;
  cuda_object context; // The primary one, which the program's own CUDA code shares.
} cuda_device;

// These load the driver, from the file that the option "driver" names if it is given.
twite_status cuda_list_devices(const twite_setup *setup,
                               void (*found)(void *context, const twite_device *device),
                               void *context, twite_error *error);
twite_status cuda_open(const twite_setup *setup, size_t index, cuda_device *cuda,
                       twite_device *description, twite_error *error);
void cuda_close(cuda_device *cuda);

// Calls that need the context go between these, which leave the thread's own as it was.
void cuda_enter(const cuda_device *cuda);
void cuda_leave(const cuda_device *cuda);
// Turns a call's result into an error that says "CUDA could not ACTION", and why.
twite_status cuda_check(const cuda_device *cuda, int result, const char *action,
                        twite_error *error);

#ifdef __cplusplus
}
#endif
