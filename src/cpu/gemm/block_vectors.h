// What the microkernels for weights in blocks share. `v` counts a panel's vectors.
#pragma once

#include "cpu/gemm/blocks.h"
#include "cpu/gemm/tile.h"

enum { WORD_ROW = PANEL * sizeof(uint32_t) }; // The bytes of one word of each column.

TW_INLINE vu32 words_at(const unsigned char *word_row, size_t v) {
  return (vu32)vi32_load(word_row + v * sizeof(vu32));
}

// `row` is a row of blocks.
TW_INLINE vf32 scales_at(const tw_block_layout *at, const unsigned char *row, size_t v) {
  const int16_t *halves = (const int16_t *)(row + at->scales) + v * LANES;
  if (at->scale_type == TWITE_BF16) return (vf32)((vu32)vi32_load_i16(halves) << 16);
  if (at->scale_type == TWITE_F16) return vf32_load_f16(halves);
  return vf32_load(row + at->scales + v * sizeof(vf32));
}

// `from` less the zero points.
TW_INLINE vf32 below_zero_points(const tw_block_layout *at, const unsigned char *row, size_t v,
                                 int32_t from) {
  return vf32_from(from - vi32_load_u8(row + at->zero_points + v * LANES));
}

// Weight `k` of each word, less the middle of the range.
TW_INLINE vf32 centred(size_t bits, vu32 words, size_t k) {
  const int32_t middle = 1 << (bits - 1);
#if defined(X86) && !defined(__clang__)
  if (__builtin_constant_p(bits) && 1 << bits <= LANES) // One permutation looks them all up.
    return vf32_permute(vf32_from((vi32_lane_numbers() & (2 * middle - 1)) - middle),
                        (vi32)(words >> tw_block_shift(bits, k)));
#endif
  const vu32 flipped = words ^ (UINT32_MAX / (2U * (uint32_t)middle - 1) * (uint32_t)middle);
  return vf32_from((vi32)(flipped << (32 - bits - tw_block_shift(bits, k))) >> (32 - bits));
}

// Weights are read once, and from memory, so they are asked for well before.
TW_INLINE void fetch_ahead(const unsigned char *from, size_t bytes) {
  enum { AHEAD = 8192 };
  TW_UNROLLED (size_t at = 0; at < bytes; at += 64)
    __builtin_prefetch(
        (const void *)((uintptr_t)from + AHEAD + at)); // NOLINT(performance-no-int-to-ptr)
}

// Finishes one row of the panel that begins at the block's `column`.
TW_INLINE void store_row(const tw_gemm_block *b, size_t row, size_t column, const vf32 *sums) {
  const vf32 low = vf32_splat(b->clamp.low), high = vf32_splat(b->clamp.high);
  const size_t first = row * b->out_stride + column, count = b->columns - column;
  const float *bias = b->bias, *addend = b->addend;
  float *out = (float *)b->out + first;
  TW_UNROLLED (size_t v = 0; v < TILE_VECTORS; v++) {
    const size_t at = v * LANES;
    if (at >= count) break;
    vf32 x = bias ? sums[v] + vf32_load(bias + column + at) : sums[v];
    if (addend) x += vf32_load_up_to(addend + first + at, count - at);
    vf32_store_up_to(out + at, vf32_clamp(x, low, high), count - at);
  }
}

// Does `each`(bits, ...) with the matrix's bits as a constant.
#define BY_BITS(each, matrix, ...)                                                                 \
  ((matrix)->weight_bits == 4   ? each(4, __VA_ARGS__)                                             \
   : (matrix)->weight_bits == 8 ? each(8, __VA_ARGS__)                                             \
                                : each(2, __VA_ARGS__))
