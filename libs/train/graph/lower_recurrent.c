// Recurrent layers, unrolled. All steps' inputs meet their weights in one product, and each step
// has one more for all its gates.
#include "train/graph/tape.h"
#include "train/kernels/operators.h"

#include "ops/elementwise/convert.h"
#include "ops/move/concat.h"
#include "ops/reduce/norm.h"
#include "ops/sequence/recurrent.h"

typedef struct layer {
  tw_tensor *in[TW_CELL_INPUTS]; // As floats.
  const tw_cell_attrs *attrs;
  int64_t steps, batch, cells, outputs;
  size_t first_gate, gates;
  bool is_diagonal;
  tw_tensor *recurrent; // [outputs, gates × cells], or for diagonals [gates, cells].
  tw_tensor *state, *memory;
} layer;

static tw_tensor *clip(tw_builder *op, tw_tensor *x, float limit) {
  return limit > 0 ? tr_clamp(op, x, -limit, limit) : x;
}

static tw_tensor *plus(tw_builder *op, tw_tensor *x, tw_tensor *bias) {
  return bias ? ADD(x, tr_reshape(op, bias, TR_SHAPE((int64_t)tw_elements(bias)))) : x;
}

static tw_tensor *activate(tw_builder *op, const layer *l, tw_cell_role role, tw_tensor *x) {
  const tw_cell_function usual = {role == TW_FOR_GATES ? TW_LOGISTIC : l->attrs->activation};
  const tw_cell_function f = l->attrs->has_functions ? l->attrs->functions[role] : usual;
  if (role != TW_FOR_MEMORY) x = clip(op, x, l->attrs->sum_clip);
  switch (f.kind) {
  case TW_RELU: return tr_clamp(op, x, 0, INFINITY);
  case TW_RELU_1: return tr_clamp(op, x, -1, 1);
  case TW_RELU_6: return tr_clamp(op, x, 0, 6);
  case TW_TANH: return APPLY(tanh, x);
  case TW_SIGN_BIT: return tw_build_cast(op, APPLY(less, x, NUMBER(0)), TWITE_F32);
  case TW_LOGISTIC: return APPLY(logistic, x);
  case TW_AFFINE: return ADD(tr_times(op, x, f.alpha), NUMBER(f.beta));
  case TW_HARD_LOGISTIC: return tr_clamp(op, ADD(tr_times(op, x, f.alpha), NUMBER(f.beta)), 0, 1);
  case TW_LEAKY_RELU: return TW_DO_WITH(op, leaky_relu, &(tw_slope_attrs){f.alpha}, x);
  case TW_THRESHOLD: return SELECT(APPLY(greater, x, NUMBER(f.alpha)), x, NUMBER(0));
  case TW_SCALED_TANH: return tr_times(op, APPLY(tanh, tr_times(op, x, f.beta)), f.alpha);
  case TW_ELU: return TW_DO_WITH(op, elu, &(tw_slope_attrs){f.alpha}, x);
  case TW_SOFT_SIGN: return DIV(x, ADD(APPLY(abs, x), NUMBER(1)));
  case TW_SOFT_PLUS: return APPLY(softplus, x);
  default: return x;
  }
}

static tw_tensor *all_gates(tw_builder *op, layer *l, size_t slot) {
  return tr_join(op, 0, l->in + slot + l->first_gate, l->gates);
}

// A gate that is normalised gets its bias afterwards.
static tw_tensor *early_biases(tw_builder *op, const layer *l) {
  tw_tensor *parts[TW_GATES];
  bool has_any = false;
  for (size_t i = 0, gate = l->first_gate; i < l->gates; i++, gate++) {
    tw_tensor *bias = l->in[TW_CELL_NORM + gate] ? NULL : l->in[TW_CELL_BIAS + gate];
    parts[i] = bias ? tr_reshape(op, bias, TR_SHAPE(l->cells)) : tr_zeros(op, TR_SHAPE(l->cells));
    has_any |= bias != NULL;
  }
  return has_any ? tr_join(op, 0, parts, l->gates) : NULL;
}

static tw_tensor *times_weights(tw_builder *op, layer *l, size_t input, size_t weights) {
  tw_tensor *x = l->in[input];
  if (x->shape.rank == 3 && l->attrs->batch_first) x = tr_transpose(op, x, (int64_t[]){1, 0, 2});
  const int64_t features = l->in[weights + l->first_gate]->shape.dims[1];
  return tr_matmul(op, tr_reshape(op, x, TR_SHAPE(l->steps, l->batch, features)), false,
                   all_gates(op, l, weights), true);
}

static tw_tensor *from_state(tw_builder *op, const layer *l, tw_tensor *state) {
  if (!l->is_diagonal) return tr_matmul(op, state, false, l->recurrent, false);
  tw_tensor *each = MUL(tr_reshape(op, state, TR_SHAPE(l->batch, 1, l->cells)), l->recurrent);
  return tr_reshape(op, each, TR_SHAPE(l->batch, (int64_t)l->gates * l->cells));
}

static tw_tensor *open_gate(tw_builder *op, const layer *l, size_t gate, tw_tensor *sum) {
  tw_tensor *peephole = l->in[TW_CELL_PEEPHOLE + gate], *gain = l->in[TW_CELL_NORM + gate];
  if (peephole) sum = ADD(sum, MUL(l->memory, tr_reshape(op, peephole, TR_SHAPE(l->cells))));
  if (gain) {
    const tw_norm_attrs norm = {.axis = -1, .epsilon = 1e-8F};
    sum = TW_DO_WITH(op, layer_norm, &norm, sum, tr_reshape(op, gain, TR_SHAPE(l->cells)));
    sum = plus(op, sum, l->in[TW_CELL_BIAS + gate]);
  }
  return activate(op, l, gate == TW_CELL_GATE ? TW_FOR_CANDIDATE : TW_FOR_GATES, sum);
}

// Whether a Cell node can stand for all that follows a step's product, up to any projection.
static bool is_ordinary(const layer *l) {
  const tw_cell_attrs *a = l->attrs;
  for (size_t slot = TW_CELL_PEEPHOLE; slot < TW_CELL_LENGTHS; slot++)
    if (l->in[slot]) return false;
  const bool has_usual_functions = a->has_functions
                                       ? a->functions[TW_FOR_GATES].kind == TW_LOGISTIC &&
                                             a->functions[TW_FOR_CANDIDATE].kind == TW_TANH &&
                                             a->functions[TW_FOR_MEMORY].kind == TW_TANH
                                       : a->activation == TW_TANH;
  return has_usual_functions && l->gates == TW_GATES && a->sum_clip <= 0 && a->memory_clip <= 0;
}

static void open_gates(tw_builder *op, layer *l, tw_tensor *all) {
  tw_tensor *sums[TW_GATES];
  tr_split(op, all, 1, false, NULL, sums + l->first_gate, l->gates);
  tw_tensor *keep = open_gate(op, l, TW_FORGET_GATE, sums[TW_FORGET_GATE]);
  tw_tensor *admit =
      l->first_gate ? SUB(NUMBER(1), keep) : open_gate(op, l, TW_INPUT_GATE, sums[TW_INPUT_GATE]);
  tw_tensor *candidate = open_gate(op, l, TW_CELL_GATE, sums[TW_CELL_GATE]);
  l->memory = clip(op, ADD(MUL(l->memory, keep), MUL(candidate, admit)), l->attrs->memory_clip);
  tw_tensor *show = open_gate(op, l, TW_OUTPUT_GATE, sums[TW_OUTPUT_GATE]);
  l->state = MUL(activate(op, l, TW_FOR_MEMORY, l->memory), show);
}

static void lstm_step(tw_builder *op, layer *l, tw_tensor *inputs) {
  tw_tensor *sums = ADD(from_state(op, l, l->state), inputs), *before = l->memory;
  if (is_ordinary(l)) {
    l->state = tw_build_result(op, TWITE_F32, 2);
    l->memory = tw_build_result(op, TWITE_F32, 2);
    tw_build_add(op, (tw_node){&tr_op_cell, TW_IN(sums, before), TW_OUT(l->state, l->memory)});
  } else {
    open_gates(op, l, sums);
  }
  if (!l->in[TW_CELL_PROJECTION]) return;
  tw_tensor *projected = tr_matmul(op, l->state, false, l->in[TW_CELL_PROJECTION], true);
  l->state =
      clip(op, plus(op, projected, l->in[TW_CELL_PROJECTION_BIAS]), l->attrs->projection_clip);
}

static void rnn_step(tw_builder *op, layer *l, tw_tensor *inputs) {
  l->state = activate(op, l, TW_FOR_CANDIDATE, ADD(from_state(op, l, l->state), inputs));
}

// Cuts a GRU's sums into those of its two gates, and the candidate's.
static void gru_parts(tw_builder *op, const layer *l, tw_tensor *sums, tw_tensor *parts[2]) {
  tr_split(op, sums, 1, false, (int64_t[]){2 * l->outputs, l->outputs}, parts, 2);
}

static void gru_step(tw_builder *op, layer *l, tw_tensor *inputs) {
  tw_tensor *bias = l->in[TW_CELL_RECURRENT_BIAS], *given[2], *recalled[2], *gates[2];
  gru_parts(op, l, inputs, given);
  gru_parts(op, l, plus(op, from_state(op, l, l->state), bias), recalled);
  tr_split(op, activate(op, l, TW_FOR_GATES, ADD(given[0], recalled[0])), 1, false, NULL, gates, 2);
  tw_tensor *keep = gates[0], *reset = gates[1];
  if (l->attrs->resets_first)
    gru_parts(op, l, plus(op, from_state(op, l, MUL(l->state, reset)), bias), recalled);
  else
    recalled[1] = MUL(recalled[1], reset);
  tw_tensor *candidate = activate(op, l, TW_FOR_CANDIDATE, ADD(given[1], recalled[1]));
  l->state = ADD(MUL(SUB(l->state, candidate), keep), candidate);
}

static tw_tensor *first_state(tw_builder *op, const layer *l, size_t slot, int64_t width) {
  return l->in[slot] ? tr_reshape(op, l->in[slot], TR_SHAPE(l->batch, width))
                     : tr_zeros(op, TR_SHAPE(l->batch, width));
}

// Gives the step's result. Past its sequence's end, an example keeps its state.
static tw_tensor *take_step(tw_builder *op, const tw_op *kind, layer *l, tw_tensor *inputs,
                            int64_t step) {
  tw_tensor *state = l->state, *memory = l->memory, *lengths = l->in[TW_CELL_LENGTHS];
  (kind == &tw_op_lstm ? lstm_step : kind == &tw_op_gru ? gru_step : rnn_step)(op, l, inputs);
  if (!lengths) return l->state;
  tw_tensor *goes_on =
      tw_build_by(op, &tw_op_greater, tr_reshape(op, lengths, TR_SHAPE(l->batch, 1)), (double)step);
  tw_tensor *result = SELECT(goes_on, l->state, NUMBER(0));
  l->state = SELECT(goes_on, l->state, state);
  if (memory) l->memory = SELECT(goes_on, l->memory, memory);
  return result;
}

void tr_lower_recurrent(tw_builder *op, const tw_node *node, tw_tensor **results) {
  const tw_cell sizes = tw_cell_sizes(node);
  const bool is_lstm = node->op == &tw_op_lstm;
  layer l = {.attrs = node->attrs,
             .steps = (int64_t)sizes.steps,
             .batch = (int64_t)sizes.batch,
             .cells = (int64_t)sizes.cells,
             .outputs = (int64_t)sizes.outputs,
             .first_gate = !node->in[TW_CELL_WEIGHTS]};
  l.gates = is_lstm ? TW_GATES - l.first_gate : 1;
  l.is_diagonal = node->in[TW_CELL_RECURRENT + l.first_gate]->shape.rank == 1;
  for (size_t slot = 0; slot < TW_CELL_INPUTS; slot++) {
    if (node->in[slot] && node->in[slot]->type == TWITE_U8) return; // These are signed after all.
    l.in[slot] = tr_real(op, node->in[slot]);
  }
  tw_tensor **steps = tw_build_allocate(op, sizes.steps, sizeof(tw_tensor *));
  if (!steps || !sizes.steps) return;
  tw_tensor *inputs =
      plus(op, times_weights(op, &l, TW_CELL_X, TW_CELL_WEIGHTS), early_biases(op, &l));
  if (l.in[TW_CELL_AUX])
    inputs = ADD(inputs, times_weights(op, &l, TW_CELL_AUX, TW_CELL_AUX_WEIGHTS));
  tr_split(op, inputs, 0, true, NULL, steps, sizes.steps);
  l.recurrent = all_gates(op, &l, TW_CELL_RECURRENT);
  l.recurrent = l.is_diagonal ? tr_reshape(op, l.recurrent, TR_SHAPE((int64_t)l.gates, l.cells))
                              : tr_transposed_copy(op, l.recurrent);
  l.state = first_state(op, &l, TW_CELL_STATE, l.outputs);
  if (is_lstm) l.memory = first_state(op, &l, TW_CELL_MEMORY, l.cells);
  for (int64_t nth = 0; nth < l.steps && !op->status; nth++) {
    const int64_t step = l.attrs->backward ? l.steps - 1 - nth : nth;
    steps[step] = take_step(op, node->op, &l, steps[step], step);
  }
  const tw_concat_attrs stack = {.axis = l.attrs->batch_first, .new_axis = true};
  results[0] = tw_build_apply(
      op, TWITE_F32, (tw_node){&tw_op_concat, &stack, .in = steps, .in_count = sizes.steps});
  results[TW_CELL_STATE] = l.state;
  if (is_lstm) results[TW_CELL_MEMORY] = l.memory;
}
