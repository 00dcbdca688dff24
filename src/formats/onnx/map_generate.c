// Constants, patterns and random numbers.
#include "formats/onnx/scope.h"

#include "ops/control/control.h"
#include "ops/control/random.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/move/gather.h"
#include "ops/move/generate.h"
#include "ops/move/reshape.h"
#include "ops/move/triangle.h"

#include <string.h>

static tw_tensor *build_constant(tw_builder *op) {
  static const struct {
    const char *name;
    tw_onnx_kind kind;
  } forms[] = {{"value", TW_ONNX_TENSOR},        {"value_int", TW_ONNX_INT},
               {"value_ints", TW_ONNX_INTS},     {"value_float", TW_ONNX_FLOAT},
               {"value_floats", TW_ONNX_FLOATS}, {"sparse_value", TW_ONNX_SPARSE_TENSOR},
               {"value_string", TW_ONNX_TEXT},   {"value_strings", TW_ONNX_TEXTS}};
  for (size_t i = 0; i < TW_LENGTH(forms); i++)
    if (tw_onnx_has(op, forms[i].name)) return tw_onnx_attribute(op, forms[i].name, forms[i].kind);
  tw_onnx_refuse_unread_attributes(op);
  return tw_build_fail(op, TWITE_INVALID, "it holds no value");
}

static tw_tensor *build_fill(tw_builder *op) {
  tw_tensor *value = tw_onnx_attribute(op, "value", TW_ONNX_TENSOR);
  return tw_build_expand(
      op, value ? tw_build_as_scalar(op, value) : tw_build_scalar(op, TWITE_F32, 0), op->in[0]);
}

// A step that leads away from the limit gives no values.
static tw_tensor *build_range(tw_builder *op) {
  tw_tensor *start = op->in[0], *limit = op->in[1], *step = op->in[2];
  tw_tensor *above = TW_DO(op, maximum, limit, start), *below = TW_DO(op, minimum, limit, start);
  limit = TW_DO(op, select, tw_build_by(op, &tw_op_greater, step, 0), above, below);
  return TW_DO(op, range, start, limit, step);
}

static tw_tensor *build_one_hot(tw_builder *op) {
  tw_tensor *indices = tw_build_cast(op, op->in[0], TWITE_I64), *values = op->in[2];
  tw_tensor *depth = tw_build_as_scalar(op, tw_build_cast(op, op->in[1], TWITE_I64));
  if (op->opset >= 11) {
    tw_tensor *from_end = tw_build_by(op, &tw_op_less, indices, 0);
    indices = TW_DO(op, select, from_end, TW_DO(op, add, indices, depth), indices);
  }
  return TW_DO_AS(op, values->type, one_hot, &(tw_one_hot_attrs){tw_onnx_i32(op, "axis", -1)},
                  indices, depth, TW_DO(op, gather, values, TW_INTS(op, 1)),
                  TW_DO(op, gather, values, TW_INTS(op, 0)));
}

// How far each place of the last two axes lies to the right of the main diagonal.
static tw_tensor *diagonal_numbers(tw_builder *op, tw_tensor *x) {
  tw_tensor *rows = tw_build_unsqueeze(op, tw_build_iota(op, tw_build_extent(op, x, -2)), 1);
  return TW_DO(op, sub, tw_build_iota(op, tw_build_extent(op, x, -1)), rows);
}

static tw_tensor *build_eye(tw_builder *op) {
  tw_tensor *ones =
      TW_DO(op, equal, diagonal_numbers(op, op->in[0]), TW_INTS(op, tw_onnx_int(op, "k", 0)));
  return tw_build_cast(op, ones, tw_onnx_type(op, "dtype", op->in[0]->type));
}

static tw_tensor *build_triangle(tw_builder *op) {
  return TW_DO_WITH(op, triangle, &(tw_triangle_attrs){tw_onnx_flag(op, "upper", true)}, op->in[0],
                    op->in[1] ? op->in[1] : TW_INTS(op, 0));
}

// A variable counts what the node has drawn, so that each run gives new numbers.
static tw_tensor *draw(tw_builder *op, tw_tensor *source, tw_tensor *samples, twite_type type) {
  const double seed = tw_onnx_float(op, "seed", 0);
  tw_random_attrs attrs = {.is_unseeded = !tw_onnx_has(op, "seed")};
  memcpy(&attrs.key, &seed, sizeof seed);
  const tw_variable counter = tw_random_variable(op->row->name, &attrs);
  tw_tensor *before = tw_build_result(op, TWITE_I64, counter.like.shape.rank);
  tw_tensor *after = tw_build_result(op, TWITE_I64, counter.like.shape.rank);
  tw_tensor *values = tw_build_result(op, type, samples ? 2 : -1);
  int32_t variable;
  if (op->status ||
      !tw_build_try(op, tw_add_variable(op->graph->module, &counter, &variable, op->error)) ||
      !tw_build_try(op, tw_add_read_variable(op->graph, variable, before, op->error)))
    return values;
  before->shape = after->shape = counter.like.shape;
  tw_tensor *in[] = {source, samples ? samples : before, before};
  tw_build_add(op, (tw_node){op->row->op, &attrs, .in = in, .in_count = op->row->op->inputs,
                             TW_OUT(values, after)});
  if (!op->status) tw_build_try(op, tw_add_assign_variable(op->graph, variable, after, op->error));
  return values;
}

static tw_tensor *build_random(tw_builder *op) {
  tw_tensor *like = op->in[0];
  tw_tensor *shape = like ? tw_build_shape(op, like) : tw_onnx_attribute(op, "shape", TW_ONNX_INTS);
  const bool is_normal = op->row->op == &tw_op_random_normal;
  const double offset = tw_onnx_float(op, is_normal ? "mean" : "low", 0);
  const double scale =
      is_normal ? tw_onnx_float(op, "scale", 1) : tw_onnx_float(op, "high", 1) - offset;
  tw_tensor *x = draw(op, shape, NULL, TWITE_F32);
  if (scale != 1) x = tw_build_by(op, &tw_op_mul, x, scale);
  if (offset != 0) x = tw_build_by(op, &tw_op_add, x, offset);
  return tw_build_cast(op, x, tw_onnx_type(op, "dtype", like ? like->type : TWITE_F32));
}

static tw_tensor *build_bernoulli(tw_builder *op) {
  tw_tensor *odds = op->in[0], *drawn = draw(op, tw_build_shape(op, odds), NULL, TWITE_F32);
  return tw_build_cast(op, TW_DO(op, less, tw_build_cast(op, drawn, odds->type), odds),
                       tw_onnx_type(op, "dtype", odds->type));
}

static tw_tensor *build_multinomial(tw_builder *op) {
  return draw(op, op->in[0], tw_build_scalar(op, TWITE_I32, tw_onnx_i32(op, "sample_size", 1)),
              tw_onnx_type(op, "dtype", TWITE_I32));
}

const tw_onnx_row tw_onnx_generate[] = {
    {"", "Constant", 1, &tw_op_identity, build_constant, TW_ONNX_NO_INPUTS},
    {"", "ConstantOfShape", 9, &tw_op_shape, build_fill},
    {"", "Range", 11, &tw_op_range, build_range, 3},
    {"", "OneHot", 9, &tw_op_one_hot, build_one_hot, 3},
    {"", "EyeLike", 9, &tw_op_shape, build_eye},
    {"", "Trilu", 14, &tw_op_triangle, build_triangle, .optional = 1},
    {"", "RandomUniform", 1, &tw_op_random_uniform, build_random, TW_ONNX_NO_INPUTS},
    {"", "RandomNormal", 1, &tw_op_random_normal, build_random, TW_ONNX_NO_INPUTS},
    {"", "RandomUniformLike", 1, &tw_op_random_uniform, build_random},
    {"", "RandomNormalLike", 1, &tw_op_random_normal, build_random},
    {"", "Bernoulli", 15, &tw_op_random_uniform, build_bernoulli},
    {"", "Multinomial", 7, &tw_op_multinomial, build_multinomial},
    {TW_MICROSOFT, "Trilu", 1, &tw_op_triangle, build_triangle, .optional = 1},
    {0},
};
