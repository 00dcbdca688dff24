#include "cpu/kernel.h"

#ifdef TW_WITHOUT_CLASSICAL
#define CLASSICAL_KERNELS(X)
#else
#define CLASSICAL_KERNELS(X) X(forest) X(distances) X(coupling)
#endif

// In order of preference. Each is `const tw_kernel tw_kernel_NAME` in its family's folder.
// clang-format off
#define KERNELS(X) \
  X(planar) \
  X(planar_packing) \
  X(depthwise) \
  X(winograd) \
  X(lines) \
  X(conv) \
  X(conv_packing) \
  X(matmul) \
  X(matmul_packing) \
  X(narrow) \
  X(convert) \
  X(convert_channels) \
  X(quantize_to_fit) \
  X(unary) \
  X(lookup) \
  X(byte_affine) \
  X(division) \
  X(binary) \
  X(select) \
  X(range) \
  X(random) \
  X(rotary) \
  X(pool) \
  X(arg) \
  X(top_k) \
  X(magnitude) \
  X(recurrent) \
  X(cell) \
  X(reduce) \
  X(running) \
  X(fourier) \
  X(softmax) \
  X(attention) \
  X(append) \
  X(cached_attention) \
  X(norm) \
  X(unit_norm) \
  X(local_norm) \
  X(double_lines) \
  X(move) \
  X(concat) \
  X(table) \
  X(gather) \
  X(scatter) \
  X(marks) \
  X(patches) \
  X(search) \
  X(dictionary) \
  X(resize_bytes) \
  X(resize) \
  X(points) \
  X(regions) \
  X(fold) \
  X(suppression) \
  CLASSICAL_KERNELS(X) \
  /* The end. */
// clang-format on

#define DECLARE(name) extern const tw_kernel tw_kernel_##name;
#define ADDRESS(name) &tw_kernel_##name,
KERNELS(DECLARE)

const tw_kernel *const tw_kernels[] = {KERNELS(ADDRESS) NULL};

const tw_kernel *tw_find_kernel(const tw_node *node, const tw_cpu *cpu) {
  const tw_kernel *const *kernel = tw_kernels;
  while (*kernel && !(*kernel)->accepts(node, cpu)) kernel++;
  return *kernel;
}
