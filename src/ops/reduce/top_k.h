// The largest or smallest values along an axis. NaN ranks last, and of equals the first wins.
#pragma once

#include "graph/node.h"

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
