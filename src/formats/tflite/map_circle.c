// The operators that Circle adds to TFLite's.
#include "formats/tflite/scope.h"

#include "ops/control/control.h"
#include "ops/linear/matmul.h"
#include "ops/move/concat.h"
#include "ops/reduce/norm.h"
#include "ops/sequence/cached_attention.h"
#include "ops/sequence/recurrent.h"
#include "ops/sequence/rotary.h"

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
  if (mode != 0 && mode != 1)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its mode is number %d", mode);
  return tw_tflite_add(op, (tw_node){.attrs = &(tw_rotary_attrs){.interleaved = mode == 1}});
}

// As in Circle's own tools, steps are the first axis, the activation is tanh even where the options
// name none, and every run starts from the given state.
static twite_status build_gru(tw_tflite_op *op) {
  TW_TRY(tw_tflite_need(op, 2, 1));
  const uint8_t activation = tw_fb_u8(op->options, 0, TW_LINEAR);
  if (activation != TW_LINEAR && activation != TW_TANH)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its fused_activation_function is not TANH");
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

// Whether what is written into a tensor would still be there in the next run.
static bool outlasts_a_run(const tw_graph *graph, const tw_tensor *tensor) {
  for (size_t i = 0; i < graph->input_count; i++)
    if (graph->inputs[i] == tensor) return true;
  return tw_is_constant(tensor);
}

// Adds a variable, and gives its value at this point.
static twite_status add_state(const tw_tflite_op *op, const char *name, twite_type type,
                              int32_t *variable, tw_tensor **value) {
  const tw_variable state = {{.name = name, .type = type}, .starts_as_zero = true};
  TW_TRY(tw_add_variable(op->graph->module, &state, variable, op->error));
  *value = tw_graph_add_like(op->graph, &state.like);
  return tw_add_read_variable(op->graph, *variable, *value, op->error);
}

// The cache at `input` as onert would find it, with what earlier runs have written into it.
static twite_status open_cache(const tw_tflite_op *op, size_t input, tw_tensor **cache) {
  tw_tflite_scope *scope = op->scope;
  tw_tensor *given = *cache = op->in[input];
  if (!scope->cache_variables)
    scope->cache_variables = TW_NEW(&scope->reader->temporary, int32_t, scope->tensor_tables.count);
  if (!scope->cache_variables) return tw_no_memory(op->error);
  tw_fb_spend(&scope->reader->file, op->graph->input_count);
  if (!outlasts_a_run(op->graph, given)) return TWITE_OK;
  int32_t kept, fingerprint;
  tw_tensor *in[TW_RECALL_INPUTS] = {[TW_RECALL_GIVEN] = given};
  TW_TRY(add_state(op, op->row->name, TWITE_I64, &fingerprint, &in[TW_RECALL_BEFORE]));
  TW_TRY(add_state(op, given->name, TWITE_F32, &kept, &in[TW_RECALL_KEPT]));
  scope->cache_variables[tw_fb_int_at(scope->inputs, input)] = kept + 1;
  *cache = tw_graph_add_like(op->graph, given);
  in[TW_RECALL_NOW] = tw_graph_add_like(op->graph, in[TW_RECALL_BEFORE]);
  TW_TRY(tw_tflite_add(
      op, (tw_node){.op = &tw_op_fingerprint, TW_IN(given), TW_OUT(in[TW_RECALL_NOW])}));
  TW_TRY(tw_tflite_add(
      op, (tw_node){
              .op = &tw_op_recall_cache, .in = in, .in_count = TW_RECALL_INPUTS, TW_OUT(*cache)}));
  return tw_add_assign_variable(op->graph, fingerprint, in[TW_RECALL_NOW], op->error);
}

// From here on, the file's tensor at `input` stands for `written`.
static twite_status close_cache(const tw_tflite_op *op, size_t input, tw_tensor *written) {
  tw_tflite_scope *scope = op->scope;
  const int64_t index = tw_fb_int_at(scope->inputs, input);
  if (tw_tflite_is_variable(scope, index))
    scope->next_states[input] = written;
  else
    scope->tensors[index] = written;
  const int32_t kept = scope->cache_variables[index] - 1;
  return kept < 0 ? TWITE_OK : tw_add_assign_variable(op->graph, kept, written, op->error);
}

// onert writes the token's key and value into the two caches, although those are inputs.
static twite_status build_attention(tw_tflite_op *op) {
  // The weights for the query, the key and the value are in a row. From the cosines on, the inputs
  // are in the order of tw_step_input.
  enum { DATA, QUERY_WEIGHTS, OUTPUT_WEIGHTS = 4, COSINES, KEYS = 8, VALUES, POSITION };
  TW_TRY(tw_tflite_need(op, POSITION + 1, 1));
  tw_tensor *in[TW_STEP_INPUTS], *projected[3];
  for (size_t i = 0; i < TW_LENGTH(projected); i++) {
    projected[i] = tw_graph_add_like(op->graph, op->out[0]);
    TW_TRY(project(op, op->in[DATA], QUERY_WEIGHTS + i, projected[i]));
  }
  in[TW_STEP_QUERY] = projected[0];
  for (size_t i = COSINES; i <= POSITION; i++) in[TW_STEP_COSINES + i - COSINES] = op->in[i];
  for (size_t i = 0; i < 2; i++) {
    tw_tensor *write[TW_WRITE_INPUTS] = {NULL, projected[1 + i], op->in[POSITION], op->in[COSINES],
                                         op->in[COSINES + 1]};
    TW_TRY(open_cache(op, KEYS + i, &write[TW_WRITE_CACHE]));
    in[TW_STEP_KEYS + i] = tw_graph_add_like(op->graph, op->in[KEYS + i]);
    TW_TRY(tw_tflite_add(op, (tw_node){.op = &tw_op_write_token,
                                       .in = write,
                                       .in_count = i ? TW_WRITE_COSINES : TW_WRITE_INPUTS,
                                       TW_OUT(in[TW_STEP_KEYS + i])}));
  }
  tw_tensor *mixed = tw_graph_add_like(op->graph, op->out[0]);
  TW_TRY(tw_tflite_add(op, (tw_node){.in = in, .in_count = TW_STEP_INPUTS, TW_OUT(mixed)}));
  TW_TRY(close_cache(op, KEYS, in[TW_STEP_KEYS]));
  TW_TRY(close_cache(op, VALUES, in[TW_STEP_VALUES]));
  return project(op, mixed, OUTPUT_WEIGHTS, op->out[0]);
}

const tw_tflite_row tw_tflite_circle[] = {
    {-2, "INSTANCE_NORM", 254, &tw_op_instance_norm, build_instance_norm},
    {-5, "GRU", 251, &tw_op_gru, build_gru},
    {-6, "RMS_NORM", 250, &tw_op_rms_norm, build_rms_norm, .more_inputs = 2},
    {-7, "ROPE", 249, &tw_op_rotary, build_rope},
    {-9, "ATTENTION", 0, &tw_op_cached_attention, build_attention},
    {0},
};
