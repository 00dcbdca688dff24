// Random numbers from Philox 4×32-10, laid out as TensorFlow does, so that seeds give its values.
// The operators are pure: the last input is an int64 count of the blocks drawn so far, and the
// second output is that count afterwards.
#pragma once

#include "graph/node.h"

typedef struct tw_random_attrs {
  uint64_t key, stream;
} tw_random_attrs;

// The first input is the output's shape. Uniform values lie in [0, 1).
extern const tw_op tw_op_random_uniform, tw_op_random_normal;
// Logits [batch, classes] and a count give that many classes for each of the batch.
extern const tw_op tw_op_multinomial;
