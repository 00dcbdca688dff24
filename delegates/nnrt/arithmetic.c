// Pointwise operators, Scale, Softmax and reductions.
#include "operators.h"

#include <math.h>

static void write_binary(nnrt_builder *b, const nnrt_operator *row) {
  const nnrt_shape shape = nnrt_wide_result(b);
  const nnrt_tensor x = nnrt_wide_operand(b, 0, shape.rank),
                    y = nnrt_wide_operand(b, 1, shape.rank);
  if (row->role) nnrt_fuse(b, row->role);
  nnrt_set_output(b, 0, EMIT(b, row->type, shape, x, y));
}

static void write_unary(nnrt_builder *b, const nnrt_operator *row) {
  const nnrt_tensor x = nnrt_wide_operand(b, 0, 0);
  if (row->type == OH_NN_OPS_LEAKY_RELU) SET_FLOAT(b, row->role, twite_number(b->op, "alpha", 0));
  if (twite_number(b->op, "approximate", 0)) SET_BOOL(b, row->role, true);
  nnrt_set_output(b, 0, EMIT(b, row->type, x.shape, x));
}

static void write_clamp(nnrt_builder *b, const nnrt_operator *row) {
  (void)row;
  nnrt_set_output(b, 0, nnrt_wide_operand(b, 0, 0));
}

static const char *unless_clamped(const twite_operation *op) {
  return op->low > -INFINITY || op->high < INFINITY ? NULL : "it has no bound";
}

static const char *unless_float(const twite_operation *op) {
  return op->outputs[0]->type == TWITE_F32 ? NULL : "NNRt has it only for floats";
}

static nnrt_tensor scalar(nnrt_builder *b, float value, size_t rank) {
  return nnrt_add_floats(b, nnrt_widened(b, SHAPE(1), rank), &value);
}

// NNRt's own PReLU takes its slopes along the second axis.
static void write_prelu(nnrt_builder *b, const nnrt_operator *row) {
  (void)row;
  const nnrt_shape shape = nnrt_wide_result(b);
  const nnrt_tensor x = nnrt_wide_operand(b, 0, shape.rank);
  const nnrt_tensor slope = nnrt_wide_operand(b, 1, shape.rank), zero = scalar(b, 0, shape.rank);
  const nnrt_tensor below = EMIT(b, OH_NN_OPS_MINIMUM, x.shape, x, zero);
  const nnrt_tensor above = EMIT(b, OH_NN_OPS_RELU, x.shape, x);
  const nnrt_tensor sloped = EMIT(b, OH_NN_OPS_MUL, shape, below, slope);
  nnrt_set_output(b, 0, EMIT(b, OH_NN_OPS_ADD, shape, above, sloped));
}

static const char *softmax_objection(const twite_operation *op) {
  return twite_number(op, "beta", 0) == 1 ? NULL : unless_float(op);
}

static void write_softmax(nnrt_builder *b, const nnrt_operator *row) {
  nnrt_tensor x = nnrt_wide_operand(b, 0, 0);
  const float beta = (float)twite_number(b->op, "beta", 0);
  if (beta != 1) x = EMIT(b, OH_NN_OPS_MUL, x.shape, x, scalar(b, beta, x.shape.rank));
  const int64_t axis =
      nnrt_axis(b, (int64_t)twite_number(b->op, "axis", 0), b->op->inputs[0]->rank, x.shape);
  SET_INTS(b, row->role, axis);
  nnrt_set_output(b, 0, EMIT(b, row->type, x.shape, x));
}

static const char *reduction_objection(const twite_operation *op) {
  const twite_value *axes = twite_operand(op, 1);
  if (op->inputs[0]->rank == 8) return "NNRt reduces tensors of rank up to 7";
  return axes && axes->data && !axes->elements ? "it has no axes" : NULL;
}

static void write_reduction(nnrt_builder *b, const nnrt_operator *row) {
  const twite_value *data = b->op->inputs[0], *listed = twite_operand(b->op, 1);
  const nnrt_tensor x = nnrt_wide_operand(b, 0, 0);
  unsigned reduced = listed ? 0 : ~0U;
  for (size_t i = 0; listed && i < listed->elements; i++)
    reduced |= 1U << nnrt_axis(b, twite_index_at(listed, i), data->rank, x.shape);
  nnrt_shape shape = x.shape, axes = {0};
  for (size_t axis = 0; axis < shape.rank; axis++) {
    if (!(reduced >> axis & 1)) continue;
    axes.dims[axes.rank++] = (int64_t)axis;
    shape.dims[axis] = 1;
  }
  const nnrt_tensor list = nnrt_add_indices(b, SHAPE((int64_t)axes.rank), axes.dims);
  SET_BOOL(b, row->role, true);
  nnrt_set_output(b, 0, EMIT(b, row->type, shape, x, list));
}

// The one axis of `whole` along which `value` runs when it is broadcast, or -1.
static int vector_axis(const twite_value *value, const twite_value *whole) {
  for (size_t i = 0; value->elements > 1 && i < value->rank; i++)
    if ((size_t)value->dims[i] == value->elements) return (int)(i + whole->rank - value->rank);
  return -1;
}

typedef struct scale {
  const twite_value *data, *factor, *offset;
} scale;

static scale scale_of(const twite_operation *mul, const twite_operation *add) {
  const bool data_second = mul->inputs[0]->elements < mul->inputs[1]->elements;
  return (scale){mul->inputs[data_second], mul->inputs[!data_second],
                 add->inputs[add->inputs[0]->id == mul->outputs[0]->id]};
}

bool nnrt_is_scale(const twite_operation *mul, const twite_operation *add) {
  if (strcmp(mul->op, "Mul") != 0 || strcmp(add->op, "Add") != 0) return false;
  const scale it = scale_of(mul, add);
  const twite_value *result = add->outputs[0];
  const int axis = vector_axis(it.factor, result);
  return result->type == TWITE_F32 && unless_clamped(mul) &&
         it.data->elements == result->elements && axis >= 0 &&
         axis == vector_axis(it.offset, result);
}

void nnrt_write_scale(nnrt_builder *b, const twite_operation *mul) {
  const scale it = scale_of(mul, b->op);
  const twite_value *result = b->op->outputs[0];
  const nnrt_shape shape = nnrt_wide_result(b), vector = SHAPE((int64_t)it.factor->elements);
  const nnrt_tensor data = nnrt_operand(b, it.data, shape);
  const nnrt_tensor factor = nnrt_operand(b, it.factor, vector);
  const nnrt_tensor offset = nnrt_operand(b, it.offset, vector);
  const int64_t axis = nnrt_axis(b, vector_axis(it.factor, result), result->rank, shape);
  SET_INTS(b, OH_NN_SCALE_AXIS, axis);
  nnrt_fuse(b, OH_NN_SCALE_ACTIVATIONTYPE);
  nnrt_set_output(b, 0, EMIT(b, OH_NN_OPS_SCALE, shape, data, factor, offset));
}

#define REDUCTION(name, kind)                                                                      \
  {                                                                                                \
    name, write_reduction, OH_NN_OPS_REDUCE_##kind, OH_NN_REDUCE_##kind##_KEEP_DIMS, "keep_dims",  \
        1, reduction_objection                                                                     \
  }

const nnrt_operator nnrt_arithmetic[] = {
    {"Add", write_binary, OH_NN_OPS_ADD, OH_NN_ADD_ACTIVATIONTYPE},
    {"Sub", write_binary, OH_NN_OPS_SUB, OH_NN_SUB_ACTIVATIONTYPE},
    {"Mul", write_binary, OH_NN_OPS_MUL, OH_NN_MUL_ACTIVATION_TYPE},
    {"Div", write_binary, OH_NN_OPS_DIV, OH_NN_DIV_ACTIVATIONTYPE},
    {"Maximum", write_binary, OH_NN_OPS_MAXIMUM, .moves = true},
    {"Minimum", write_binary, OH_NN_OPS_MINIMUM, .moves = true},
    {"SquaredDifference", write_binary, OH_NN_OPS_SQUARED_DIFFERENCE, .objection = unless_float},
    {"Prelu", write_prelu, .objection = unless_float},
    {"Clamp", write_clamp, .objection = unless_clamped},
    {"Logistic", write_unary, OH_NN_OPS_SIGMOID},
    {"Tanh", write_unary, OH_NN_OPS_TANH},
    {"HardSwish", write_unary, OH_NN_OPS_HSWISH},
    {"Silu", write_unary, OH_NN_OPS_SWISH},
    {"Erf", write_unary, OH_NN_OPS_ERF},
    {"Exp", write_unary, OH_NN_OPS_EXP},
    {"Log", write_unary, OH_NN_OPS_LOG},
    {"Sqrt", write_unary, OH_NN_OPS_SQRT},
    {"Rsqrt", write_unary, OH_NN_OPS_RSQRT},
    {"Square", write_unary, OH_NN_OPS_SQUARE},
    {"Neg", write_unary, OH_NN_OPS_NEG},
    {"Abs", write_unary, OH_NN_OPS_ABS},
    {"Floor", write_unary, OH_NN_OPS_FLOOR},
    {"Ceil", write_unary, OH_NN_OPS_CEIL},
    {"Sin", write_unary, OH_NN_OPS_SIN},
    {"Cos", write_unary, OH_NN_OPS_COS},
    {"LeakyRelu", write_unary, OH_NN_OPS_LEAKY_RELU, OH_NN_LEAKY_RELU_NEGATIVE_SLOPE, "alpha"},
    {"Gelu", write_unary, OH_NN_OPS_GELU, OH_NN_GELU_APPROXIMATE, "approximate", 0, unless_float},
    {"Softmax", write_softmax, OH_NN_OPS_SOFTMAX, OH_NN_SOFTMAX_AXIS, "axis beta", 0,
     softmax_objection},
    REDUCTION("ReduceMean", MEAN),
    REDUCTION("ReduceSum", SUM),
    REDUCTION("ReduceMax", MAX),
    REDUCTION("ReduceMin", MIN),
    {0},
};
