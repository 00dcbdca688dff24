// Adds tensors and operations to an NNRt model. After a failure every call does nothing, so that a
// run of them needs one check at its end.
#pragma once

#include "device.h"

// NNRt has no rank 0: a scalar is [1].
typedef struct nnrt_shape {
  size_t rank;
  int64_t dims[TWITE_MAX_RANK];
} nnrt_shape;

#define SHAPE(...) ((nnrt_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

typedef struct nnrt_tensor {
  uint32_t index;
  const twite_value *like; // For its type and scales.
  nnrt_shape shape;
} nnrt_tensor;

// Ways of writing an operation that more devices take, at some cost.
enum { SPLIT_ACTIVATION = 1, PAD_RANK = 2, NO_SCALE = 4, WAYS = 8 };

typedef struct nnrt_builder {
  const nnrt_device *device;
  OH_NNModel *model;
  twite_status status;
  twite_error *error;
  nnrt_tensor *computed; // By the value's id.
  bool is_probe;         // The shapes are only those that the file records.
  uint32_t tensor_count;
  size_t *origins, node_count; // For each of NNRt's operations, the partition's that it came from.

  size_t origin;
  const twite_operation *op;
  unsigned way;
  bool is_clamped;                         // The operation's clamp has been fused.
  uint32_t parameters[8], parameter_count; // Of the next NNRt operation.
} nnrt_builder;

// Ends the build with the reason why the operation cannot be written.
void nnrt_refuse(nnrt_builder *b, const char *reason);
// Zeroed, or null after a failure.
void *nnrt_allocate(nnrt_builder *b, size_t count, size_t size);

nnrt_shape nnrt_shape_of(const twite_value *value);
// With leading ones, up to `rank` and, if the way asks for that, to four.
nnrt_shape nnrt_widened(const nnrt_builder *b, nnrt_shape shape, size_t rank);
OH_NN_DataType nnrt_type_of(twite_type type);

// `data` is null for one that is computed.
nnrt_tensor nnrt_add_tensor(nnrt_builder *b, const twite_value *like, nnrt_shape shape,
                            const void *data);
nnrt_tensor nnrt_add_floats(nnrt_builder *b, nnrt_shape shape, const float *data);
nnrt_tensor nnrt_add_indices(nnrt_builder *b, nnrt_shape shape, const int64_t *data);
// A value's elements under any shape.
nnrt_tensor nnrt_operand(nnrt_builder *b, const twite_value *value, nnrt_shape shape);

// These give the next operation a parameter.
void nnrt_set(nnrt_builder *b, OH_NN_TensorType role, OH_NN_DataType type, size_t count,
              const void *data);
#define SET_INTS(b, role, ...)                                                                     \
  nnrt_set(b, role, OH_NN_INT64, SHAPE(__VA_ARGS__).rank, SHAPE(__VA_ARGS__).dims)
#define SET_FLOAT(b, role, value) nnrt_set(b, role, OH_NN_FLOAT32, 1, &(float){(float)(value)})
#define SET_BOOL(b, role, value) nnrt_set(b, role, OH_NN_BOOL, 1, &(bool){value})
// Takes in the clamp, if NNRt has a name for it and the way allows.
void nnrt_fuse(nnrt_builder *b, OH_NN_TensorType role);

// Adds an operation, whose result has the type and scales of `like`.
nnrt_tensor nnrt_emit(nnrt_builder *b, OH_NN_OperationType type, const twite_value *like,
                      nnrt_shape shape, const nnrt_tensor *inputs, size_t count);
// One whose result is like the output of the operation being written.
#define EMIT(b, type, shape, ...)                                                                  \
  nnrt_emit(b, type, (b)->op->outputs[0], shape, (nnrt_tensor[]){__VA_ARGS__},                     \
            sizeof((nnrt_tensor[]){__VA_ARGS__}) / sizeof(nnrt_tensor))
nnrt_tensor nnrt_reshape(nnrt_builder *b, nnrt_tensor tensor, nnrt_shape shape);
// With real zeros, or for floats with `value`. `amounts` has a pair for each axis.
nnrt_tensor nnrt_pad(nnrt_builder *b, nnrt_tensor tensor, const int64_t *amounts, float value);
// Applies what is left of the clamp, restores the shape, and makes that the operation's output.
void nnrt_set_output(nnrt_builder *b, size_t output, nnrt_tensor result);
