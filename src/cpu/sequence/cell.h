// The vector arithmetic of recurrent layers.
#pragma once

#include "cpu/kernel.h"
#include "ops/sequence/recurrent.h"

// Columns `first` up to `end` of the product that tw_cell_math describes. A step has few rows and
// is bound by reading the weights, so they are used as the file has them, [columns, depth].
typedef struct tw_cell_product {
  const void *in, *weights;
  const int32_t *zeros;
  size_t rows, columns, depth;
  void *out;
} tw_cell_product;

struct tw_cell_routines {
  void (*multiply)(const tw_cell_product *product, size_t first, size_t end);
  tw_cell_math activations;
};
