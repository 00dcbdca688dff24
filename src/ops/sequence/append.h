// Puts new keys or values after those in attention's cache, [batch, heads, tokens, size].
#pragma once

#include "ops/sequence/attention.h"

enum tw_append_input {
  TW_APPEND_CACHE,
  TW_APPEND_FRESH,
  // Optional integers, one or one for each of the batch: how many of the cache's tokens stay. By
  // default all do.
  TW_APPEND_KEPT,
  // Optional: the result's length. By default it is that of both operands together. After the new
  // tokens come zeros, but a cache that is updated where it lies keeps what it had there.
  TW_APPEND_LENGTH,
  TW_APPEND_INPUTS,
};

typedef struct tw_append_attrs {
  tw_head_order order; // Of the new tokens.
  bool is_private;     // Only attention reads the result, and never past the new tokens.
} tw_append_attrs;

// The result may begin where the cache does, and both may have `room`.
extern const tw_op tw_op_append;

// The reference in two parts. A line is one head of one sequence. Lines may be done in any order
// unless the result lies on a cache whose lines are shorter.
twite_status tw_append_check_lengths(const tw_node *node, twite_error *error);
void tw_append_line(const tw_node *node, size_t line);
