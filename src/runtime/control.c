// Subgraphs and variables.
#include "runtime/session.h"

#include "ops/control/control.h"
#include "ops/move/concat.h"
#include "ops/verify.h"

#include <inttypes.h>
#include <string.h>

// A subgraph reads its inputs where they lie.
static twite_status enter(twite_session *session, const tw_node *node, size_t which,
                          tw_tensor *const *values, tw_frame **frame, twite_error *error) {
  const tw_graph *graph = ((const tw_call_attrs *)node->attrs)->graphs[which];
  TW_TRY(tw_session_frame(session, graph, frame, error));
  for (size_t i = 0; i < graph->input_count; i++) {
    tw_tensor *input = tw_frame_input(*frame, i);
    if (!input->uses) continue;
    tw_frame_set_shape(*frame, input, &values[i]->shape);
    input->data = values[i]->data;
    if (tw_is_quantized(input)) TW_TRY(tw_tensor_check_shape(input, error));
  }
  return TWITE_OK;
}

static twite_status truth_of(const tw_tensor *condition, bool *truth, twite_error *error) {
  if (tw_elements(condition) != 1)
    return tw_fail(error, TWITE_INVALID, "its condition is %s, not one value",
                   tw_shape_text(&condition->shape).text);
  *truth = tw_int_at(condition, 0);
  return TWITE_OK;
}

static twite_status run_if(twite_session *session, const tw_node *node, twite_error *error) {
  bool truth;
  tw_frame *branch;
  TW_TRY(truth_of(node->in[0], &truth, error));
  TW_TRY(enter(session, node, !truth, node->in + 1, &branch, error));
  TW_TRY(tw_frame_run(branch, error));
  for (size_t i = 0; i < node->out_count; i++)
    TW_TRY(tw_session_copy(session, node->out[i], tw_frame_output(branch, i), error));
  return TWITE_OK;
}

static bool is_invariant(const tw_frame *body, size_t index) {
  return tw_frame_output(body, index) == tw_frame_input(body, index);
}

static tw_carrying carrying_of(const tw_node *node, size_t index) {
  const tw_carrying *ways = ((const tw_call_attrs *)node->attrs)->carrying;
  return ways ? ways[index] : TW_CARRY_COPIED;
}

// Moves the `kept` bytes of a value into a buffer of its own that holds `bytes`. One that has to
// grow gets room to spare, so that appending seldom has to move it.
static twite_status extend(twite_session *session, tw_tensor *value, size_t kept, size_t bytes,
                           twite_error *error) {
  tw_heap *heap = tw_session_heap(session);
  if (bytes > value->owned.capacity) {
    tw_buffer larger = {0};
    if (tw_buffer_reserve(&larger, heap, tw_size_add(bytes, kept < bytes ? bytes / 2 : 0), NULL))
      TW_TRY(tw_buffer_reserve(&larger, heap, bytes, error));
    if (kept) memcpy(larger.bytes, value->data, kept);
    tw_buffer_free(&value->owned, heap);
    value->owned = larger;
    value->data = larger.bytes;
  }
  TW_TRY(tw_buffer_reserve(&value->owned, heap, bytes, error));
  if (kept && value->data != value->owned.bytes) memmove(value->owned.bytes, value->data, kept);
  value->data = value->owned.bytes;
  return TWITE_OK;
}

// As Concat would, along the first axis.
static twite_status append(twite_session *session, tw_tensor *stack, const tw_tensor *piece,
                           twite_error *error) {
  tw_tensor joined = *stack;
  tw_tensor *parts[] = {stack, (tw_tensor *)piece}, *result = &joined;
  const tw_node concat = {.op = &tw_op_concat,
                          .attrs = &(tw_concat_attrs){0},
                          .in = parts,
                          .in_count = 2,
                          .out = &result,
                          .out_count = 1};
  TW_TRY(tw_op_concat.shape(&concat, error));
  TW_TRY(tw_shape_check(&joined.shape, error));
  const size_t kept = tw_bytes(stack), added = tw_bytes(piece);
  TW_TRY(extend(session, stack, kept, tw_size_add(kept, added), error));
  if (added) memcpy((char *)stack->data + kept, piece->data, added);
  stack->shape = joined.shape;
  return TWITE_OK;
}

// The loop's values are kept in its outputs, which start as views of its inputs. One that is
// updated is copied once, and bound to the body's result.
static twite_status start_loop(twite_session *session, const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->out_count; i++) {
    tw_tensor *value = node->out[i];
    value->shape = node->in[i]->shape;
    value->data = node->in[i]->data;
    if (carrying_of(node, i) != TW_CARRY_UPDATED) continue;
    tw_frame *body;
    TW_TRY(
        tw_session_frame(session, ((const tw_call_attrs *)node->attrs)->graphs[1], &body, error));
    TW_TRY(tw_session_copy(session, value, node->in[i], error));
    tw_bind_output(body, i, value->data, tw_bytes(value));
  }
  return TWITE_OK;
}

static twite_status carry(tw_frame *body, const tw_stretch *stretch, size_t index,
                          twite_error *error) {
  tw_tensor *value = stretch->opener->node.out[index];
  const tw_tensor *result = tw_frame_output(body, index);
  const tw_carrying how = carrying_of(&stretch->opener->node, index);
  if (how == TW_CARRY_APPENDED) return append(body->session, value, result, error);
  if (is_invariant(body, index)) return TWITE_OK;
  if (how == TW_CARRY_COPIED) { // Another of the results may still be a view of the old value.
    const tw_buffer old = value->owned;
    value->owned = stretch->spares[index];
    stretch->spares[index] = old;
  }
  return tw_session_copy(body->session, value, result, error);
}

static twite_status run_while(twite_session *session, const tw_stretch *stretch,
                              twite_error *error) {
  const tw_node *node = &stretch->opener->node;
  TW_TRY(start_loop(session, node, error));
  for (;;) {
    tw_frame *frame;
    bool goes_on;
    TW_TRY(tw_session_go_on(session, error));
    TW_TRY(enter(session, node, 0, node->out, &frame, error));
    TW_TRY(tw_frame_run(frame, error));
    TW_TRY(truth_of(tw_frame_output(frame, 0), &goes_on, error));
    if (!goes_on) return TWITE_OK;
    TW_TRY(enter(session, node, 1, node->out, &frame, error));
    TW_TRY(tw_frame_run(frame, error));
    for (size_t i = 0; i < node->out_count; i++) TW_TRY(carry(frame, stretch, i, error));
  }
}

static twite_status find_variable(twite_session *session, const tw_node *node, twite_type type,
                                  tw_tensor **variable, twite_error *error) {
  const int64_t index = tw_elements(node->in[0]) == 1 ? tw_int_at(node->in[0], 0) : -1;
  if (index < 0 || (uint64_t)index >= session->model->module.variable_count)
    return tw_fail(error, TWITE_INVALID, "%" PRId64 " is not a variable's handle", index);
  *variable = &session->variables[index];
  if ((*variable)->type == TW_NO_TYPE || (*variable)->type == type) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "variable \"%.200s\" is %s, not %s", (*variable)->name,
                 twite_type_name((*variable)->type), twite_type_name(type));
}

twite_status tw_assign_variable(twite_session *session, const tw_node *node, twite_error *error) {
  tw_tensor *variable;
  TW_TRY(find_variable(session, node, node->in[1]->type, &variable, error));
  variable->type = node->in[1]->type;
  return tw_session_copy(session, variable, node->in[1], error);
}

static twite_status read_variable(twite_session *session, const tw_node *node, twite_error *error) {
  tw_tensor *variable;
  TW_TRY(find_variable(session, node, node->out[0]->type, &variable, error));
  if (!variable->data)
    return tw_fail(error, TWITE_INVALID, "variable \"%.200s\" is read before it has a value",
                   variable->name);
  if (node->out[0]->storage != TW_IN_VARIABLE)
    return tw_session_copy(session, node->out[0], variable, error);
  node->out[0]->shape = variable->shape;
  node->out[0]->data = variable->data;
  return TWITE_OK;
}

twite_status tw_update_in_variable(twite_session *session, const tw_node *node,
                                   twite_error *error) {
  tw_tensor *variable = &session->variables[node->out[0]->slot];
  // However the updates shorten it, it keeps its size until the result is assigned.
  const size_t kept = tw_max(tw_bytes(variable), tw_bytes(node->in[0]));
  TW_TRY(extend(session, variable, kept, tw_max(kept, tw_bytes(node->out[0])), error));
  node->out[0]->data = node->in[0]->data = variable->data;
  return TWITE_OK;
}

twite_status tw_control_run(tw_frame *frame, tw_stretch *stretch, twite_error *error) {
  const tw_node *node = &stretch->opener->node;
  if (node->op == &tw_op_read_variable) return read_variable(frame->session, node, error);
  TW_TRY(node->op == &tw_op_if ? run_if(frame->session, node, error)
                               : run_while(frame->session, stretch, error));
  for (size_t i = 0; i < node->out_count; i++)
    if (tw_is_quantized(node->out[i])) TW_TRY(tw_tensor_check_shape(node->out[i], error));
  return TWITE_OK;
}

twite_status tw_control_guess(tw_frame *frame, tw_stretch *stretch) {
  twite_session *session = frame->session;
  const tw_node *node = &stretch->opener->node;
  if (node->op == &tw_op_read_variable) {
    if (tw_is_constant(node->in[0]) && !read_variable(session, node, NULL)) return TWITE_OK;
    return tw_tensor_own(node->out[0], tw_tensor_heap(session), NULL);
  }
  const bool loops = node->op == &tw_op_while;
  for (size_t which = 2; which-- > 0;) {
    tw_frame *callee;
    TW_TRY(enter(session, node, which, loops ? node->in : node->in + 1, &callee, NULL));
    if (tw_frame_prepare(callee, NULL) || (loops && which == 0)) continue;
    for (size_t i = 0; i < node->out_count; i++) {
      node->out[i]->shape = loops ? node->in[i]->shape : tw_frame_output(callee, i)->shape;
      TW_TRY(tw_tensor_check_shape(node->out[i], NULL));
      if (loops && is_invariant(callee, i)) continue;
      TW_TRY(tw_tensor_own(node->out[i], tw_tensor_heap(session), NULL));
      if (loops && carrying_of(node, i) == TW_CARRY_COPIED)
        TW_TRY(tw_buffer_reserve(&stretch->spares[i], tw_tensor_heap(session),
                                 tw_bytes(node->out[i]), NULL));
    }
  }
  return TWITE_OK;
}
