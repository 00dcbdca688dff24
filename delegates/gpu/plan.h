// A list of launches over numbered buffers, and the device memory that those come to share.
#pragma once

#include "driver.h"

// Kernels index with 32-bit integers, and need room to add two.
enum { GPU_MOST_ELEMENTS = 1 << 30 };

// An open device, and the choices made for it.
typedef struct gpu_target {
  gpu_device *device;
  gpu_traits traits;
  gpu_variant variant;
} gpu_target;

typedef size_t gpu_buffer; // Counted from 1. Zero is none.
typedef gpu_buffer gpu_operands[GPU_OPERANDS];

// Starts as {target, error}. After a failure every call does nothing, so that a caller need look
// at `status` only at the end.
typedef struct gpu_plan {
  const gpu_target *target;
  twite_error *error;
  twite_status status;
  struct gpu_planned_buffer *buffers;
  gpu_launch *launches;
  gpu_operands *operands; // For each launch.
  size_t buffer_count, launch_count;
  gpu_memory *owned;
  size_t owned_count;
} gpu_plan;

#define gpu_plan_fail(plan, code, ...)                                                             \
  ((plan)->status =                                                                                \
       (plan)->status ? (plan)->status : delegate_fail((plan)->error, code, __VA_ARGS__))

// For a tensor, in the stored type, and for floats whatever that is.
gpu_buffer gpu_plan_tensor(gpu_plan *plan, size_t elements);
gpu_buffer gpu_plan_floats(gpu_plan *plan, size_t elements);
// Memory that outlives the plan, or that it is to free.
gpu_buffer gpu_plan_borrow(gpu_plan *plan, gpu_memory memory);
gpu_buffer gpu_plan_adopt(gpu_plan *plan, gpu_memory memory);
// The buffer is filled before the first launch, or read after the last.
void gpu_plan_input(gpu_plan *plan, gpu_buffer buffer);
void gpu_plan_output(gpu_plan *plan, gpu_buffer buffer);

void gpu_plan_launch(gpu_plan *plan, gpu_kernel kernel, size_t groups, const gpu_operands operands,
                     const void *arguments, size_t argument_bytes);
// How many of the usual groups hold so many threads.
size_t gpu_groups_for(const gpu_plan *plan, size_t threads);

// Gives the buffers memory, which those that are never live together share, and records the
// launches on the queue.
twite_status gpu_plan_finish(gpu_plan *plan, gpu_queue *queue);
gpu_memory gpu_plan_memory(const gpu_plan *plan, gpu_buffer buffer);
// The caller takes over freeing a finished buffer's memory.
gpu_memory gpu_plan_release(gpu_plan *plan, gpu_buffer buffer);
void gpu_plan_free(gpu_plan *plan);

static inline size_t gpu_tiles(size_t count, size_t size) { return (count + size - 1) / size; }
static inline size_t gpu_whole_quads(size_t count) { return 4 * gpu_tiles(count, 4); }
