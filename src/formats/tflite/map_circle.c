// The operators that Circle adds to TFLite's.
#include "formats/tflite/mapping.h"

#include "ops/cached_attention.h"
#include "ops/concat.h"
#include "ops/control.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/recurrent.h"
#include "ops/rotary.h"

static float epsilon_or(const tw_tflite_op *op, float usual) {
  const float epsilon = tw_fb_f32(op->options, 0, 0);
  return epsilon == 0 ? usual : epsilon;
}

static twite_status add_axis(const tw_tflite_op *op, tw_tensor *from, int32_t axis, tw_tensor *to) {
  const tw_concat_attrs attrs = {axis, .new_axis = true};
  return tw_tflite_add(op,
                       (tw_node){.op = &tw_op_concat, .attrs = &attrs, TW_IN(from), TW_OUT(to)});
}

// Data of rank 4 is channels-last, but that of rank 3 is [batch, channels, length].
static twite_status build_instance_norm(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 3, 1));
  const tw_norm_attrs attrs = {-1, epsilon_or(op, 1e-5F)};
  if (op->in[0]->shape.rank != 3) return tw_tflite_add_activated(op, (tw_node){.attrs = &attrs}, 1);
  tw_tensor *in[3] = {op->in[0], op->in[1], op->in[2]};
  for (size_t i = 1; i < 3; i++) {
    if (op->in[i]->shape.rank != 1) continue;
    in[i] = tw_graph_add_like(op->graph, op->in[i]);
    TW_TRY(add_axis(op, op->in[i], 1, in[i]));
  }
  return tw_tflite_add_activated(
      op, (tw_node){.op = &tw_op_layer_norm, .attrs = &attrs, .in = in, .in_count = 3}, 1);
}

static twite_status build_rms_norm(tw_tflite_op *op) {
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_norm_attrs){-1, epsilon_or(op, 1e-6F)}});
}

static twite_status build_rope(tw_tflite_op *op) {
  const int32_t mode = tw_fb_i32(op->options, 0, 0);
  if (mode != 0 && mode != 1) return tw_fail(op->error, TWITE_INVALID, "there is no mode %d", mode);
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_rotary_attrs){.interleaved = mode == 1}});
}

// As in Circle's own tools, steps are the first axis and the activation is tanh whatever the
// options say, and every run starts from the given state.
static twite_status build_gru(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 2, 1));
  const bool every_step = tw_fb_u8(op->options, 1, 0);
  tw_tensor *in[TW_CELL_INPUTS] = {[TW_CELL_X] = op->in[0],
                                   [TW_CELL_RECURRENT] = op->in[1],
                                   [TW_CELL_RECURRENT_BIAS] = tw_tflite_input(op, 2),
                                   [TW_CELL_WEIGHTS] = tw_tflite_input(op, 3),
                                   [TW_CELL_BIAS] = tw_tflite_input(op, 4),
                                   [TW_CELL_STATE] = tw_tflite_input(op, 5)};
  tw_tensor *steps = every_step ? op->out[0] : tw_graph_add_like(op->graph, op->out[0]);
  tw_tensor *last = tw_graph_add_like(op->graph, op->out[0]);
  TW_TRY(tw_tflite_add(op, (tw_node){.attrs = &(tw_cell_attrs){TW_TANH},
                                     .in = in,
                                     .in_count = TW_CELL_INPUTS,
                                     TW_OUT(steps, last)}));
  return every_step ? TWITE_OK : add_axis(op, last, 0, op->out[0]);
}

static twite_status project(const tw_tflite_op *op, tw_tensor *data, size_t weights,
                            tw_tensor *out) {
  const tw_matmul_attrs attrs = {.transpose_weights = true};
  return tw_tflite_add(
      op,
      (tw_node){.op = &tw_op_matmul, .attrs = &attrs, TW_IN(data, op->in[weights]), TW_OUT(out)});
}

// Data; the weights for query, key, value and output; then the inputs from cosines to position.
static twite_status build_attention(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 11, 1));
  const tw_variable recent = {{.name = op->row->name, .type = TWITE_F32}, .starts_as_zero = true};
  int32_t variable;
  TW_TRY(tw_add_variable(op->graph->module, &recent, &variable, op->error));
  tw_tensor *in[TW_STEP_INPUTS];
  for (size_t i = 0; i < TW_STEP_RECENT; i++) {
    in[i] = i <= TW_STEP_VALUE ? tw_graph_add_like(op->graph, op->out[0]) : op->in[i + 2];
    if (i <= TW_STEP_VALUE) TW_TRY(project(op, op->in[0], i + 1, in[i]));
  }
  in[TW_STEP_RECENT] = tw_graph_add_like(op->graph, &recent.like);
  tw_tensor *mixed = tw_graph_add_like(op->graph, op->out[0]);
  tw_tensor *after = tw_graph_add_like(op->graph, &recent.like);
  TW_TRY(tw_add_read_variable(op->graph, variable, in[TW_STEP_RECENT], op->error));
  TW_TRY(tw_tflite_add(op, (tw_node){.in = in, .in_count = TW_STEP_INPUTS, TW_OUT(mixed, after)}));
  TW_TRY(tw_add_assign_variable(op->graph, variable, after, op->error));
  return project(op, mixed, 4, op->out[0]);
}

const tw_tflite_row tw_tflite_circle[] = {
    {-2, "INSTANCE_NORM", 254, &tw_op_instance_norm, build_instance_norm},
    {-5, "GRU", 251, &tw_op_gru, build_gru},
    {-6, "RMS_NORM", 250, &tw_op_rms_norm, build_rms_norm},
    {-7, "ROPE", 249, &tw_op_rotary, build_rope},
    {-9, "ATTENTION", 0, &tw_op_cached_attention, build_attention},
    {0},
};
