// The largest or smallest values along an axis. NaN ranks last, and of equals the first wins.
#pragma once

#include "graph/node.h"

#include <string.h>

typedef struct tw_arg_attrs {
  bool keep_dims;
} tw_arg_attrs;
// The second input holds the axis.
extern const tw_op tw_op_arg_max, tw_op_arg_min;

typedef struct tw_top_k_attrs {
  int axis; // May count from the end.
  bool smallest;
} tw_top_k_attrs;
// The second input holds k. The outputs are the values, best first, and their indices.
extern const tw_op tw_op_top_k;

// For an element of an array of doubles or of int64: an integer that is larger the better it ranks.
static inline int64_t tw_merit_of_wide(const void *values, size_t index, bool is_real,
                                       bool smallest) {
  int64_t merit;
  memcpy(&merit, (const int64_t *)values + index, sizeof merit);
  const int64_t size = merit & INT64_MAX, sign = merit >> 63;
  if (is_real && size > 0x7FF0000000000000) return INT64_MIN;
  return (is_real ? (size ^ sign) - sign : merit) ^ -(int64_t)smallest;
}
