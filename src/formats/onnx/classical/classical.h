// What the operators of classical machine learning share. Where ONNX leaves a case open, such as
// one score for two classes, they do as ONNX Runtime does.
#pragma once

#include "formats/onnx/mapping.h"

#define TW_ML "ai.onnx.ml"

typedef enum tw_ml_transform {
  TW_ML_NONE,
  TW_ML_SOFTMAX,
  TW_ML_LOGISTIC,
  TW_ML_SOFTMAX_ZERO,
  TW_ML_PROBIT,
} tw_ml_transform;

tw_ml_transform tw_ml_post_transform(tw_builder *op);
// Applies it to a matrix of scores with so many columns.
tw_tensor *tw_ml_transformed(tw_builder *op, tw_tensor *scores, size_t columns,
                             tw_ml_transform how);
// The scores of two classes, from a column of the second's. The first's is the negative, or else
// what is left of 1.
tw_tensor *tw_ml_both_classes(tw_builder *op, tw_tensor *score, bool is_probability,
                              tw_ml_transform how);

// Numbers of any type as a matrix of `type`. A vector is one row.
tw_tensor *tw_ml_matrix(tw_builder *op, tw_tensor *x, twite_type type);
// Whichever of two lists has items. It fails unless exactly one does.
tw_tensor *tw_ml_either(tw_builder *op, const char *ints, const char *strings);
// A copy of a list of floats as a constant with so many rows. It fails unless they divide it.
tw_tensor *tw_ml_rows(tw_builder *op, tw_onnx_list list, size_t rows, const char *name);
// x × weights + bias, where the bias may be null.
tw_tensor *tw_ml_product(tw_builder *op, tw_tensor *x, tw_tensor *weights, bool transposes_weights,
                         tw_tensor *bias);

tw_tensor *tw_ml_best(tw_builder *op, tw_tensor *scores); // Each row's highest column.
// 1 for each row of a column that is over the threshold, and otherwise 0.
tw_tensor *tw_ml_is_over(tw_builder *op, tw_tensor *score, double threshold);
// Sets a classifier's scores, and gives the labels of the classes that it has chosen.
tw_tensor *tw_ml_answer(tw_builder *op, tw_tensor *labels, tw_tensor *chosen, tw_tensor *scores);
