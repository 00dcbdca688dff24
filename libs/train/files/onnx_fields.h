// Rewriting an ONNX file: its fields are copied as they are, but for those that change.
#pragma once

#include "formats/wire/protobuf.h"

// Second, as its type has the name of the reader's parameters.
#include "common/protobuf_writer.h"

// The numbers of the fields that are looked at.
enum { MODEL_IR_VERSION = 1, MODEL_GRAPH = 7, MODEL_PROPERTY = 14, MODEL_FUNCTION = 25 };
enum {
  GRAPH_NODE = 1,
  GRAPH_WEIGHT = 5,
  GRAPH_INPUT = 11,
  GRAPH_OUTPUT,
  GRAPH_VALUE,
  GRAPH_SPARSE = 15
};
enum { NODE_INPUT = 1, NODE_OUTPUT, NODE_KIND = 4, NODE_ATTRIBUTE };
enum {
  ATTRIBUTE_NAME = 1,
  ATTRIBUTE_INT = 3,
  ATTRIBUTE_TENSOR = 5,
  ATTRIBUTE_GRAPH,
  ATTRIBUTE_TYPE = 20,
  ATTRIBUTE_SPARSE = 22
};
enum { TENSOR_DIM = 1, TENSOR_TYPE, TENSOR_NAME = 8, TENSOR_RAW, TENSOR_EXTERNAL = 13 };
enum { PAIR_KEY = 1, PAIR_VALUE };
enum { FUNCTION_NODE = 7, SPARSE_VALUES = 1, SPARSE_INDICES, VALUE_NAME = 1, VALUE_TYPE };

// It has been read before, so no limit on the work is needed. It points into itself.
typedef struct tr_onnx_file {
  uint64_t steps;
  tw_pb_file file;
  tw_pb model;
} tr_onnx_file;

static inline void tr_onnx_open(tr_onnx_file *onnx, const void *bytes, size_t size) {
  *onnx = (tr_onnx_file){UINT64_MAX, {.steps_left = &onnx->steps}, {bytes, size, &onnx->file}};
}

static inline bool tr_is_ort(const unsigned char *bytes, size_t size) {
  return size >= 8 && memcmp(bytes + 4, "ORTM", 4) == 0;
}

// As tw_pb_next. `whole` is the field's own bytes, with its key.
static inline bool tr_next_field(tw_pb *rest, tw_pb_field *field, tw_pb *whole) {
  *whole = *rest;
  const bool has_one = tw_pb_next(rest, field);
  whole->size -= rest->size;
  return has_one;
}
