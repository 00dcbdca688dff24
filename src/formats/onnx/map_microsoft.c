// The fused and quantised operators that ONNX Runtime's tools write, apart from attention.
#include "formats/onnx/networks.h"

#include "base/arith.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/move/pad.h"
#include "ops/move/reshape.h"
#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/sequence/recurrent.h"
#include "ops/spatial/pool.h"

static tw_tensor *plus(tw_builder *op, tw_tensor *x, tw_tensor *optional) {
  return optional ? TW_DO(op, add, x, optional) : x;
}

static tw_tensor *times(tw_builder *op, tw_tensor *x, float factor) {
  return factor == 1 ? x : tw_build_by(op, &tw_op_mul, x, factor);
}

enum { EXACT, BY_TANH };

static tw_tensor *gelu(tw_builder *op) {
  return TW_DO_WITH(op, gelu, &(tw_gelu_attrs){op->row->variant == BY_TANH},
                    plus(op, op->in[0], op->in[1]));
}

static tw_tensor *quick_gelu(tw_builder *op) {
  tw_tensor *x = op->in[0];
  return TW_DO(op, mul, x, TW_DO(op, logistic, times(op, x, tw_onnx_float(op, "alpha", 1.702F))));
}

static tw_tensor *skip_norm(tw_builder *op) {
  const bool centres = op->row->op == &tw_op_layer_norm;
  op->out[3] = TW_DO(op, add, plus(op, op->in[0], op->in[3 + centres]), op->in[1]);
  return tw_onnx_normalise(op, op->out[3], op->in[2], centres ? op->in[3] : NULL, 1e-12F, 1, 2);
}

enum { WORDS, SEGMENTS, WORD_TABLE, PLACE_TABLE, SEGMENT_TABLE, GAIN, OFFSET, MASK, PLACES };
enum { OF_FLOATS, OF_BYTES };

// Some rows of a table, or all. The quantised form ends with each table's scale, then the zero
// points.
static tw_tensor *embedded(tw_builder *op, size_t table, tw_tensor *indices) {
  enum { TABLES = MASK - WORD_TABLE };
  tw_tensor *rows = indices ? TW_DO(op, gather, op->in[table], indices) : op->in[table];
  if (op->row->variant == OF_FLOATS) return rows;
  const size_t scale = MASK + 1 + table - WORD_TABLE;
  return tw_onnx_dequantize(op, rows, op->in[scale], op->in[scale + TABLES], 0);
}

static tw_tensor *embed_norm(tw_builder *op) {
  tw_tensor *const *in = op->in;
  if (!in[WORD_TABLE] || !in[PLACE_TABLE] || !in[SEGMENTS] != !in[SEGMENT_TABLE])
    return tw_build_fail(op, TWITE_INVALID, "a table or its indices are missing");
  tw_tensor *places = op->row->variant == OF_FLOATS && in[PLACES]
                          ? in[PLACES]
                          : tw_build_iota(op, tw_build_extent(op, in[WORDS], 1));
  tw_tensor *sum =
      TW_DO(op, add, embedded(op, WORD_TABLE, in[WORDS]), embedded(op, PLACE_TABLE, places));
  if (in[SEGMENTS]) sum = TW_DO(op, add, sum, embedded(op, SEGMENT_TABLE, in[SEGMENTS]));
  tw_tensor *ones =
      in[MASK] ? tw_build_cast(op, tw_build_by(op, &tw_op_equal, in[MASK], 1), TWITE_I32) : NULL;
  op->out[1] = ones ? tw_build_reduce(op, &tw_op_reduce_sum, ones, TW_INTS(op, 1), false)
                    : tw_build_expand(op, tw_build_scalar(op, TWITE_I32, 0),
                                      tw_build_extent(op, in[WORDS], 0));
  if (op->row->variant == OF_FLOATS) op->out[2] = sum;
  return tw_onnx_normalise(op, sum, embedded(op, GAIN, NULL), embedded(op, OFFSET, NULL), 1e-12F, 0,
                           0);
}

// ---- Fused products

static tw_tensor *activated(tw_builder *op, tw_tensor *x, float alpha, float beta, float gamma) {
  enum {
    NONE,
    RELU,
    TANH,
    SIGMOID,
    LEAKY_RELU,
    CLIP,
    HARD_SIGMOID,
    HARD_SWISH,
    ELU,
    SELU,
    SOFTPLUS,
    SOFTSIGN,
    THRESHOLDED_RELU,
    SCALED_TANH,
    PARAMETRIC_SOFTPLUS
  };
  switch (tw_onnx_choice(op, "activation",
                         "Identity Relu Tanh Sigmoid LeakyRelu Clip HardSigmoid HardSwish Elu Selu "
                         "Softplus Softsign ThresholdedRelu ScaledTanh ParametricSoftplus")) {
  case RELU: return TW_DO_WITH(op, clamp, (&(tw_range){0, INFINITY}), x);
  case TANH: return TW_DO(op, tanh, x);
  case SIGMOID: return TW_DO(op, logistic, x);
  case LEAKY_RELU: return TW_DO_WITH(op, leaky_relu, &(tw_slope_attrs){alpha}, x);
  case CLIP: return TW_DO_WITH(op, clamp, (&(tw_range){alpha, beta}), x);
  case HARD_SIGMOID:
    return TW_DO_WITH(op, clamp, (&(tw_range){0, 1}),
                      tw_build_by(op, &tw_op_add, times(op, x, alpha), beta));
  case HARD_SWISH: return TW_DO(op, hard_swish, x);
  case ELU: return TW_DO_WITH(op, elu, &(tw_slope_attrs){alpha}, x);
  case SELU: return times(op, TW_DO_WITH(op, elu, &(tw_slope_attrs){alpha}, x), gamma);
  case SOFTPLUS: return TW_DO(op, softplus, x);
  case SOFTSIGN: return TW_DO(op, div, x, tw_build_by(op, &tw_op_add, TW_DO(op, abs, x), 1));
  case THRESHOLDED_RELU:
    return TW_DO(op, select, tw_build_by(op, &tw_op_greater, x, alpha), x,
                 tw_build_scalar(op, x->type, 0));
  case SCALED_TANH: return times(op, TW_DO(op, tanh, times(op, x, beta)), alpha);
  case PARAMETRIC_SOFTPLUS: return times(op, TW_DO(op, softplus, times(op, x, beta)), alpha);
  default: return x;
  }
}

static tw_tensor *fused_conv(tw_builder *op) {
  const tw_onnx_list given = tw_onnx_floats(op, "activation_params");
  tw_tensor *y = tw_onnx_convolve(op, op->in[0], op->in[1], op->in[2], op->in[0]);
  return activated(op, plus(op, y, op->in[3]), given.count > 0 ? given.floats[0] : 0,
                   given.count > 1 ? given.floats[1] : 0, 1);
}

// alpha × a × b, either of which may be transposed.
static tw_tensor *scaled_product(tw_builder *op, tw_tensor *a, tw_tensor *b) {
  const tw_matmul_attrs attrs = {.transpose_data = tw_onnx_int(op, "transA", 0),
                                 .transpose_weights = tw_onnx_int(op, "transB", 0)};
  return times(op, TW_DO_WITH(op, matmul, &attrs, a, b), tw_onnx_float(op, "alpha", 1));
}

static tw_tensor *batch_first(tw_builder *op, tw_tensor *x, const char *name) {
  if (!tw_onnx_flag(op, name, false)) return x;
  return tw_build_move_axis(op, x, 0, tw_build_axis(op, -2, tw_build_rank(op, x)));
}

static tw_tensor *fused_matmul(tw_builder *op) {
  return scaled_product(op, batch_first(op, op->in[0], "transBatchA"),
                        batch_first(op, op->in[1], "transBatchB"));
}

static tw_tensor *fused_gemm(tw_builder *op) {
  tw_tensor *y = scaled_product(op, op->in[0], op->in[1]);
  const float beta = tw_onnx_float(op, "beta", 1);
  if (op->in[2] && beta != 0) y = TW_DO(op, add, y, times(op, op->in[2], beta));
  return activated(op, y, tw_onnx_float(op, "activation_alpha", 0),
                   tw_onnx_float(op, "activation_beta", 0),
                   tw_onnx_float(op, "activation_gamma", 1));
}

static tw_tensor *product_gelu(tw_builder *op) {
  return TW_DO_WITH(op, gelu, &(tw_gelu_attrs){true},
                    TW_DO(op, matmul, op->in[0], op->in[1], op->in[2]));
}

// ---- Quantised weights

// bitsandbytes' two tables: a float of 4 bits, and the quantiles of a normal distribution.
static float code_value(bool is_normal, unsigned code) {
  static const float quantiles[] = {-1,           -0.6961928F,  -0.52507305F,  -0.3949175F,
                                    -0.28444138F, -0.18477343F, -0.091050036F, 0,
                                    0.0795803F,   0.1609302F,   0.2461123F,    0.33791524F,
                                    0.44070983F,  0.562617F,    0.72295684F,   1};
  static const float twelfths[] = {0, 0.0625F, 8, 12, 4, 6, 2, 3};
  return is_normal ? quantiles[code] : twelfths[code % 8] / (code < 8 ? 12.0F : -12.0F);
}

// No kernel looks its weights up in a table, so they become floats.
static tw_tensor *table_matmul(tw_builder *op) {
  const tw_tensor *codes = op->in[1], *scales = op->in[2];
  const tw_shape shape = {2, {tw_onnx_i32(op, "N", 0), tw_onnx_i32(op, "K", 0)}};
  const int32_t block = tw_onnx_i32(op, "block_size", 0);
  const bool is_normal = tw_onnx_flag(op, "quant_type", false);
  if (!tw_is_constant(codes) || !tw_is_constant(scales) || codes->type != TWITE_U8)
    return tw_build_fail(op, TWITE_UNSUPPORTED, "its weights and scales must be constant");
  if (block < 1 || tw_shape_check(&shape, NULL) ||
      tw_elements(codes) != tw_div_up(tw_count(&shape), 2) ||
      tw_elements(scales) != tw_div_up(tw_count(&shape), (size_t)block))
    return tw_build_fail(op, TWITE_INVALID,
                         "its weights and scales do not fit K, N and block_size");
  tw_tensor *weights = tw_build_result(op, TWITE_F32, 0);
  if (op->status) return weights;
  weights->shape = shape;
  weights->timing = TW_CONSTANT;
  if (!tw_build_try(op, tw_tensor_own(weights, op->graph->module->region.heap, op->error)))
    return op->in[0];
  float table[16], *values = weights->data;
  for (unsigned code = 0; code < 16; code++) table[code] = code_value(is_normal, code);
  const unsigned char *pairs = codes->data; // The high half comes first.
  for (size_t i = 0, count = tw_count(&shape); i < count;) {
    const float scale = (float)tw_float_at(scales, i / (size_t)block);
    for (const size_t end = tw_min(count, i + (size_t)block); i < end; i++)
      values[i] = table[pairs[i / 2] >> (i % 2 ? 0 : 4) & 15] * scale;
  }
  const tw_matmul_attrs attrs = {.transpose_weights = true};
  return TW_DO_WITH(op, matmul, &attrs, op->in[0], weights);
}

static tw_tensor *integer_to_float(tw_builder *op) {
  tw_tensor *const *in = op->in;
  return plus(
      op,
      tw_onnx_real_product(op, TW_TENSORS(in[0], in[2], in[4]), TW_TENSORS(in[1], in[3], in[5])),
      in[6]);
}

static tw_tensor *dynamic_matmul(tw_builder *op) {
  tw_tensor *a[3];
  tw_onnx_quantize_to_fit(op, op->in[0], a);
  return plus(op, tw_onnx_real_product(op, a, op->in + 1), op->in[4]);
}

// [directions, depth, gates] with scales for each direction, or for each of its columns.
static tw_tensor *cell_weights(tw_builder *op, tw_tensor *stored, tw_tensor *scale,
                               tw_tensor *zero) {
  if (!scale || !zero)
    return tw_build_fail(op, TWITE_INVALID, "a scale or a zero point is missing");
  tw_tensor *shape = TW_INTS(op, 0, -1, 1);
  tw_tensor *steps =
      TW_DO(op, sub, tw_build_cast(op, tw_build_move_axis(op, stored, 2, 1), TWITE_F32),
            tw_build_reshape(op, tw_build_cast(op, zero, TWITE_F32), shape));
  return TW_DO(op, mul, steps, tw_build_reshape(op, scale, shape));
}

// With weights that the run gives, the activations stay floats.
static tw_tensor *dynamic_lstm(tw_builder *op) {
  tw_tensor *const *in = op->in;
  if (tw_onnx_can_keep_bytes(op)) return tw_onnx_recur(op, NULL, NULL);
  return tw_onnx_recur(op, cell_weights(op, in[1], in[8], in[9]),
                       cell_weights(op, in[2], in[10], in[11]));
}

// ---- Quantised operators, as float ones between conversions. A pass makes them integer again.

// The input at `first`, whose scale and zero point follow it.
static tw_tensor *real_input(tw_builder *op, size_t first, int64_t axis) {
  return tw_onnx_dequantize(op, op->in[first], op->in[first + 1], op->in[first + 2], axis);
}

static tw_tensor *stored_output(tw_builder *op, tw_tensor *y, size_t scale) {
  return tw_onnx_quantize(op, y, op->in[scale], op->in[scale + 1], op->in[0]->type);
}

static tw_tensor *linear_gemm(tw_builder *op) {
  enum { B = 3, BIAS = 6, OUT_SCALE };
  tw_tensor *y =
      scaled_product(op, real_input(op, 0, 0), real_input(op, B, !tw_onnx_int(op, "transB", 0)));
  if (op->in[BIAS]) {
    tw_tensor *step =
        times(op, TW_DO(op, mul, op->in[1], op->in[B + 1]), tw_onnx_float(op, "alpha", 1));
    y = TW_DO(op, add, y, TW_DO(op, mul, tw_build_cast(op, op->in[BIAS], TWITE_F32), step));
  }
  return op->in[OUT_SCALE] ? stored_output(op, y, OUT_SCALE) : y;
}

static tw_tensor *linear_binary(tw_builder *op) {
  const tw_node node = {op->row->op, TW_IN(real_input(op, 0, 0), real_input(op, 3, 0))};
  return stored_output(op, tw_build_apply(op, TWITE_F32, node), 6);
}

static tw_tensor *linear_where(tw_builder *op) {
  tw_tensor *y = TW_DO(op, select, op->in[0], real_input(op, 1, 0), real_input(op, 4, 0));
  return tw_onnx_quantize(op, y, op->in[7], op->in[8], op->in[1]->type);
}

static tw_tensor *linear_unary(tw_builder *op) {
  const tw_slope_attrs slope = {op->row->op == &tw_op_leaky_relu ? tw_onnx_float(op, "alpha", 0.01F)
                                                                 : 0};
  return stored_output(
      op,
      tw_build_apply(op, TWITE_F32, (tw_node){op->row->op, &slope, TW_IN(real_input(op, 0, 0))}),
      3);
}

static tw_tensor *linear_pool(tw_builder *op) {
  const bool is_last = tw_onnx_flag(op, "channels_last", false);
  tw_tensor *x = real_input(op, 0, 0);
  const int rank = is_last ? tw_build_rank(op, x) : 0;
  if (is_last) x = tw_build_channels_first(op, x, rank);
  x = (op->row->op == &tw_op_reduce_mean ? tw_onnx_pool_globally : tw_onnx_pool)(op, op->row->op,
                                                                                 x);
  return stored_output(op, is_last ? tw_build_channels_last(op, x, rank) : x, 3);
}

static tw_tensor *linear_concat(tw_builder *op) {
  const size_t count = (op->in_count - 2) / 3;
  if (op->in_count != 2 + 3 * count)
    return tw_build_fail(op, TWITE_INVALID, "each part needs a scale and a zero point");
  tw_tensor **parts = tw_build_allocate(op, count, sizeof(tw_tensor *));
  if (!parts) return tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
  for (size_t i = 0; i < count; i++) parts[i] = real_input(op, 2 + 3 * i, 0);
  return stored_output(op, tw_build_concat(op, tw_onnx_i32(op, "axis", 0), parts, count), 0);
}

// Before opset 13, the axis and all later ones count as one.
static tw_tensor *linear_softmax(tw_builder *op) {
  tw_softmax_attrs attrs = {tw_onnx_i32(op, "axis", -1), 1};
  tw_tensor *x = real_input(op, 0, 0);
  if (tw_onnx_int(op, "opset", 13) >= 13)
    return stored_output(op, TW_DO_WITH(op, softmax, &attrs, x), 3);
  tw_tensor *shape = tw_build_shape(op, x);
  x = tw_build_reshape(
      op, x, TW_JOIN(op, 0, tw_build_slice(op, shape, 0, 0, attrs.axis), TW_INTS(op, -1)));
  attrs.axis = -1;
  return stored_output(op, TW_DO(op, reshape, TW_DO_WITH(op, softmax, &attrs, x), shape), 3);
}

const tw_onnx_row tw_onnx_microsoft[] = {
    {TW_MICROSOFT, "BiasGelu", 1, &tw_op_gelu, gelu, 2, EXACT},
    {TW_MICROSOFT, "DynamicQuantizeLSTM", 1, &tw_op_lstm, dynamic_lstm, 3, .optional = 9},
    {TW_MICROSOFT, "DynamicQuantizeMatMul", 1, &tw_op_matmul, dynamic_matmul, 3, .optional = 2},
    {TW_MICROSOFT, "EmbedLayerNormalization", 1, &tw_op_layer_norm, embed_norm, .optional = 8},
    {TW_MICROSOFT, "FastGelu", 1, &tw_op_gelu, gelu, 1, BY_TANH, .optional = 1},
    {TW_MICROSOFT, "FusedConv", 1, &tw_op_conv, fused_conv, 2, .optional = 2},
    {TW_MICROSOFT, "FusedGemm", 1, &tw_op_matmul, fused_gemm, 2, .optional = 1},
    {TW_MICROSOFT, "FusedMatMul", 1, &tw_op_matmul, fused_matmul, 2},
    {TW_MICROSOFT, "Gelu", 1, &tw_op_gelu, gelu, 1, EXACT},
    {TW_MICROSOFT, "GemmFastGelu", 1, &tw_op_matmul, product_gelu, 2, .optional = 1},
    {TW_MICROSOFT, "MatMulBnb4", 1, &tw_op_matmul, table_matmul, 3},
    {TW_MICROSOFT, "MatMulIntegerToFloat", 1, &tw_op_matmul, integer_to_float, 4, .optional = 3},
    {TW_MICROSOFT, "QEmbedLayerNormalization", 1, &tw_op_layer_norm, embed_norm, 1, OF_BYTES,
     .optional = 17},
    {TW_MICROSOFT, "QGemm", 1, &tw_op_matmul, linear_gemm, 6, .optional = 3},
    {TW_MICROSOFT, "QLinearAdd", 1, &tw_op_add, linear_binary, .optional = 7},
    {TW_MICROSOFT, "QLinearAveragePool", 1, &tw_op_average_pool, linear_pool, .optional = 4},
    {TW_MICROSOFT, "QLinearConcat", 1, &tw_op_concat, linear_concat, 5, .optional = TW_ONNX_MANY},
    {TW_MICROSOFT, "QLinearGlobalAveragePool", 1, &tw_op_reduce_mean, linear_pool, .optional = 4},
    {TW_MICROSOFT, "QLinearLeakyRelu", 1, &tw_op_leaky_relu, linear_unary, .optional = 4},
    {TW_MICROSOFT, "QLinearMul", 1, &tw_op_mul, linear_binary, .optional = 7},
    {TW_MICROSOFT, "QLinearSigmoid", 1, &tw_op_logistic, linear_unary, .optional = 4},
    {TW_MICROSOFT, "QLinearSoftmax", 1, &tw_op_softmax, linear_softmax, .optional = 4},
    {TW_MICROSOFT, "QLinearWhere", 1, &tw_op_select, linear_where, 9},
    {TW_MICROSOFT, "QuickGelu", 1, &tw_op_logistic, quick_gelu},
    {TW_MICROSOFT, "SkipLayerNormalization", 1, &tw_op_layer_norm, skip_norm, 3, .optional = 2},
    {TW_MICROSOFT, "SkipSimplifiedLayerNormalization", 1, &tw_op_rms_norm, skip_norm, 3,
     .optional = 1},
    {TW_MICROSOFT, "TransposeMatMul", 1, &tw_op_matmul, fused_matmul, 2},
    {0},
};
