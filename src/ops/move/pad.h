// Padding. The inputs are data, the amounts as a (before, after) pair for each axis, and an
// optional value to pad with, by default a real zero. A negative amount crops.
#pragma once

#include "graph/node.h"

typedef enum tw_pad_mode {
  TW_PAD_CONSTANT,
  TW_PAD_REFLECT,   // c b | a b c
  TW_PAD_SYMMETRIC, // b a | a b c
  TW_PAD_EDGE,      // a a | a b c
  TW_PAD_WRAP,      // b c | a b c
} tw_pad_mode;

typedef struct tw_pad_attrs {
  tw_pad_mode mode;
  bool mirrors_once; // Refuses to pad by more than one reflection of the input.
} tw_pad_attrs;

extern const tw_op tw_op_pad;

// The index that position `at` reads on an axis of `length`, or −1 for the constant.
int64_t tw_pad_source(tw_pad_mode mode, int64_t at, int64_t length);
