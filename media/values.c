// Real numbers into an input of any type that pictures and sounds come in.
#include <math.h>

#include "base/error.h"
#include "graph/type.h"
#include "media.h"

bool tw_is_plain_integer(const twite_tensor *tensor) {
  return twite_tensor_type(tensor) >= TWITE_I4 &&
         !twite_tensor_quantization(tensor, NULL, NULL, NULL);
}

static double clamped(double value, double least, double most) {
  return fmin(fmax(round(value), least), most);
}

static bool store(void *data, twite_type type, size_t i, double value) {
  switch (type) {
  case TWITE_F32: ((float *)data)[i] = (float)value; return true;
  case TWITE_F64: ((double *)data)[i] = value; return true;
  case TWITE_F16: ((uint16_t *)data)[i] = tw_f32_to_f16((float)value); return true;
  case TWITE_U8: ((uint8_t *)data)[i] = (uint8_t)clamped(value, 0, UINT8_MAX); return true;
  case TWITE_I8: ((int8_t *)data)[i] = (int8_t)clamped(value, INT8_MIN, INT8_MAX); return true;
  case TWITE_U16: ((uint16_t *)data)[i] = (uint16_t)clamped(value, 0, UINT16_MAX); return true;
  case TWITE_I16: ((int16_t *)data)[i] = (int16_t)clamped(value, INT16_MIN, INT16_MAX); return true;
  case TWITE_I32: ((int32_t *)data)[i] = (int32_t)clamped(value, INT32_MIN, INT32_MAX); return true;
  default: return false;
  }
}

twite_status tw_set_reals(twite_session *session, size_t index, const float *reals, bool quantize,
                          twite_error *error) {
  const twite_tensor *input = twite_session_input(session, index);
  const twite_type type = twite_tensor_type(input);
  const float *scales;
  const int32_t *zero_points;
  size_t axis = 0, count = 1, inner = 1;
  const size_t groups =
      quantize ? twite_tensor_quantization(input, &scales, &zero_points, &axis) : 0;
  for (size_t i = 0; i < twite_tensor_rank(input); i++) {
    count *= (size_t)twite_tensor_dims(input)[i];
    if (i > axis) inner *= (size_t)twite_tensor_dims(input)[i];
  }
  void *data = twite_session_input_data(session, index);
  if (count && !data) return tw_fail(error, TWITE_NO_MEMORY, "out of memory");
  for (size_t i = 0; i < count; i++) {
    const size_t group = groups > 1 ? i / inner % groups : 0;
    const double value =
        groups ? roundf(reals[i] / scales[group]) + (double)zero_points[group] : reals[i];
    if (!store(data, type, i, value))
      return tw_fail(error, TWITE_UNSUPPORTED, "a picture or sound cannot become %s",
                     twite_type_name(type));
  }
  return TWITE_OK;
}
