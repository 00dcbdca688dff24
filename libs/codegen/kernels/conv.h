// Convolutions and matrix products of any form. bytes.h has quicker ones for the usual 8-bit forms.
#pragma once

#include "base.h"

// How each channel's sum becomes a stored value.
typedef enum mc_rule {
  MC_BY_FACTOR,
  MC_BY_WIDE_FACTOR, // The sums have 64 bits.
  MC_BY_FLOAT,
  // As MC_BY_FACTOR, for int8 where sums have 30 bits and factors are under a half. The biases are
  // doubled, and each shift is to the right and lacks its last place.
  MC_QUICKLY
} mc_rule;

// The rows of all the images of a batch count as one list. A matrix is an image one pixel wide.
typedef struct mc_product {
  mc_place in, out;
  mc_span y, x;
  int32_t ins, outs, groups; // Channels are for one group.
  const void *weights, *biases, *multipliers;
  const int8_t *shifts, *weight_zeros; // The second may be null.
  int32_t in_zero;
  union {
    mc_result result;
    float range[2];
  } to;
  mc_type in_type;
  mc_rule rule;
  bool is_transposed; // Then the spans are those of the convolution that it reverses.
  uint32_t scratch;
} mc_product;

static inline int32_t mc_scale_sum(const mc_product *p, int64_t sum, int32_t channel) {
  const tw_factor factor = {((const int32_t *)p->multipliers)[channel], p->shifts[channel]};
  return p->rule == MC_BY_WIDE_FACTOR ? tw_rescale_wide(sum, factor)
                                      : tw_rescale((int32_t)sum, factor);
}

static inline int32_t mc_scale_by_float(const mc_product *p, int32_t sum, int32_t channel) {
  return mc_round((float)sum * ((const float *)p->multipliers)[channel], true);
}

// Where a tap of an output reads, or −1.
MC_INLINE int32_t mc_source(const mc_product *p, const mc_span *span, int32_t out, int32_t tap) {
  if (!p->is_transposed)
    return mc_holds(span, mc_tap(span, out, tap)) ? mc_tap(span, out, tap) : -1;
  const int32_t at = out + span->before - tap * span->dilation;
  return at >= 0 && at % span->stride == 0 && at / span->stride < span->out ? at / span->stride
                                                                            : -1;
}

// One output of a pixel. The weights are [output channel][tap][input channel].
MC_INLINE void mc_conv_output(const mc_product *p, mc_type type, uint8_t *arena, int32_t top,
                              int32_t y, int32_t x, int32_t channel, void *out, int32_t index) {
  const int32_t ins = p->ins, group = channel / p->outs, in_zero = p->in_zero;
  const int32_t zero = type != MC_FLOAT32 && p->weight_zeros ? p->weight_zeros[channel] : 0;
  int64_t sum = 0;
  float real = 0;
  for (int32_t ky = 0; ky < p->y.size; ky++) {
    const int32_t iy = mc_source(p, &p->y, y, ky);
    if (iy < 0) continue;
    const void *row = mc_row(&p->in, arena, top + iy);
    for (int32_t kx = 0; kx < p->x.size; kx++) {
      const int32_t ix = mc_source(p, &p->x, x, kx), at = (ix * p->groups + group) * ins;
      const int32_t tap = ((channel * p->y.size + ky) * p->x.size + kx) * ins;
      for (int32_t k = 0; ix >= 0 && k < ins; k++) {
        if (type == MC_FLOAT32)
          real += ((const mc_f32 *)row)[at + k] * ((const float *)p->weights)[tap + k];
        else
          sum += (int64_t)(mc_load(type, row, at + k) - in_zero) *
                 (((const int8_t *)p->weights)[tap + k] - zero);
      }
    }
  }
  if (type == MC_FLOAT32) {
    real += ((const float *)p->biases)[channel];
    ((mc_f32 *)out)[index] = mc_clamp_float(real, p->to.range[0], p->to.range[1]);
    return;
  }
  sum += type == MC_INT16 ? ((const int64_t *)p->biases)[channel]
                          : ((const int32_t *)p->biases)[channel];
  mc_store_steps(&p->to.result, out, index,
                 p->rule == MC_BY_FLOAT ? mc_scale_by_float(p, (int32_t)sum, channel)
                                        : mc_scale_sum(p, sum, channel));
}

MC_INLINE void mc_conv(const mc_product *p, mc_type type, uint8_t *arena, mc_rows rows) {
  const int32_t height = p->is_transposed ? p->y.in : p->y.out, channels = p->groups * p->outs;
  const int32_t width = p->is_transposed ? p->x.in : p->x.out;
  for (int32_t row = rows.first; row < rows.end; row++) {
    const int32_t top = row / height * (p->is_transposed ? p->y.out : p->y.in), y = row % height;
    void *out = mc_row(&p->out, arena, row);
    for (int32_t x = 0; x < width; x++)
      for (int32_t channel = 0; channel < channels; channel++)
        mc_conv_output(p, type, arena, top, y, x, channel, out, x * channels + channel);
  }
}

MC_KERNEL void mc_conv_int8(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_INT8, arena, rows);
}

MC_KERNEL void mc_conv_uint8(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_UINT8, arena, rows);
}

MC_KERNEL void mc_conv_int16(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_INT16, arena, rows);
}

MC_KERNEL void mc_conv_float32(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_FLOAT32, arena, rows);
}
