// How far one tensor is from another, in real values.
#pragma once

#include "json.h"

typedef struct difference {
  const twite_tensor *got, *expected;
  bool departs, has_other_shape;
  double error; // The root mean square of the differences, over that of the expected values.
  double largest, size; // The largest difference, and the largest finite expected magnitude.
  double got_value, expected_value; // Where the difference is largest,
  size_t at;                        // which is this element.
  size_t nans, expected_nans, first_nan;
} difference;

// It departs if an element is off by more than `tolerance` times the size. A quantised tensor is
// allowed a step if that is more, and plain integers nothing.
difference measure_difference(const twite_tensor *got, const twite_tensor *expected,
                              double tolerance);

void print_difference(const difference *d); // As the rest of a line.
void json_add_difference(cJSON *object, const difference *d);
