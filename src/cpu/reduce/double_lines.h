// Softmax and the norms on one line of float64. The output may be the input.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// A gain or an offset for each place in a line, or one for all.
typedef struct tw_double_term {
  const double *values;
  bool repeats;
} tw_double_term;

struct tw_double_lines_routines {
  void (*softmax)(const double *in, size_t length, double beta, bool is_log, double *out);
  // Of x − centre: the sum if `power` is 0, and otherwise of the absolute values to that power.
  double (*sum)(const double *in, size_t length, double centre, int power);
  // (x − centre) / size × gain + offset.
  void (*scale)(const double *in, size_t length, double centre, double size, tw_double_term gain,
                tw_double_term offset, double *out);
};
