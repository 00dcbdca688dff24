// The mean and std that a model's file gives for an input.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "media.h"

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Reads a decimal such as -1.5e-3 from `*text`, and the spaces round it. strtod would take the
// point from the app's locale. NaN if there is none.
static float read_decimal(const char **text) {
  const char *at = *text + strspn(*text, " ");
  const double sign = *at == '-' ? -1 : 1;
  double digits = 0;
  int exponent = 0, count = 0;
  for (at += *at == '-'; is_digit(*at); count++) digits = 10 * digits + (*at++ - '0');
  for (at += *at == '.'; is_digit(*at); count++, exponent--) digits = 10 * digits + (*at++ - '0');
  if (*at == 'e' || *at == 'E') {
    const int direction = *++at == '-' ? -1 : 1;
    int power = 0;
    for (at += *at == '-' || *at == '+'; is_digit(*at) && power < 100;)
      power = 10 * power + (*at++ - '0');
    exponent += direction * power;
  }
  *text = at + strspn(at, " ");
  for (; exponent > 0; exponent--) digits *= 10;
  for (; exponent < 0; exponent++) digits /= 10;
  return count ? (float)(sign * digits) : NAN;
}

// From a property that `twite convert` writes, of one number or three. False if it is damaged.
static bool read_property(const twite_model *model, size_t index, const char *what,
                          float numbers[3]) {
  char key[64];
  (void)snprintf(key, sizeof key, "twite.input.%zu.%s", index, what);
  const twite_metadata *entry;
  for (size_t i = 0; (entry = twite_model_metadata(model, i)); i++)
    if (entry->is_custom && strcmp(entry->key, key) == 0) break;
  if (!entry) return true;
  const char *text = entry->value;
  for (size_t c = 0; text && c < 3; c++) {
    numbers[c] = read_decimal(&text);
    if (!isfinite(numbers[c])) break;
    if (!*text && !c) numbers[1] = numbers[2] = numbers[0];
    if (*text++ != ',') return !text[-1] && c != 1;
  }
  return false;
}

const char *tw_default_normalisation(const twite_model *model, size_t signature, size_t index,
                                     twite_picture *picture) {
  for (size_t c = 0; c < 3; c++)
    if (picture->mean[c] || picture->std[c]) return NULL;
  const twite_tensor_metadata *said = twite_model_input_metadata(model, signature, index);
  float mean[3] = {0}, std[3] = {0};
  if (said->mean_count && said->std_count) {
    // Plain integers cannot hold the real values that these give.
    if (tw_is_plain_integer(twite_model_input(model, signature, index))) return NULL;
    if (said->mean_count == 2 || said->std_count == 2)
      return "the model's metadata normalises 2 channels, which no picture has";
    for (size_t c = 0; c < 3; c++) { // One number stands for every channel.
      mean[c] = said->mean[c % said->mean_count];
      std[c] = said->std[c % said->std_count];
    }
  } else if (!signature && (!read_property(model, index, "mean", mean) ||
                            !read_property(model, index, "std", std))) {
    return "the model's property for a picture's mean or std is damaged";
  }
  if (!std[0]) return NULL;
  memcpy(picture->mean, mean, sizeof mean);
  memcpy(picture->std, std, sizeof std);
  return NULL;
}
