// A factor and an offset for each channel, from bytes to bytes: a normalisation that a quantiser
// has left between Dequantize and Quantize.
#pragma once

#include "ops/fixed_point.h"

// The inputs are the data, and constant float32 gains and offsets along its last axis, in steps of
// the output. Each result is stored × gain + offset, rounded to even, plus the output's zero point.
// The attributes are the tw_int_range that holds it.
extern const tw_op tw_op_byte_affine;

// No unrounded result may be larger, so that a float keeps it to a thousandth of a step.
enum { TW_AFFINE_REACH = 1 << 14 };
