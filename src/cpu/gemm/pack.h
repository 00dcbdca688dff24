// What weight formats pack their panels with. Weights are read as they are stored, at any
// alignment.
#pragma once

#include "cpu/gemm/format.h"

// In a panel of 4-bit weights, each 64 bytes hold 64 weights in their low bits and the next 64 in
// their high ones, so that a vector of bytes unpacks to consecutive weights.
enum { TW_NIBBLE_RUN = 64 };
static inline size_t tw_nibble_byte(size_t index) {
  return index / TW_NIBBLE_RUN / 2 * TW_NIBBLE_RUN + index % TW_NIBBLE_RUN;
}
static inline unsigned tw_nibble_shift(size_t index) { return index & TW_NIBBLE_RUN ? 4 : 0; }

// The bytes that the weights of a panel of `width` take.
size_t tw_weight_bytes(const tw_matrix *matrix, size_t width);

// Joins taps that follow one another in memory, so that most filters are one run for each column.
tw_matrix_view tw_merge_taps(tw_matrix_view view);

// Writes a row of `width` elements for each step of the depth, from `column` on, padded with zeros.
// `type` is float32; float16, to which they are rounded; or bfloat16, which must hold them.
void tw_pack_floats(const tw_isa *isa, const tw_matrix_view *view, size_t column, size_t width,
                    twite_type type, unsigned char *panel);
// For the `read_column` of a format that packs so.
void tw_read_packed_floats(const tw_matrix *matrix, twite_type type, size_t column, float *to,
                           size_t step);
// As tw_pack_floats, for weights of 32 or 64 bits, in their own type.
void tw_pack_as_stored(const tw_matrix_view *view, size_t column, size_t width,
                       unsigned char *panel);
void tw_read_column(const tw_isa *isa, const tw_matrix_view *view, size_t column, float *to);

// Unsigned weights are lowered by this much, into the signed range.
static inline int32_t tw_weight_drop(twite_type type) {
  return type == TWITE_U8 ? 128 : type == TWITE_U4 ? 8 : 0;
}
// Writes a panel of 8- or 4-bit weights, and adds each column's to `totals`, which may be null.
void tw_pack_integers(const tw_matrix *matrix, const tw_matrix_view *view, size_t column,
                      unsigned char *panel, int32_t *totals);
// One column as bytes, padded with zeros to a multiple of 16. Returns their sum.
int32_t tw_read_integer_column(const tw_matrix_view *view, size_t column, unsigned char *to);
// For each run of `scale_depth` weights, a row of the panel's scales and one of its zero points.
void tw_pack_scales(const tw_matrix *matrix, const tw_matrix_view *view, size_t column, float *to);
