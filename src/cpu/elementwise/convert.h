// Routines between floats and quantised values of 8 or 16 bits.
#pragma once

#include "cpu/elementwise/loops.h"
#include "cpu/kernel.h"

// A tw_op_byte_affine. After the last channel's gain and offset, the first TW_ALIGNMENT come again.
typedef struct tw_byte_affine {
  const float *gains, *offsets;
  size_t channels;
  bool from_signed, to_signed;
  int32_t zero_point;
  tw_int_range range;
} tw_byte_affine;

struct tw_convert_routines {
  // Ties round to even, or else away from zero.
  void (*quantize)(const float *in, size_t count, float scale, int32_t zero, twite_type type,
                   bool to_even, void *out);
  // To uint8, with ties to even and NaN as 0, as tw_op_quantize_to_fit.
  void (*quantize_to_fit)(const float *in, size_t count, float scale, int32_t zero, uint8_t *out);
  // These take any count. Dequantising takes booleans too.
  tw_loop *quantize_loop, *dequantize;
  void (*widen)(const void *f16, size_t count,
                float *out); // As twite_f16_to_f32, at any alignment.
  // Bfloat16 or float16 if it holds all these floats exactly, as it does those of a model that was
  // trained in it. Otherwise float32. They may have any alignment.
  twite_type (*narrowest)(const void *floats, size_t count);
  // Such floats, `stride` elements apart, as that type. Any others are rounded to float16.
  void (*narrow)(const void *floats, size_t stride, size_t count, twite_type type, uint16_t *out);
  // `in` and `out` are at the tensor's element `first`.
  void (*affine)(const tw_byte_affine *how, size_t first, const void *in, size_t count, void *out);
};
