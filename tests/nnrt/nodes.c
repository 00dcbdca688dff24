// What all operations share: their parameters, their types, and their activation and rounding.
#include "stand_in.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ACTIVATION = -1, PER_AXIS = -2 };

#define INTS(op, role, count)                                                                      \
  { OH_NN_OPS_##op, OH_NN_##role, OH_NN_INT64, count }
#define ONE(op, role, type)                                                                        \
  { OH_NN_OPS_##op, OH_NN_##role, OH_NN_##type, 1 }
#define FUSED(op, role)                                                                            \
  { OH_NN_OPS_##op, OH_NN_##role, OH_NN_INT8, ACTIVATION }

static const struct form {
  OH_NN_OperationType op;
  OH_NN_TensorType role;
  OH_NN_DataType type;
  int count;
} forms[] = {
    FUSED(ADD, ADD_ACTIVATIONTYPE),
    FUSED(SUB, SUB_ACTIVATIONTYPE),
    FUSED(MUL, MUL_ACTIVATION_TYPE),
    FUSED(DIV, DIV_ACTIVATIONTYPE),
    FUSED(SCALE, SCALE_ACTIVATIONTYPE),
    INTS(SCALE, SCALE_AXIS, 1),
    INTS(AVG_POOL, AVG_POOL_KERNEL_SIZE, 2),
    INTS(AVG_POOL, AVG_POOL_STRIDE, 2),
    INTS(AVG_POOL, AVG_POOL_PAD, 4),
    FUSED(AVG_POOL, AVG_POOL_ACTIVATION_TYPE),
    INTS(MAX_POOL, MAX_POOL_KERNEL_SIZE, 2),
    INTS(MAX_POOL, MAX_POOL_STRIDE, 2),
    INTS(MAX_POOL, MAX_POOL_PAD, 4),
    FUSED(MAX_POOL, MAX_POOL_ACTIVATION_TYPE),
    INTS(CONV2D, CONV2D_STRIDES, 2),
    INTS(CONV2D, CONV2D_DILATION, 2),
    INTS(CONV2D, CONV2D_PAD, 4),
    ONE(CONV2D, CONV2D_PAD_MODE, INT8),
    INTS(CONV2D, CONV2D_GROUP, 1),
    FUSED(CONV2D, CONV2D_ACTIVATION_TYPE),
    INTS(DEPTHWISE_CONV2D_NATIVE, DEPTHWISE_CONV2D_NATIVE_STRIDES, 2),
    INTS(DEPTHWISE_CONV2D_NATIVE, DEPTHWISE_CONV2D_NATIVE_DILATION, 2),
    INTS(DEPTHWISE_CONV2D_NATIVE, DEPTHWISE_CONV2D_NATIVE_PAD, 4),
    FUSED(DEPTHWISE_CONV2D_NATIVE, DEPTHWISE_CONV2D_NATIVE_ACTIVATION_TYPE),
    INTS(CONV2D_TRANSPOSE, CONV2D_TRANSPOSE_STRIDES, 2),
    INTS(CONV2D_TRANSPOSE, CONV2D_TRANSPOSE_DILATION, 2),
    INTS(CONV2D_TRANSPOSE, CONV2D_TRANSPOSE_PAD, 4),
    INTS(CONV2D_TRANSPOSE, CONV2D_TRANSPOSE_OUTPUT_PADDINGS, 2),
    FUSED(CONV2D_TRANSPOSE, CONV2D_TRANSPOSE_ACTIVATION_TYPE),
    ONE(FULL_CONNECTION, FULL_CONNECTION_HAS_BIAS, BOOL),
    FUSED(FULL_CONNECTION, FULL_CONNECTION_ACTIVATIONTYPE),
    ONE(MATMUL, MATMUL_TRANSPOSE_A, BOOL),
    ONE(MATMUL, MATMUL_TRANSPOSE_B, BOOL),
    INTS(CONCAT, CONCAT_AXIS, 1),
    INTS(SOFTMAX, SOFTMAX_AXIS, 1),
    INTS(SLICE, SLICE_AXES, PER_AXIS),
    ONE(PAD, PAD_CONSTANT_VALUE, FLOAT32),
    ONE(CLIP, CLIP_MIN, FLOAT32),
    ONE(CLIP, CLIP_MAX, FLOAT32),
    ONE(LEAKY_RELU, LEAKY_RELU_NEGATIVE_SLOPE, FLOAT32),
    ONE(GELU, GELU_APPROXIMATE, BOOL),
    ONE(REDUCE_MEAN, REDUCE_MEAN_KEEP_DIMS, BOOL),
    ONE(REDUCE_SUM, REDUCE_SUM_KEEP_DIMS, BOOL),
    ONE(REDUCE_MAX, REDUCE_MAX_KEEP_DIMS, BOOL),
    ONE(REDUCE_MIN, REDUCE_MIN_KEEP_DIMS, BOOL),
};

static const struct form *form_of(const node *it, OH_NN_TensorType role) {
  for (size_t i = 0; i < sizeof forms / sizeof *forms; i++)
    if (forms[i].op == it->type && forms[i].role == role) return &forms[i];
  return NULL;
}

const void *parameter(const OH_NNModel *model, const node *it, OH_NN_TensorType role) {
  for (uint32_t i = 0; i < it->parameter_count; i++)
    if (model->tensors[it->parameters[i]].role == role)
      return model->tensors[it->parameters[i]].data;
  return NULL;
}

int activation_of(const OH_NNModel *model, const node *it) {
  for (uint32_t i = 0; i < it->parameter_count; i++) {
    const tensor *given = &model->tensors[it->parameters[i]];
    const struct form *form = form_of(it, given->role);
    if (form && form->count == ACTIVATION) return *(const int8_t *)given->data;
  }
  return OH_NN_FUSED_NONE;
}

static call call_of(const OH_NNModel *model, const node *it) {
  call c = {model, it, .out_shape = &model->tensors[it->output].shape};
  for (uint32_t i = 0; i < it->input_count; i++)
    c.in_shape[i] = &model->tensors[it->inputs[i]].shape;
  return c;
}

static OH_NN_ReturnCode check_types(const OH_NNModel *model, const node *it, const operation *op) {
  const tensor *result = &model->tensors[it->output];
  const bool is_quantized = result->shape.type != OH_NN_FLOAT32;
  RULE(result->scale_count == is_quantized && !(is_quantized && it->type == OH_NN_OPS_GELU));
  for (uint32_t i = 0; i < it->input_count; i++) {
    const tensor *input = &model->tensors[it->inputs[i]];
    if ((op->kind == INDEXED && i > 0) || (op->kind == WEIGHTED && i == 2 && is_quantized))
      RULE(input->shape.type == OH_NN_INT32 && input->data && !input->scales);
    else if (op->kind == WEIGHTED && i == 1)
      RULE(input->shape.type == result->shape.type && !input->scales == !is_quantized);
    else
      RULE(input->shape.type == result->shape.type && input->scale_count == is_quantized);
  }
  return OH_NN_SUCCESS;
}

OH_NN_ReturnCode check_node(const OH_NNModel *model, const node *it) {
  const operation *op = operation_of(it->type);
  RULE(op && (op->inputs ? it->input_count == op->inputs : it->input_count >= 2));
  const call c = call_of(model, it);
  for (uint32_t i = 0; i < it->parameter_count; i++) {
    const tensor *given = &model->tensors[it->parameters[i]];
    const struct form *form = form_of(it, given->role);
    RULE(form && given->data && given->shape.type == form->type);
    const int count = form->count == PER_AXIS ? c.out_shape->rank : abs(form->count);
    RULE(count_of(&given->shape) == (size_t)count);
  }
  RULE((unsigned)activation_of(model, it) <= OH_NN_FUSED_RELU6);
  TRY(check_types(model, it, op));
  return op->evaluate(&c);
}

// Several scales run along the first axis.
static double scale_at(const tensor *it, size_t index, size_t count) {
  return it->scales[index / (count / it->scale_count)];
}

static float *reals_of(const OH_NNModel *model, const node *it, uint32_t input, const void *data) {
  const tensor *given = &model->tensors[it->inputs[input]];
  const size_t count = count_of(&given->shape);
  if (given->shape.type == OH_NN_FLOAT32) return copy_of(data, count * sizeof(float));
  const bool is_bias = input == 2 && operation_of(it->type)->kind == WEIGHTED;
  float *reals = allocate(count, sizeof *reals);
  for (size_t i = 0; is_bias && i < count; i++)
    reals[i] = (float)(((const int32_t *)data)[i] * model->tensors[it->inputs[0]].scales[0] *
                       scale_at(&model->tensors[it->inputs[1]], i, count));
  for (size_t i = 0; given->scales && i < count; i++) {
    const int stored =
        given->shape.type == OH_NN_INT8 ? ((const int8_t *)data)[i] : ((const uint8_t *)data)[i];
    const int zero = given->zero_points[i / (count / given->scale_count)];
    reals[i] = (float)((stored - zero) * scale_at(given, i, count));
  }
  return reals;
}

static void store(const tensor *result, const float *reals, int activation, void *to) {
  const double least = result->shape.type == OH_NN_INT8 ? -128 : 0;
  for (size_t i = 0, count = count_of(&result->shape); i < count; i++) {
    float real = reals[i];
    if (activation != OH_NN_FUSED_NONE && real < 0) real = 0;
    if (activation == OH_NN_FUSED_RELU6 && real > 6) real = 6;
    if (!result->scales) {
      ((float *)to)[i] = real;
      continue;
    }
    const double stored = round(real / result->scales[0]) + result->zero_points[0];
    ((uint8_t *)to)[i] = (uint8_t)(int)fmin(fmax(stored, least), least + 255);
  }
}

OH_NN_ReturnCode run_node(const OH_NNModel *model, const node *it, void *const *values) {
  call c = call_of(model, it);
  float *reals[MOST_ENDS];
  const uint32_t count = it->input_count;
  for (uint32_t i = 0; i < count; i++)
    c.in[i] = reals[i] = reals_of(model, it, i, values[it->inputs[i]]);
  c.out = allocate(count_of(c.out_shape), sizeof *c.out);
  const OH_NN_ReturnCode code = operation_of(it->type)->evaluate(&c);
  store(&model->tensors[it->output], c.out, activation_of(model, it), values[it->output]);
  for (uint32_t i = 0; i < count; i++) free(reals[i]);
  free(c.out);
  return code;
}
