// Reshaping and padding.
#include "formats/tflite/mapping.h"

#include "base/arith.h"
#include "ops/move/pad.h"
#include "ops/move/reshape.h"

// A list of int32 from the options, as a constant.
static twite_status add_list(const tw_tflite_op *op, tw_fb_vector list, tw_tensor **tensor) {
  TW_TRY(tw_rank_check(list.count, op->error));
  int64_t values[TWITE_MAX_RANK];
  for (size_t i = 0; i < list.count; i++) values[i] = tw_fb_int_at(list, i);
  *tensor = tw_graph_add_ints(op->graph, values, list.count);
  return TWITE_OK;
}

static twite_status build_reshape(tw_tflite_op *op) {
  tw_tensor *target = tw_tflite_input(op, 1);
  tw_fb_vector list = tw_fb_list(op->options, 0, 4); // It counts only without a second input.
  // Old files have a second input that is not a list, and write a scalar's shape as [0].
  if (!target || (tw_is_constant(target) && target->shape.rank != 1)) {
    if (list.count == 1 && tw_fb_int_at(list, 0) == 0) list.count = 0;
    TW_TRY(add_list(op, list, &target));
  }
  return tw_tflite_add(op, (tw_node){TW_IN(tw_tflite_input(op, 0), target)});
}

static twite_status build_squeeze(tw_tflite_op *op) {
  const tw_fb_vector list = tw_fb_list(op->options, 0, 4);
  tw_tensor *axes = NULL;
  if (list.count) TW_TRY(add_list(op, list, &axes));
  return tw_tflite_add(op, (tw_node){TW_IN(tw_tflite_input(op, 0), axes)});
}

static twite_status build_mirror_pad(tw_tflite_op *op) {
  static const tw_pad_mode modes[] = {TW_PAD_REFLECT, TW_PAD_SYMMETRIC};
  const tw_pad_attrs attrs = {modes[tw_tflite_choice(op, 0, "mode", TW_LENGTH(modes))], true};
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

const tw_tflite_row tw_tflite_shaping[] = {
    {22, "RESHAPE", 17, &tw_op_reshape, build_reshape},
    {34, "PAD", 0, &tw_op_pad, .more_inputs = 1},
    {43, "SQUEEZE", 30, &tw_op_squeeze, build_squeeze},
    {60, "PADV2", 0, &tw_op_pad, .more_inputs = 1},
    {70, "EXPAND_DIMS", 0, &tw_op_unsqueeze},
    {100, "MIRROR_PAD", 77, &tw_op_pad, build_mirror_pad},
    {124, "DENSIFY", 0, &tw_op_identity}, // A sparse tensor is made dense as it is read.
    {159, "BITCAST", 0, &tw_op_bitcast},
    {0},
};
