#include "../driver.h"
#include "delegates/common/library.h"
#include "opencl_api.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

const char gpu_driver_name[] = "opencl";
const char gpu_driver_options[] = "device precision kernels library";

typedef struct opencl {
  OPENCL_FUNCTIONS(DELEGATE_FUNCTION)
} opencl;

struct gpu_device {
  opencl cl;
  cl_object id, context, program;
};

// Each launch has a kernel object of its own, so its arguments are set only once.
typedef struct recorded {
  cl_object kernel;
  size_t all_threads, threads;
} recorded;

struct gpu_queue {
  gpu_device *device;
  cl_object queue;
  recorded *launches;
  size_t count;
};

static twite_status check(int32_t code, const char *action, twite_error *error) {
  if (code == 0) return TWITE_OK;
  if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY ||
      code == CL_INVALID_BUFFER_SIZE)
    return delegate_fail(error, TWITE_NO_MEMORY, "OpenCL has no memory to %s (error %d)", action,
                         code);
  return delegate_fail(error, TWITE_SYSTEM, "OpenCL could not %s (error %d)", action, code);
}

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

static twite_status find_devices(const twite_setup *setup, opencl *cl, cl_object *ids,
                                 uint32_t *count, twite_error *error) {
#define SYMBOL(result, function, ...) DELEGATE_SYMBOL(opencl, function),
  static const delegate_symbol symbols[] = {OPENCL_FUNCTIONS(SYMBOL){0}};
  static const char *const names[] = {"libOpenCL.so.1", "libOpenCL.so", "libGLES_mali.so",
                                      "libmali.so", NULL};
  DELEGATE_TRY(
      delegate_load(setup, &(delegate_library){"OpenCL", "library", names, symbols}, cl, error));
  // Some drivers start up in these calls, and fail a second thread that makes them meanwhile.
  static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&starting);
  cl_object platforms[MOST_PLATFORMS];
  uint32_t platform_count = 0;
  if (cl->clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count)) platform_count = 0;
  const uint64_t types = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
  *count = 0;
  for (uint32_t i = 0; i < platform_count && i < MOST_PLATFORMS && *count < MOST_DEVICES; i++) {
    const uint32_t room = MOST_DEVICES - *count;
    uint32_t more = 0;
    if (!cl->clGetDeviceIDs(platforms[i], types, room, ids + *count, &more))
      *count += more < room ? more : room;
  }
  pthread_mutex_unlock(&starting);
  return TWITE_OK;
}

static void describe(const opencl *cl, cl_object id, twite_device *device) {
  char standard[256] = "", driver[256] = "";
  uint64_t type = 0;
  *device = (twite_device){0};
  cl->clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof device->name - 1, device->name, NULL);
  cl->clGetDeviceInfo(id, CL_DEVICE_TYPE, sizeof type, &type, NULL);
  cl->clGetDeviceInfo(id, CL_DEVICE_VERSION, sizeof standard - 1, standard, NULL);
  cl->clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof driver - 1, driver, NULL);
  snprintf(device->kind, sizeof device->kind, "%s",
           type & CL_DEVICE_TYPE_CPU   ? "cpu"
           : type & CL_DEVICE_TYPE_GPU ? "gpu"
                                       : "other");
  snprintf(device->driver, sizeof device->driver, "%.70s, driver %.140s", standard, driver);
}

twite_status gpu_list_devices(const twite_setup *setup, gpu_found *found, void *context,
                              twite_error *error) {
  opencl cl;
  cl_object ids[MOST_DEVICES];
  uint32_t count;
  DELEGATE_TRY(find_devices(setup, &cl, ids, &count, error));
  for (uint32_t i = 0; i < count; i++) {
    twite_device device;
    describe(&cl, ids[i], &device);
    found(context, &device);
  }
  return TWITE_OK;
}

static gpu_traits traits_of(const opencl *cl, cl_object id) {
  uint32_t units = 1, local = 0;
  size_t threads = 1, by_axis[16] = {SIZE_MAX};
  cl->clGetDeviceInfo(id, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
  cl->clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof threads, &threads, NULL);
  cl->clGetDeviceInfo(id, CL_DEVICE_LOCAL_MEM_TYPE, sizeof local, &local, NULL);
  cl->clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof by_axis, by_axis, NULL);
  if (by_axis[0] < threads) threads = by_axis[0]; // Groups lie along the first axis.
  uint64_t floats = 0;
  cl->clGetDeviceInfo(id, CL_DEVICE_SINGLE_FP_CONFIG, sizeof floats, &floats, NULL);
  return (gpu_traits){(int)units, threads < 1024 ? (int)threads : 1024, local == CL_LOCAL,
                      floats & CL_FP_DENORM};
}

twite_status gpu_open(const twite_setup *setup, size_t index, gpu_device **device,
                      twite_device *description, gpu_traits *traits, twite_error *error) {
  gpu_device *d = *device = calloc(1, sizeof *d);
  if (!d) return delegate_no_memory(error);
  cl_object ids[MOST_DEVICES];
  uint32_t count;
  DELEGATE_TRY(find_devices(setup, &d->cl, ids, &count, error));
  if (index >= count) return delegate_fail(error, TWITE_SYSTEM, "the OpenCL device has gone");
  d->id = ids[index];
  describe(&d->cl, d->id, description);
  *traits = traits_of(&d->cl, d->id);
  int32_t code;
  d->context = d->cl.clCreateContext(NULL, 1, &d->id, NULL, NULL, &code);
  return check(code, "open the device", error);
}

void gpu_close(gpu_device *device) {
  if (!device) return;
  if (device->program) device->cl.clReleaseProgram(device->program);
  if (device->context) device->cl.clReleaseContext(device->context);
  free(device);
}

static twite_status adopt(gpu_device *d, cl_object program, twite_error *error) {
  const int32_t code = d->cl.clBuildProgram(program, 1, &d->id, "-cl-std=CL1.2 -w", NULL, NULL);
  if (code == 0) {
    if (d->program) d->cl.clReleaseProgram(d->program);
    d->program = program;
    return TWITE_OK;
  }
  size_t size = 0;
  d->cl.clGetProgramBuildInfo(program, d->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
  char *log = calloc(size + 1, 1);
  if (log) d->cl.clGetProgramBuildInfo(program, d->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
  delegate_describe(error, TWITE_SYSTEM, "OpenCL could not compile the kernels (error %d): %s",
                    code, log ? log : "");
  free(log);
  d->cl.clReleaseProgram(program);
  return TWITE_SYSTEM;
}

twite_status gpu_build(gpu_device *device, const char *source, twite_error *error) {
  int32_t code;
  cl_object program =
      device->cl.clCreateProgramWithSource(device->context, 1, &source, NULL, &code);
  DELEGATE_TRY(check(code, "take the kernels' source", error));
  return adopt(device, program, error);
}

twite_status gpu_load(gpu_device *device, const void *bytes, size_t size, twite_error *error) {
  int32_t code;
  cl_object program = device->cl.clCreateProgramWithBinary(device->context, 1, &device->id, &size,
                                                           &bytes, NULL, &code);
  DELEGATE_TRY(check(code, "load the cached kernels", error));
  return adopt(device, program, error);
}

twite_status gpu_save(gpu_device *device, void **bytes, size_t *size, twite_error *error) {
  const opencl *cl = &device->cl;
  *bytes = NULL;
  int32_t code =
      cl->clGetProgramInfo(device->program, CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL);
  if (code || !*size) return delegate_fail(error, TWITE_SYSTEM, "the driver gives no binary");
  *bytes = malloc(*size);
  if (!*bytes) return delegate_no_memory(error);
  code = cl->clGetProgramInfo(device->program, CL_PROGRAM_BINARIES, sizeof *bytes, bytes, NULL);
  return check(code, "give the compiled kernels", error);
}

twite_status gpu_most_threads(gpu_device *device, gpu_kernel kernel, size_t *threads,
                              twite_error *error) {
  const opencl *cl = &device->cl;
  int32_t code;
  cl_object object = cl->clCreateKernel(device->program, gpu_kernel_name(kernel), &code);
  DELEGATE_TRY(check(code, "find a kernel", error));
  code = cl->clGetKernelWorkGroupInfo(object, device->id, CL_KERNEL_WORK_GROUP_SIZE,
                                      sizeof *threads, threads, NULL);
  cl->clReleaseKernel(object);
  return check(code, "tell a kernel's largest group", error);
}

twite_status gpu_allocate(gpu_device *device, size_t bytes, gpu_memory *memory,
                          twite_error *error) {
  int32_t code;
  memory->object =
      device->cl.clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
  return check(code, "make a buffer", error);
}

void gpu_free(gpu_device *device, gpu_memory memory) {
  if (memory.object) device->cl.clReleaseMemObject(memory.object);
}

twite_status gpu_queue_create(gpu_device *device, gpu_queue **queue, twite_error *error) {
  gpu_queue *q = *queue = calloc(1, sizeof *q);
  if (!q) return delegate_no_memory(error);
  int32_t code;
  q->device = device;
  q->queue = device->cl.clCreateCommandQueue(device->context, device->id, 0, &code);
  return check(code, "make a queue", error);
}

static void forget(gpu_queue *queue) {
  while (queue->count) queue->device->cl.clReleaseKernel(queue->launches[--queue->count].kernel);
  free(queue->launches);
  queue->launches = NULL;
}

void gpu_queue_free(gpu_queue *queue) {
  if (!queue) return;
  forget(queue);
  if (queue->queue) queue->device->cl.clReleaseCommandQueue(queue->queue);
  free(queue);
}

twite_status gpu_record(gpu_queue *queue, const gpu_launch *launches, size_t count,
                        twite_error *error) {
  const gpu_device *d = queue->device;
  forget(queue);
  queue->launches = calloc(count + 1, sizeof *queue->launches);
  if (!queue->launches) return delegate_no_memory(error);
  for (const gpu_launch *l = launches; l < launches + count; l++) {
    int32_t code;
    cl_object kernel = d->cl.clCreateKernel(d->program, gpu_kernel_name(l->kernel), &code);
    DELEGATE_TRY(check(code, "find a kernel", error));
    queue->launches[queue->count++] = (recorded){kernel, l->groups * l->threads, l->threads};
    for (uint32_t i = 0; i < GPU_OPERANDS && !code; i++)
      code = d->cl.clSetKernelArg(kernel, i, sizeof(cl_object), &l->operands[i].object);
    if (!code) code = d->cl.clSetKernelArg(kernel, GPU_OPERANDS, l->argument_bytes, &l->arguments);
    DELEGATE_TRY(check(code, "set a kernel's arguments", error));
  }
  return TWITE_OK;
}

twite_status gpu_run(gpu_queue *queue, const gpu_traffic *traffic, const void *const *inputs,
                     void *const *outputs, twite_error *error) {
  const opencl *cl = &queue->device->cl;
  int32_t code = 0;
  for (size_t i = 0; i < traffic->input_count && !code; i++)
    code = cl->clEnqueueWriteBuffer(queue->queue, traffic->inputs[i].memory.object, false, 0,
                                    traffic->inputs[i].bytes, inputs[i], 0, NULL, NULL);
  for (size_t i = 0; i < queue->count && !code; i++) {
    const recorded *l = &queue->launches[i];
    code = cl->clEnqueueNDRangeKernel(queue->queue, l->kernel, 1, NULL, &l->all_threads,
                                      &l->threads, 0, NULL, NULL);
  }
  for (size_t i = 0; i < traffic->output_count && !code; i++)
    code = cl->clEnqueueReadBuffer(queue->queue, traffic->outputs[i].memory.object, false, 0,
                                   traffic->outputs[i].bytes, outputs[i], 0, NULL, NULL);
  const int32_t finished = cl->clFinish(queue->queue);
  return check(code ? code : finished, "run the kernels", error);
}
