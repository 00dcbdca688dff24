// What ONNX Runtime's optimiser writes for diffusion models. Their images are channels-last.
#include "formats/onnx/networks.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/concat.h"
#include "ops/reduce/norm.h"
#include "ops/spatial/conv.h"

static tw_tensor *bias_add(tw_builder *op) {
  return TW_DO(op, add, TW_DO(op, add, op->in[0], op->in[1]), op->in[2]);
}

// The second half of each row gates the first.
static tw_tensor *bias_split_gelu(tw_builder *op) {
  tw_tensor *x = TW_DO(op, add, op->in[0], op->in[1]);
  tw_tensor *values = tw_build_result(op, x->type, -1), *gates = tw_build_result(op, x->type, -1);
  tw_build_add(op,
               (tw_node){&tw_op_split, &(tw_concat_attrs){-1}, TW_IN(x), TW_OUT(values, gates)});
  return TW_DO(op, mul, values, TW_DO(op, gelu, gates));
}

// What is added has a value for each channel, for each image's channels, or for each element.
static tw_tensor *as_image(tw_builder *op, tw_tensor *x, bool is_last) {
  const int rank = tw_build_rank(op, x);
  if (rank > 2) return is_last ? tw_build_channels_first(op, x, 4) : x;
  return tw_build_reshape(op, x, TW_INTS(op, rank == 2 ? 0 : 1, -1, 1, 1));
}

static tw_tensor *group_norm(tw_builder *op) {
  const bool is_last = tw_onnx_flag(op, "channels_last", true);
  tw_tensor *x = is_last ? tw_build_channels_first(op, op->in[0], 4) : op->in[0];
  for (size_t i = 3; i < 5; i++)
    if (op->in[i]) x = TW_DO(op, add, x, as_image(op, op->in[i], is_last));
  if (op->in[3] && tw_onnx_wants(op, 1))
    op->out[1] = is_last ? tw_build_channels_last(op, x, 4) : x;
  tw_tensor *y = tw_onnx_group_norm(op, x, "groups", op->in[1], op->in[2]);
  if (tw_onnx_flag(op, "activation", false)) y = TW_DO(op, silu, y);
  return is_last ? tw_build_channels_last(op, y, 4) : y;
}

// The filter is channels-last too.
static tw_tensor *convolution(tw_builder *op) {
  const int rank = tw_build_rank(op, op->in[1]);
  tw_tensor *x = tw_build_channels_first(op, op->in[0], rank),
            *filter = tw_build_channels_first(op, op->in[1], rank);
  return tw_build_channels_last(op, tw_onnx_convolve(op, x, filter, op->in[2], x), rank);
}

const tw_onnx_row tw_onnx_diffusion[] = {
    {TW_MICROSOFT, "BiasAdd", 1, &tw_op_add, bias_add, 3},
    {TW_MICROSOFT, "BiasSplitGelu", 1, &tw_op_gelu, bias_split_gelu, 2},
    {TW_MICROSOFT, "GroupNorm", 1, &tw_op_layer_norm, group_norm, 3},
    {TW_MICROSOFT, "NhwcConv", 1, &tw_op_conv, convolution, 2, .optional = 1},
    {TW_MICROSOFT, "SkipGroupNorm", 1, &tw_op_layer_norm, group_norm, 4, .optional = 1},
    {0},
};
