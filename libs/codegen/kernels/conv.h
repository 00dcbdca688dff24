// Convolutions and matrix products of any form. bytes.h has quicker ones for the usual 8-bit forms.
#pragma once

#include "base.h"

// How each channel's sum becomes a stored value.
typedef enum mc_rule {
  MC_BY_FACTOR,
  MC_BY_WIDE_FACTOR, // The sums have 64 bits.
  MC_BY_FLOAT,
  // As MC_BY_FACTOR, for bytes where sums have 30 bits and factors are under a half. The biases are
  // doubled, each shift is to the right and lacks its last place, and `to` is as for int8.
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

// So many channels of a pixel share the work of finding its taps.
enum { MC_BUNCH = 16 };

typedef union mc_sum {
  int64_t whole;
  float real;
} mc_sum;

// Adds `count` products of data and weights, from these places on.
MC_INLINE void mc_add_products(mc_type type, bool has_bytes, const void *data, int32_t in_zero,
                               const void *weights, int32_t zero, int32_t count, mc_sum *sum) {
  mc_sum total = *sum;
#define MC_ADD_PRODUCT(k)                                                                          \
  if (type != MC_FLOAT32)                                                                          \
    total.whole +=                                                                                 \
        (int64_t)(mc_load(type, data, k) - in_zero) * (((const int8_t *)weights)[k] - zero);       \
  else if (has_bytes)                                                                              \
    total.real += ((const mc_f32 *)data)[k] * (float)(((const int8_t *)weights)[k] - zero);        \
  else                                                                                             \
    total.real += ((const mc_f32 *)data)[k] * ((const float *)weights)[k];
  for (; count >= 8; count -= 8) {
#pragma GCC unroll 8
    for (int k = 0; k < 8; k++) {
      MC_ADD_PRODUCT(k)
    }
    data = (const uint8_t *)data + 8 * mc_size(type);
    weights = (const uint8_t *)weights + (has_bytes ? 8 : 32);
  }
  for (int32_t k = 0; k < count; k++) {
    MC_ADD_PRODUCT(k)
  }
  *sum = total;
}

// One tap of a bunch of channels. `ins` is the product's own, or a constant for the compiler.
MC_INLINE void mc_add_tap(const mc_product *p, mc_type type, bool has_bytes, const uint8_t *pixel,
                          int32_t tap, int32_t ins, int32_t first, int32_t count, mc_sum *sums) {
  const int32_t outs = p->outs, size = has_bytes ? 1 : 4,
                pitch = p->y.size * p->x.size * ins * size;
  const uint8_t *data = pixel + first / outs * ins * mc_size(type);
  const uint8_t *weights = (const uint8_t *)p->weights + first * pitch + tap * ins * size;
  const bool has_zeros = p->in_zero || p->weight_zeros;
  for (int32_t i = 0, left = outs - first % outs; i < count; i++) {
    if (has_bytes && has_zeros)
      mc_add_products(type, true, data, p->in_zero, weights + i * pitch,
                      p->weight_zeros ? p->weight_zeros[first + i] : 0, ins, sums + i);
    else
      mc_add_products(type, has_bytes, data, 0, weights + i * pitch, 0, ins, sums + i);
    if (--left == 0) left = outs, data += ins * mc_size(type);
  }
}

// The weights are [output channel][tap][input channel]. With float data and `has_bytes`, the
// multipliers are their scales.
MC_INLINE void mc_conv_bunch(const mc_product *p, mc_type type, bool has_bytes, uint8_t *arena,
                             int32_t top, int32_t y, int32_t x, int32_t first, int32_t count,
                             void *out) {
  mc_sum sums[MC_BUNCH];
  memset(sums, 0, sizeof sums);
  for (int32_t ky = 0; ky < p->y.size; ky++) {
    const int32_t iy = mc_source(p, &p->y, y, ky);
    if (iy < 0) continue;
    const uint8_t *row = arena + mc_row_offset(&p->in, top + iy);
    for (int32_t kx = 0; kx < p->x.size; kx++) {
      const int32_t ix = mc_source(p, &p->x, x, kx), tap = ky * p->x.size + kx;
      if (ix < 0) continue;
      const uint8_t *pixel = row + ix * p->groups * p->ins * mc_size(type);
      if (p->ins == 1)
        mc_add_tap(p, type, has_bytes, pixel, tap, 1, first, count, sums);
      else
        mc_add_tap(p, type, has_bytes, pixel, tap, p->ins, first, count, sums);
    }
  }
  for (int32_t i = 0, channel = first; i < count; i++, channel++) {
    if (type == MC_FLOAT32) {
      const float scale = has_bytes ? ((const float *)p->multipliers)[channel] : 1;
      const float real = sums[i].real * scale + ((const float *)p->biases)[channel];
      ((mc_f32 *)out)[channel] = mc_clamp_float(real, p->to.range[0], p->to.range[1]);
      continue;
    }
    const int64_t bias = type == MC_INT16 ? ((const int64_t *)p->biases)[channel]
                                          : ((const int32_t *)p->biases)[channel];
    const int64_t sum = (int64_t)((uint64_t)sums[i].whole + (uint64_t)bias);
    mc_store_steps(&p->to.result, out, channel,
                   type != MC_INT16 && p->rule == MC_BY_FLOAT
                       ? mc_scale_by_float(p, (int32_t)sum, channel)
                       : mc_scale_sum(p, sum, channel));
  }
}

MC_INLINE void mc_conv(const mc_product *p, mc_type type, bool has_bytes, uint8_t *arena,
                       mc_rows rows) {
  const int32_t height = p->is_transposed ? p->y.in : p->y.out, channels = p->groups * p->outs;
  const int32_t width = p->is_transposed ? p->x.in : p->x.out;
  for (int32_t row = rows.first; row < rows.end; row++) {
    const int32_t top = row / height * (p->is_transposed ? p->y.out : p->y.in), y = row % height;
    uint8_t *out = arena + mc_row_offset(&p->out, row);
    for (int32_t x = 0; x < width; x++, out += p->out.row_bytes / (uint32_t)width)
      for (int32_t first = 0; first < channels; first += MC_BUNCH)
        mc_conv_bunch(p, type, has_bytes, arena, top, y, x, first,
                      mc_clamp(channels - first, 0, MC_BUNCH), out);
  }
}

MC_KERNEL void mc_conv_int8(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_INT8, true, arena, rows);
}

MC_KERNEL void mc_conv_uint8(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_UINT8, true, arena, rows);
}

MC_KERNEL void mc_conv_int16(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_INT16, true, arena, rows);
}

MC_KERNEL void mc_conv_float32(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_FLOAT32, false, arena, rows);
}

MC_KERNEL void mc_conv_float32_by_bytes(const mc_product *p, uint8_t *arena, mc_rows rows) {
  mc_conv(p, MC_FLOAT32, true, arena, rows);
}
