// The kernels, and the text that a driver compiles to get them.
#pragma once

#include "kernels/arguments.h"

#include <stdbool.h>
#include <stddef.h>

// clang-format off
#define GPU_KERNELS(each)                                                                          \
  each(unary) each(binary) each(move) each(product_direct) each(product_sliced)                    \
  each(depthwise) each(depthwise_3) each(depthwise_3_by_2) each(depthwise_5)                       \
  each(depthwise_5_by_2) each(overlap) each(pool) each(resize) each(reduce) each(softmax)          \
  each(normalise) each(local_norm) each(attention)                                                 \
  each(product_64x64) each(product_128x64) each(product_128x128) each(product_parts)               \
  each(narrow) each(widen)
// clang-format on

#define GPU_KERNEL_ID(name) gpu_kernel_##name,
typedef enum gpu_kernel { GPU_KERNELS(GPU_KERNEL_ID) GPU_KERNEL_COUNT } gpu_kernel;

// What the text is compiled for.
typedef struct gpu_variant {
  int group;         // Threads, a power of two.
  bool tiled;        // It has the tiled products, and then its groups are GPU_TILE_THREADS.
  bool half;         // Tensors are stored as float16.
  bool matrix_units; // The tiled products of those run on tensor cores.
} gpu_variant;

const char *gpu_kernel_name(gpu_kernel kernel);
bool gpu_variant_has(const gpu_variant *variant, gpu_kernel kernel);
size_t gpu_variant_threads(const gpu_variant *variant, gpu_kernel kernel); // In each group.
// The caller frees it. Null without memory.
char *gpu_source(const gpu_variant *variant);
// Changes whenever the kernels do.
const char *gpu_source_digest(void);
