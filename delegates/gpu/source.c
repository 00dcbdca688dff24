#include "source.h"

#include <stdio.h>
#include <stdlib.h>

static const unsigned char kernels[] = {
#include "kernels.inc"
    0};

const char *gpu_kernel_name(gpu_kernel kernel) {
#define NAME(name) #name,
  static const char *const names[] = {GPU_KERNELS(NAME)};
  return names[kernel];
}

bool gpu_variant_has(const gpu_variant *variant, gpu_kernel kernel) {
  if (kernel >= gpu_kernel_narrow) return variant->half;
  return kernel < gpu_kernel_product_64x64 || variant->tiled;
}

size_t gpu_variant_threads(const gpu_variant *variant, gpu_kernel kernel) {
  const bool is_capped = kernel == gpu_kernel_attention && variant->group > GPU_ATTENTION_THREADS;
  return is_capped ? GPU_ATTENTION_THREADS : (size_t)variant->group;
}

char *gpu_source(const gpu_variant *variant) {
  const size_t size = sizeof kernels + 96;
  char *text = malloc(size);
  if (text)
    snprintf(text, size, "#define GROUP %d\n%s%s%s%s", variant->group,
             variant->tiled ? "#define TILED\n" : "", variant->half ? "#define HALF\n" : "",
             variant->matrix_units ? "#define MATRIX_UNITS\n" : "", (const char *)kernels);
  return text;
}

const char *gpu_source_digest(void) { return KERNELS_DIGEST; }
