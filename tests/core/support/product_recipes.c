// Graphs of products on rarer types, and of matrices that the run computes.
#include "recipes.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/spatial/conv.h"

// Whole numbers, whose sums are exact in float64 too. Integers are large enough to wrap.
static tw_tensor *add_whole(builder *b, twite_type type, tw_shape shape) {
  const int64_t most = type == TWITE_F64 ? 1 << 20 : type == TWITE_I32 ? INT32_MAX : INT64_MAX / 4;
  tw_tensor *tensor = add_random(b, type, shape, 1);
  for (size_t i = 0; i < tw_elements(tensor); i++) tw_set_int(tensor, i, between(b, -most, most));
  return tensor;
}

void make_wide_product(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_F64, TWITE_I32, TWITE_I64);
  const int64_t rows = between(b, 1, 60), depth = between(b, 1, 20), columns = between(b, 1, 80);
  const bool is_conv = type == TWITE_F64 && one_in(b, 2), is_transposed = one_in(b, 2);
  tw_tensor *data = add_input(b, type, SHAPE(2, 3, rows, depth));
  const tw_shape shape = is_conv         ? SHAPE(columns, 2, 3, depth)
                         : is_transposed ? SHAPE(columns, depth)
                                         : SHAPE(depth, columns);
  tw_tensor *weights = one_in(b, 4) ? add_input(b, type, shape) : add_whole(b, type, shape);
  tw_tensor *bias = one_in(b, 2) ? add_whole(b, type, SHAPE(columns)) : NULL;
  if (type == TWITE_F64) {
    data = add_unary(b, &tw_op_round, data);
    if (!tw_is_constant(weights)) weights = add_unary(b, &tw_op_round, weights);
  }
  const tw_conv_attrs conv = {
      .window = {2, true, {1, 2}, {1, 1}}, .filter = {0, 3, 1}, .groups = 1};
  const tw_matmul_attrs matmul = {.transpose_weights = is_transposed};
  add_output(b, add_node(b, (tw_node){is_conv ? &tw_op_conv : &tw_op_matmul,
                                      is_conv ? (const void *)&conv : &matmul,
                                      TW_IN(data, weights, bias), TW_OUT(add_value(b, type, 1))}));
}

// With one row and with many, as wide and as deep as takes several blocks.
void make_computed_matrix(builder *b) {
  const int64_t rows = one_in(b, 2) ? 1 : between(b, 2, one_in(b, 4) ? 160 : 9);
  const int size = rows < 4 ? (int)between(b, 0, 4) : 0;
  const int64_t depth = size == 1 ? between(b, 1300, rows == 1 ? 11000 : 2000) : between(b, 1, 40);
  const int64_t columns = size == 2 ? between(b, 2000, 2200) : between(b, 1, size == 1 ? 20 : 90);
  const tw_matmul_attrs attrs = {.transpose_weights = one_in(b, 2)};
  const int64_t heads = between(b, 1, 2);
  tw_tensor *data = add_input(b, TWITE_F32, SHAPE(heads, rows, depth));
  tw_tensor *weights = add_input(b, TWITE_F32,
                                 attrs.transpose_weights ? SHAPE(heads, columns, depth)
                                                         : SHAPE(heads, depth, columns));
  tw_tensor *scale = tw_graph_add_constant(b->graph, TWITE_F32, &(tw_shape){0},
                                           &(float){0.5F / sqrtf((float)depth)});
  weights =
      add_node(b, (tw_node){&tw_op_mul, TW_IN(weights, scale), TW_OUT(add_value(b, TWITE_F32, 1))});
  tw_tensor *bias = add_bias(b, (scheme){TWITE_F32, TWITE_F32}, columns);
  tw_tensor *out = add_node(b, (tw_node){&tw_op_matmul, &attrs, TW_IN(data, weights, bias),
                                         TW_OUT(add_value(b, TWITE_F32, 1))});
  add_output(b, one_in(b, 3) ? add_binary(b, &tw_op_add, out,
                                          add_input(b, TWITE_F32, SHAPE(heads, rows, columns)))
                             : out);
}

// Bytes to int32, as ONNX's MatMulInteger gives.
void make_bare_sums(builder *b) {
  const twite_type type = ONE_OF(b, twite_type, TWITE_I8, TWITE_U8);
  const scheme s = {type, ONE_OF(b, twite_type, TWITE_I8, TWITE_U8)};
  const int64_t depth = between(b, 1, one_in(b, 4) ? 600 : 40), columns = between(b, 1, 90);
  tw_tensor *data = add_input(b, type, SHAPE(between(b, 1, 20), depth));
  tw_tensor *weights = one_in(b, 4) ? add_input(b, s.weights, SHAPE(depth, columns))
                                    : add_weights(b, s, SHAPE(depth, columns), 1, depth);
  add_output(b, add_node(b, (tw_node){&tw_op_matmul, TW_IN(data, weights, add_bias(b, s, columns)),
                                      TW_OUT(add_value(b, TWITE_I32, 1))}));
}
