#include "cpu/conv/depthwise_dot.h"

#include "cpu/gemm/operands.h"

#ifdef TW_HAS_DOT

#include "cpu/gemm/requantize_vector.h"

// A block is ACROSS vectors of a plane. Each becomes QUADS vectors of sums: four channels of each
// of its pixels.
enum {
  PIXELS = sizeof(vi8) / TW_PLANE_CHANNELS,
  ACROSS = 2,
  QUADS = TW_PLANE_CHANNELS / 4,
  GROUP_BYTES = TW_PLANE_CHANNELS * TW_DOT_TAPS
};
_Static_assert(ACROSS *PIXELS <= TW_DOT_OVERRUN + 1, "a block stays inside its planes");

typedef int8_t pixel __attribute__((vector_size(TW_PLANE_CHANNELS), aligned(1), may_alias));
typedef vi32 block_sums[ACROSS][QUADS];

static void to_planes(const tw_planing *given) {
  const tw_planing p = *given;
  const pixel flip = (pixel){0} + (int8_t)(p.is_signed ? -SIGNED_OFFSET : UNSIGNED_OFFSET);
  char *plane = p.to;
  for (size_t c = 0; c < p.channels; c += TW_PLANE_CHANNELS, plane += p.plane_bytes) {
    const char *from = (const char *)p.from + c;
#pragma GCC unroll 4
    for (size_t x = 0; x < p.pixels; x++)
      ((pixel *)plane)[x] = *(const pixel *)(from + x * p.from_stride) ^ flip;
  }
}

TW_INLINE void add_four_taps(const char *const from[TW_DOT_TAPS], const int8_t *w, block_sums sum) {
  TW_UNROLLED (size_t i = 0; i < ACROSS; i++) {
    vi8 x[TW_DOT_TAPS], quads[QUADS];
    TW_UNROLLED (size_t t = 0; t < TW_DOT_TAPS; t++) x[t] = vi8_load(from[t] + i * sizeof(vi8));
    vi8_interleave_within(x, quads);
    TW_UNROLLED (size_t q = 0; q < QUADS; q++)
      sum[i][q] = vi32_dot_quads(sum[i][q], quads[q], (vi8)vi32_load_repeated(w + q * 16));
  }
}

TW_INLINE void add_one_tap(const char *from, const int8_t *w, block_sums sum) {
  static const int8_t by_columns[] = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  TW_UNROLLED (size_t i = 0; i < ACROSS; i++) {
    const vi8 x =
        vi8_shuffle_within(vi8_load(from + i * sizeof(vi8)), (vi8)vi32_load_repeated(by_columns));
    TW_UNROLLED (size_t q = 0; q < QUADS; q++)
      sum[i][q] = vi32_dot_quads(sum[i][q], x, (vi8)vi32_load_repeated(w + q * 16));
  }
}

// `at` is the block's place in the planes.
TW_INLINE void add_taps(const tw_dot_row *row, size_t at, const int8_t *w, block_sums sum) {
  const char *const *taps = (const char *const *)row->taps;
  const size_t count = row->tap_count;
  size_t t = 0;
  for (; t + 1 < count; t += TW_DOT_TAPS, w += GROUP_BYTES)
    add_four_taps(
        (const char *[]){taps[t] + at, taps[t + 1] + at, taps[t + 2] + at, taps[t + 3] + at}, w,
        sum);
  if (t < count) add_one_tap(taps[t] + at, w, sum);
}

TW_INLINE void requantize_block(const tw_rounding rounding, const tw_requantize *how, size_t first,
                                block_sums sum) {
  TW_UNROLLED (size_t q = 0; q < QUADS; q++) {
    const size_t at = first + 4 * q;
    const size_t lane = 4 * q % LANES;
    const vcolumns c = COLUMNS_AT(vi32_load_repeated, how, at,
                                  how->shortcuts + (at - lane) * TW_SHORTCUT_WORDS + lane);
    TW_UNROLLED (size_t i = 0; i < ACROSS; i++)
      sum[i][q] = requantized(rounding, &c, sum[i][q], vi32_moved(sum[i][q]));
  }
}

TW_INLINE tw_rounding plane_rounding(const tw_requantize *how, size_t first) {
  TW_UNROLLED (size_t at = 0; at < TW_PLANE_CHANNELS; at += LANES)
    if (rounding_at(how, first + at) != how->rounding) return TW_ROUND_ANY;
  return how->rounding;
}

typedef union block_bytes {
  vi8 vectors[ACROSS];
  pixel pixels[ACROSS * PIXELS];
} block_bytes;

TW_INLINE void store_block(block_bytes bytes, size_t pixels, size_t channels, size_t stride,
                           char *out) {
  if (channels >= TW_PLANE_CHANNELS) {
    TW_UNROLLED (size_t x = 0; x < (size_t)ACROSS * PIXELS; x++, out += stride)
      if (x < pixels) *(pixel *)out = bytes.pixels[x];
    return;
  }
  const block_bytes kept = bytes; // A loop over them would keep them out of registers.
  for (size_t x = 0; x < tw_min(pixels, (size_t)ACROSS * PIXELS); x++)
    tw_copy_few(out + x * stride, &kept.pixels[x], channels);
}

static void multiply(const tw_dot_row *given_row, const tw_requantize *given_how) {
  const tw_dot_row row = *given_row; // Copies, which no output can alias.
  const tw_requantize how = *given_how;
  const vbyte_range range = range_of(&how);
  const int8_t *w = row.weights;
  for (size_t c = 0, plane = 0; c < row.channels;
       c += TW_PLANE_CHANNELS, plane += row.plane_bytes) {
    const tw_rounding rounding = plane_rounding(&how, c);
    for (size_t x = 0; x < row.width; x += (size_t)ACROSS * PIXELS) {
      block_sums sum = {0};
      add_taps(&row, plane + x * TW_PLANE_CHANNELS, w, sum);
      size_t first = c;
      __asm__("" : "+r"(first)); // Or the compiler makes every rounding's constants beforehand.
      switch (rounding) {
      case TW_ROUND_POSITIVE: requantize_block(TW_ROUND_POSITIVE, &how, first, sum); break;
      case TW_ROUND_SIGNED: requantize_block(TW_ROUND_SIGNED, &how, first, sum); break;
      case TW_ROUND_ANY: requantize_block(TW_ROUND_ANY, &how, first, sum); break;
      default: requantize_block(TW_ROUND_FLOAT, &how, first, sum);
      }
      block_bytes bytes;
      TW_UNROLLED (size_t i = 0; i < ACROSS; i++)
        bytes.vectors[i] = vi8_hold_to(vi8_narrow_within(sum[i]), &range);
      store_block(bytes, row.width - x, row.channels - c, row.channels,
                  (char *)row.out + x * row.channels + c);
    }
    w += tw_div_up(row.tap_count, TW_DOT_TAPS) * GROUP_BYTES;
  }
}

const tw_depthwise_dot_routines TW_ISA(depthwise_dot) = {.signed_offset = SIGNED_OFFSET,
                                                         .unsigned_offset = UNSIGNED_OFFSET,
                                                         .to_planes = to_planes,
                                                         .multiply = multiply};

#endif
