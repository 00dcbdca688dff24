// Random numbers from Philox 4×32-10, laid out as TensorFlow does, so that seeds give its values.
// The operators are pure: the last input is the generator's state, and the second output is that
// state afterwards. With a seed in the file, the state is one int64: the blocks drawn so far.
// Without one, the session chooses the key and the stream, and they follow that count.
#pragma once

#include "graph/graph.h"

typedef struct tw_random_attrs {
  uint64_t key, stream;
  bool is_unseeded; // The state holds the key and the stream instead.
} tw_random_attrs;

// The variable that keeps a node's state from one run to the next.
tw_variable tw_random_variable(const char *name, const tw_random_attrs *attrs);
// Starts an unseeded node's state. Each `ordinal` gives a stream of its own.
void tw_random_start(tw_tensor *state, uint64_t seed, size_t ordinal);

// For kernels. Each block of the generator gives four values.
enum { TW_PHILOX_ROUNDS = 10 };
static const uint32_t tw_philox_factors[] = {0xD2511F53, 0xCD9E8D57};
static const uint32_t tw_philox_key_steps[] = {0x9E3779B9, 0xBB67AE85};
tw_random_attrs tw_random_generator(const tw_node *node);
// Writes the next state, with `blocks` set aside, and gives the index of the first of those.
uint64_t tw_random_reserve(const tw_node *node, uint64_t blocks);

// The first input is the output's shape. Uniform values lie in [0, 1).
extern const tw_op tw_op_random_uniform, tw_op_random_normal;
// Logits [batch, classes] and a count give that many classes for each of the batch.
extern const tw_op tw_op_multinomial;
