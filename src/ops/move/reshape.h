// Operators whose output is their input's bytes under another shape or type.
#pragma once

#include "graph/node.h"

typedef struct tw_reshape_attrs {
  bool zero_copies; // A 0 in the target takes the input's extent on that axis.
} tw_reshape_attrs;

extern const tw_op tw_op_identity;
extern const tw_op tw_op_reshape;   // Data, and the target, where one −1 is inferred.
extern const tw_op tw_op_squeeze;   // Data, and axes; without them, every axis of extent 1.
extern const tw_op tw_op_unsqueeze; // Data, and axes that count in the output.
extern const tw_op tw_op_bitcast;   // Another element size adds or takes away the last axis.
