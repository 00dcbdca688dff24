// Packing weights in blocks, and quantising the data that meets them.
#include "cpu/gemm/block_vectors.h"
#include "cpu/simd/across.h"

// Exchanges the bits that `mask` marks with those `distance` above them.
TW_INLINE vu32 swap_bits(vu32 x, uint32_t mask, int distance) {
  const vu32 differ = (x >> distance ^ x) & mask;
  return x ^ differ ^ differ << distance;
}

// From a file's order, lowest bits first, to that of tw_block_shift.
TW_INLINE vu32 deal_out(size_t bits, vu32 x) {
  if (bits == 4) return swap_bits(swap_bits(x, 0x0000FF00, 8), 0x00F000F0, 4);
  return bits == 2 ? swap_bits(swap_bits(x, 0x0000F0F0, 12), 0x00CC00CC, 6) : x;
}

static void pack_words(const tw_matrix *m, const unsigned char *from, size_t stride, size_t columns,
                       bool is_signed, unsigned char *panel) {
  const size_t bits = m->weight_bits, words = m->depth / (32 / bits);
  const size_t per_block = m->blocks.scales / WORD_ROW, gap = m->blocks.bytes - m->blocks.scales;
  const uint32_t signs = is_signed ? UINT32_MAX / ((1U << bits) - 1) << (bits - 1) : 0;
  for (size_t first = 0; first < columns; first += LANES) {
    unsigned char *to = panel + first * sizeof(uint32_t);
    for (size_t word = 0, left = per_block; word < words; word += LANES) {
      vf32 square[LANES] = {{0}};
      for (size_t c = 0; c < tw_min(LANES, columns - first); c++)
        square[c] =
            (vf32)vi8_load_up_to(from + (first + c) * stride + 4 * word, 4 * (words - word));
      vf32_transpose(square);
      for (size_t i = 0; i < tw_min(LANES, words - word); i++) {
        vi32_store(to, (vi32)(deal_out(bits, (vu32)square[i]) ^ signs));
        to += WORD_ROW + (--left ? 0 : gap);
        if (!left) left = per_block;
      }
    }
  }
}

static void add_up(const tw_matrix *m, const unsigned char *panel, float *totals) {
  const tw_block_layout *at = &m->blocks;
  const size_t bits = m->weight_bits;
  const int32_t middle = 1 << (bits - 1);
  for (size_t v = 0; v < TILE_VECTORS; v++) {
    vf32 total = {0};
    const unsigned char *row = panel;
    for (size_t k = 0; k < m->depth; k += m->scale_depth, row += at->bytes) {
      vu32 sum = {0};
      for (size_t word = 0; word < at->scales; word += WORD_ROW)
        for (size_t shift = 0; shift < 32; shift += bits)
          sum += words_at(row + word, v) >> shift & (2 * (uint32_t)middle - 1);
      const vf32 offset =
          at->has_zero_points ? below_zero_points(at, row, v, 0) : vf32_splat((float)-middle);
      total += (vf32_from((vi32)sum) + offset * (float)m->scale_depth) * scales_at(at, row, v);
    }
    vf32_store(totals + v * LANES, total);
  }
}

// Up to LANES units, which share the steps across lanes and the divisions.
TW_INLINE void quantize_some(const size_t unit, const tw_quantizing *how, const float *row,
                             size_t count, tw_byte_unit *to) {
  enum { VECTORS = TW_LONGEST_UNIT / LANES };
  const float rounder = 0x1.8p23F;
  vi32 each[LANES];
  for (size_t u = 0; u < LANES; u++) {
    vi32 most = {0}; // As integers, so that a NaN is the greatest.
    TW_UNROLLED (size_t i = 0; i < unit; i += LANES)
      if (u < count) most = vi32_max(most, vi32_load(row + u * unit + i) & INT32_MAX);
    each[u] = most;
  }
  const vf32 reach = (vf32)vi32_greatest_of_each(each);
  float inverses[LANES];
  vf32_store(inverses, vf32_select(reach < TW_LEAST_REACH, (vf32){0}, INT8_MAX / reach));
  for (size_t u = 0; u < LANES; u++) {
    vi32 steps[VECTORS + 4] = {{0}}, sum = {0};
    TW_UNROLLED (size_t v = 0; v < unit / LANES; v++) {
      if (u >= count) break;
      const vf32 raised = vf32_load(row + u * unit + v * LANES) * inverses[u] + rounder;
      steps[v] = (vi32)((vu32)raised - (vu32)vf32_splat(rounder));
      sum = vi32_add(sum, steps[v]);
    }
    each[u] = sum;
    TW_UNROLLED (size_t v = 0; v < VECTORS; v += 4) {
      const vi8 bytes = vi8_narrow(steps + v);
      if (u < count)
        memcpy(to[u * how->stride].values + v * LANES, &bytes,
               tw_min(sizeof bytes, TW_LONGEST_UNIT));
    }
  }
  const vi32 totals = vi32_sum_of_each(each);
  const vi32 sums = how->wants_total ? (vi32)vf32_from(totals)
                                     : (vi32)((vu32)totals * (uint32_t)-how->zero_point);
  const vi32 scales = (vi32)(reach / INT8_MAX + reach * 0); // An infinity gives NaN too.
  const vi32 pairs[] = {TW_SHUFFLE(scales, sums, TW_ZIP(0)),
                        TW_SHUFFLE(scales, sums, TW_ZIP(LANES / 2))};
  for (size_t u = 0; u < count; u++)
    memcpy((char *)&to[u * how->stride] + offsetof(tw_byte_unit, scale),
           (const char *)pairs + 8 * u, 8);
}

static void quantize(const tw_quantizing *given, const float *row, tw_byte_unit *to) {
  const tw_quantizing how = *given;
  for (size_t u = 0; u < how.units; u += LANES) {
    const size_t count = tw_min(LANES, how.units - u);
    if (how.unit == TW_LONGEST_UNIT)
      quantize_some(TW_LONGEST_UNIT, &how, row + u * how.unit, count, to + u * how.stride);
    else
      quantize_some(TW_LONGEST_UNIT / 2, &how, row + u * how.unit, count, to + u * how.stride);
  }
}

const struct tw_blocks_routines TW_ISA(blocks) = {
    .pack_words = pack_words, .add_up = add_up, .quantize = quantize};
