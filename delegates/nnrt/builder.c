#include "builder.h"

#include <math.h>
#include <stdlib.h>

#define CALL(b, ...)                                                                               \
  ((b)->status = (b)->status ? (b)->status : NNRT_CALL((b)->device, (b)->error, __VA_ARGS__))

void nnrt_refuse(nnrt_builder *b, const char *reason) {
  if (!b->status) b->status = delegate_fail(b->error, TWITE_UNSUPPORTED, "%s", reason);
}

static void *needed(nnrt_builder *b, void *memory) {
  if (!memory && !b->status) b->status = delegate_no_memory(b->error);
  return memory;
}

void *nnrt_allocate(nnrt_builder *b, size_t count, size_t size) {
  return b->status ? NULL : needed(b, calloc(count ? count : 1, size));
}

nnrt_shape nnrt_shape_of(const twite_value *value) {
  nnrt_shape shape = {value->rank ? value->rank : 1, {1}};
  memcpy(shape.dims, value->dims, value->rank * sizeof *shape.dims);
  return shape;
}

nnrt_shape nnrt_widened(const nnrt_builder *b, nnrt_shape shape, size_t rank) {
  if (b->way & PAD_RANK && rank < 4) rank = 4;
  if (rank <= shape.rank) return shape;
  nnrt_shape wide = {rank, {1, 1, 1, 1, 1, 1, 1, 1}};
  memcpy(wide.dims + rank - shape.rank, shape.dims, shape.rank * sizeof *shape.dims);
  return wide;
}

OH_NN_DataType nnrt_type_of(twite_type type) {
  switch (type) {
  case TWITE_F32: return OH_NN_FLOAT32;
  case TWITE_I8: return OH_NN_INT8;
  case TWITE_U8: return OH_NN_UINT8;
  case TWITE_I32: return OH_NN_INT32;
  default: return OH_NN_UNKNOWN;
  }
}

static uint32_t add(nnrt_builder *b, OH_NN_DataType type, nnrt_shape shape, const void *data) {
  const bool is_word = type == OH_NN_FLOAT32 || type == OH_NN_INT32;
  uint64_t bytes = type == OH_NN_INT64 ? 8 : is_word ? 4 : 1;
  int32_t dims[TWITE_MAX_RANK];
  for (size_t axis = 0; axis < shape.rank; axis++) {
    const int64_t extent = shape.dims[axis];
    if (extent < 1 || extent > INT32_MAX || (bytes *= (uint64_t)extent) > UINT32_MAX)
      nnrt_refuse(b, "NNRt takes no tensor that is empty, or of 4 GiB or more");
    dims[axis] = (int32_t)extent;
  }
  NN_TensorDesc *description =
      b->status ? NULL : needed(b, b->device->api.OH_NNTensorDesc_Create());
  if (!description) return 0;
  CALL(b, OH_NNTensorDesc_SetDataType, description, type);
  CALL(b, OH_NNTensorDesc_SetShape, description, dims, shape.rank);
  CALL(b, OH_NNTensorDesc_SetFormat, description,
       shape.rank == 4 ? OH_NN_FORMAT_NHWC : OH_NN_FORMAT_NONE);
  CALL(b, OH_NNModel_AddTensorToModel, b->model, description);
  b->device->api.OH_NNTensorDesc_Destroy(&description);
  if (data) CALL(b, OH_NNModel_SetTensorData, b->model, b->tensor_count, data, (size_t)bytes);
  return b->tensor_count++;
}

static void add_scales(nnrt_builder *b, uint32_t index, const twite_value *like) {
  const size_t count = like->scale_count;
  double *scales = nnrt_allocate(b, count, sizeof *scales);
  uint32_t *bits = nnrt_allocate(b, count, sizeof *bits);
  NN_QuantParam *set = scales && bits ? needed(b, b->device->api.OH_NNQuantParam_Create()) : NULL;
  if (set) {
    for (size_t i = 0; i < count; i++) scales[i] = like->scales[i], bits[i] = 8;
    CALL(b, OH_NNQuantParam_SetScales, set, scales, count);
    CALL(b, OH_NNQuantParam_SetZeroPoints, set, like->zero_points, count);
    CALL(b, OH_NNQuantParam_SetNumBits, set, bits, count);
    CALL(b, OH_NNModel_SetTensorQuantParams, b->model, index, set);
    b->device->api.OH_NNQuantParam_Destroy(&set);
  }
  free(scales);
  free(bits);
}

nnrt_tensor nnrt_add_tensor(nnrt_builder *b, const twite_value *like, nnrt_shape shape,
                            const void *data) {
  const uint32_t index = add(b, nnrt_type_of(like->type), shape, data);
  if (like->scale_count) add_scales(b, index, like);
  return (nnrt_tensor){index, like, shape};
}

nnrt_tensor nnrt_add_floats(nnrt_builder *b, nnrt_shape shape, const float *data) {
  static const twite_value real = {.type = TWITE_F32};
  return nnrt_add_tensor(b, &real, shape, data);
}

nnrt_tensor nnrt_add_indices(nnrt_builder *b, nnrt_shape shape, const int64_t *data) {
  static const twite_value whole = {.type = TWITE_I32};
  int32_t narrow[2 * TWITE_MAX_RANK];
  const int64_t count = shape.dims[0] * (shape.rank > 1 ? shape.dims[1] : 1);
  for (int64_t i = 0; i < count; i++) narrow[i] = (int32_t)data[i];
  return nnrt_add_tensor(b, &whole, shape, narrow);
}

static uint64_t count_of(nnrt_shape shape) {
  uint64_t count = 1;
  for (size_t axis = 0; axis < shape.rank; axis++) count *= (uint64_t)shape.dims[axis];
  return count;
}

static nnrt_tensor under_shape(nnrt_builder *b, nnrt_tensor tensor, nnrt_shape shape) {
  const bool is_same = tensor.shape.rank == shape.rank &&
                       !memcmp(tensor.shape.dims, shape.dims, shape.rank * sizeof *shape.dims);
  return is_same ? tensor : nnrt_reshape(b, tensor, shape);
}

nnrt_tensor nnrt_operand(nnrt_builder *b, const twite_value *value, nnrt_shape shape) {
  if (count_of(shape) != value->elements) nnrt_refuse(b, "its recorded shapes do not agree");
  if (value->data) return nnrt_add_tensor(b, value, shape, value->data);
  return under_shape(b, b->computed[value->id], shape);
}

void nnrt_set(nnrt_builder *b, OH_NN_TensorType role, OH_NN_DataType type, size_t count,
              const void *data) {
  const uint32_t index = add(b, type, SHAPE((int64_t)count), data);
  CALL(b, OH_NNModel_SetTensorType, b->model, index, role);
  b->parameters[b->parameter_count++] = index;
}

static int activation_of(const twite_operation *op) {
  if (op->low == 0 && op->high == INFINITY) return OH_NN_FUSED_RELU;
  return op->low == 0 && op->high == 6 ? OH_NN_FUSED_RELU6 : OH_NN_FUSED_NONE;
}

void nnrt_fuse(nnrt_builder *b, OH_NN_TensorType role) {
  const int8_t activation =
      (int8_t)(b->way & SPLIT_ACTIVATION ? OH_NN_FUSED_NONE : activation_of(b->op));
  b->is_clamped = activation != OH_NN_FUSED_NONE;
  nnrt_set(b, role, OH_NN_INT8, 1, &activation);
}

nnrt_tensor nnrt_emit(nnrt_builder *b, OH_NN_OperationType type, const twite_value *like,
                      nnrt_shape shape, const nnrt_tensor *inputs, size_t count) {
  nnrt_tensor result = nnrt_add_tensor(b, like, shape, NULL);
  uint32_t indices[NNRT_MAX_ENDS];
  for (size_t i = 0; i < count; i++) indices[i] = inputs[i].index;
  // NNRt refuses an empty list that has an address.
  const OH_NN_UInt32Array parameters = {b->parameter_count ? b->parameters : NULL,
                                        b->parameter_count};
  const OH_NN_UInt32Array from = {indices, (uint32_t)count}, to = {&result.index, 1};
  CALL(b, OH_NNModel_AddOperation, b->model, type, &parameters, &from, &to);
  b->parameter_count = 0;
  size_t *origins =
      b->status ? NULL : needed(b, realloc(b->origins, (b->node_count + 1) * sizeof *origins));
  if (!origins) return result;
  b->origins = origins;
  origins[b->node_count++] = b->origin;
  return result;
}

nnrt_tensor nnrt_reshape(nnrt_builder *b, nnrt_tensor tensor, nnrt_shape shape) {
  if (count_of(shape) != count_of(tensor.shape)) nnrt_refuse(b, "its recorded shapes do not agree");
  const nnrt_tensor inputs[] = {tensor,
                                nnrt_add_indices(b, SHAPE((int64_t)shape.rank), shape.dims)};
  return nnrt_emit(b, OH_NN_OPS_RESHAPE, tensor.like, shape, inputs, 2);
}

nnrt_tensor nnrt_pad(nnrt_builder *b, nnrt_tensor tensor, const int64_t *amounts, float value) {
  nnrt_shape shape = tensor.shape;
  for (size_t i = 0; i < 2 * shape.rank; i++) {
    if (amounts[i] < 0 || amounts[i] > INT32_MAX) nnrt_refuse(b, "NNRt's padding cannot crop");
    if (!b->status) shape.dims[i / 2] += amounts[i];
  }
  const nnrt_tensor inputs[] = {tensor,
                                nnrt_add_indices(b, SHAPE((int64_t)shape.rank, 2), amounts)};
  SET_FLOAT(b, OH_NN_PAD_CONSTANT_VALUE, value);
  return nnrt_emit(b, OH_NN_OPS_PAD, tensor.like, shape, inputs, 2);
}

void nnrt_set_output(nnrt_builder *b, size_t output, nnrt_tensor result) {
  const twite_operation *op = b->op;
  if (!b->is_clamped && (op->low > -INFINITY || op->high < INFINITY)) {
    static const OH_NN_OperationType types[] = {OH_NN_OPS_CLIP, OH_NN_OPS_RELU, OH_NN_OPS_RELU6};
    result = under_shape(b, result, nnrt_widened(b, result.shape, 0));
    if (activation_of(op) == OH_NN_FUSED_NONE) {
      SET_FLOAT(b, OH_NN_CLIP_MIN, op->low);
      SET_FLOAT(b, OH_NN_CLIP_MAX, op->high);
    }
    result = EMIT(b, types[activation_of(op)], result.shape, result);
  }
  b->computed[op->outputs[output]->id] = under_shape(b, result, nnrt_shape_of(op->outputs[output]));
}
