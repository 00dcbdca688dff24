#include "cuda.h"

#include <stdio.h>

enum { OUT_OF_MEMORY = 2, NO_DEVICE = 100 };
enum { MULTIPROCESSORS = 16, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

twite_status cuda_check(const cuda_device *cuda, int result, const char *action,
                        twite_error *error) {
  if (result == 0) return TWITE_OK;
  const char *cause = NULL;
  cuda->cuGetErrorString(result, &cause);
  const twite_status status = result == OUT_OF_MEMORY ? TWITE_NO_MEMORY : TWITE_SYSTEM;
  return delegate_fail(error, status, "CUDA could not %s: %s (error %d)", action,
                       cause ? cause : "no reason was given", result);
}

static twite_status start(const twite_setup *setup, cuda_device *cuda, int *count,
                          twite_error *error) {
#define SYMBOL(result, function, ...) DELEGATE_SYMBOL(cuda_device, function),
  static const delegate_symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL){0}};
  static const char *const names[] = {"libcuda.so.1", NULL};
  const delegate_library driver = {"NVIDIA's driver", "driver", names, symbols};
  DELEGATE_TRY(delegate_load(setup, &driver, cuda, error));
  *count = 0;
  const int result = cuda->cuInit(0);
  if (result == NO_DEVICE) return TWITE_OK;
  return cuda_check(cuda, result ? result : cuda->cuDeviceGetCount(count), "start", error);
}

static twite_status describe(cuda_device *cuda, int index, twite_device *device,
                             twite_error *error) {
  DELEGATE_TRY(cuda_check(cuda, cuda->cuDeviceGet(&cuda->handle, index), "find the GPU", error));
  int version = 0, major = 0, minor = 0;
  *device = (twite_device){.kind = "gpu"};
  cuda->cuDeviceGetName(device->name, sizeof device->name - 1, cuda->handle);
  cuda->cuDeviceGetAttribute(&cuda->multiprocessors, MULTIPROCESSORS, cuda->handle);
  cuda->cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, cuda->handle);
  cuda->cuDeviceGetAttribute(&minor, CAPABILITY_MINOR, cuda->handle);
  cuda->cuDriverGetVersion(&version);
  cuda->major = version / 1000;
  cuda->architecture = 10 * major + minor;
  snprintf(device->driver, sizeof device->driver, "CUDA %d.%d, sm_%d", cuda->major,
           version % 1000 / 10, cuda->architecture);
  return TWITE_OK;
}

twite_status cuda_list_devices(const twite_setup *setup,
                               void (*found)(void *context, const twite_device *device),
                               void *context, twite_error *error) {
  cuda_device cuda = {0};
  int count;
  DELEGATE_TRY(start(setup, &cuda, &count, error));
  for (int i = 0; i < count; i++) {
    twite_device device;
    DELEGATE_TRY(describe(&cuda, i, &device, error));
    found(context, &device);
  }
  return TWITE_OK;
}

twite_status cuda_open(const twite_setup *setup, size_t index, cuda_device *cuda,
                       twite_device *description, twite_error *error) {
  int count;
  DELEGATE_TRY(start(setup, cuda, &count, error));
  if (count == 0) return delegate_fail(error, TWITE_UNSUPPORTED, "NVIDIA's driver finds no GPU");
  if (index >= (size_t)count)
    return delegate_fail(error, TWITE_INVALID, "there is no device %zu: the last is %d", index,
                         count - 1);
  DELEGATE_TRY(describe(cuda, (int)index, description, error));
  const int result = cuda->cuDevicePrimaryCtxRetain(&cuda->context, cuda->handle);
  return cuda_check(cuda, result, "open the GPU", error);
}

void cuda_close(cuda_device *cuda) {
  if (cuda->context) cuda->cuDevicePrimaryCtxRelease_v2(cuda->handle);
  cuda->context = NULL;
}

void cuda_enter(const cuda_device *cuda) { cuda->cuCtxPushCurrent_v2(cuda->context); }

void cuda_leave(const cuda_device *cuda) {
  cuda_object popped;
  cuda->cuCtxPopCurrent_v2(&popped);
}
