// Handing an output to an input. The input's old buffer is kept until the next run, because other
// outputs may be views of it.
#include "runtime/session.h"

#include <string.h>

static twite_status copy_to_spare(tw_frame *frame, const tw_tensor *value, tw_buffer *spare,
                                  twite_error *error) {
  if (spare->bytes && value->data == spare->bytes) return TWITE_OK;
  tw_tensor *outputs = frame->shown + frame->graph->input_count;
  for (size_t i = 0; i < frame->graph->output_count; i++)
    if (outputs[i].data == spare->bytes) outputs[i].data = NULL;
  TW_TRY(tw_reserve_to_grow(spare, tw_session_heap(frame->session), tw_bytes(value), error));
  if (value->data && spare->bytes) memcpy(spare->bytes, value->data, tw_bytes(value));
  return TWITE_OK;
}

twite_status tw_remember_given(tw_frame *frame, size_t input, twite_error *error) {
  tw_feed *feed = &frame->feeds[input];
  if (feed->is_fed) return TWITE_OK;
  feed->given.type = tw_frame_input(frame, input)->type;
  TW_TRY(tw_session_copy(frame->session, &feed->given, tw_frame_input(frame, input), error));
  feed->is_fed = true;
  return TWITE_OK;
}

twite_status tw_frame_feed_back(tw_frame *frame, size_t output, size_t input, twite_error *error) {
  tw_tensor *value = &frame->shown[frame->graph->input_count + output];
  tw_tensor *to = tw_frame_input(frame, input), *holder = tw_frame_holder(frame, output);
  const bool swaps = holder && holder->storage == TW_IN_SESSION && value->data &&
                     value->data == holder->owned.bytes && tw_bytes(value) == tw_bytes(holder);
  tw_feed *feed = &frame->feeds[input];
  TW_TRY(tw_remember_given(frame, input, error));
  tw_buffer *other = swaps ? &holder->owned : &feed->spare;
  if (!swaps) TW_TRY(copy_to_spare(frame, value, other, error));
  to->room = 0;
  const tw_buffer old = to->owned;
  to->owned = *other;
  *other = old;
  if (swaps) holder->data = old.bytes;
  if (to->storage == TW_IN_CALLER) tw_drop_plans(frame); // It had no buffer to give in exchange.
  to->storage = TW_IN_SESSION;
  if (holder && holder->storage == TW_IN_ARENA) {
    holder->storage = TW_IN_SESSION;
    tw_drop_plans(frame);
  }
  tw_frame_set_shape(frame, to, &value->shape);
  frame->shown[input].shape = to->shape;
  frame->shown[input].data = to->data = to->owned.bytes;
  return TWITE_OK;
}

twite_status tw_frame_restore_input(tw_frame *frame, size_t input, twite_error *error) {
  tw_feed *feed = &frame->feeds[input];
  tw_tensor *to = tw_frame_input(frame, input);
  if (!tw_shape_equal(&to->shape, &feed->given.shape)) frame->planned = 0;
  TW_TRY(tw_session_copy(frame->session, to, &feed->given, error));
  feed->is_fed = false;
  return TWITE_OK;
}
