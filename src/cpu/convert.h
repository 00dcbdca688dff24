// Routines between floats and quantised values of 8 or 16 bits.
#pragma once

#include "cpu/kernel.h"

struct tw_convert_routines {
  // Halves round to even, or else away from zero.
  void (*quantize)(const float *in, size_t count, float scale, int32_t zero, twite_type type,
                   bool to_even, void *out);
  void (*dequantize)(const void *in, size_t count, float scale, int32_t zero, twite_type type,
                     float *out);
  void (*widen)(const void *halves, size_t count,
                float *out); // As tw_f16_to_f32, at any alignment.
};

extern const tw_kernel tw_kernel_convert;

// Does a quantising job's work on other memory than its tensors'.
void tw_quantize_for(const tw_job *job, const float *in, void *out, size_t count);
