#include "difference.h"

#include <math.h>
#include <media.h>
#include <stdlib.h>

#include "array.h"
#include "json.h"
#include "string_arrays.h"
#include "text.h"

static bool same_dims(const twite_tensor *a, const twite_tensor *b) {
  const size_t rank = twite_tensor_rank(a);
  return rank == twite_tensor_rank(b) &&
         memcmp(twite_tensor_dims(a), twite_tensor_dims(b), rank * sizeof(int64_t)) == 0;
}

static double largest_scale(const twite_tensor *tensor) {
  const float *scales;
  double largest = 0;
  for (size_t i = twite_tensor_quantization(tensor, &scales, NULL, NULL); i-- > 0;)
    largest = fmax(largest, scales[i]);
  return largest;
}

difference measure_difference(const twite_tensor *got, const twite_tensor *expected,
                              double tolerance) {
  size_t count, expected_count;
  const bool as_stored = match_as_stored(got, expected);
  double *a = (as_stored ? numbers_of : reals_of)(got, &count);
  double *b = (as_stored ? numbers_of : reals_of)(expected, &expected_count);
  difference d = {got, expected,
                  .has_other_shape = count != expected_count || !same_dims(got, expected)};
  double noise = 0, signal = 0;
  for (size_t i = 0; i < count; i++)
    if (isnan(a[i]) && !d.nans++) d.first_nan = i;
  for (size_t i = 0; !d.has_other_shape && i < count; i++) {
    const double x = a[i], y = b[i];
    const double gap = x == y || (isnan(x) && isnan(y)) ? 0 : isnan(x - y) ? INFINITY : fabs(x - y);
    d.expected_nans += isnan(y) != 0;
    noise += gap * gap;
    if (isfinite(y)) {
      d.size = fmax(d.size, fabs(y));
      signal += y * y;
    }
    if (gap <= d.largest) continue;
    d.largest = gap;
    d.at = i;
    d.got_value = x;
    d.expected_value = y;
  }
  d.error = d.has_other_shape || isinf(noise) ? INFINITY : noise > 0 ? sqrt(noise / signal) : 0;
  const double scale = fmax(largest_scale(got), largest_scale(expected));
  const double step = as_stored ? scale > 0 : 1.5 * scale; // Half more, as real values are rounded.
  const bool is_exact = twite_tensor_type(got) == TWITE_STRING ||
                        (tw_is_plain_integer(got) && tw_is_plain_integer(expected));
  const double allowed = is_exact ? 0 : fmax(step, tolerance * d.size);
  d.departs = d.has_other_shape || d.largest > allowed;
  // Two 64-bit integers may differ and still give one double.
  if (is_exact && as_stored && !d.departs && element_of(twite_tensor_type(got)).size == 8 && count)
    d.departs =
        memcmp(twite_tensor_data(got), twite_tensor_data(expected), twite_tensor_bytes(got)) != 0;
  free(a);
  free(b);
  return d;
}

static void print_strings_verdict(const difference *d) {
  if (d->departs) {
    printf("departs; element %zu is ", d->at);
    strings_print(d->got, d->at);
    fputs(", not ", stdout);
    strings_print(d->expected, d->at);
  }
  puts(d->departs ? "" : "agrees");
}

void print_difference(const difference *d) {
  putchar('"');
  print_escaped(stdout, twite_tensor_name(d->got));
  printf("\", %s: ", describe_tensor(d->expected).text);
  if (d->has_other_shape)
    printf("departs, as it is %s\n", describe_tensor(d->got).text);
  else if (twite_tensor_type(d->got) == TWITE_STRING)
    print_strings_verdict(d);
  else if (d->departs)
    printf("departs by %.3g in values up to %.3g; element %zu is %.9g, not %.9g\n", d->largest,
           d->size, d->at, d->got_value, d->expected_value);
  else
    printf("agrees to %.3g in values up to %.3g\n", d->largest, d->size);
}

void json_add_difference(cJSON *object, const difference *d) {
  json_add_tensor(object, d->got);
  cJSON_AddBoolToObject(object, "departs", d->departs);
  cJSON_AddNumberToObject(object, "error", d->error);
  cJSON_AddNumberToObject(object, "largest_difference", d->has_other_shape ? INFINITY : d->largest);
  cJSON_AddNumberToObject(object, "largest_value", d->size);
  cJSON_AddNumberToObject(object, "nans", (double)d->nans);
}
