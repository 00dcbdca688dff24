#include "flags.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"

size_t parse_numbers(const char *text, double *numbers, size_t most) {
  text += strspn(text, " ");
  const char *closing = *text == '[' ? "]" : *text == '(' ? ")" : "";
  text += *closing != 0;
  for (size_t count = 0; count < most; text++) {
    char *end;
    numbers[count] = strtod(text, &end);
    if (end == text || !isfinite((float)numbers[count++])) break;
    text = end + strspn(end, " \t");
    if (strcmp(text + (*closing && *text == ','), closing) == 0) return count;
    if (*text != ',') break;
  }
  return 0;
}

// One number for every channel, or three.
static bool parse_channels(const char *text, float values[3]) {
  double numbers[3];
  const size_t count = parse_numbers(text, numbers, 3);
  for (size_t c = 0; count && c < 3; c++) values[c] = (float)numbers[c % count];
  return count == 1 || count == 3;
}

bool parse_mean(const char *text, request *asked) {
  if (!asked->std[0]) asked->std[0] = asked->std[1] = asked->std[2] = 1;
  return parse_channels(text, asked->mean) ||
         fail("--mean takes one number, or three with commas between");
}

bool parse_std(const char *text, request *asked) {
  return (parse_channels(text, asked->std) && asked->std[0] && asked->std[1] && asked->std[2]) ||
         fail("--std takes one number, or three with commas between, and not 0");
}

const char *fit_name(twite_fit fit) {
  return fit == TWITE_CENTRE_CROP ? "centre-crop"
         : fit == TWITE_LETTERBOX ? "letterbox"
                                  : "stretch";
}

bool parse_fit(const char *text, request *asked) {
  if (strcmp(text, "center-crop") == 0) text = fit_name(TWITE_CENTRE_CROP);
  for (asked->fit = TWITE_STRETCH; asked->fit <= TWITE_LETTERBOX; asked->fit++)
    if (strcmp(text, fit_name(asked->fit)) == 0) return true;
  return fail("--fit takes stretch, centre-crop or letterbox, not \"%s\"", text);
}

// No model wants bytes magnified, or moved by less than one step. Real pictures' values from 0 to 1
// have a std of about 0.25; one that is far smaller is more likely a factor, such as 1/255.
void scale_normalisation(request *asked) {
  bool is_unit = true, has_fraction = false, magnifies = false;
  for (size_t c = 0; c < 3; c++) {
    const float mean = asked->mean[c], std = asked->std[c];
    is_unit &= mean >= 0 && mean <= 1 && std >= 0.05F && std <= 1;
    has_fraction |= mean != floorf(mean) || std < 1;
    magnifies |= std && fabsf(std) < 1;
  }
  if (is_unit && has_fraction) {
    fail("note: --mean and --std are taken for values from 0 to 1, as in PyTorch");
    for (size_t c = 0; c < 3; c++) asked->mean[c] *= 255, asked->std[c] *= 255;
  } else if (magnifies) {
    fail("warning: bytes are divided by --std, so one under 1 magnifies them. Give both for bytes "
         "(--mean 127.5 --std 127.5), or both for values from 0 to 1 (--mean 0.5 --std 0.5)");
  }
}

bool parse_shape(const char *text, asked_shape *shape) {
  const char *sign = strrchr(text, '=');
  *shape = (asked_shape){sign ? text : NULL, sign ? (size_t)(sign - text) : 0};
  char *list = must(strdup(sign ? sign + 1 : text));
  for (char *at = list; (at = strstr(at, "×"));) at[0] = ',', at[1] = ' ';
  for (char *at = list; (at = strpbrk(at, "xX"));) *at = ',';
  double numbers[TWITE_MAX_RANK];
  bool sound = (shape->rank = parse_numbers(list, numbers, TWITE_MAX_RANK));
  free(list);
  for (size_t axis = 0; sound && axis < shape->rank; axis++) {
    sound =
        numbers[axis] >= 0 && numbers[axis] <= INT32_MAX && numbers[axis] == floor(numbers[axis]);
    if (sound) shape->dims[axis] = (int64_t)numbers[axis];
  }
  return sound ||
         fail("--shape takes up to %d whole numbers, as in 1,3,224,224 or NAME=1x3x224x224, "
              "not \"%s\"",
              TWITE_MAX_RANK, text);
}

bool parse_precision(const char *text, request *asked) {
  asked->in_float16 = strcmp(text, "f16") == 0;
  return asked->in_float16 || strcmp(text, "f32") == 0 || fail("--precision must be f32 or f16");
}

bool parse_seed(const char *text, request *asked) {
  char *end;
  errno = 0;
  asked->seed = strtoull(text, &end, 10);
  asked->has_seed = isdigit((unsigned char)*text) && !*end && !errno;
  return asked->has_seed || fail("--seed takes a whole number from 0 to 2^64 - 1");
}

bool parse_bytes(const char *text, size_t *result) {
  static const char units[] = "KMGT";
  char *end;
  double bytes = strtod(text, &end);
  const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
  if (unit) bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
  const bool sound = end > text && bytes >= 0 && !end[unit != NULL];
  if (sound) *result = bytes < (double)SIZE_MAX ? (size_t)bytes : SIZE_MAX;
  return sound;
}

bool parse_memory_limit(const char *text, request *asked) {
  return (parse_bytes(text, &asked->memory_limit) && asked->memory_limit) ||
         fail("--memory-limit takes a number of bytes, such as 500000000, 500M or 1.5G");
}
