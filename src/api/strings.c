// Tensors of strings.
#include "runtime/session.h"

#include <string.h>

const char *twite_tensor_string(const twite_tensor *tensor, size_t index, size_t *size) {
  if (tensor->type != TWITE_STRING || !tensor->strings || !tensor->data ||
      index >= tw_elements(tensor))
    return NULL;
  size_t unwanted;
  return tw_strings_text(tensor->strings, (uint32_t)tw_int_at(tensor, index),
                         size ? size : &unwanted);
}

// Adds the strings that a frame's inputs hold to another table, and may give them its numbers.
static twite_status carry_over(const tw_frame *frame, tw_strings *to, tw_region *region,
                               bool renumbers, twite_error *error) {
  for (size_t i = 0; frame->shown && i < frame->graph->input_count; i++) {
    const tw_tensor *input = tw_frame_input(frame, i);
    uint32_t *ids = input->type == TWITE_STRING ? input->data : NULL, id;
    for (size_t j = 0, size; ids && j < tw_elements(input); j++) {
      const char *text = tw_strings_text(&frame->session->strings, ids[j], &size);
      TW_TRY(tw_strings_add(to, region, text, size, &id, error));
      if (renumbers) ids[j] = id;
    }
  }
  return TWITE_OK;
}

// Drops the strings that no input holds any more, each time that the table has doubled. Nothing is
// renumbered until the new table is whole, so a failure changes nothing.
static twite_status collect(twite_session *session, twite_error *error) {
  enum { WORTH_COLLECTING = 1 << 18 };
  if (session->strings.bytes < WORTH_COLLECTING + 2 * session->live_string_bytes) return TWITE_OK;
  const tw_module *module = &session->model->module;
  tw_strings kept = {.base = session->strings.base};
  tw_region region = {.heap = tw_session_heap(session)};
  twite_status status = TWITE_OK;
  for (int pass = 0; pass < 2; pass++)
    for (size_t g = 0; g < module->graph_count && !status; g++)
      status = carry_over(&session->frames[g], &kept, &region, pass, error);
  tw_region_free(status ? &region : &session->string_region);
  TW_TRY(status);
  session->strings = kept;
  session->string_region = region;
  session->live_string_bytes = kept.bytes;
  return TWITE_OK;
}

twite_status twite_session_set_input_strings(twite_session *session, size_t index,
                                             const char *const *strings, const size_t *sizes,
                                             size_t count, twite_error *error) {
  const tw_tensor *input = twite_session_input(session, index);
  if (!input) return tw_fail(error, TWITE_INVALID, "there is no input %zu", index);
  if (input->type != TWITE_STRING || count != tw_elements(input))
    return tw_fail(error, TWITE_INVALID, "input \"%.200s\" is %s %s, and not %zu strings",
                   input->name, twite_type_name(input->type), tw_shape_text(&input->shape).text,
                   count);
  if (session->sizes_only)
    return tw_fail(error, TWITE_INVALID, "the session was created with `sizes_only`");
  uint32_t *ids = input->data;
  if (count) memset(ids, 0, tw_bytes(input));
  // The new strings may be the session's own, so the old ones are dropped only afterwards.
  twite_status status = TWITE_OK;
  for (size_t i = 0; i < count && !status; i++)
    status = tw_strings_add(&session->strings, &session->string_region, strings[i],
                            sizes ? sizes[i] : strlen(strings[i]), &ids[i], error);
  if (!status) status = collect(session, error);
  return tw_heap_explain(tw_session_heap(session), status, error);
}
