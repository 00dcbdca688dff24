// Resizing a row across, and blending rows down.
#pragma once

#include "ops/spatial/resample.h"

// The taps of some output columns. A pixel is `inner` consecutive elements.
typedef struct tw_columns {
  size_t count, inner;
  size_t most; // Each column has room for so many taps.
  const tw_blend *blends;
  const tw_resample_tap *taps;
  size_t first, end; // The elements of an input row that they read.
  // For floats: what `arrange` makes of the taps, and how many of them a column has at most there.
  bool shares_vectors; // Several pixels do, so each element has taps of its own.
  void *arranged;
  size_t depth;
} tw_columns;

// Only narrower pixels share vectors.
enum { TW_WIDE_PIXEL = 8 };

// In bytes, on any instruction set.
static inline size_t tw_arranged_size(size_t columns, size_t inner, size_t most) {
  const size_t elements = inner < TW_WIDE_PIXEL ? columns * inner : columns;
  return tw_size_mul(tw_size_mul(elements + 16, most), 3 * sizeof(float));
}

struct tw_resize_rows_routines {
  void (*arrange)(tw_columns *columns, size_t row_length);
  void (*stretch)(const tw_columns *columns, const float *from, float *to);
  void (*blend)(const void *const *rows, const float *weights, size_t taps, size_t count,
                float *to);

  // These work in double, with each operation as in the reference, so that integers round alike.
  void (*widen)(const void *from, twite_type type, size_t count, double *to);
  void (*stretch_exactly)(const tw_columns *columns, const double *from, double *to);
  void (*blend_exactly)(const void *const *rows, const tw_resample_tap *taps, tw_blend blend,
                        size_t count, double *to);
  void (*narrow)(const double *from, size_t count, twite_type type, bool ties_away, void *to);
};
