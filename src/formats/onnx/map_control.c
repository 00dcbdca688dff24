// If, Loop and Scan.
#include "formats/onnx/control.h"

#include "ops/control/control.h"
#include "ops/elementwise/binary.h"
#include "ops/move/rearrange.h"

static void take_results(tw_builder *op, const tw_onnx_value *results) {
  for (size_t i = 0; results && i < op->out_count; i++) {
    op->out[i] = results[i].tensor;
    if (results[i].tensor->type == TWITE_F32) op->node->float_type = results[i].file_type;
  }
}

static tw_tensor *build_if(tw_builder *op) {
  tw_tensor *condition = op->in[0];
  tw_onnx_scope branches[2];
  tw_onnx_value *results[2];
  const tw_pb graphs[] = {tw_onnx_subgraph(op, "then_branch"), tw_onnx_subgraph(op, "else_branch")};
  if (tw_is_constant(condition) && tw_elements(condition) == 1) {
    branches[0] = tw_onnx_inner_scope(op, graphs[!tw_int_at(condition, 0)], op->graph);
    take_results(op, tw_onnx_call(op, &branches[0], NULL, 0, op->out_count));
    return op->out[0];
  }
  for (size_t b = 0; b < 2; b++) {
    tw_graph *graph = tw_module_add_graph(op->graph->module);
    if (!graph) return tw_build_fail(op, TWITE_NO_MEMORY, "out of memory");
    branches[b] = tw_onnx_inner_scope(op, graphs[b], graph);
    results[b] = tw_onnx_call(op, &branches[b], NULL, 0, op->out_count);
  }
  if (!results[0] || !results[1]) return condition;
  tw_onnx_add_branches(op, condition, branches, results);
  take_results(op, results[0]);
  return op->out[0];
}

// The node's inputs from `first` on. Null, with a failure, if one is omitted.
static tw_onnx_value *values_from(tw_builder *op, size_t first) {
  tw_onnx_value *values = tw_build_allocate(op, op->in_count, sizeof *values);
  for (size_t i = first; values && i < op->in_count; i++) {
    if (!op->in[i]) tw_build_fail(op, TWITE_INVALID, "input %zu is missing", i);
    values[i - first] = (tw_onnx_value){op->in[i], tw_onnx_file_type(op, i)};
  }
  return op->status ? NULL : values;
}

static tw_onnx_value *loop_turn(tw_builder *op, const tw_onnx_loop *l, const tw_onnx_value *now) {
  tw_onnx_scope scope = tw_onnx_inner_scope(op, tw_onnx_subgraph(op, "body"), op->graph);
  return tw_onnx_call(op, &scope, now, TW_ONNX_CARRIED + l->carried, 1 + l->carried + l->stacked);
}

static tw_tensor *build_loop(tw_builder *op) {
  const size_t carried = op->in_count > TW_ONNX_CARRIED ? op->in_count - TW_ONNX_CARRIED : 0;
  if (op->out_count < carried) return tw_build_fail(op, TWITE_INVALID, "it has too few outputs");
  const tw_onnx_loop l = {.limit = op->in[0],
                          .condition = op->in[1],
                          .starts = values_from(op, TW_ONNX_CARRIED),
                          .carried = carried,
                          .stacked = op->out_count - carried,
                          .turn = loop_turn};
  if (l.starts) take_results(op, tw_onnx_add_loop(op, &l));
  return op->out[0];
}

// ---- Scan

static int32_t setting(tw_builder *op, const char *name, size_t index) {
  const tw_onnx_list settings = tw_onnx_ints(op, name);
  return index < settings.count ? (int32_t)tw_clamp(settings.ints[index], -64, 64) : 0;
}

// Such a list is absent, or has a value for each of `count` sequences.
static void check_settings(tw_builder *op, const char *name, size_t count, bool are_flags) {
  const tw_onnx_list settings = tw_onnx_ints(op, name);
  if (settings.count && settings.count != count)
    tw_build_fail(op, TWITE_INVALID, "its %s has %zu values, not %zu", name, settings.count, count);
  for (size_t i = 0; are_flags && i < settings.count; i++)
    if ((uint64_t)settings.ints[i] > 1)
      tw_build_fail(op, TWITE_UNSUPPORTED, "its %s may hold only 0 and 1", name);
}

static const char *input_directions(const tw_builder *op) {
  return op->opset < 9 ? "directions" : "scan_input_directions";
}

static tw_onnx_value *with_no_condition(tw_builder *op, const tw_onnx_value *values, size_t count) {
  tw_onnx_value *next = values ? tw_build_allocate(op, 1 + count, sizeof *next) : NULL;
  for (size_t i = 0; next && i < count; i++) next[1 + i] = values[i];
  return next;
}

static tw_onnx_value *scan_turn(tw_builder *op, const tw_onnx_loop *l, const tw_onnx_value *now) {
  const size_t count = l->carried + l->sequence_count, results = l->carried + l->stacked;
  tw_onnx_value *inputs = tw_build_allocate(op, count, sizeof *inputs);
  if (!inputs) return NULL;
  for (size_t i = 0; i < l->carried; i++) inputs[i] = now[TW_ONNX_CARRIED + i];
  for (size_t i = 0; i < l->sequence_count; i++) {
    tw_tensor *index = now[TW_ONNX_TURN].tensor;
    if (setting(op, input_directions(op), i))
      index = TW_DO(op, sub, tw_build_scalar(op, TWITE_I64, -1), index);
    inputs[l->carried + i] =
        tw_onnx_step_of(op, l->sequences[i], index, setting(op, "scan_input_axes", i));
  }
  tw_onnx_scope scope = tw_onnx_inner_scope(op, tw_onnx_subgraph(op, "body"), op->graph);
  return with_no_condition(op, tw_onnx_call(op, &scope, inputs, count, results), results);
}

// `values` are the states and then the sequences.
static tw_onnx_value *add_scan(tw_builder *op, const tw_onnx_value *values, size_t count) {
  const size_t sequences = (size_t)tw_onnx_i32(op, "num_scan_inputs", 0),
               states = count - sequences;
  if (sequences == 0 || sequences > count || op->out_count < states) {
    tw_build_fail(op, TWITE_INVALID, "its num_scan_inputs does not fit its inputs and outputs");
    return NULL;
  }
  check_settings(op, input_directions(op), sequences, true);
  check_settings(op, "scan_input_axes", sequences, false);
  check_settings(op, "scan_output_directions", op->out_count - states, true);
  check_settings(op, "scan_output_axes", op->out_count - states, false);
  tw_tensor *length = tw_build_extent(op, values[states].tensor, setting(op, "scan_input_axes", 0));
  const tw_onnx_loop l = {.limit = length,
                          .condition = NULL,
                          .starts = values,
                          .carried = states,
                          .stacked = op->out_count - states,
                          .turn = scan_turn,
                          .sequences = values + states,
                          .sequence_count = sequences};
  tw_onnx_value *results = tw_onnx_add_loop(op, &l);
  for (size_t i = 0; results && i < l.stacked; i++) {
    tw_tensor *stack = results[states + i].tensor;
    if (setting(op, "scan_output_directions", i)) stack = TW_DO(op, reverse, stack, TW_INTS(op, 0));
    results[states + i].tensor =
        tw_build_move_axis(op, stack, 0, setting(op, "scan_output_axes", i));
  }
  return results;
}

static tw_tensor *build_scan(tw_builder *op) {
  const tw_onnx_value *values = values_from(op, 0);
  if (values) take_results(op, add_scan(op, values, op->in_count));
  return op->out[0];
}

static tw_onnx_value *batch_turn(tw_builder *op, const tw_onnx_loop *l, const tw_onnx_value *now) {
  tw_onnx_value *values = tw_build_allocate(op, l->sequence_count, sizeof *values);
  if (!values) return NULL;
  for (size_t i = 0; i < l->sequence_count; i++)
    values[i] = tw_onnx_step_of(op, l->sequences[i], now[TW_ONNX_TURN].tensor, 0);
  return with_no_condition(op, add_scan(op, values, l->sequence_count), l->stacked);
}

// In opset 8 everything has a batch axis.
static tw_tensor *build_batched_scan(tw_builder *op) {
  if (op->in[0]) return tw_build_fail(op, TWITE_UNSUPPORTED, "it has sequence_lens");
  if (!op->in[1]) return tw_build_fail(op, TWITE_INVALID, "input 1 is missing");
  const tw_onnx_loop l = {tw_build_extent(op, op->in[1], 0), .stacked = op->out_count,
                          .turn = batch_turn, .sequences = values_from(op, 1),
                          .sequence_count = op->in_count - 1};
  if (l.sequences) take_results(op, tw_onnx_add_loop(op, &l));
  return op->out[0];
}

const tw_onnx_row tw_onnx_control[] = {
    {"", "If", 1, &tw_op_if, build_if},
    {"", "Loop", 1, &tw_op_while, build_loop, TW_ONNX_NO_INPUTS, .optional = TW_ONNX_MANY,
     .containers = TW_ALL_INPUTS - TW_INPUT(0) - TW_INPUT(1)},
    {"", "Scan", 8, &tw_op_while, build_batched_scan, TW_ONNX_NO_INPUTS, .optional = TW_ONNX_MANY},
    {"", "Scan", 9, &tw_op_while, build_scan, .optional = TW_ONNX_MANY},
    {0},
};
