// The forms that most loops take. In each, the constants are `k`.
#pragma once

#include "cpu/elementwise/loops.h"
#include "cpu/simd/widths.h"

// Vector number `v` from a byte offset.
TW_INLINE vi8 operand_at(const tw_strip *strip, size_t operand, size_t offset, size_t v) {
  return vi8_load(strip->in[operand] + (offset & strip->masks[operand]) + v * sizeof(vi8));
}

// Runs the statements for every `step` elements, from element `at`. The strip is `s`. Both it and
// the constants are copied, or each store could be changing them.
#define LOOP(name, step, ...)                                                                      \
  static void name(const tw_strip *strip, const tw_constants *constants) {                         \
    const tw_strip s = *strip;                                                                     \
    const tw_constants k __attribute__((unused)) = *constants;                                     \
    for (size_t at = 0; at < s.count; at += (step)) {                                              \
      __VA_ARGS__;                                                                                 \
    }                                                                                              \
  }

#define LANE_BYTES(vector) sizeof((vector){0}[0])

// The value is a function of the vectors `a` and `b`.
#define BINARY_LOOP(name, vector, value)                                                           \
  LOOP(name, sizeof(vector) / LANE_BYTES(vector), {                                                \
    const size_t offset = at * LANE_BYTES(vector);                                                 \
    const vector a = (vector)operand_at(&s, 0, offset, 0),                                         \
                 b = (vector)operand_at(&s, 1, offset, 0);                                         \
    vi8_store(s.out + offset, (vi8)(value));                                                       \
  })

#define COMPARISON_LOOP(name, vector, value)                                                       \
  LOOP(name, sizeof(vi8), {                                                                        \
    vi8 masks[LANE_BYTES(vector)];                                                                 \
    TW_UNROLLED (size_t v = 0; v < LANE_BYTES(vector); v++) {                                      \
      const size_t offset = at * LANE_BYTES(vector);                                               \
      const vector a = (vector)operand_at(&s, 0, offset, v),                                       \
                   b = (vector)operand_at(&s, 1, offset, v);                                       \
      masks[v] = (vi8)(value);                                                                     \
    }                                                                                              \
    vi8_store(s.out + at, (vi8_from_masks(masks, LANE_BYTES(vector)) & 1) ^ (int8_t)k.negates);    \
  })

// As tw_op_cast from a real: what is not below the top saturates to it, and so does NaN.
TW_INLINE vi32 truncate_to(vf32 x, tw_int_range range) {
  const vf32 low = vf32_splat((float)range.low), high = vf32_splat((float)range.high);
#ifdef TW_MIN_SPREADS_NAN
  x = vf32_select(x < high, x, high);
#endif
  return vi32_truncate(vf32_max(low, vf32_min(x, high)));
}

TW_INLINE vi8 bytes_from(const vf32 x[4], tw_int_range range) {
  const int32_t drop = range.low + 128; // Into the range of signed bytes.
  vi32 whole[4];
  TW_UNROLLED (size_t v = 0; v < 4; v++) whole[v] = truncate_to(x[v], range) - drop;
  return vi8_narrow(whole) ^ (int8_t)-drop;
}

// A row of an operand. One that repeats is read from a vector of its value, which `mask` keeps the
// reads inside.
typedef struct reader {
  const char *data;
  size_t mask;
} reader;

TW_INLINE vi8 splat_element(const void *from, const size_t size) {
  if (size == 1) return vi8_splat(*(const int8_t *)from);
  if (size == 4) return (vi8)vi32_load_splat(from);
  int16_t word;
  int64_t wide;
  if (size == 2) {
    memcpy(&word, from, sizeof word);
    return (vi8)(word + (vi16){0});
  }
  memcpy(&wide, from, sizeof wide);
  return (vi8)(wide + (vi64){0});
}

TW_INLINE reader read_row(const tw_operand *operand, size_t row, const size_t size, vi8 *spare) {
  const char *data = (const char *)operand->data + row * operand->row_stride * size;
  if (!operand->repeats) return (reader){data, SIZE_MAX};
  vi8_store(spare, splat_element(data, size));
  return (reader){(const char *)spare, 0};
}
