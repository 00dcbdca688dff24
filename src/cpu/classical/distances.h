// The inner loop of squared distances.
#pragma once

#include <stddef.h>

struct tw_distances_routines {
  // The operands are as tw_op_distances has them.
  void (*measure)(const float *data, size_t rows, size_t depth, const float *points, size_t count,
                  float *out);
};
