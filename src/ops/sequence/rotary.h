// Rotary position embedding: turns pairs of elements along the last axis.
#pragma once

#include "graph/node.h"

typedef struct tw_rotary_attrs {
  bool interleaved; // Neighbours are paired. Otherwise the axis's two halves are.
} tw_rotary_attrs;

// Data, sines and cosines; the tables broadcast to the data.
extern const tw_op tw_op_rotary;
