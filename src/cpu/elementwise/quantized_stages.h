// The stages of quantised nodes. Each rounds where the reference does, to give the same bytes.
#pragma once

#include "cpu/elementwise/assemble.h"

// Adds the whole program of a node that quantises, dequantises or computes on scaled values.
void tw_assemble_quantized(tw_assembly *a);
