// The caller's own buffers as a signature's inputs and outputs.
//
// The step that computes a bound output writes straight into the buffer, and finds its address in
// each run, so binding another buffer needs no new plan. An output that no step computes, such as a
// view of an input, is copied there when the run ends.
#include "runtime/session.h"

#include "cpu/move/copy.h"

void tw_bind_input(tw_frame *frame, size_t input, const tw_shape *shape, const void *data) {
  tw_tensor *tensor = tw_frame_input(frame, input);
  tw_buffer_free(&tensor->owned, tw_session_heap(frame->session));
  tw_frame_set_shape(frame, tensor, shape);
  tensor->storage = TW_IN_CALLER;
  tensor->data = (void *)data;
  tensor->room = 0;
  frame->feeds[input].is_fed = false;
  frame->needs_overlap_check = true;
}

twite_status tw_session_own_input(twite_session *session, size_t index, bool keeps_values,
                                  twite_error *error) {
  tw_tensor *input = tw_frame_input(session->frame, index);
  if (!keeps_values && session->frame->feeds[index].link) { // The cache starts anew, and shows.
    session->frame->feeds[index].is_fed = false;
    session->frame->shown[index].data = input->data;
    input->room = 0;
  }
  if (input->storage != TW_IN_CALLER) return TWITE_OK;
  const void *bound = input->data;
  TW_TRY(tw_tensor_own(input, tw_session_heap(session), error));
  if (keeps_values) tw_copy_in_parallel(session->pool, input->data, bound, tw_bytes(input));
  input->storage = TW_IN_SESSION;
  session->frame->shown[index].data = input->data;
  return TWITE_OK;
}

// Chooses whether an output is computed in its buffer. If an input has that too, it can be only
// where nothing else needs the input.
static void choose_holder(tw_frame *frame, size_t output) {
  const tw_binding *binding = &frame->bindings[output];
  tw_tensor *holder = tw_frame_holder(frame, output);
  if (!holder || !tw_plan_of(frame, holder)->writer) return;
  const bool is_direct = binding->data && (!binding->shared ||
                                           tw_can_update_input(frame, holder, binding->shared - 1));
  const bool is_its_own = holder->storage == TW_IN_CALLER && holder->slot == output;
  if (is_direct ? holder->storage != TW_IN_ARENA : !is_its_own) return;
  holder->storage = is_direct ? TW_IN_CALLER : TW_IN_ARENA;
  holder->slot = (uint32_t)output;
  tw_drop_plans(frame);
}

void tw_bind_output(tw_frame *frame, size_t output, void *data, size_t capacity) {
  tw_binding *binding = &frame->bindings[output];
  if (!data && !binding->data) return;
  *binding = (tw_binding){
      .data = data, .capacity = data ? capacity : 0, .shared = data ? binding->shared : 0};
  frame->has_bindings = frame->needs_overlap_check = true;
  choose_holder(frame, output);
}

static void find_shared_input(tw_frame *frame, size_t output) {
  tw_binding *binding = &frame->bindings[output];
  size_t shared = frame->graph->input_count;
  while (shared && !(tw_frame_input(frame, shared - 1)->data == binding->data &&
                     tw_frame_input(frame, shared - 1)->storage == TW_IN_CALLER))
    shared--;
  binding->shared = shared;
  choose_holder(frame, output);
}

static bool overlap(const void *a, size_t a_size, const void *b, size_t b_size) {
  return a && b && a_size && b_size && (uintptr_t)a < (uintptr_t)b + b_size &&
         (uintptr_t)b < (uintptr_t)a + a_size;
}

static bool is_in_an_arena(const tw_frame *frame, const void *data, size_t size) {
  for (size_t s = 0; s < frame->stretch_count; s++)
    if (overlap(data, size, frame->stretches[s].arena.bytes, frame->stretches[s].arena.capacity))
      return true;
  return false;
}

// The memory of an input, or of a bound output, by its place in `shown`.
static tw_binding memory_at(const tw_frame *frame, size_t place) {
  const size_t inputs = frame->graph->input_count;
  if (place >= inputs) return frame->bindings[place - inputs];
  const tw_tensor *input = tw_frame_input(frame, place);
  return (tw_binding){.data = input->data, .capacity = tw_bytes(input)};
}

twite_status tw_check_bindings(tw_frame *frame, twite_error *error) {
  if (!frame->needs_overlap_check) return TWITE_OK;
  const size_t inputs = frame->graph->input_count;
  for (size_t i = 0; i < inputs + frame->graph->output_count; i++) {
    const tw_binding own = memory_at(frame, i);
    if (!own.data) continue;
    if (is_in_an_arena(frame, own.data, own.capacity))
      return tw_fail(error, TWITE_INVALID,
                     "\"%.200s\" is bound to an output of its own session; feed that back instead",
                     frame->shown[i].name);
    if (i >= inputs) find_shared_input(frame, i - inputs);
    for (size_t earlier = 0; i >= inputs && earlier < i; earlier++) {
      if (earlier + 1 == frame->bindings[i - inputs].shared) continue;
      const tw_binding other = memory_at(frame, earlier);
      if (overlap(own.data, own.capacity, other.data, other.capacity))
        return tw_fail(error, TWITE_INVALID,
                       "the buffer of output \"%.200s\" overlaps that of \"%.200s\"",
                       frame->shown[i].name, frame->shown[earlier].name);
    }
  }
  frame->needs_overlap_check = false;
  return TWITE_OK;
}

// Copying a result over its input would change any output that is a view of that.
static twite_status check_unseen(const tw_frame *frame, size_t output, twite_error *error) {
  const tw_binding *binding = &frame->bindings[output];
  const tw_tensor *outputs = frame->shown + frame->graph->input_count;
  for (size_t i = 0; i < frame->graph->output_count; i++)
    if (overlap(binding->data, binding->capacity, outputs[i].data, tw_bytes(&outputs[i])))
      return tw_fail(error, TWITE_INVALID,
                     "output \"%.200s\" is a view of the input that \"%.200s\" is to replace",
                     outputs[i].name, outputs[output].name);
  return TWITE_OK;
}

twite_status tw_fill_bindings(tw_frame *frame, twite_error *error) {
  twite_status status = TWITE_OK;
  for (size_t i = 0; frame->has_bindings && i < frame->graph->output_count; i++) {
    const tw_binding *binding = &frame->bindings[i];
    tw_tensor *shown = &frame->shown[frame->graph->input_count + i];
    const size_t bytes = tw_bytes(shown);
    if (!binding->data || shown->data == binding->data) continue;
    if (bytes > binding->capacity) {
      status = tw_fail(error, TWITE_LIMIT,
                       "output \"%.200s\" is %s, which takes %zu bytes, but its buffer has %zu",
                       shown->name, tw_shape_text(&shown->shape).text, bytes, binding->capacity);
      continue;
    }
    if (binding->shared) TW_TRY(check_unseen(frame, i, error));
    tw_copy_in_parallel(frame->session->pool, binding->data, shown->data, bytes);
    shown->data = binding->data;
  }
  return status;
}
