// Uniform and normal floats, from a vector of the generator's blocks at a time.
#pragma once

#include "ops/control/random.h"

struct tw_random_routines {
  // `count` values, from the first of block `first` on.
  void (*draw)(const tw_random_attrs *generator, bool is_normal, uint64_t first, size_t count,
               float *out);
};
