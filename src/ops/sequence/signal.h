// The Fourier transform, and the parts of complex numbers.
#pragma once

#include "graph/node.h"

extern const tw_op tw_op_real, tw_op_imaginary, tw_op_magnitude;

// Transforms the last two axes, cropped or padded to the two powers of two that the second input
// holds. Of the last axis it keeps the first half and one more.
extern const tw_op tw_op_rfft2d;
