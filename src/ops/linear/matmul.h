// Matrix products: data [..., rows, depth] times weights [..., depth, columns], plus a bias.
#pragma once

#include "ops/linear/product.h"

typedef enum tw_matmul_rows {
  TW_MATMUL_BATCHED, // NumPy's rule: leading axes broadcast, and an operand may be a vector.
  // The weights are one matrix, and the data is cut into rows of `depth` whatever its shape. The
  // output is a matrix.
  TW_MATMUL_FLATTENED,
} tw_matmul_rows;

typedef struct tw_matmul_attrs {
  tw_product_attrs product;
  tw_matmul_rows rows;
  bool transpose_data, transpose_weights; // Their last two axes.
} tw_matmul_attrs;

extern const tw_op tw_op_matmul;

// One operand's matrices, with strides in elements.
typedef struct tw_matrices {
  tw_shape batch;
  size_t lines, depth; // Lines are the data's rows, or the weights' columns.
  size_t line_stride, depth_stride;
} tw_matrices;

tw_matrices tw_matmul_weights(const tw_node *node);
tw_matrices tw_matmul_data(const tw_node *node);

// Which matrix of the data and of the weights go into each matrix of the output.
typedef struct tw_matmul_batches {
  tw_shape shape;
  int64_t data_strides[TWITE_MAX_RANK], weight_strides[TWITE_MAX_RANK];
} tw_matmul_batches;

tw_matmul_batches tw_matmul_batches_of(const tw_node *node);
size_t tw_matmul_source(const tw_shape *batches, const int64_t *strides, size_t batch);
