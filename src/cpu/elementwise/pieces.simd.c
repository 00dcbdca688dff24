// Functions that are defined piece by piece, whose loops look up each value's piece in a table.
#include "cpu/elementwise/loop_forms.h"
#include "ops/elementwise/unary_quantized.h"

// For each lane, the 32 bits that begin at that element of a table of `size`-byte elements.
TW_INLINE vi32 gather(const void *table, const size_t size, vi32 index) {
  int32_t places[LANES];
  vi32_store(places, index);
  vi32 found = {0};
  TW_UNROLLED (size_t i = 0; i < LANES; i++) {
    int32_t bits;
    memcpy(&bits, (const char *)table + (size_t)places[i] * size, sizeof bits);
    found[i] = bits;
  }
  return found;
}

TW_INLINE vi32 low_half(vi32 x) { return (vi32)((vu32)x << 16) >> 16; }

// As tw_curve_at. One load gives a piece's two knots.
TW_INLINE vi32 on_curve(const tw_curve *curve, vi32 x) {
  const vi32 knots = gather(curve->knots, sizeof *curve->knots, 256 + (x >> 7));
  const vi32 here = low_half(knots), rise = low_half((knots >> 16) - here);
  return here + ((rise * (x & 127) + 64) >> 7);
}

// As tw_q15_sigmoid, for a multiplier under 2^16.
TW_INLINE vi32 on_sigmoid(const tw_sigmoid_curve *curve, vi32 stored) {
  const int bits = curve->is_tanh ? 8 : 9, drop = curve->is_tanh ? 8 : 10;
  const int32_t one = 1 << (16 + bits), top = curve->is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
  const int32_t half = (int32_t)(1LL << curve->shift >> 1);
  const vi32 x = (stored * (int32_t)curve->multiplier + half) >> curve->shift;
  const vi32 sign = x >> 31, size = (x ^ sign) - sign, piece = size >> bits;
  const vi32 knots = gather(curve->knots, sizeof *curve->knots, vi32_min(piece, vi32_splat(254)));
  const vi32 here = knots & 0xFFFF, rise = (vi32)((vu32)knots >> 16) - here;
  const vi32 upper = vi32_select(piece >= 255, vi32_splat(top),
                                 (here << bits) + (size & ((1 << bits) - 1)) * rise);
  const vi32 y = (upper ^ sign) + (one & sign) - (curve->is_tanh ? one / 2 : 0);
  return vi32_min(vi32_max((y + (1 << (drop - 1))) >> drop, vi32_splat(INT16_MIN)),
                  vi32_splat(INT16_MAX));
}

#define WORD_LOOP(name, function)                                                                  \
  LOOP(name, LANES, {                                                                              \
    const vi32 x = vi32_load_i16((const int16_t *)s.in[0] + at);                                   \
    vi32_store_i16((int16_t *)s.out + at, function(k.table, x));                                   \
  })
WORD_LOOP(curve, on_curve)
WORD_LOOP(sigmoid, on_sigmoid)

// Trying every boundary is faster than a search, unless there are many.
TW_INLINE vi32 bucket_of(const tw_boundaries *boundaries, vf32 x) {
  enum { FEW = 8 * LANES };
  vi32 reached = {0};
  int32_t left = boundaries->count;
  if (left <= FEW) {
    for (int32_t i = 0; i < left; i++) reached += x < boundaries->values[i];
    return reached + left;
  }
  for (; left > 1; left -= left / 2)
    reached +=
        left / 2 & ~(x < (vf32)gather(boundaries->values, sizeof(float), reached + left / 2));
  return reached + 1 + (x < (vf32)gather(boundaries->values, sizeof(float), reached));
}
LOOP(bucket, LANES,
     vi32_store((int32_t *)s.out + at, bucket_of(k.table, vf32_load((const float *)s.in[0] + at))))

const struct tw_pieces_routines TW_ISA(pieces) = {
    .curve = curve, .sigmoid = sigmoid, .bucket = bucket};
