// Normalising float32 values.
#pragma once

#include "ops/reduce/norm.h"

// A gain or an offset. It has a value for each place in a piece of a row. Or it has a `period`:
// then each piece takes one value, `next` and those after it, and they begin again after so many.
typedef struct tw_norm_term {
  const float *values;
  size_t period, next;
} tw_norm_term;

// In three passes: the mean, the spread round it, and the result.
typedef struct tw_norm_call {
  const float *in;
  float *out; // May be the input.
  size_t length, piece;
  tw_norm_term gain, offset;
  float epsilon;
  bool centred;
  tw_range clamp;
} tw_norm_call;

// Dividing lines by their sizes, which are taken in double so that no square overflows or vanishes.
typedef struct tw_unit_call {
  size_t length;
  bool is_euclidean; // Otherwise the size is the sum of the absolute values.
  bool has_least;    // Otherwise a size of 0 counts as 1.
  float least;
} tw_unit_call;

enum { TW_UNIT_COLUMNS = 256 };

struct tw_norm_routines {
  void (*rows)(const tw_norm_call *call, size_t count);
  // Each of `width` columns on its own, down `length` rows that are `stride` apart.
  void (*columns)(const tw_norm_call *call, size_t width, size_t stride);
  // The output of these two may be the input. There are at most TW_UNIT_COLUMNS columns.
  void (*unit_rows)(const tw_unit_call *call, const float *in, size_t count, float *out);
  void (*unit_columns)(const tw_unit_call *call, const float *in, size_t width, size_t stride,
                       float *out);
  // A local response norm whose window is shorter than twice the rows. `squares` has room for each
  // row with its window's overhangs, and one more vector.
  void (*local)(const tw_local_norm_attrs *attrs, const float *in, size_t rows, size_t length,
                float *squares, float *out);
};
