// LSTMs, RNNs and SVDF. A bidirectional layer becomes two nodes.
#include "formats/tflite/mapping.h"

#include "base/arith.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/convert.h"
#include "ops/elementwise/unary.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/sequence/recurrent.h"

// One direction of a layer.
typedef struct layer {
  tw_cell_attrs attrs;
  tw_tensor *in[TW_CELL_INPUTS];
  size_t state; // The file's input that holds it. An LSTM's memory is the next.
} layer;

static tw_activation activation_in(const tw_tflite_op *op, size_t slot) {
  return tw_tflite_choice(op, slot, "fused_activation_function", TW_SIGN_BIT + 1);
}

static twite_status add_layer(const tw_tflite_op *op, layer *l, tw_tensor *result) {
  tw_tensor *out[3] = {result};
  const size_t out_count = op->row->op->outputs;
  for (size_t slot = TW_CELL_STATE; slot < out_count; slot++) {
    const size_t index = l->state + slot - TW_CELL_STATE;
    l->in[slot] = tw_tflite_input(op, index);
    TW_TRY(tw_tflite_next_state(op, index, &out[slot]));
  }
  return tw_tflite_add(op, (tw_node){.attrs = &l->attrs,
                                     .in = l->in,
                                     .in_count = TW_CELL_INPUTS,
                                     .out = out,
                                     .out_count = out_count});
}

static void take_inputs(const tw_tflite_op *op, size_t first, size_t count, tw_tensor **to) {
  for (size_t i = 0; i < count; i++) to[i] = tw_tflite_input(op, first + i);
}

// A second sequence that has no weights is the backward direction's only input.
static twite_status add_both(const tw_tflite_op *op, layer pair[2], tw_tensor *aux, bool merge) {
  TW_TRY(tw_tflite_need(op, 1, merge ? 1 : 2));
  const size_t last_gate = op->row->op == &tw_op_lstm ? TW_OUTPUT_GATE : 0;
  if (pair[0].in[TW_CELL_AUX_WEIGHTS + last_gate])
    pair[0].in[TW_CELL_AUX] = pair[1].in[TW_CELL_AUX] = aux;
  else if (aux)
    pair[1].in[TW_CELL_X] = aux;
  pair[1].attrs.backward = true;
  tw_tensor *directions[2];
  for (size_t i = 0; i < 2; i++) {
    directions[i] = merge ? tw_graph_add_like(op->graph, op->out[0]) : op->out[i];
    TW_TRY(add_layer(op, &pair[i], directions[i]));
  }
  if (!merge) return TWITE_OK;
  return tw_tflite_add(op, (tw_node){.op = &tw_op_concat,
                                     .attrs = &(tw_concat_attrs){.axis = -1},
                                     TW_IN(directions[0], directions[1])});
}

// From an LSTM's options, which begin with the activation and the clips.
static tw_cell_attrs read_cell_options(const tw_tflite_op *op, size_t asymmetric_slot) {
  return (tw_cell_attrs){.activation = activation_in(op, 0),
                         .memory_clip = tw_fb_f32(op->options, 1, 0),
                         .projection_clip = tw_fb_f32(op->options, 2, 0),
                         .asymmetric = tw_fb_u8(op->options, asymmetric_slot, 0)};
}

// The weights begin at input `first`.
static layer read_lstm(const tw_tflite_op *op, size_t first, size_t state, size_t asymmetric_slot) {
  op->usage->intermediates = true; // Though only the integer kernel needs their scales.
  layer l = {read_cell_options(op, asymmetric_slot), {tw_tflite_input(op, 0)}, state};
  take_inputs(op, first, TW_GATES, l.in + TW_CELL_WEIGHTS);
  take_inputs(op, first + 4, TW_GATES, l.in + TW_CELL_RECURRENT);
  take_inputs(op, first + 8, 2, l.in + TW_CELL_PEEPHOLE);
  take_inputs(op, first + 10, 1, l.in + TW_CELL_PEEPHOLE + TW_OUTPUT_GATE);
  take_inputs(op, first + 11, TW_GATES, l.in + TW_CELL_BIAS);
  take_inputs(op, first + 15, 2, l.in + TW_CELL_PROJECTION);
  return l;
}

static twite_status read_inner_scales(const tw_tflite_op *op, layer *l) {
  if (op->intermediate_count != TW_GATES + 1)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "with 8-bit gates, or no intermediate scales");
  for (size_t gate = 0; gate < TW_GATES; gate++)
    l->attrs.gate_scales[gate] = op->intermediates[gate] ? tw_scale(op->intermediates[gate]) : 1;
  const tw_tensor *hidden = op->intermediates[TW_GATES];
  if (!hidden || !tw_is_quantized(hidden)) return TWITE_OK; // The operator's check refuses it.
  // LiteRT subtracts the zero point from a value that it goes on to project.
  const int32_t zero = (int32_t)tw_clamp(tw_zero_point(hidden), INT8_MIN, INT8_MAX);
  l->attrs.hidden_zero = l->in[TW_CELL_PROJECTION] ? -zero : zero;
  l->attrs.hidden_scale = tw_scale(hidden);
  return TWITE_OK;
}

static twite_status add_lstm(const tw_tflite_op *op, bool batch_first) {
  TW_TRY(tw_tflite_need(op, 1, 1));
  layer l = read_lstm(op, 1, 18, 4);
  l.attrs.batch_first = batch_first;
  take_inputs(op, 20, TW_GATES, l.in + TW_CELL_NORM);
  if (op->in[0]->type == TWITE_I8) TW_TRY(read_inner_scales(op, &l));
  return add_layer(op, &l, op->out[0]);
}

// Adds a node with one or two inputs. `*out` is made like the first if it is null.
static twite_status apply(const tw_tflite_op *op, const tw_op *what, tw_tensor *a, tw_tensor *b,
                          tw_tensor **out) {
  if (!*out) *out = tw_graph_add_like(op->graph, a);
  return tw_tflite_add(
      op, (tw_node){.op = what, .in = TW_TENSORS(a, b), .in_count = b ? 2 : 1, TW_OUT(*out)});
}

static twite_status keep_state(const tw_tflite_op *op, size_t index, tw_tensor *value) {
  tw_tensor *next;
  TW_TRY(tw_tflite_next_state(op, index, &next));
  return apply(op, &tw_op_cast, value, NULL, &next);
}

// The old form: data, state, all the weights in one matrix, bias and memory give the new state and
// memory, the joined input and the gates' sums.
static twite_status build_basic_lstm(const tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 5, 4));
  if (op->in[0]->type != TWITE_F32)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "with the quantised basic kernel");
  const tw_cell_attrs asked = read_cell_options(op, 4);
  if ((asked.activation != TW_TANH && asked.activation != TW_LINEAR) || asked.memory_clip > 0 ||
      asked.projection_clip > 0)
    return tw_fail(op->error, TWITE_UNSUPPORTED,
                   "the basic kernel has no clip, and no activation but TANH");
  enum { ADMIT, CANDIDATE, KEEP, SHOW };
  const tw_concat_attrs last_axis = {.axis = -1};
  const tw_matmul_attrs product = {.transpose_weights = true};
  tw_tensor *sums[TW_GATES], *gates[TW_GATES] = {0}, *added = NULL, *kept = NULL, *squashed = NULL;
  for (size_t i = 0; i < TW_GATES; i++) sums[i] = tw_graph_add_like(op->graph, op->out[0]);
  TW_TRY(tw_tflite_add(
      op, (tw_node){&tw_op_concat, &last_axis, TW_IN(op->in[0], op->in[1]), TW_OUT(op->out[2])}));
  TW_TRY(tw_tflite_add(op, (tw_node){&tw_op_matmul, &product,
                                     TW_IN(op->out[2], op->in[2], op->in[3]), TW_OUT(op->out[3])}));
  TW_TRY(tw_tflite_add(op, (tw_node){&tw_op_split, &last_axis, TW_IN(op->out[3]), .out = sums,
                                     .out_count = TW_GATES}));
  for (size_t i = 0; i < TW_GATES; i++)
    TW_TRY(apply(op, i == CANDIDATE ? &tw_op_tanh : &tw_op_logistic, sums[i], NULL, &gates[i]));
  TW_TRY(apply(op, &tw_op_mul, gates[ADMIT], gates[CANDIDATE], &added));
  TW_TRY(apply(op, &tw_op_mul, gates[KEEP], op->in[4], &kept));
  TW_TRY(apply(op, &tw_op_add, added, kept, &op->out[1]));
  TW_TRY(apply(op, &tw_op_tanh, op->out[1], NULL, &squashed));
  TW_TRY(apply(op, &tw_op_mul, gates[SHOW], squashed, &op->out[0]));
  TW_TRY(keep_state(op, 1, op->out[0]));
  return keep_state(op, 4, op->out[1]);
}

static twite_status build_lstm(tw_tflite_op *op) {
  return tw_tflite_choice(op, 3, "kernel_type", 2) ? build_basic_lstm(op) : add_lstm(op, false);
}

static twite_status build_sequence_lstm(tw_tflite_op *op) {
  return add_lstm(op, !tw_fb_u8(op->options, 3, 0));
}

static twite_status build_bidirectional_lstm(tw_tflite_op *op) {
  layer pair[2];
  for (size_t i = 0; i < 2; i++) {
    pair[i] = read_lstm(op, 1 + 17 * i, 35 + 2 * i, 5);
    pair[i].attrs.batch_first = !tw_fb_u8(op->options, 4, 1);
    take_inputs(op, 40 + TW_GATES * i, TW_GATES, pair[i].in + TW_CELL_AUX_WEIGHTS);
  }
  return add_both(op, pair, tw_tflite_input(op, 39), tw_fb_u8(op->options, 3, 0));
}

// Weights, recurrent weights, bias and state, from input `first`.
static layer read_simple(const tw_tflite_op *op, size_t first, size_t activation_slot,
                         size_t asymmetric_slot) {
  return (layer){{.activation = activation_in(op, activation_slot),
                  .asymmetric = tw_fb_u8(op->options, asymmetric_slot, 0)},
                 {[TW_CELL_X] = tw_tflite_input(op, 0),
                  [TW_CELL_WEIGHTS] = tw_tflite_input(op, first),
                  [TW_CELL_RECURRENT] = tw_tflite_input(op, first + 1),
                  [TW_CELL_BIAS] = tw_tflite_input(op, first + 2)},
                 first + 3};
}

static twite_status build_rnn(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 3, 1));
  layer l = read_simple(op, 1, 0, 1);
  return add_layer(op, &l, op->out[0]);
}

static twite_status build_sequence_rnn(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 3, 1));
  layer l = read_simple(op, 1, 1, 2);
  l.attrs.batch_first = !tw_fb_u8(op->options, 0, 0);
  return add_layer(op, &l, op->out[0]);
}

static twite_status build_bidirectional_rnn(tw_tflite_op *op) {
  layer pair[2];
  for (size_t i = 0; i < 2; i++) {
    pair[i] = read_simple(op, 1 + 4 * i, 1, 3);
    pair[i].attrs.batch_first = !tw_fb_u8(op->options, 0, 0);
    pair[i].in[TW_CELL_AUX_WEIGHTS] = tw_tflite_input(op, 10 + i);
  }
  return add_both(op, pair, tw_tflite_input(op, 9), tw_fb_u8(op->options, 2, 0));
}

static twite_status build_svdf(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 3, 1));
  layer l = read_simple(op, 1, 1, 2);
  l.attrs.rank = tw_fb_i32(op->options, 0, 0);
  return add_layer(op, &l, op->out[0]);
}

const tw_tflite_row tw_tflite_recurrent[] = {
    {16, "LSTM", 14, &tw_op_lstm, build_lstm},
    {24, "RNN", 7, &tw_op_rnn, build_rnn},
    {27, "SVDF", 6, &tw_op_svdf, build_svdf},
    {35, "UNIDIRECTIONAL_SEQUENCE_RNN", 31, &tw_op_rnn, build_sequence_rnn},
    {44, "UNIDIRECTIONAL_SEQUENCE_LSTM", 71, &tw_op_lstm, build_sequence_lstm},
    {46, "BIDIRECTIONAL_SEQUENCE_RNN", 70, &tw_op_rnn, build_bidirectional_rnn},
    {52, "BIDIRECTIONAL_SEQUENCE_LSTM", 69, &tw_op_lstm, build_bidirectional_lstm},
    {0},
};
