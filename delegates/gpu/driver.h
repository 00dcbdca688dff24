// All that the delegate needs of OpenCL or of CUDA. Each plug-in links one of drivers/.
#pragma once

#include "delegates/common/fail.h"
#include "source.h"

extern const char gpu_driver_name[], gpu_driver_options[];

typedef struct gpu_device gpu_device; // With its one program.
typedef struct gpu_queue gpu_queue;   // One thread uses it at a time.
typedef union gpu_memory {
  void *object;
  uint64_t address; // Zero for none.
} gpu_memory;

typedef struct gpu_traits {
  int units;        // Multiprocessors, or the like.
  int most_threads; // In a group.
  bool fast_local;  // Local memory is on the chip, and not a part of the global.
  bool keeps_subnormals;
  bool has_matrix_units; // Those of NVIDIA's GPUs from Ampere on.
} gpu_traits;

typedef union gpu_arguments {
  gpu_product_arguments product;
  gpu_window_arguments window;
  gpu_pointwise_arguments pointwise;
  gpu_move_arguments move;
  gpu_line_arguments line;
  gpu_local_norm_arguments local_norm;
  gpu_attention_arguments attention;
} gpu_arguments;

enum { GPU_OUTPUT = 4, GPU_OPERANDS }; // The inputs come first.

typedef struct gpu_launch {
  gpu_kernel kernel;
  size_t groups, threads; // The latter are in each group.
  gpu_memory operands[GPU_OPERANDS];
  gpu_arguments arguments;
  size_t argument_bytes;
} gpu_launch;

typedef void gpu_found(void *context, const twite_device *device);
twite_status gpu_list_devices(const twite_setup *setup, gpu_found *found, void *context,
                              twite_error *error);
// `index` counts as that list does. After a failure, `*device` must still be closed.
twite_status gpu_open(const twite_setup *setup, size_t index, gpu_device **device,
                      twite_device *description, gpu_traits *traits, twite_error *error);
void gpu_close(gpu_device *device);

// Give the device its program, from the source or from what gpu_save gave. They may be called
// again, whether or not they failed, until a queue is made.
twite_status gpu_build(gpu_device *device, const char *source, twite_error *error);
twite_status gpu_load(gpu_device *device, const void *bytes, size_t size, twite_error *error);
// The caller frees the bytes, even after a failure.
twite_status gpu_save(gpu_device *device, void **bytes, size_t *size, twite_error *error);
// The most threads in a group of a compiled kernel. Its registers can make that fewer than the
// device's own most.
twite_status gpu_most_threads(gpu_device *device, gpu_kernel kernel, size_t *threads,
                              twite_error *error);

twite_status gpu_allocate(gpu_device *device, size_t bytes, gpu_memory *memory, twite_error *error);
void gpu_free(gpu_device *device, gpu_memory memory);

// After a failure, `*queue` must still be freed.
twite_status gpu_queue_create(gpu_device *device, gpu_queue **queue, twite_error *error);
void gpu_queue_free(gpu_queue *queue);
// Replaces the launches that gpu_run makes.
twite_status gpu_record(gpu_queue *queue, const gpu_launch *launches, size_t count,
                        twite_error *error);

typedef struct gpu_transfer {
  gpu_memory memory;
  size_t bytes;
} gpu_transfer;

typedef struct gpu_traffic {
  size_t input_count, output_count;
  gpu_transfer *inputs, *outputs;
} gpu_traffic;

// Copies the inputs in, makes the launches and copies the outputs out. Even if it fails, the device
// has finished with the host's memory when it returns.
twite_status gpu_run(gpu_queue *queue, const gpu_traffic *traffic, const void *const *inputs,
                     void *const *outputs, twite_error *error);
