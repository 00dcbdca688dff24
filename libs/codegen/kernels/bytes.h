// Convolutions and matrix products of 8-bit values. The input's zero point is folded into the
// biases, and uint8 values have their top bit flipped.
#pragma once

#include "conv.h"
#include "sums.h"

// Stores `count` channels from `first` on, for each of the pixels, by MC_QUICKLY.
MC_INLINE void mc_finish_quickly(const mc_product *p, const int32_t *sums, int32_t first,
                                 int32_t count, int8_t *const *out, int pixels) {
  const int32_t *biases = (const int32_t *)p->biases + first;
  const int32_t *multipliers = (const int32_t *)p->multipliers + first;
  const int8_t *shifts = p->shifts + first;
  const int32_t zero = 2 * p->to.result.zero + 1, low = p->to.result.low, high = p->to.result.high;
#if MC_HELIUM
  for (int32_t i = 0; i < count; i += 4) {
    const int32x4_t bias = vldrwq_s32(biases + i), multiplier = vldrwq_s32(multipliers + i);
    const int32x4_t shift = vnegq_s32(vldrbq_s32(shifts + i));
    for (int pixel = 0; pixel < pixels; pixel++) {
      const int32x4_t x = vmlaq_n_s32(bias, vldrwq_s32(sums + pixel * MC_CHUNK + i), 2);
      const int32x4_t top = vaddq_s32(vrmulhq_s32(x, multiplier), vshrq_n_s32(x, 31));
      const int32x4_t y = vhaddq_n_s32(vshlq_s32(top, shift), zero);
      vstrbq_p_s32(out[pixel] + first + i,
                   vminq_s32(vmaxq_s32(y, vdupq_n_s32(low)), vdupq_n_s32(high)),
                   vctp32q((uint32_t)(count - i)));
    }
  }
#else
  int8_t *a = out[0] + first, *b = out[pixels / 2] + first, *c = out[pixels - 1] + first;
  const int32_t *end = sums + count;
  do {
    const int32_t bias = *biases++, multiplier = *multipliers++, shift = *shifts++;
#define MC_FINISH(to, sum)                                                                         \
  do {                                                                                             \
    const int32_t x = bias + 2 * (sum), top = mc_add_top_word(x, multiplier, x >> 31);             \
    *(to)++ = (int8_t)mc_halve_to_byte((top >> shift) + zero);                                     \
  } while (0)
    if (pixels > 1) MC_FINISH(c, sums[2 * MC_CHUNK]);
    if (pixels > 1) MC_FINISH(b, sums[MC_CHUNK]);
    MC_FINISH(a, *sums++);
  } while (sums != end);
  if (low == INT8_MIN && high == INT8_MAX) return;
  for (int pixel = 0; pixel < pixels; pixel++)
    for (int32_t i = first; i < first + count; i++)
      out[pixel][i] = (int8_t)mc_clamp(out[pixel][i], low, high);
#endif
}

// The same by any other rule. Weights with zero points need the `totals` of the pixels' values.
MC_INLINE void mc_finish_slowly(const mc_product *p, const int32_t *sums, int32_t first,
                                int32_t count, int8_t *const *out, int pixels,
                                const int32_t *totals, bool by_float) {
  for (int pixel = 0; pixel < pixels; pixel++) {
    for (int32_t channel = first; channel < first + count; channel++) {
      uint32_t sum = (uint32_t)sums[pixel * MC_CHUNK + channel - first];
      sum += (uint32_t)((const int32_t *)p->biases)[channel];
      if (p->weight_zeros) sum -= (uint32_t)totals[pixel] * (uint32_t)p->weight_zeros[channel];
      mc_store_steps(&p->to.result, out[pixel], channel,
                     by_float ? mc_scale_by_float(p, (int32_t)sum, channel)
                              : mc_scale_sum(p, (int32_t)sum, channel));
    }
  }
}

// MC_QUICKLY for weights with zero points, or for uint8.
MC_INLINE void mc_finish_offset(const mc_product *p, int32_t *sums, int32_t first, int32_t count,
                                int8_t *const *out, int pixels, const int32_t *totals) {
  for (int pixel = 0; p->weight_zeros && pixel < pixels; pixel++)
    for (int32_t i = 0, total = totals[pixel]; total && i < count; i++)
      sums[pixel * MC_CHUNK + i] -= total * p->weight_zeros[first + i];
  mc_finish_quickly(p, sums, first, count, out, pixels);
  for (int pixel = 0; p->to.result.type == MC_UINT8 && pixel < pixels; pixel++) {
    if (pixel > 0 && out[pixel] == out[pixel - 1]) break;
    for (int8_t *y = out[pixel] + first, *end = y + count; y != end; y++) *y ^= INT8_MIN;
  }
}

typedef void mc_finisher(const mc_product *p, int32_t *sums, int32_t first, int32_t count,
                         int8_t *const *out, const int32_t *totals);
typedef struct mc_byte_product {
  mc_product product;
  mc_finisher *finish;
} mc_byte_product;

#define MC_FINISHER(name, ...)                                                                     \
  MC_KERNEL void name(const mc_product *p, int32_t *sums, int32_t first, int32_t count,            \
                      int8_t *const *out, const int32_t *totals) {                                 \
    (void)totals;                                                                                  \
    __VA_ARGS__;                                                                                   \
  }

MC_FINISHER(mc_tile_quickly, mc_finish_quickly(p, sums, first, count, out, MC_TILE))

MC_FINISHER(mc_pixel_quickly, mc_finish_quickly(p, sums, first, count, out, 1))

MC_FINISHER(mc_tile_offset, mc_finish_offset(p, sums, first, count, out, MC_TILE, totals))

MC_FINISHER(mc_pixel_offset, mc_finish_offset(p, sums, first, count, out, 1, totals))

MC_FINISHER(mc_tile_by_factor, mc_finish_slowly(p, sums, first, count, out, MC_TILE, totals, false))

MC_FINISHER(mc_pixel_by_factor, mc_finish_slowly(p, sums, first, count, out, 1, totals, false))

MC_FINISHER(mc_tile_by_float, mc_finish_slowly(p, sums, first, count, out, MC_TILE, totals, true))

MC_FINISHER(mc_pixel_by_float, mc_finish_slowly(p, sums, first, count, out, 1, totals, true))

// Copies the window of one output pixel, with the zero point for padding. `top` is the first row of
// its image.
MC_KERNEL void mc_gather_patch(const mc_product *p, const uint8_t *arena, int32_t top, int32_t y,
                               int32_t x, int8_t *to) {
  const int32_t ins = p->ins, run = p->x.size * ins, left = mc_tap(&p->x, x, 0);
  const bool is_run = p->x.dilation == 1 && left >= 0 && left + p->x.size <= p->x.in;
  int32_t iy = mc_tap(&p->y, y, 0);
  for (int32_t rows = p->y.size; rows > 0; rows--, iy += p->y.dilation, to += run) {
    if (!mc_holds(&p->y, iy)) {
      memset(to, p->in_zero, (size_t)run);
      continue;
    }
    const uint8_t *row = arena + mc_row_offset(&p->in, top + iy);
    if (is_run) {
      mc_copy_run(to, row + left * ins, run);
      continue;
    }
    for (int32_t at = 0, ix = left; at < run; at += ins, ix += p->x.dilation) {
      if (mc_holds(&p->x, ix))
        mc_copy_run(to + at, row + ix * ins, ins);
      else
        memset(to + at, p->in_zero, (size_t)ins);
    }
  }
}

// Makes a gathered patch signed, and gives the sum of its values.
MC_KERNEL int32_t mc_total_patch(const mc_product *p, int8_t *patch, int32_t count) {
  const int flip = p->in_type == MC_UINT8 ? INT8_MIN : 0;
  int32_t total = 0;
#pragma GCC unroll 4
  for (int32_t k = 0; k < count; k++) total += patch[k] = (int8_t)(patch[k] ^ flip);
  return total;
}

// Takes `pixels` output pixels at a time. It reads all that they need before it writes any of them.
MC_INLINE void mc_multiply(const mc_byte_product *layer, uint8_t *arena, mc_rows rows, int pixels,
                           void (*sum)(const int8_t *, const int8_t *, int32_t, int32_t *,
                                       int32_t)) {
  const mc_product *p = &layer->product;
  const int32_t taps = p->y.size * p->x.size, depth = (taps * p->ins + 3) & ~3;
  const int32_t pitch = mc_patch_bytes(depth), outs = p->outs;
  const bool needs_totals = p->in_type == MC_UINT8 || p->weight_zeros;
  const bool is_direct = MC_DSP && !needs_totals && taps == 1 && !p->y.before && !p->x.before &&
                         mc_tap(&p->y, p->y.out - 1, 0) < p->y.in &&
                         mc_tap(&p->x, p->x.out - 1, 0) < p->x.in;
  int8_t *patches = (int8_t *)arena + p->scratch;
  if (!MC_DSP) memset(patches, 0, (size_t)pixels * (size_t)pitch);
  int32_t row = rows.first, x = 0, top = 0, y = 0;
  uint32_t in_row = 0;
  int8_t *out_row = NULL;
  while (row < rows.end) {
    const int8_t *in[MC_TILE] = {patches, patches, patches};
    int8_t *out[MC_TILE];
    int32_t sums[MC_TILE * MC_CHUNK], totals[MC_TILE];
#pragma GCC unroll 3
    for (int pixel = 0; pixel < pixels; pixel++) {
      int8_t *patch = patches + pixel * pitch;
      if (pixel > 0 && row == rows.end) { // The last pixel fills the tile.
        in[pixel] = in[pixel - 1], out[pixel] = out[pixel - 1], totals[pixel] = totals[pixel - 1];
        if (!MC_DSP) memcpy(patch, patch - pitch, (size_t)pitch);
        continue;
      }
      if (x == 0) {
        top = row / p->y.out * p->y.in, y = row % p->y.out;
        if (is_direct) in_row = mc_row_offset(&p->in, top + y * p->y.stride);
        out_row = (int8_t *)arena + mc_row_offset(&p->out, row);
      }
      in[pixel] = is_direct ? (const int8_t *)arena + in_row + x * p->x.stride * p->ins : patch;
      out[pixel] = out_row + x * outs;
      if (!is_direct) mc_gather_patch(p, arena, top, y, x, patch);
      totals[pixel] = needs_totals ? mc_total_patch(p, patch, taps * p->ins) : 0;
      if (++x == p->x.out) x = 0, row++;
    }
#if MC_DSP
    const int8_t *values = patches + pixels * pitch, *a = in[0], *b = in[1], *c = in[2];
    mc_i32 *wide = (mc_i32 *)(void *)(patches + pixels * pitch);
    for (const int8_t *end = a + depth; a != end; a += 4, b += 4, c += 4, wide += 2 * pixels) {
      mc_widen_word(a, wide, wide + pixels);
      if (pixels > 1) mc_widen_word(b, wide + 1, wide + 4), mc_widen_word(c, wide + 2, wide + 5);
    }
#else
    const int8_t *values = patches;
#endif
    for (int32_t first = 0; first < outs; first += MC_CHUNK) {
      const int32_t count = outs - first < MC_CHUNK ? outs - first : MC_CHUNK;
      sum(values, (const int8_t *)p->weights + first * depth, depth, sums, (count + 1) >> 1);
      layer->finish(p, sums, first, count, out, totals);
    }
  }
}

MC_KERNEL void mc_multiply_tiles(const mc_byte_product *layer, uint8_t *arena, mc_rows rows) {
  mc_multiply(layer, arena, rows, MC_TILE, mc_sum_tiles);
}

MC_KERNEL void mc_multiply_rows(const mc_byte_product *layer, uint8_t *arena, mc_rows rows) {
  mc_multiply(layer, arena, rows, 1, mc_sum_row);
}

// For one row that is too long to copy whole: it is taken a block at a time.
enum { MC_BLOCK = 256 };

MC_KERNEL void mc_multiply_long_row(const mc_byte_product *layer, uint8_t *arena, mc_rows rows) {
  const mc_product *p = &layer->product;
  const int32_t depth = (p->ins + 3) & ~3;
  int8_t *block = (int8_t *)arena + p->scratch, *out = (int8_t *)arena + p->out.offset;
  for (int32_t first = 0; first < p->outs && rows.first < rows.end; first += MC_CHUNK) {
    const int32_t count = p->outs - first < MC_CHUNK ? p->outs - first : MC_CHUNK;
    int32_t sums[MC_CHUNK] = {0}, part[2], total = 0;
    for (int32_t k = 0; k < p->ins; k += MC_BLOCK) {
      const int32_t length = p->ins - k < MC_BLOCK ? p->ins - k : MC_BLOCK;
      if (length < MC_BLOCK) memset(block, 0, MC_BLOCK);
      mc_copy_run(block, arena + p->in.offset + k, length);
      if (p->in_type == MC_UINT8 || p->weight_zeros) total += mc_total_patch(p, block, length);
      int8_t *values = MC_DSP ? block + MC_BLOCK : block;
#if MC_DSP
      for (int32_t i = 0; i < length; i += 4)
        mc_widen_word(block + i, (void *)(values + 2 * i), (void *)(values + 2 * i + 4));
#endif
      for (int32_t i = 0; i < count; i += 2) {
        const int8_t *weights = (const int8_t *)p->weights + (first + i) * depth + 2 * k;
        mc_sum_row(values, weights, (length + 3) & ~3, part, 1);
        sums[i] += part[0], sums[i + 1] += part[1];
      }
    }
    layer->finish(p, sums, first, count, &out, &total);
  }
}

// Lists where in the arena each tap of a pixel lies. Those in the padding lie at `padding`.
MC_KERNEL void mc_find_taps(const mc_product *p, int32_t row, int32_t x, int32_t padding,
                            mc_i32 *offsets) {
  const int32_t top = row / p->y.out * p->y.in, left = mc_tap(&p->x, x, 0), channels = p->groups;
  const mc_span across = p->x;
  int32_t iy = mc_tap(&p->y, row % p->y.out, 0);
  for (int32_t rows = p->y.size; rows > 0; rows--, iy += p->y.dilation) {
    const uint32_t width = mc_holds(&p->y, iy) ? (uint32_t)across.in : 0;
    const int32_t start = (int32_t)mc_row_offset(&p->in, top + iy);
    for (int32_t taps = across.size, ix = left; taps > 0; taps--, ix += across.dilation)
      *offsets++ = (uint32_t)ix < width ? start + ix * channels : padding;
  }
}

// The weights are [channel / 4][tap][4]. If it `is_offset`, they may have one zero point, and the
// data may be uint8.
MC_INLINE void mc_depthwise(const mc_byte_product *layer, uint8_t *arena, mc_rows rows,
                            int32_t taps, bool is_offset) {
  const mc_product *p = &layer->product;
  const int32_t flip = is_offset && p->in_type == MC_UINT8 ? INT8_MIN : 0, no_total = 0;
  const int32_t zero = is_offset && p->weight_zeros ? *p->weight_zeros : 0;
  const int32_t channels = p->groups, padding = (int32_t)p->scratch + 4 * taps;
  const int32_t step = p->x.stride * channels;
  mc_i32 *offsets = (mc_i32 *)(void *)(arena + p->scratch);
  memset(arena + padding, p->in_zero, (size_t)channels);
  for (int32_t row = rows.first; row < rows.end; row++) {
    const int32_t y = row % p->y.out;
    const bool is_inside = mc_tap(&p->y, y, 0) >= 0 && mc_tap(&p->y, y, p->y.size - 1) < p->y.in;
    // A pixel whose window starts in this range has the taps of the one before, moved along.
    const int32_t least = p->x.stride;
    const int32_t most = is_inside ? p->x.in - 1 - (p->x.size - 1) * p->x.dilation : -1;
    int8_t *out = (int8_t *)arena + mc_row_offset(&p->out, row);
    const uint8_t *in = arena;
    for (int32_t x = 0, left = -p->x.before; x < p->x.out; x++, left += least, out += channels) {
      if (left >= least && left <= most) {
        in += step;
      } else {
        in = arena;
        mc_find_taps(p, row, x, padding, offsets);
      }
      const int8_t *weights = p->weights;
      for (int32_t first = 0; first < channels; first += MC_CHUNK) {
        const int32_t count = channels - first < MC_CHUNK ? channels - first : MC_CHUNK;
        int32_t sums[MC_CHUNK];
        const uint8_t *from = in + first;
        for (int32_t *to = sums; to < sums + count; to += 4, from += 4, weights += 4 * taps)
          mc_sum_taps(from, offsets, taps, weights, is_offset, flip, zero, to);
        layer->finish(p, sums, first, count, &out, &no_total);
      }
    }
  }
}

MC_KERNEL void mc_depthwise_9(const mc_byte_product *layer, uint8_t *arena, mc_rows rows) {
  mc_depthwise(layer, arena, rows, 9, false);
}

MC_KERNEL void mc_depthwise_any(const mc_byte_product *layer, uint8_t *arena, mc_rows rows) {
  mc_depthwise(layer, arena, rows, layer->product.y.size * layer->product.x.size, false);
}

MC_KERNEL void mc_depthwise_offset(const mc_byte_product *layer, uint8_t *arena, mc_rows rows) {
  mc_depthwise(layer, arena, rows, layer->product.y.size * layer->product.x.size, true);
}
