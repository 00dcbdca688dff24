// Operators that work along axes: reductions, softmax, ranking and norms.
#include "formats/tflite/mapping.h"

#include "ops/reduce/norm.h"
#include "ops/reduce/reduce.h"
#include "ops/reduce/softmax.h"
#include "ops/reduce/top_k.h"

static twite_status build_softmax(tw_tflite_op *op) {
  const float beta = op->row->op == &tw_op_softmax ? tw_fb_f32(op->options, 0, 0) : 1;
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_softmax_attrs){.axis = -1, .beta = beta}});
}

static twite_status build_reduce(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 2, 1));
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_reduce_attrs){tw_fb_u8(op->options, 0, 0)}});
}

static twite_status build_cumsum(tw_tflite_op *op) {
  const tw_cumsum_attrs attrs = {tw_fb_u8(op->options, 0, 0), tw_fb_u8(op->options, 1, 0)};
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

static twite_status build_top_k(tw_tflite_op *op) {
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_top_k_attrs){.axis = -1}});
}

static twite_status build_l2_norm(tw_tflite_op *op) {
  if (tw_fb_u8(op->options, 0, 0))
    return tw_fail(op->error, TWITE_UNSUPPORTED, "it has a fused_activation_function");
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_norm_attrs){.axis = -1, .epsilon = 1e-6F}});
}

static twite_status build_local_norm(tw_tflite_op *op) {
  const tw_fb_table options = op->options;
  const int32_t radius = tw_fb_i32(options, 0, 0);
  const tw_local_norm_attrs attrs = {.before = radius,
                                     .after = radius,
                                     .bias = tw_fb_f32(options, 1, 0),
                                     .alpha = tw_fb_f32(options, 2, 0),
                                     .beta = tw_fb_f32(options, 3, 0)};
  return tw_tflite_add(op, (tw_node){.attrs = &attrs});
}

const tw_tflite_row tw_tflite_reduction[] = {
    {11, "L2_NORMALIZATION", 12, &tw_op_l2_norm, build_l2_norm},
    {13, "LOCAL_RESPONSE_NORMALIZATION", 13, &tw_op_local_norm, build_local_norm},
    {25, "SOFTMAX", 9, &tw_op_softmax, build_softmax},
    {40, "MEAN", 27, &tw_op_reduce_mean, build_reduce},
    {48, "TOPK_V2", 0, &tw_op_top_k, build_top_k},
    {50, "LOG_SOFTMAX", 0, &tw_op_log_softmax, build_softmax},
    {56, "ARG_MAX", 40, &tw_op_arg_max, tw_tflite_build_typed},
    {74, "SUM", 27, &tw_op_reduce_sum, build_reduce},
    {79, "ARG_MIN", 57, &tw_op_arg_min, tw_tflite_build_typed},
    {81, "REDUCE_PROD", 27, &tw_op_reduce_prod, build_reduce},
    {82, "REDUCE_MAX", 27, &tw_op_reduce_max, build_reduce},
    {89, "REDUCE_MIN", 27, &tw_op_reduce_min, build_reduce},
    {91, "REDUCE_ANY", 27, &tw_op_reduce_max, build_reduce},
    {128, "CUMSUM", 102, &tw_op_cumsum, build_cumsum},
    {140, "REDUCE_ALL", 27, &tw_op_reduce_min, build_reduce},
    {0},
};
