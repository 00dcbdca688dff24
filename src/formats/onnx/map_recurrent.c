// RNN, GRU and LSTM: a canonical layer for each direction, on parts of the stacked weights.
#include "formats/onnx/networks.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/compare.h"
#include "ops/elementwise/unary.h"
#include "ops/move/concat.h"
#include "ops/move/gather.h"
#include "ops/sequence/recurrent.h"

#include <float.h>
#include <strings.h>

enum { X, W, R, BIASES, LENGTHS, STATE, MEMORY, PEEPHOLES, W_SCALE, R_SCALE = W_SCALE + 2 };
enum { FORWARD, REVERSE, BOTH };
static const size_t gate_order[] = {TW_INPUT_GATE, TW_OUTPUT_GATE, TW_FORGET_GATE, TW_CELL_GATE};

static const struct {
  const char *name;
  size_t parameters;
  tw_cell_function function; // With the defaults.
} functions[] = {
    {"Affine", 2, {TW_AFFINE, 1}},
    {"Elu", 1, {TW_ELU, 1}},
    {"HardSigmoid", 2, {TW_HARD_LOGISTIC, 0.2F, 0.5F}},
    {"LeakyRelu", 1, {TW_LEAKY_RELU, 0.01F}},
    {"Relu", 0, {TW_RELU}},
    {"ScaledTanh", 2, {TW_SCALED_TANH, 1, 1}},
    {"Sigmoid", 0, {TW_LOGISTIC}},
    {"Softplus", 0, {TW_SOFT_PLUS}},
    {"Softsign", 0, {TW_SOFT_SIGN}},
    {"Tanh", 0, {TW_TANH}},
    {"ThresholdedRelu", 1, {TW_THRESHOLD, 1}},
};

// The alphas and betas are used up, in order, by the functions that take them.
static void read_functions(tw_builder *op, size_t direction, tw_cell_attrs *attrs) {
  const tw_onnx_list names = tw_onnx_texts(op, "activations");
  const tw_onnx_list alphas = tw_onnx_floats(op, "activation_alpha");
  const tw_onnx_list betas = tw_onnx_floats(op, "activation_beta");
  const size_t each = op->row->op == &tw_op_lstm ? 3 : op->row->op == &tw_op_gru ? 2 : 1;
  attrs->has_functions = names.count;
  if (names.count && names.count < (direction + 1) * each)
    tw_build_fail(op, TWITE_INVALID, "%zu activations are too few", names.count);
  for (size_t i = 0, alpha = 0, beta = 0; names.count && !op->status && i < (direction + 1) * each;
       i++) {
    size_t f = 0;
    while (f < TW_LENGTH(functions) && strcasecmp(functions[f].name, names.texts[i]) != 0) f++;
    if (f == TW_LENGTH(functions)) {
      tw_build_fail(op, TWITE_UNSUPPORTED, "the activation \"%.40s\" is unknown", names.texts[i]);
      return;
    }
    tw_cell_function *function = &attrs->functions[each == 1 ? TW_FOR_CANDIDATE : i % each];
    *function = functions[f].function;
    if (functions[f].parameters > 0 && alpha < alphas.count)
      function->alpha = alphas.floats[alpha++];
    if (functions[f].parameters > 1 && beta < betas.count) function->beta = betas.floats[beta++];
  }
}

static tw_tensor *entry(tw_builder *op, tw_tensor *stack, int32_t axis, size_t index) {
  if (!stack) return NULL;
  return TW_DO_WITH(op, gather, &(tw_gather_attrs){axis}, stack,
                    tw_build_scalar(op, TWITE_I64, (double)index));
}

static void split(tw_builder *op, tw_tensor *whole, int rank, tw_tensor **parts, size_t count) {
  for (size_t i = 0; i < count; i++) parts[i] = tw_build_result(op, whole->type, rank);
  tw_build_add(op, (tw_node){&tw_op_split, TW_IN(whole), .out = parts, .out_count = count});
}

// Moves the first `count` gates of a stack to their own slots. A forget gate that is one less the
// input gate is the logistic function of the input gate's negated sums.
static void unstack_gates(tw_builder *op, tw_tensor **slots, int rank, size_t count) {
  if (!*slots) return;
  tw_tensor *parts[TW_GATES];
  split(op, *slots, rank, parts, count);
  for (size_t i = 0; i < count; i++) slots[gate_order[i]] = parts[i];
  if (!tw_onnx_flag(op, "input_forget", false)) return;
  slots[TW_FORGET_GATE] = TW_DO(op, neg, slots[TW_INPUT_GATE]);
  slots[TW_INPUT_GATE] = NULL;
}

// DynamicQuantizeLSTM's weights are [directions, depth, gates], with a scale and a zero point for
// each direction, or for each of its columns.
static bool is_stack_of_bytes(tw_builder *op, size_t input, size_t scale_input, size_t directions) {
  const tw_tensor *stack = op->in[input], *scale = op->in[scale_input],
                  *zero = op->in[scale_input + 1];
  if (!scale || !zero || !tw_is_constant(stack) || !tw_is_constant(scale) ||
      !tw_is_constant(zero) || !tw_type_in(stack->type, TW_BYTES) || zero->type != stack->type ||
      stack->shape.rank != 3)
    return false;
  const size_t columns = (size_t)stack->shape.dims[2], count = tw_elements(scale);
  for (size_t i = 0; i < count; i++)
    if (!(tw_float_at(scale, i) >= 0 && tw_float_at(scale, i) <= FLT_MAX)) return false;
  return (size_t)stack->shape.dims[0] == directions && stack->shape.dims[1] > 0 &&
         columns > TW_GATES && columns % TW_GATES == 0 && tw_elements(zero) == count &&
         (count == directions || count == directions * columns);
}

bool tw_onnx_can_keep_bytes(tw_builder *op) {
  const size_t directions =
      tw_onnx_choice(op, "direction", "forward reverse bidirectional") == BOTH ? 2 : 1;
  return op->in[X]->type == TWITE_F32 && !tw_onnx_flag(op, "input_forget", false) &&
         is_stack_of_bytes(op, W, W_SCALE, directions) &&
         is_stack_of_bytes(op, R, R_SCALE, directions);
}

// One direction's gates, as signed bytes with a row for each of the stack's columns.
static void unstack_bytes(tw_builder *op, size_t input, size_t scale_input, size_t direction,
                          tw_tensor **slots) {
  enum { BLOCK = 32 }; // Of rows that are transposed together, so that they stay in the cache.
  const tw_tensor *stack = op->in[input], *scale = op->in[scale_input],
                  *zero = op->in[scale_input + 1];
  const size_t depth = (size_t)stack->shape.dims[1], columns = (size_t)stack->shape.dims[2],
               cells = columns / TW_GATES;
  const bool by_column = tw_elements(scale) > (size_t)stack->shape.dims[0];
  const int drop = stack->type == TWITE_U8 ? 128 : 0;
  for (size_t gate = 0; gate < TW_GATES; gate++) {
    tw_tensor *matrix =
        tw_build_constant(op, TWITE_I8, &(tw_shape){2, {(int64_t)cells, (int64_t)depth}}, NULL);
    float *scales = TW_NEW(&op->graph->module->region, float, cells);
    int32_t *zeros = TW_NEW(&op->graph->module->region, int32_t, cells);
    if (!scales || !zeros) tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
    if (!scales || !zeros || op->status) return;
    const uint8_t *from = (const uint8_t *)stack->data + direction * depth * columns + gate * cells;
    for (size_t first = 0; first < depth; first += BLOCK)
      for (size_t c = 0; c < cells; c++)
        for (size_t k = first; k < tw_min(first + BLOCK, depth); k++)
          ((uint8_t *)matrix->data)[c * depth + k] = (uint8_t)(from[k * columns + c] - drop);
    for (size_t c = 0; c < cells; c++) {
      const size_t at = by_column ? direction * columns + gate * cells + c : direction;
      scales[c] = (float)tw_float_at(scale, at);
      zeros[c] = (int32_t)tw_int_at(zero, at) - drop;
    }
    matrix->quant = (tw_quant){.count = cells, .scales = scales, .zero_points = zeros};
    slots[gate_order[gate]] = matrix;
  }
}

static void add_layer(tw_builder *op, tw_tensor *weights, tw_tensor *recurrent, size_t direction,
                      tw_cell_attrs attrs, tw_tensor *out[3]) {
  const tw_op *cell = op->row->op;
  read_functions(op, direction, &attrs);
  tw_tensor *in[TW_CELL_INPUTS] = {[TW_CELL_X] = op->in[X],
                                   [TW_CELL_STATE] =
                                       entry(op, op->in[STATE], attrs.batch_first, direction),
                                   [TW_CELL_WEIGHTS] = entry(op, weights, 0, direction),
                                   [TW_CELL_RECURRENT] = entry(op, recurrent, 0, direction),
                                   [TW_CELL_LENGTHS] = op->in[LENGTHS]};
  if (op->in[BIASES]) {
    tw_tensor *biases[2];
    split(op, entry(op, op->in[BIASES], 0, direction), 1, biases, 2);
    in[TW_CELL_BIAS] = cell == &tw_op_gru ? biases[0] : TW_DO(op, add, biases[0], biases[1]);
    if (cell == &tw_op_gru) in[TW_CELL_RECURRENT_BIAS] = biases[1];
  }
  if (cell == &tw_op_lstm) {
    if (tw_onnx_flag(op, "input_forget", false) && attrs.has_functions &&
        attrs.functions[TW_FOR_GATES].kind != TW_LOGISTIC)
      tw_build_fail(op, TWITE_UNSUPPORTED, "input_forget needs Sigmoid gates");
    in[TW_CELL_MEMORY] = entry(op, op->in[MEMORY], attrs.batch_first, direction);
    in[TW_CELL_PEEPHOLE] = entry(op, op->in[PEEPHOLES], 0, direction);
    unstack_gates(op, in + TW_CELL_WEIGHTS, 2, TW_GATES);
    unstack_gates(op, in + TW_CELL_RECURRENT, 2, TW_GATES);
    unstack_gates(op, in + TW_CELL_BIAS, 1, TW_GATES);
    unstack_gates(op, in + TW_CELL_PEEPHOLE, 1, TW_GATES - 1);
    if (attrs.fits_range) {
      unstack_bytes(op, W, W_SCALE, direction, in + TW_CELL_WEIGHTS);
      unstack_bytes(op, R, R_SCALE, direction, in + TW_CELL_RECURRENT);
    }
  }
  for (size_t i = 0; i < cell->outputs; i++)
    out[i] = tw_build_result(op, op->in[X]->type, i ? 2 : 3);
  tw_build_add(op, (tw_node){.op = cell,
                             .attrs = &attrs,
                             .in = in,
                             .out = out,
                             .in_count = TW_CELL_INPUTS,
                             .out_count = cell->outputs});
  if (!op->in[LENGTHS] || !(op->in[STATE] || op->in[MEMORY])) return;
  // As in ONNX Runtime, an empty sequence ends with zeros, and not with its initial state.
  tw_tensor *has_steps =
      tw_build_unsqueeze(op, tw_build_by(op, &tw_op_greater, op->in[LENGTHS], 0), 1);
  for (size_t i = 1; i < cell->outputs; i++)
    out[i] = TW_DO(op, select, has_steps, out[i], tw_build_scalar(op, out[i]->type, 0));
}

tw_tensor *tw_onnx_recur(tw_builder *op, tw_tensor *weights, tw_tensor *recurrent) {
  const int way = tw_onnx_choice(op, "direction", "forward reverse bidirectional");
  const size_t directions = way == BOTH ? 2 : 1;
  tw_cell_attrs attrs = {.activation = TW_TANH,
                         .batch_first = tw_onnx_flag(op, "layout", false),
                         .fits_range = !weights,
                         .sum_clip = tw_onnx_float(op, "clip", 0),
                         .resets_first = op->row->op != &tw_op_gru ||
                                         !tw_onnx_int(op, "linear_before_reset", 0)};
  tw_tensor *results[2][3] = {0};
  for (size_t d = 0; d < directions; d++) {
    attrs.backward = way == REVERSE || d;
    add_layer(op, weights, recurrent, d, attrs, results[d]);
  }
  for (size_t i = 0; i < op->row->op->outputs; i++) {
    const tw_concat_attrs stack = {attrs.batch_first + (i == 0), true};
    op->out[i] = tw_build_apply(op, TW_NO_TYPE,
                                (tw_node){.op = &tw_op_concat,
                                          .attrs = &stack,
                                          .in = TW_TENSORS(results[0][i], results[1][i]),
                                          .in_count = directions});
  }
  return op->out[0];
}

static tw_tensor *recur(tw_builder *op) { return tw_onnx_recur(op, op->in[W], op->in[R]); }

const tw_onnx_row tw_onnx_recurrent[] = {
    {"", "GRU", 1, &tw_op_gru, recur, 3, .optional = 3},
    {"", "LSTM", 1, &tw_op_lstm, recur, 3, .optional = 5},
    {"", "RNN", 1, &tw_op_rnn, recur, 3, .optional = 3},
    {0},
};
