// Softmax and its logarithm, of beta × the input, along one axis.
#pragma once

#include "ops/fixed_math.h"

typedef struct tw_softmax_attrs {
  int axis; // May count from the end.
  float beta;
} tw_softmax_attrs;

extern const tw_op tw_op_softmax, tw_op_log_softmax;

// All that a fixed-point softmax works out from its node's scales alone.
typedef struct tw_softmax_tables {
  tw_factor to_exponent;
  union {
    struct { // 8 bits, by distance below the line's maximum.
      int32_t exponents[256], exp_q0[256], exp_q12[256];
    };
    struct { // 16 bits.
      tw_curve exp, reciprocal;
    };
  };
} tw_softmax_tables;

// Whether the node is quantised with the usual output scale. Any other is computed in float.
bool tw_softmax_is_fixed_point(const tw_node *node);
void tw_softmax_tabulate(const tw_node *node, tw_softmax_tables *tables);
// Computes lines `first` up to `end` of such a node.
void tw_softmax_fixed_point(const tw_node *node, const tw_softmax_tables *tables, size_t first,
                            size_t end);
