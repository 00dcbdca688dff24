// The system's OpenCL, as on a GPU whose registers allow the attention kernel only
// $KERNEL_GROUP_SIZE threads. The functions that are not here come from the library that it links.
#include "delegates/gpu/drivers/opencl_api.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { CL_INVALID_WORK_GROUP_SIZE = -54, CL_KERNEL_FUNCTION_NAME = 0x1190 };

#define DECLARE(result, function, ...) result function(__VA_ARGS__);
OPENCL_FUNCTIONS(DECLARE)
int32_t clGetKernelInfo(cl_object, uint32_t, size_t, void *, size_t *);

static size_t most_threads(cl_object kernel) {
  char name[64] = "";
  const char *limit = getenv("KERNEL_GROUP_SIZE");
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  return limit && strcmp(name, "attention") == 0 ? strtoul(limit, NULL, 10) : 1024;
}

int32_t clGetKernelWorkGroupInfo(cl_object kernel, cl_object device, uint32_t what, size_t size,
                                 void *value, size_t *written) {
  (void)device, (void)written;
  if (what != CL_KERNEL_WORK_GROUP_SIZE || size != sizeof(size_t)) return -1;
  *(size_t *)value = most_threads(kernel);
  return 0;
}

int32_t clEnqueueNDRangeKernel(cl_object queue, cl_object kernel, uint32_t axes,
                               const size_t *offset, const size_t *all, const size_t *group,
                               uint32_t waits, const cl_object *events, cl_object *event) {
  if (*group > most_threads(kernel)) return CL_INVALID_WORK_GROUP_SIZE;
  __typeof__(clEnqueueNDRangeKernel) *real;
  *(void **)&real = dlsym(RTLD_NEXT, "clEnqueueNDRangeKernel");
  return real(queue, kernel, axes, offset, all, group, waits, events, event);
}
