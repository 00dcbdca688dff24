#include "properties.h"

#include <media.h>
#include <stdlib.h>
#include <string.h>

#include "attachments.h"
#include "failure.h"
#include "text.h"

static bool add_text(onnx_file *file, const char *key, const char *text) {
  twite_error error;
  if (!is_utf8(key) || !is_utf8(text))
    return !fail("warning: %s is not UTF-8, and is left out", key);
  return !onnx_add_property(file, key, text, &error) || fail("%s", error.message);
}

static bool add_numbers(onnx_file *file, property_key key, const double *numbers, size_t count) {
  char text[128];
  size_t length = 0;
  for (size_t i = 0; i < count; i++)
    length +=
        (size_t)snprintf(text + length, sizeof text - length, "%s%.9g", i ? "," : "", numbers[i]);
  return add_text(file, key.text, text);
}

// An ONNX model's inputs and outputs have no scales. Gives false, and 1 and 0, if this has none.
static bool find_quantization(const twite_tensor *tensor, double scale_and_zero[2]) {
  const float *scales;
  const int32_t *zero_points;
  const bool has_one = twite_tensor_quantization(tensor, &scales, &zero_points, NULL) == 1;
  scale_and_zero[0] = has_one ? scales[0] : 1;
  scale_and_zero[1] = has_one ? zero_points[0] : 0;
  return has_one;
}

static bool add_input(runner *model, size_t index, onnx_file *file) {
  const twite_tensor_metadata said = metadata_of(model, false, index);
  const twite_tensor *input = runner_end(model, false, index);
  if (said.sample_rate > 0 &&
      !add_numbers(file, key_of(false, index, "sample_rate"), &(double){said.sample_rate}, 1))
    return false;
  if (!said.mean_count || said.mean_count == 2 || said.std_count == 2 || tw_is_plain_integer(input))
    return true;
  double mean[3], std[3], quantization[2];
  find_quantization(input, quantization);
  for (size_t c = 0; c < 3; c++) { // So that they give the stored values.
    std[c] = said.std[said.std_count == 1 ? 0 : c] * quantization[0];
    mean[c] = said.mean[said.mean_count == 1 ? 0 : c] - quantization[1] * std[c];
  }
  return add_numbers(file, key_of(false, index, "mean"), mean, 3) &&
         add_numbers(file, key_of(false, index, "std"), std, 3);
}

static bool add_output(attachments *from, size_t index, onnx_file *file) {
  char *names, *curves = NULL;
  double quantization[2];
  const bool is_scaled = find_quantization(runner_end(from->model, true, index), quantization);
  const bool sound = attached_labels(from, index, &names) &&
                     attached_calibration(from, index, &curves) &&
                     (!names || add_text(file, key_of(true, index, "labels").text, names)) &&
                     (!curves || add_text(file, key_of(true, index, "calibration").text, curves)) &&
                     (!is_scaled || !(names || curves) ||
                      add_numbers(file, key_of(true, index, "quantization"), quantization, 2));
  free(names);
  free(curves);
  return sound;
}

static bool copy_properties(const twite_model *model, onnx_file *file) {
  const twite_metadata *entry;
  for (size_t i = 0; (entry = twite_model_metadata(model, i)); i++)
    if (entry->is_custom && !add_text(file, entry->key, entry->value)) return false;
  return true;
}

bool add_properties(runner *model, onnx_file *file) {
  if (strcmp(runner_describe(model).format, "onnx") == 0)
    return copy_properties(model->model, file);
  attachments from = attachments_of(model);
  bool sound = true;
  for (size_t i = 0; sound && runner_end(model, false, i); i++) sound = add_input(model, i, file);
  for (size_t i = 0; sound && runner_end(model, true, i); i++) sound = add_output(&from, i, file);
  attachments_close(&from);
  return sound;
}
