// Reductions over the axes that the second input lists, or over all if it is omitted. Axes may
// count from the end and may repeat, and an empty list reduces nothing.
#pragma once

#include "ops/quantized.h"

typedef struct tw_reduce_attrs {
  bool keep_dims;
  bool keeps_nan;   // A maximum or minimum gives it, as in ONNX, and does not pass over it.
  bool rounds_once; // A quantised sum or mean does, as in ONNX, where TensorFlow Lite rounds twice.
} tw_reduce_attrs;

extern const tw_op tw_op_reduce_mean, tw_op_reduce_sum, tw_op_reduce_prod;
extern const tw_op tw_op_reduce_max, tw_op_reduce_min; // On bools, any and all.

// After the shape rule: a bit for each axis that is reduced.
unsigned tw_reduced_axes(const tw_node *node);
// A quantised sum or mean of `count` values is the output's zero point plus
// tw_rescale_sum(the sum of the inputs less their zero points, this factor).
tw_factor tw_reduce_factor(const tw_node *node, size_t count);

static inline int64_t tw_rescale_sum(int64_t sum, tw_factor factor, bool rounds_once) {
  if (!rounds_once && sum == (int32_t)sum) return tw_rescale((int32_t)sum, factor);
  return tw_whole(round(ldexp((double)sum * factor.multiplier, factor.shift - 31)));
}

// Running sums along the axis that the second input holds.
typedef struct tw_cumsum_attrs {
  bool exclusive, reverse;
} tw_cumsum_attrs;
extern const tw_op tw_op_cumsum;
// Likewise running products, and logarithms of running sums of exponentials.
extern const tw_op tw_op_cumprod, tw_op_cumlogsumexp;
