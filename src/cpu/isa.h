// The instruction sets. Each *.simd.c and *.dot.c is compiled once for each of them, and exports a
// table of routines; a kernel reaches the chosen set's through its step.
#pragma once

#include "base/error.h"

// X(name) stands for `const struct tw_NAME_routines TW_ISA(NAME)` in one of those files.
// clang-format off
#define TW_ROUTINES(X) \
  X(attention) \
  X(decoding) \
  X(norm) \
  X(cell) \
  X(recurrent) \
  X(rotary) \
  X(random) \
  X(convert) \
  X(double_lines) \
  X(fold) \
  X(rank) \
  X(softmax) \
  X(gemm_f32) \
  X(blocks) \
  X(requantize) \
  X(depthwise) \
  X(depthwise_squares) \
  X(planar) \
  X(winograd) \
  X(winograd_i8) \
  X(line) \
  X(program) \
  X(floats) \
  X(doubles) \
  X(integers) \
  X(casts) \
  X(pieces) \
  X(quantized) \
  X(pool) \
  X(resize_bytes) \
  X(resize_rows) \
  X(separable) \
  X(stencils) \
  X(boxes) \
  X(distances) \
  X(planes) \
  X(places) \
  X(spectrum) \
  /* The end. */
// clang-format on

#define TW_ROUTINES_FIELD(name) const struct tw_##name##_routines *name;

typedef struct tw_isa {
  const char *name;
  unsigned needs; // Of tw_cpu_feature.
  size_t lanes;   // The 32-bit values in a vector.
  // The sets with an 8-bit dot product have only the first three of their own.
  const struct tw_weight_format *const *weight_formats;  // A list from each file of gemm/formats/.
  const struct tw_depthwise_dot_routines *depthwise_dot; // Null in the other sets.
  const struct tw_depthwise_stacks_routines *depthwise_stacks;
  TW_ROUTINES(TW_ROUTINES_FIELD)
} tw_isa;

// The best set that a CPU with these features has, up to the one that `cap` names; null or "" for
// no cap.
twite_status tw_choose_isa(const char *cap, unsigned features, const tw_isa **isa,
                           twite_error *error);
// Goes through the sets of this build, worst first. Null past the last.
const tw_isa *tw_isa_at(size_t index);
