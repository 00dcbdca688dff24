// Folding lines of any type into totals of 64 bits: doubles for floats, and int64 for the others.
#pragma once

#include "cpu/kernel.h"
#include "ops/fixed_point.h"

typedef enum tw_fold_kind { TW_FOLD_SUM, TW_FOLD_PRODUCT, TW_FOLD_MAX } tw_fold_kind;

typedef struct tw_fold {
  twite_type type; // Products need 32 bits or more.
  tw_fold_kind kind;
  // Floats are negated and integers inverted as they are read, which makes a minimum a maximum.
  bool flips;
  bool keeps_nan; // Otherwise a maximum passes over it.
} tw_fold;

typedef union tw_total {
  double real;
  int64_t whole;
} tw_total;

// An array of totals for columns has room for a multiple of this many.
enum { TW_TOTALS_UNIT = 16 };

// Running totals along `length` elements or rows, which may go backwards.
typedef struct tw_running {
  tw_fold fold; // A sum or a product, of 32 or 64 bits.
  bool exclusive;
  size_t length;
  ptrdiff_t stride;
} tw_running;

// No length is 0, and strides are in elements.
struct tw_fold_routines {
  // A total for each of `rows` consecutive rows.
  void (*rows)(const tw_fold *fold, const void *in, size_t rows, size_t length, tw_total *totals);
  // A total for each of `width` columns. If it `resumes`, it goes on from those that are there.
  void (*columns)(const tw_fold *fold, const void *in, size_t length, size_t stride, size_t width,
                  bool resumes, tw_total *totals);
  // As `rows`, for the sums of two float32 arrays' products.
  void (*dot_rows)(const float *a, const float *b, size_t rows, size_t length, tw_total *totals);
  void (*to_floats)(const tw_total *totals, size_t count, double factor, float *out);
  // `zero` + tw_rescale(total − offset), saturated. The differences must fit in 32 bits.
  void (*to_bytes)(const tw_total *totals, size_t count, int32_t offset, tw_factor factor,
                   int32_t zero, bool is_signed, uint8_t *out);
  void (*sum_along_rows)(const float *in, size_t rows, size_t length, float *out); // Running sums.
  void (*run_down_columns)(const tw_running *running, const void *in, size_t width,
                           tw_total *totals, void *out);
};
