// The tensors that are trained.
#pragma once

#include "train/source.h"

#include <twite/train.h>

typedef struct tr_parameter {
  tw_tensor shown; // Its name, shape, `in_file` and `file_type`.
  size_t count, layer;
  // A filter may be kept in the order that the kernels read best. The file then has `count /
  // (rows × columns)` matrices of this size, and `values` has each one transposed.
  size_t rows, columns;
  float *values;
  float *moments[2]; // The optimiser's, in the order of `values`. Null where it has none.

  // The gradients that are held, as a sum. A table's rows come in one at a time, so only the
  // `pieces` that are marked in `is_held` count, and the others are zero whatever lies there.
  float *gradient; // Null until it is first needed.
  bool *is_held, has_gradient;
  size_t pieces;
} tr_parameter;

typedef struct tr_parameters {
  tr_parameter *list;      // From the first layer on.
  tr_parameter **by_place; // In the order of their addresses in the files.
  size_t count;
} tr_parameters;

// Finds those that the options ask for in a graph that tr_model_read gave, and loads their values.
twite_status tr_choose_parameters(const tw_graph *graph, const tr_source *source,
                                  const twite_train_options *options, tw_region *region,
                                  tr_parameters *parameters, twite_error *error);
// Makes them the further inputs of such a graph, in their order.
twite_status tr_feed_parameters(tw_graph *graph, const tr_parameters *all, twite_error *error);

// Between the order of `values` and the file's, in which the floats need not be aligned.
void tr_to_file_order(const tr_parameter *parameter, const float *from, float *to);
void tr_from_file_order(const tr_parameter *parameter, const void *from, float *to);
