// The Fourier transform, and the parts of complex numbers.
#pragma once

#include "graph/node.h"

extern const tw_op tw_op_real, tw_op_imaginary, tw_op_magnitude;

// Transforms the last two axes, cropped or padded to the two powers of two that the second input
// holds. Of the last axis it keeps the first half and one more.
extern const tw_op tw_op_rfft2d;

// For a node whose second input is known, and has passed the shape rule. The twiddles are the
// roots of unity that its transforms use, as real and imaginary parts.
size_t tw_rfft2d_twiddle_bytes(const tw_node *node);
void tw_rfft2d_twiddles(const tw_node *node, double *twiddles);
