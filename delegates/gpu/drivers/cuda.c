#include "delegates/common/cuda.h"
#include "../driver.h"
#include "nvrtc.h"

#include <stdio.h>
#include <stdlib.h>

const char gpu_driver_name[] = "cuda";
const char gpu_driver_options[] = "device precision kernels library driver";

enum { MOST_THREADS = 1024, AMPERE = 80 };

struct gpu_device {
  cuda_device cuda;
  nvrtc compiler;
  nvrtc_binary binary;
  cuda_object module;
};

// The launches are replayed as one graph, which costs the host a single call.
struct gpu_queue {
  gpu_device *device;
  cuda_object stream, graph;
};

twite_status gpu_list_devices(const twite_setup *setup, gpu_found *found, void *context,
                              twite_error *error) {
  return cuda_list_devices(setup, found, context, error);
}

twite_status gpu_open(const twite_setup *setup, size_t index, gpu_device **device,
                      twite_device *description, gpu_traits *traits, twite_error *error) {
  gpu_device *d = *device = calloc(1, sizeof *d);
  if (!d) return delegate_no_memory(error);
  DELEGATE_TRY(cuda_open(setup, index, &d->cuda, description, error));
  DELEGATE_TRY(nvrtc_load(setup, d->cuda.major, d->cuda.architecture, &d->compiler, error));
  const size_t used = strlen(description->driver);
  snprintf(description->driver + used, sizeof description->driver - used, ", NVRTC %d.%d",
           d->compiler.major, d->compiler.minor);
  *traits =
      (gpu_traits){d->cuda.multiprocessors, .most_threads = MOST_THREADS, .fast_local = true,
                   .keeps_subnormals = true,
                   .has_matrix_units = nvrtc_target(&d->compiler, d->cuda.architecture) >= AMPERE};
  return TWITE_OK;
}

void gpu_close(gpu_device *device) {
  if (!device) return;
  if (device->module) {
    cuda_enter(&device->cuda);
    device->cuda.cuModuleUnload(device->module);
    cuda_leave(&device->cuda);
  }
  cuda_close(&device->cuda);
  free(device->binary.bytes);
  free(device);
}

static void drop_binary(gpu_device *device) {
  free(device->binary.bytes);
  device->binary = (nvrtc_binary){0};
}

static twite_status load_binary(gpu_device *device, twite_error *error) {
  const cuda_device *cuda = &device->cuda;
  cuda_enter(cuda);
  if (device->module) cuda->cuModuleUnload(device->module);
  device->module = NULL;
  const int result = cuda->cuModuleLoadData(&device->module, device->binary.bytes);
  cuda_leave(cuda);
  return cuda_check(cuda, result, "load the kernels", error);
}

twite_status gpu_build(gpu_device *device, const char *source, twite_error *error) {
  drop_binary(device);
  DELEGATE_TRY(
      nvrtc_compile(&device->compiler, source, device->cuda.architecture, &device->binary, error));
  return load_binary(device, error);
}

twite_status gpu_load(gpu_device *device, const void *bytes, size_t size, twite_error *error) {
  drop_binary(device);
  device->binary = (nvrtc_binary){calloc(size + 1, 1), size};
  if (!device->binary.bytes) return delegate_no_memory(error);
  memcpy(device->binary.bytes, bytes, size);
  return load_binary(device, error);
}

twite_status gpu_save(gpu_device *device, void **bytes, size_t *size, twite_error *error) {
  *size = device->binary.size;
  *bytes = malloc(*size);
  if (!*bytes) return delegate_no_memory(error);
  memcpy(*bytes, device->binary.bytes, *size);
  return TWITE_OK;
}

// Each kernel declares its group, and CUDA's compiler makes its registers fit that.
twite_status gpu_most_threads(gpu_device *device, gpu_kernel kernel, size_t *threads,
                              twite_error *error) {
  (void)device, (void)kernel, (void)error;
  *threads = MOST_THREADS;
  return TWITE_OK;
}

twite_status gpu_allocate(gpu_device *device, size_t bytes, gpu_memory *memory,
                          twite_error *error) {
  cuda_enter(&device->cuda);
  const int result = device->cuda.cuMemAlloc_v2(&memory->address, bytes);
  cuda_leave(&device->cuda);
  return cuda_check(&device->cuda, result, "make a buffer", error);
}

void gpu_free(gpu_device *device, gpu_memory memory) {
  if (!memory.address) return;
  cuda_enter(&device->cuda);
  device->cuda.cuMemFree_v2(memory.address);
  cuda_leave(&device->cuda);
}

twite_status gpu_queue_create(gpu_device *device, gpu_queue **queue, twite_error *error) {
  gpu_queue *q = *queue = calloc(1, sizeof *q);
  if (!q) return delegate_no_memory(error);
  q->device = device;
  cuda_enter(&device->cuda);
  const int result = device->cuda.cuStreamCreate(&q->stream, CUDA_STREAM_NON_BLOCKING);
  cuda_leave(&device->cuda);
  return cuda_check(&device->cuda, result, "make a stream", error);
}

void gpu_queue_free(gpu_queue *queue) {
  if (!queue) return;
  const cuda_device *cuda = &queue->device->cuda;
  cuda_enter(cuda);
  if (queue->graph) cuda->cuGraphExecDestroy(queue->graph);
  if (queue->stream) cuda->cuStreamDestroy_v2(queue->stream);
  cuda_leave(cuda);
  free(queue);
}

static int launch(const gpu_queue *queue, const gpu_launch *l) {
  const cuda_device *cuda = &queue->device->cuda;
  cuda_object function;
  const int result =
      cuda->cuModuleGetFunction(&function, queue->device->module, gpu_kernel_name(l->kernel));
  if (result) return result;
  void *arguments[GPU_OPERANDS + 1] = {[GPU_OPERANDS] = (void *)&l->arguments};
  for (size_t i = 0; i < GPU_OPERANDS; i++) arguments[i] = (void *)&l->operands[i].address;
  return cuda->cuLaunchKernel(function, (unsigned)l->groups, 1, 1, (unsigned)l->threads, 1, 1, 0,
                              queue->stream, arguments, NULL);
}

static int capture(gpu_queue *queue, const gpu_launch *launches, size_t count) {
  const cuda_device *cuda = &queue->device->cuda;
  int result = cuda->cuStreamBeginCapture_v2(queue->stream, CUDA_CAPTURE_THREAD_LOCAL);
  if (result) return result;
  for (size_t i = 0; i < count && !result; i++) result = launch(queue, &launches[i]);
  cuda_object captured = NULL;
  const int ended = cuda->cuStreamEndCapture(queue->stream, &captured);
  if (!result)
    result = ended ? ended : cuda->cuGraphInstantiateWithFlags(&queue->graph, captured, 0);
  if (captured) cuda->cuGraphDestroy(captured);
  return result;
}

twite_status gpu_record(gpu_queue *queue, const gpu_launch *launches, size_t count,
                        twite_error *error) {
  const cuda_device *cuda = &queue->device->cuda;
  cuda_enter(cuda);
  if (queue->graph) cuda->cuGraphExecDestroy(queue->graph);
  queue->graph = NULL;
  const int result = count ? capture(queue, launches, count) : 0;
  cuda_leave(cuda);
  return cuda_check(cuda, result, "record the launches", error);
}

twite_status gpu_run(gpu_queue *queue, const gpu_traffic *traffic, const void *const *inputs,
                     void *const *outputs, twite_error *error) {
  const cuda_device *cuda = &queue->device->cuda;
  int result = 0;
  cuda_enter(cuda);
  for (size_t i = 0; i < traffic->input_count && !result; i++)
    result = cuda->cuMemcpyHtoDAsync_v2(traffic->inputs[i].memory.address, inputs[i],
                                        traffic->inputs[i].bytes, queue->stream);
  if (queue->graph && !result) result = cuda->cuGraphLaunch(queue->graph, queue->stream);
  for (size_t i = 0; i < traffic->output_count && !result; i++)
    result = cuda->cuMemcpyDtoHAsync_v2(outputs[i], traffic->outputs[i].memory.address,
                                        traffic->outputs[i].bytes, queue->stream);
  const int finished = cuda->cuStreamSynchronize(queue->stream);
  cuda_leave(cuda);
  return cuda_check(cuda, result ? result : finished, "run the kernels", error);
}
