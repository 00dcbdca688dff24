// The operands of an 8-bit product. With a dot product they are bytes, and a lane takes four at
// once. Without, they are widened to 16 bits and a lane takes two: the byte multiplies of those
// sets saturate, which only formats/int8_centred.simd.c knows how to avoid.
#pragma once

#include "cpu/gemm/tile.h"

#ifdef TW_HAS_DOT

enum { PER_LANE = 4 };
#ifdef TW_DOT_IS_UNSIGNED
enum { SIGNED_OFFSET = 128, UNSIGNED_OFFSET = 0 };
#else
enum { SIGNED_OFFSET = 0, UNSIGNED_OFFSET = -128 };
#endif
typedef vi8 voperands;
TW_INLINE voperands load_weights(const int8_t *from) { return vi8_load(from); }
TW_INLINE voperands load_data(const void *from, bool is_signed) {
  return vi8_load(from) ^ vi8_splat((int8_t)(is_signed ? -SIGNED_OFFSET : UNSIGNED_OFFSET));
}
TW_INLINE vi32 dot(vi32 sum, voperands a, voperands w) { return vi32_dot_quads(sum, a, w); }

#elif defined(TW_CENTRED)

enum { PER_LANE = 4 };
typedef vi8 voperands;
TW_INLINE voperands load_data(const void *from, bool is_signed) {
  (void)is_signed;
  return vi8_load(from);
}

#else

enum { PER_LANE = 2, SIGNED_OFFSET = 0, UNSIGNED_OFFSET = 0 };
typedef vi16 voperands;
TW_INLINE voperands load_weights(const int8_t *from) { return vi16_load_i8(from); }
TW_INLINE voperands load_data(const void *from, bool is_signed) {
  return is_signed ? vi16_load_i8(from) : vi16_load_u8(from);
}
TW_INLINE vi32 dot(vi32 sum, voperands a, voperands w) { return vi32_dot_pairs(sum, a, w); }

#endif

enum { OPERAND_SIZE = 4 / PER_LANE, PER_VECTOR = LANES * PER_LANE };

// Where one tile works.
typedef struct place {
  const char *operands;
  size_t stride, steps, sums_stride;
  const int8_t *panel;
  int32_t *sums;
  uintptr_t ahead, ahead_step;
  const tw_rows *runs; // See tw_gemm_i8.
  size_t row;
} place;

#ifdef TW_HAS_LANES
// A tile's way through its rows: `left` runs of `steps` each.
typedef struct runs {
  const void *const *starts;
  size_t left, steps;
} runs;

TW_INLINE runs runs_of(const place *at, const size_t group) {
  if (OPERAND_SIZE > 1 || !at->runs) return (runs){NULL, 1, at->steps};
  return (runs){at->runs->starts + at->row, at->runs->segments, at->runs->length / group};
}

// Points at the next run of each row. False if those are the last.
TW_INLINE bool next_runs(const size_t rows, const place *at, runs *way, const char **a) {
  if (way->starts) {
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = way->starts[r];
    way->starts += at->runs->stride;
  } else {
    TW_UNROLLED (size_t r = 0; r < rows; r++) a[r] = at->operands + r * at->stride;
  }
  return --way->left;
}
#endif

TW_INLINE void store_sums(const size_t rows, const size_t vectors, const place *at,
                          vi32 sum[TILE_ROWS][TILE_VECTORS]) {
  int32_t *sums = at->sums;
  const size_t sums_stride = at->sums_stride;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++)
      vi32_store(sums + r * sums_stride + v * LANES, sum[r][v]);
}
