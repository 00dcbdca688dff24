// An output that replaces an input, with no copy: through a buffer of the caller's that is bound to
// both, or through a link.
//
// A linked cache that grows has room after each head's tokens, so that appending moves nothing. Any
// other linked output is fed back.
#include "runtime/session.h"

#include "ops/sequence/append.h"

#include <string.h>

static bool takes_room(const tw_node *reader, size_t operand) {
  return reader->op == &tw_op_attention && (operand == TW_KEY || operand == TW_VALUE) &&
         ((const tw_attention_attrs *)reader->attrs)->order[operand] == TW_HEADS_FIRST &&
         !reader->partition && !reader->is_only_sized;
}

static size_t uses_with_room(const tw_graph *graph, const tw_tensor *tensor) {
  size_t uses = 0;
  for (size_t n = 0; n < graph->node_count; n++)
    for (size_t i = 0; i < graph->nodes[n]->in_count; i++)
      uses += graph->nodes[n]->in[i] == tensor && takes_room(graph->nodes[n], i);
  return uses;
}

bool tw_can_update_input(const tw_frame *frame, const tw_tensor *result, size_t input) {
  const tw_node *node = result->producer;
  const tw_tensor *old = frame->graph->inputs[input];
  return node && (tw_has(node, TW_OP_UPDATES) || node->op == &tw_op_append) && node->in[0] == old &&
         !node->partition && tw_plan_of(frame, result)->writer && old->uses == 1;
}

twite_status tw_frame_link(tw_frame *frame, size_t output, size_t input, twite_error *error) {
  const tw_graph *graph = frame->graph;
  if (frame->feeds[input].link == output + 1) return TWITE_OK;
  if (frame->feeds[input].link || frame->bindings[output].is_linked || frame->bindings[output].data)
    return tw_fail(
        error, TWITE_INVALID, "\"%.200s\" is already bound or linked",
        frame->shown[frame->feeds[input].link ? input : graph->input_count + output].name);
  frame->feeds[input].link = output + 1;
  frame->bindings[output].is_linked = frame->has_links = true;
  tw_tensor *result = tw_frame_output(frame, output);
  if (!tw_can_update_input(frame, result, input) || result->producer->op != &tw_op_append ||
      ((const tw_append_attrs *)result->producer->attrs)->is_private ||
      result->uses != 1 + uses_with_room(graph, graph->outputs[output]))
    return TWITE_OK;
  result->storage = TW_IN_CACHE;
  result->slot = (uint32_t)input;
  tw_drop_plans(frame);
  return TWITE_OK;
}

static twite_status make_room(tw_frame *frame, tw_tensor *cache, size_t tokens,
                              twite_error *error) {
  enum { LEAST_SPARE = 64 };
  const int64_t *dims = cache->shape.dims;
  const size_t lines = (size_t)(dims[0] * dims[1]), room = tokens + tokens / 8 + LEAST_SPARE;
  const size_t token_bytes = (size_t)dims[3] * tw_type_size(cache->type);
  tw_heap *heap = tw_session_heap(frame->session);
  tw_buffer larger = {0};
  TW_TRY(
      tw_buffer_reserve(&larger, heap, tw_size_mul(tw_size_mul(lines, room), token_bytes), error));
  for (size_t line = 0; line < lines && tw_elements(cache); line++)
    memcpy(larger.bytes + line * room * token_bytes,
           (const char *)cache->data + line * tw_room(cache) * token_bytes,
           (size_t)dims[2] * token_bytes);
  tw_buffer_free(&cache->owned, heap);
  cache->owned = larger;
  cache->data = larger.bytes;
  cache->room = room;
  cache->storage = TW_IN_SESSION;
  return TWITE_OK;
}

twite_status tw_place_in_cache(tw_frame *frame, tw_tensor *result, twite_error *error) {
  tw_tensor *cache = tw_frame_input(frame, result->slot);
  TW_TRY(tw_remember_given(frame, result->slot, error));
  const size_t tokens = tw_max((size_t)result->shape.dims[2], (size_t)cache->shape.dims[2]);
  if (cache->room <= tokens) TW_TRY(make_room(frame, cache, tokens, error));
  result->data = cache->data;
  result->room = cache->room;
  return TWITE_OK;
}

twite_status tw_follow_link(tw_frame *frame, size_t input, twite_error *error) {
  const size_t output = frame->feeds[input].link - 1;
  const tw_tensor *result = tw_frame_output(frame, output);
  if (result->storage != TW_IN_CACHE) return tw_frame_feed_back(frame, output, input, error);
  tw_frame_set_shape(frame, tw_frame_input(frame, input), &result->shape);
  frame->shown[input].shape = result->shape;
  return TWITE_OK;
}
