// Operators that scale values by the size of their neighbours.
#pragma once

#include "graph/node.h"

typedef struct tw_norm_attrs {
  int axis; // The first of those normalised together, which run to the last. May count from the
            // end.
  float epsilon;
} tw_norm_attrs;

// Data, and an optional gain and offset that broadcast to it. These divide by the root of epsilon
// plus the variance, having taken away the mean, or plus the mean square.
extern const tw_op tw_op_layer_norm, tw_op_rms_norm;
// As a layer norm, but over all axes between the first and the last, whatever `axis` is.
extern const tw_op tw_op_instance_norm;
// Divides by the Euclidean length, or by epsilon if that is larger. Quantised results are in
// 128ths.
extern const tw_op tw_op_l2_norm;

// Divides each line along the axis by its size in the 1-norm or the 2-norm, unless that is 0.
typedef struct tw_lp_norm_attrs {
  int axis; // May count from the end.
  int32_t p;
} tw_lp_norm_attrs;
extern const tw_op tw_op_lp_norm;

// x × (bias + alpha × the sum of squares in a window of the last axis)^−beta.
typedef struct tw_local_norm_attrs {
  int32_t before, after;
  float bias, alpha, beta;
} tw_local_norm_attrs;
extern const tw_op tw_op_local_norm;
// Its result for one element of a tensor whose last axis has `depth`.
double tw_local_norm_at(const tw_local_norm_attrs *attrs, const tw_tensor *in, size_t depth,
                        size_t index);
