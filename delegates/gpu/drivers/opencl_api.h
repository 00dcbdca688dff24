// The part of OpenCL 1.2 that the driver calls, declared here so that the build needs no header.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef void *cl_object; // A platform, device, context, queue, program, kernel or buffer.

enum {
  CL_MEM_OBJECT_ALLOCATION_FAILURE = -4,
  CL_OUT_OF_HOST_MEMORY = -6,
  CL_INVALID_BUFFER_SIZE = -61,

  CL_DEVICE_TYPE_CPU = 2,
  CL_DEVICE_TYPE_GPU = 4,
  CL_DEVICE_TYPE_ACCELERATOR = 8,
  CL_MEM_READ_WRITE = 1,
  CL_LOCAL = 1,
  CL_FP_DENORM = 1,

  CL_DEVICE_TYPE = 0x1000,
  CL_DEVICE_MAX_COMPUTE_UNITS = 0x1002,
  CL_DEVICE_MAX_WORK_GROUP_SIZE = 0x1004,
  CL_DEVICE_MAX_WORK_ITEM_SIZES = 0x1005,
  CL_DEVICE_SINGLE_FP_CONFIG = 0x101B,
  CL_DEVICE_LOCAL_MEM_TYPE = 0x1022,
  CL_DEVICE_NAME = 0x102B,
  CL_DRIVER_VERSION = 0x102D,
  CL_DEVICE_VERSION = 0x102F,
  CL_PROGRAM_BINARY_SIZES = 0x1165,
  CL_PROGRAM_BINARIES = 0x1166,
  CL_PROGRAM_BUILD_LOG = 0x1183,
  CL_KERNEL_WORK_GROUP_SIZE = 0x11B0,
};

// clang-format off
#define OPENCL_FUNCTIONS(each)                                                                     \
  each(int32_t, clGetPlatformIDs, uint32_t, cl_object *, uint32_t *)                               \
  each(int32_t, clGetDeviceIDs, cl_object, uint64_t, uint32_t, cl_object *, uint32_t *)            \
  each(int32_t, clGetDeviceInfo, cl_object, uint32_t, size_t, void *, size_t *)                    \
  each(cl_object, clCreateContext, const intptr_t *, uint32_t, const cl_object *, void *, void *,  \
       int32_t *)                                                                                  \
  each(int32_t, clReleaseContext, cl_object)                                                       \
  each(cl_object, clCreateProgramWithSource, cl_object, uint32_t, const char **, const size_t *,   \
       int32_t *)                                                                                  \
  each(cl_object, clCreateProgramWithBinary, cl_object, uint32_t, const cl_object *,               \
       const size_t *, const void **, int32_t *, int32_t *)                                        \
  each(int32_t, clBuildProgram, cl_object, uint32_t, const cl_object *, const char *, void *,      \
       void *)                                                                                     \
  each(int32_t, clGetProgramInfo, cl_object, uint32_t, size_t, void *, size_t *)                   \
  each(int32_t, clGetProgramBuildInfo, cl_object, cl_object, uint32_t, size_t, void *, size_t *)   \
  each(int32_t, clReleaseProgram, cl_object)                                                       \
  each(cl_object, clCreateKernel, cl_object, const char *, int32_t *)                              \
  each(int32_t, clGetKernelWorkGroupInfo, cl_object, cl_object, uint32_t, size_t, void *,          \
       size_t *)                                                                                   \
  each(int32_t, clSetKernelArg, cl_object, uint32_t, size_t, const void *)                         \
  each(int32_t, clReleaseKernel, cl_object)                                                        \
  each(cl_object, clCreateBuffer, cl_object, uint64_t, size_t, void *, int32_t *)                  \
  each(int32_t, clReleaseMemObject, cl_object)                                                     \
  each(cl_object, clCreateCommandQueue, cl_object, cl_object, uint64_t, int32_t *)                 \
  each(int32_t, clReleaseCommandQueue, cl_object)                                                  \
  each(int32_t, clEnqueueWriteBuffer, cl_object, cl_object, uint32_t, size_t, size_t,              \
       const void *, uint32_t, const cl_object *, cl_object *)                                     \
  each(int32_t, clEnqueueReadBuffer, cl_object, cl_object, uint32_t, size_t, size_t, void *,       \
       uint32_t, const cl_object *, cl_object *)                                                   \
  each(int32_t, clEnqueueNDRangeKernel, cl_object, cl_object, uint32_t, const size_t *,            \
       const size_t *, const size_t *, uint32_t, const cl_object *, cl_object *)                   \
  each(int32_t, clFinish, cl_object)
// clang-format on
