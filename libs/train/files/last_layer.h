// A new last layer is written into a copy of the file, which is then trained like any other. It is
// float32, whatever the rest of the model is.
#pragma once

#include "train/source.h"

#define TR_NEW_WEIGHTS "new_layer/weights"
#define TR_NEW_BIAS "new_layer/bias"
#define TR_NEW(part) "new_layer/" part

typedef enum tr_ending { TR_LOGITS, TR_SOFTMAX, TR_LOGISTIC_ENDING } tr_ending;

// It takes what the model's last product took, and gives the same output as [batch, classes].
typedef struct tr_layer {
  size_t output;
  int32_t batch, depth, classes;
  bool has_free_batch;
  bool pools; // It takes each channel's mean over an image. Otherwise it takes all the values.
  tr_ending ending;
  const float *weights, *bias; // [classes, depth] and [classes].
} tr_layer;

// More than it takes in a FlatBuffer.
static inline size_t tr_layer_bytes(const tr_layer *layer) {
  return (size_t)layer->classes * ((size_t)layer->depth + 1) * sizeof(float) + 8192;
}

// Each gives the new file, in `region`.
typedef twite_status tr_layer_writer(const tr_layer *layer, tw_mapping old, tw_region *region,
                                     tw_region *scratch, tw_mapping *file, twite_error *error);
tr_layer_writer tr_tflite_last_layer, tr_ms_last_layer, tr_onnx_last_layer;

#define TR_NO_LAST_LAYER "its output does not come from a last matrix product or convolution"
