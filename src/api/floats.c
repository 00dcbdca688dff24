// Tensors of any type as real numbers.
#include "runtime/session.h"

#include <math.h>

static twite_status check(const tw_tensor *tensor, size_t count, twite_error *error) {
  if (!tensor) return tw_fail(error, TWITE_INVALID, "there is no such tensor");
  if (tensor->type == TWITE_C64 || tensor->type == TWITE_STRING)
    return tw_fail(error, TWITE_INVALID, "\"%.200s\" %s", tensor->name,
                   tensor->type == TWITE_C64 ? "is complex" : "holds strings");
  if (count != tw_elements(tensor))
    return tw_fail(error, TWITE_INVALID, "\"%.200s\" is %s, which has %zu elements, not %zu",
                   tensor->name, tw_shape_text(&tensor->shape).text, tw_elements(tensor), count);
  if (count && !tensor->data)
    return tw_fail(error, TWITE_INVALID, "\"%.200s\" has no data yet", tensor->name);
  return TWITE_OK;
}

twite_status twite_tensor_get_floats(const twite_tensor *tensor, float *values, size_t count,
                                     twite_error *error) {
  TW_TRY(check(tensor, count, error));
  const tw_quant *quant = &tensor->quant;
  for (size_t i = 0; i < count; i++) {
    const size_t which = tw_quant_index(tensor, i);
    const double stored = tw_float_at(tensor, i);
    values[i] = (float)(quant->count ? (stored - quant->zero_points[which]) * quant->scales[which]
                                     : stored);
  }
  return TWITE_OK;
}

twite_status twite_session_set_input_floats(twite_session *session, size_t index,
                                            const float *values, size_t count, twite_error *error) {
  const tw_tensor *input = twite_session_input(session, index);
  TW_TRY(check(input, count, error));
  TW_TRY(tw_session_own_input(session, index, false, error));
  session->frame->feeds[index].is_fed = false;
  const tw_quant *quant = &input->quant;
  const bool is_whole = tw_type_in(input->type, TW_INTEGERS | TW_NARROW_INTEGERS);
  const double least = (double)tw_type_min(input->type), most = (double)tw_type_max(input->type);
  for (size_t i = 0; i < count; i++) {
    double value = values[i];
    if (is_whole) {
      const size_t which = tw_quant_index(input, i);
      const float steps = roundf(quant->count ? values[i] / quant->scales[which] : values[i]);
      value = (isnan(steps) ? 0.0 : steps) + (quant->count ? quant->zero_points[which] : 0);
      value = value < least ? least : value > most ? most : value;
    }
    tw_set_float(input, i, value);
  }
  return TWITE_OK;
}
