// ONNX Runtime's operators on weights that are quantised in blocks.
#include "formats/onnx/networks.h"

#include "base/arith.h"
#include "ops/linear/matmul.h"
#include "ops/move/pad.h"

// Zero points are packed as the weights are, and each column's begin a byte.
static tw_quant block_quant(tw_builder *op, size_t columns, size_t blocks, size_t bits) {
  const tw_tensor *scales = op->in[2], *zeros = op->in[3];
  const size_t count = columns * blocks, pitch = tw_div_up(blocks * bits, 8);
  if (!tw_is_constant(scales) || (zeros && (!tw_is_constant(zeros) || zeros->type != TWITE_U8)))
    tw_build_fail(op, TWITE_UNSUPPORTED, "its scales and integer zero points must be constant");
  if (tw_elements(scales) != count || (zeros && tw_elements(zeros) != columns * pitch))
    tw_build_fail(op, TWITE_INVALID, "its scales or zero points do not fit %zu blocks", count);
  if (op->status) return (tw_quant){0};
  float *factors = TW_NEW(&op->graph->module->region, float, count);
  int32_t *points = TW_NEW(&op->graph->module->region, int32_t, count);
  if (!factors || !points) {
    tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
    return (tw_quant){0};
  }
  for (size_t i = 0; i < count; i++) {
    const size_t bit = i % blocks * bits;
    factors[i] = (float)tw_float_at(scales, i);
    points[i] = zeros ? (int32_t)tw_int_at(zeros, i / blocks * pitch + bit / 8) >> bit % 8 &
                            ((1 << bits) - 1)
                      : 1 << (bits - 1);
  }
  return (tw_quant){.count = count, .scales = factors, .zero_points = points};
}

static tw_tensor *matmul_n_bits(tw_builder *op) {
  const int64_t depth = tw_onnx_i32(op, "K", 0), columns = tw_onnx_i32(op, "N", 0);
  const int64_t bits = tw_onnx_i32(op, "bits", 4), block = tw_onnx_i32(op, "block_size", 0);
  tw_tensor *x = op->in[0], *packed = op->in[1];
  if (op->in[4]) return tw_build_fail(op, TWITE_UNSUPPORTED, "it has input 4, g_idx");
  if ((bits != 4 && bits != 8) || !tw_is_constant(packed) || packed->type != TWITE_U8)
    return tw_build_fail(op, TWITE_UNSUPPORTED,
                         "its weights must be constant, and its bits 4 or 8");
  if (depth < 1 || columns < 1 || block < 2 || block % 2)
    return tw_build_fail(op, TWITE_INVALID, "K, N or block_size is not valid");
  const int64_t blocks = (depth + block - 1) / block;
  const tw_shape shape = {2, {columns, blocks * block}};
  if (!tw_build_try(op, tw_shape_check(&shape, op->error)) ||
      tw_elements(packed) != tw_count(&shape) / (size_t)(8 / bits))
    return tw_build_fail(op, TWITE_INVALID, "its weights do not hold %s",
                         tw_shape_text(&shape).text);
  const tw_quant quant = block_quant(op, (size_t)columns, (size_t)blocks, (size_t)bits);
  tw_tensor *weights = tw_onnx_alias(op, packed);
  if (weights->stored)
    tw_build_try(op, tw_tensor_settle(weights, op->graph->module->region.heap, op->error));
  if (op->status) return weights;
  weights->type = bits == 4 ? TWITE_U4 : TWITE_U8;
  weights->shape = shape;
  weights->quant = quant;
  weights->quant.block = (size_t)block;
  if (depth % block) {
    const int rank = tw_build_rank(op, x);
    tw_tensor *amounts = tw_build_constant(op, TWITE_I64, &(tw_shape){2, {rank, 2}}, NULL);
    if (rank && !op->status) tw_set_int(amounts, 2 * (size_t)rank - 1, block - depth % block);
    x = TW_DO(op, pad, x, amounts);
  }
  return TW_DO_WITH(op, matmul, &(tw_matmul_attrs){.transpose_weights = true}, x, weights,
                    op->in[5]);
}

const tw_onnx_row tw_onnx_blocks[] = {
    {TW_MICROSOFT, "MatMulNBits", 1, &tw_op_matmul, matmul_n_bits, 3, .optional = 3},
    {0},
};
